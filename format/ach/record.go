package ach

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/caravan/caravan/internal/lines"
)

// The record types, which stand in column 1.
const (
	typeFileHeader   = '1'
	typeBatchHeader  = '5'
	typeEntry        = '6'
	typeAddenda      = '7'
	typeBatchControl = '8'
	typeFileControl  = '9'
)

// A record is the one that the parser is looking at. It is overwritten by the next.
type record struct {
	number int
	text   []byte // nil at the end of the file
	grid   []byte // one byte for each of the 94 columns, whatever the text's length and encoding
	length int    // in columns, without padding at the end
	bad    flaw   // the first character that no record may hold

	sawMultibyte bool // in this record or any before it
	scratch      [recordLength]byte
}

func (r *record) set(text []byte, plain bool) {
	r.text, r.grid, r.length, r.bad = text, text, recordLength, flaw{}
	if !plain && text != nil {
		r.layOut()
	}
}

// layOut finds the columns of a record that is trimmed, padded or not ASCII. They
// count bytes if that makes 94, and otherwise characters. Padding cannot
// confuse the two, as entries, addenda and batch records all end in a digit.
func (r *record) layOut() {
	text := bytes.TrimRight(r.text, lines.Padding)
	if len(text) == recordLength && lines.Printable(text) {
		r.text, r.grid = text, text
		return
	}
	r.grid, r.length = r.scratch[:0], 0
	for rest := text; len(rest) > 0; {
		char, size := utf8.DecodeRune(rest)
		switch {
		case r.bad.found():
		case char == utf8.RuneError && size == 1:
			r.bad = flaw{column{from: r.length + 1, to: r.length + 1}, "is not UTF-8; set the endpoint's charset"}
		case char < ' ':
			r.bad = flaw{column{from: r.length + 1, to: r.length + 1}, "holds a control character"}
		}
		r.sawMultibyte = r.sawMultibyte || size > 1
		columns := 1
		if len(text) == recordLength {
			columns = size
		}
		cells := rest
		if unicode.IsSpace(char) { // such as the no-break space, which mail programs put in
			cells = []byte("    ")
		}
		r.grid = append(r.grid, cells[:min(columns, recordLength-len(r.grid))]...)
		r.length += columns
		rest = rest[size:]
	}
	for len(r.grid) < recordLength {
		r.grid = append(r.grid, ' ')
	}
	if r.length == recordLength {
		r.text = text
	}
}

func (r *record) is(recordType byte) bool { return r.text != nil && r.grid[0] == recordType }

func (r *record) isFiller() bool {
	return r.is(typeFileControl) && len(bytes.TrimLeft(r.grid[:min(r.length, recordLength)], "9")) == 0
}

// flawed reports whether a record that should be full has the wrong length or a bad character.
func (r *record) flawed() bool { return r.length != recordLength || r.bad.found() }

func (r *record) flaw() flaw {
	if r.length != recordLength {
		return flaw{reason: fmt.Sprintf("it has %d characters, not %d", r.length, recordLength)}
	}
	return r.bad
}

func (r *record) at(c column) []byte { return r.grid[c.from-1 : c.to] }

func (r *record) digits(c column) (int64, bool) { return parseDigits(r.at(c)) }

func (r *record) holds(c column, want int64) bool {
	n, ok := r.digits(c)
	return ok && n == want
}

// describe names the record for a message that it is out of place.
func (r *record) describe() string {
	switch {
	case r.isFiller():
		return "filler"
	case r.is(typeFileHeader):
		return "a file header"
	case r.is(typeBatchHeader):
		return "a batch header"
	case r.is(typeEntry):
		return "an entry"
	case r.is(typeAddenda):
		return "an addenda"
	case r.is(typeBatchControl):
		return "a batch control"
	case r.is(typeFileControl):
		return "a file control"
	}
	return "a record of no known type"
}

// field returns a column of a record that has no flaw, without blanks around it.
func field(text string, c column) string {
	if c.from == 0 {
		return ""
	}
	from, to := c.from-1, c.to
	if len(text) != recordLength {
		from, to = lines.Offset(text, from), lines.Offset(text, to)
	}
	return strings.TrimSpace(text[from:to])
}
