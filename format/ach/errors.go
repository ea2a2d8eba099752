package ach

import "fmt"

// A FileError is a fault in a file's structure or totals. No entry of such a
// file is yielded. The message quotes counts, but no other content.
type FileError struct {
	Record int // where the fault shows, numbered as in [RecordError]; 0 for an empty file
	Reason string
}

func (e *FileError) Error() string {
	if e.Record == 0 {
		return "invalid ACH file: " + e.Reason
	}
	return fmt.Sprintf("invalid ACH file: record %d: %s", e.Record, e.Reason)
}

// A RecordError is a malformed entry in a file that is otherwise sound. The
// message quotes no content.
type RecordError struct {
	// Record is the line of the entry, or of the addenda that is at fault. In a
	// file without line ends it is the record's place, counted from 1.
	Record int

	Field    string // such as "amount"; empty if the fault is in the record as a whole
	From, To int    // the columns at fault, counted from 1; 0 if there are none
	Reason   string
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("malformed ACH entry: record %d: %s", e.Record, flaw{column{e.From, e.To, e.Field}, e.Reason})
}

// A flaw is what is wrong with a record. The zero flaw is none.
type flaw struct {
	column
	reason string
}

func (f *flaw) found() bool { return f.reason != "" }

func (f flaw) String() string {
	switch {
	case f.from == 0:
		return f.reason
	case f.name == "":
		return fmt.Sprintf("column %d %s", f.from, f.reason)
	case f.from == f.to:
		return fmt.Sprintf("the %s (column %d) %s", f.name, f.from, f.reason)
	}
	return fmt.Sprintf("the %s (columns %d-%d) %s", f.name, f.from, f.to, f.reason)
}

const notNumber = "is not a number"
