package fixed

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caravan/caravan/internal/lines"
)

// A RecordError is a record that cannot be read or written.
type RecordError struct {
	Record   int    // its line, or its place in a text without line ends; 0 for a record on its own
	Field    string // empty if the fault is in the record as a whole
	From, To int    // the field's columns, counted from 1
	Cause    error
}

func (e *RecordError) Error() string {
	place := "record"
	if e.Record > 0 {
		place = fmt.Sprintf("record %d", e.Record)
	}
	if e.Field == "" {
		return fmt.Sprintf("%s %v", place, e.Cause)
	}
	return fmt.Sprintf("%s, columns %d-%d: %s %v", place, e.From, e.To, e.Field, e.Cause)
}

func (e *RecordError) Unwrap() error { return e.Cause }

func (f *field) fault(cause error) *RecordError {
	return &RecordError{Field: f.Field, From: f.Pos, To: f.last(), Cause: cause}
}

func (p *plan) width(text string) int {
	if p.unit == lines.Bytes {
		return len(text)
	}
	return utf8.RuneCountInString(text)
}

func (p *plan) unitName() string {
	if p.unit == lines.Bytes {
		return "bytes"
	}
	return "characters"
}

func (p *plan) decode(record string, owner reflect.Value) *RecordError {
	width := p.width(record)
	if width < p.length && !p.ignoreMissing || width > p.length && !p.ignoreTrailing {
		return &RecordError{Cause: p.wrongLength(record)}
	}
	valid, oneByteEach := utf8.ValidString(record), width == len(record)
	rest, at := record, 1
	for i := range p.fields {
		f := &p.fields[i]
		var text string
		_, rest = cut(rest, f.Pos-at, oneByteEach)
		text, rest = cut(rest, f.Length, oneByteEach)
		at = f.Pos + f.Length

		switch {
		case (!valid || p.unit == lines.Bytes) && !utf8.ValidString(text):
			return f.fault(errNotUTF8)
		case width < f.last() && f.Align == Right && strings.TrimLeft(text, " ") != "":
			return f.fault(errors.New("is cut short"))
		case width < f.last() && f.NoTrim:
			text += strings.Repeat(" ", f.Length-p.width(text))
		}
		if err := f.decode(text, owner); err != nil {
			return f.fault(err)
		}
	}
	return nil
}

// cut returns the first n columns of text, or as many as it has, and the rest.
func cut(text string, n int, oneByteEach bool) (head, rest string) {
	if !oneByteEach {
		n = lines.Offset(text, n)
	}
	n = min(n, len(text))
	return text[:n], text[n:]
}

func (p *plan) wrongLength(record string) error {
	width := p.width(record)
	advice := "if lines are padded or go on after the last field, use fixed.IgnoreTrailingChars or fixed.Length"
	switch {
	case len(record) == p.length:
		advice = "it has that many bytes, so try fixed.CountBytes"
	case utf8.RuneCountInString(record) == p.length:
		advice = "it has that many characters, so try without fixed.CountBytes"
	case width < p.length:
		advice = "if lines lose their trailing blanks, use fixed.IgnoreMissingChars"
	}
	return fmt.Errorf("has %d %s, not %d; %s", width, p.unitName(), p.length, advice)
}

// encode appends one record.
func (p *plan) encode(record []byte, owner reflect.Value) ([]byte, *RecordError) {
	record = slices.Grow(record, p.length+len(p.lineEnd))
	at := 1
	for i := range p.fields {
		f := &p.fields[i]
		text, err := f.text(owner)
		if err != nil {
			return nil, f.fault(err)
		}
		width := p.width(text)
		if width > f.Length {
			return nil, f.fault(fmt.Errorf("needs %d %s and has room for %d", width, p.unitName(), f.Length))
		}
		record = f.pad(repeat(record, ' ', f.Pos-at), text, f.Length-width)
		at = f.Pos + f.Length
	}
	return repeat(record, ' ', p.length+1-at), nil
}
