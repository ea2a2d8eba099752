package json

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/records"
)

// A RecordError is one record that cannot be read or written. It quotes no content.
type RecordError struct {
	File         string // empty if the body has no name
	Record       int    // its line in JSON Lines, or else its place in the array
	Line, Column int    // of the fault in the text, counted from 1; 0 in writing
	Field        string // the path to a struct's field, such as "payee.iban"
	Cause        error
}

func (e *RecordError) Error() string {
	line, field := records.Numbered("line", e.Line), ""
	if e.Line == e.Record {
		line = ""
	}
	if e.Field != "" {
		field = fmt.Sprintf("field %q", e.Field)
	}
	return records.Place(e.File, records.Numbered("record", e.Record), line, records.Numbered("column", e.Column), field) + e.Cause.Error()
}

func (e *RecordError) Unwrap() error { return e.Cause }

// A FileError is a fault after which no record can be found, such as bad syntax
// in an array. It is not redelivered.
type FileError struct {
	File         string // empty if the body has no name
	Record       int    // the place in the array of the element that was being read, if any
	Line, Column int
	Cause        error
}

func (e *FileError) Error() string {
	return records.Place(e.File, records.Numbered("record", e.Record), records.Numbered("line", e.Line),
		records.Numbered("column", e.Column)) + e.Cause.Error()
}

func (e *FileError) Unwrap() error { return e.Cause }

func fileError(in records.Input, record int, at position, cause error) error {
	return errorhandler.Permanent(&FileError{File: in.File, Record: record, Line: at.line, Column: at.column, Cause: cause})
}

// A position counts lines and characters from 1.
type position struct{ line, column int }

func (p position) after(text string) position {
	if end := strings.LastIndexByte(text, '\n'); end >= 0 {
		p, text = position{p.line + strings.Count(text, "\n"), 1}, text[end+1:]
	}
	return position{p.line, p.column + utf8.RuneCountInString(text)}
}

// A fault is what is wrong with a record's text, and where.
type fault struct {
	offset int
	field  string
	cause  error
}

var (
	errTooLarge  = fmt.Errorf("the record is larger than %d MiB", MaxRecordSize>>20)
	errTooDeep   = fmt.Errorf("the record nests more than %d deep", MaxNesting)
	errTooMany   = fmt.Errorf("the record has more than %d values", MaxValues)
	errCutShort  = errors.New("the JSON ends too early")
	errTrailing  = errors.New("more follows the end of the JSON: if there is a record on each line, use json.Lines")
	errNotUTF8   = errors.New("the text is not UTF-8: set the endpoint's charset")
	errDuplicate = errors.New("the object has this key already")
)

// syntaxFault says why text is not one JSON value, or returns nil if it is. It
// keeps encoding/json's account of what was expected, but not of what was found.
func syntaxFault(text []byte) *fault {
	if json.Valid(text) {
		return nil
	}
	// The space lets a text that is cut short be told from one whose last byte is wrong.
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(append(text[:len(text):len(text)], ' '), new(json.RawMessage)), &syntax) || int(syntax.Offset) > len(text) {
		return &fault{offset: len(text), cause: errCutShort}
	}
	found := &fault{offset: int(syntax.Offset) - 1}
	_, expected, _ := strings.Cut(syntax.Error(), "' ")
	switch expected = strings.TrimPrefix(expected, "' "); {
	case expected == "exceeded max depth":
		found.cause = errTooDeep
	case expected == "after top-level value":
		found.cause = errTrailing
	case text[found.offset] == 0:
		found.cause = errNotUTF8
	default:
		found.cause = errors.New("this is not JSON: invalid character " + expected)
	}
	return found
}
