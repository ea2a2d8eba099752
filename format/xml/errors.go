package xml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
)

// A Place is where in a document a fault was found.
type Place struct {
	File   string
	Record int // counted from 1, or 0 outside any record
	Line   int
	Column int // in bytes of UTF-8, counted from 1
}

func (p Place) String() string {
	if p.Record == 0 {
		return fmt.Sprintf("%s, line %d, column %d", p.File, p.Line, p.Column)
	}
	return fmt.Sprintf("%s, record %d, line %d, column %d", p.File, p.Record, p.Line, p.Column)
}

// after returns the place at which text ends, if it starts at p.
func (p Place) after(text string) Place {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p.Line += strings.Count(text, "\n")
		p.Column, text = 1, text[last+1:]
	}
	p.Column += len(text)
	return p
}

// A DocumentError means that a document is malformed, cut short or past a limit,
// or lacks the records that were asked for. No part of it has been passed on.
type DocumentError struct {
	Place
	Reason string
}

func (e *DocumentError) Error() string { return fmt.Sprintf("%s: %s", e.Place, e.Reason) }

// A RecordError means that a well-formed element does not fit the Go type.
type RecordError struct {
	Place
	Element string // the innermost one, at whose tag the place is
	Reason  string
	cause   error
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("%s: <%s> %s", e.Place, e.Element, e.Reason)
}

// Unwrap returns the decoder's error, whose text may quote the document.
func (e *RecordError) Unwrap() error { return e.cause }

// syntaxReason words an error of the tokenizer, some of which quote the document.
func syntaxReason(err error) string {
	syntax, ok := errors.AsType[*xml.SyntaxError](err)
	if !ok {
		return "only version 1.0 of XML is supported" // its one other error
	}
	for _, known := range []struct{ start, reason string }{
		{"unexpected EOF", cutShort},
		{"invalid character entity", "an & is not written as &amp;, or starts an entity; only XML's own five are expanded"},
		{"invalid UTF-8", "the text before this is not UTF-8; declare its encoding, or set the endpoint's charset"},
		{"invalid XML name", "a name is not valid"},
		{"invalid characters between", "an end tag is malformed"},
	} {
		if strings.HasPrefix(syntax.Msg, known.start) {
			return known.reason
		}
	}
	return syntax.Msg
}

const cutShort = "the document is cut short"
