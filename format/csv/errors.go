package csv

import (
	"fmt"

	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/records"
)

// A RecordError is one row that cannot be read or written. It quotes no cell.
type RecordError struct {
	File   string // empty if the body has no name
	Record int    // the line on which it starts, or its place in a slice
	Column int    // counted from 1; 0 if the fault is in the row as a whole
	Name   string // of the column, if it has one
	Cause  error
}

func (e *RecordError) Error() string {
	column := records.Numbered("column", e.Column)
	if e.Name != "" {
		column += fmt.Sprintf(" (%.64q)", e.Name)
	}
	return records.Place(e.File, records.Numbered("record", e.Record), column) + e.Cause.Error()
}

func (e *RecordError) Unwrap() error { return e.Cause }

// A FileError is a fault after which no row can be trusted, such as a wrong
// separator or a quote that is not closed. It is not redelivered.
type FileError struct {
	File   string // empty if the body has no name
	Line   int
	Column int // counted from 1; 0 if the fault is in no one column
	Cause  error
}

func (e *FileError) Error() string {
	return records.Place(e.File, records.Numbered("line", e.Line), records.Numbered("column", e.Column)) + e.Cause.Error()
}

func (e *FileError) Unwrap() error { return e.Cause }

func fileError(in records.Input, line, column int, format string, args ...any) error {
	return errorhandler.Permanent(&FileError{File: in.File, Line: line, Column: column, Cause: fmt.Errorf(format, args...)})
}
