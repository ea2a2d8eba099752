package csv

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/caravan/caravan/internal/lines"
	"github.com/caravan/caravan/internal/records"
)

// A row is a record cut into cells, or the reason why it cannot be.
type row struct {
	text   string
	line   int
	cells  []string
	fault  error
	column int // of the fault
}

var (
	errStrayQuote = errors.New(`a quote is out of place: a cell with quotes must be in quotes, and have its own doubled`)
	errNotUTF8    = errors.New("the text is not UTF-8: set the endpoint's charset")
	errTooWide    = fmt.Errorf("there are more than %d columns", MaxColumns)
)

// A rowReader finds where each record ends, so as to bound its size and keep its
// text, and has encoding/csv parse those with quotes.
type rowReader struct {
	in        records.Input
	lines     *lines.Reader
	separator string
	skip      int
	trim      bool
	started   bool // a line with text has been read

	quoted *csv.Reader // reads from record
	record strings.Reader
	slab   []string
	ahead  []row
	err    error // ends the rows once those ahead are used up
}

func newRowReader(in records.Input, text io.Reader, s *settings) *rowReader {
	return &rowReader{in: in, lines: lines.NewReader(text), separator: string(s.separator), skip: s.skip, trim: s.trim}
}

// next returns the next row that is not empty.
func (r *rowReader) next() (row, bool) {
	if len(r.ahead) == 0 {
		return r.read()
	}
	first := r.ahead[0]
	r.ahead = r.ahead[1:]
	return first, true
}

// peek returns the first rows, which tell whether the header is one.
func (r *rowReader) peek() []row {
	const mostRows, mostBytes = 32, 1 << 20
	for size := 0; len(r.ahead) < mostRows && size < mostBytes; {
		next, ok := r.read()
		if !ok {
			break
		}
		r.ahead, size = append(r.ahead, next), size+len(next.text)
	}
	return r.ahead
}

func (r *rowReader) read() (row, bool) {
	for r.err == nil {
		line, ok := r.line()
		if !ok {
			break
		}
		if !r.started && r.takeSeparator(line) || r.lines.Number() <= r.skip {
			continue
		}
		next := row{text: line, line: r.lines.Number()}
		if strings.IndexByte(line, '"') < 0 {
			r.cut(&next)
		} else if r.parse(&next); r.err != nil {
			break
		}
		if next.fault != nil || slices.ContainsFunc(next.cells, filled) {
			r.tidy(&next)
			return next, true
		}
	}
	return row{}, false
}

// filled is false for blanks, and for the Ctrl-Z or NULs with which some systems end a file.
func filled(cell string) bool {
	if cell != "" && ' ' < cell[0] && cell[0] < utf8.RuneSelf {
		return true
	}
	return strings.ContainsFunc(cell, func(c rune) bool { return c != 0 && c != '\x1a' && !unicode.IsSpace(c) })
}

func (r *rowReader) line() (string, bool) {
	line, ok := r.lines.Next()
	if err := r.lines.Err(); records.LineTooLong(err) {
		r.err = fileError(r.in, r.lines.Number()+1, 0, "the line is longer than %d MiB", MaxRecordSize>>20)
	} else if err != nil {
		r.err = r.in.ReadError(err)
	}
	return line, ok
}

// takeSeparator reports whether the line is a spreadsheet's "sep=;", and obeys it.
func (r *rowReader) takeSeparator(line string) bool {
	r.started = filled(line)
	const prefix = "sep="
	if line = strings.Trim(line, `"`); len(line) <= len(prefix) || !strings.EqualFold(line[:len(prefix)], prefix) {
		return false
	}
	separator, _ := utf8.DecodeRuneInString(line[len(prefix):])
	if !validSeparator(separator) || strings.Trim(line[len(prefix):], string(separator)) != "" {
		return false
	}
	r.separator = string(separator)
	r.skip++
	return true
}

// cut splits a line without quotes, with no copy of its text.
func (r *rowReader) cut(next *row) {
	width := strings.Count(next.text, r.separator) + 1
	if width > MaxColumns {
		next.fault = errTooWide
		return
	}
	next.cells = r.room(width)
	rest := next.text
	for i := range width - 1 {
		end := strings.Index(rest, r.separator)
		next.cells[i], rest = rest[:end], rest[end+len(r.separator):]
	}
	next.cells[width-1] = rest
}

// room returns space for a row's cells. A few rows share an allocation.
func (r *rowReader) room(width int) []string {
	const slabCells = 256
	if len(r.slab) < width {
		r.slab = make([]string, max(width, min(slabCells, width*r.lines.Number()))) // a message of one row needs no more
	}
	cells := r.slab[:width:width]
	r.slab = r.slab[width:]
	return cells
}

func (r *rowReader) parse(next *row) {
	if len(next.text) < MaxColumns && r.unquote(next) == 0 { // most records have one line, and need no gathering
		return
	}
	if width := r.gather(next); r.err != nil {
		return
	} else if width > MaxColumns {
		next.fault = errTooWide
		return
	}
	switch column := r.unquote(next); {
	case column == 0:
	case r.lines.Number() == next.line:
		next.fault, next.column = errStrayQuote, column
	default: // the lines that it swallowed may be records of their own
		r.err = fileError(r.in, next.line, column, "a quote is not closed properly, so it is unknown where the record ends")
	}
}

// unquote sets a row's cells, or else returns the column at which encoding/csv fails.
func (r *rowReader) unquote(next *row) (column int) {
	if r.quoted == nil {
		r.quoted = csv.NewReader(&r.record)
		r.quoted.Comma, _ = utf8.DecodeRuneInString(r.separator)
		r.quoted.FieldsPerRecord, r.quoted.ReuseRecord, r.quoted.TrimLeadingSpace = -1, true, r.trimsBeforeQuotes()
	}
	r.record.Reset(next.text)
	cells, err := r.quoted.Read()
	if err != nil {
		return len(cells) + 1
	}
	next.cells = r.room(len(cells))
	copy(next.cells, cells)
	return 0
}

// trimsBeforeQuotes is false for tabs, where encoding/csv would trim empty cells away.
func (r *rowReader) trimsBeforeQuotes() bool { return r.trim && strings.TrimSpace(r.separator) != "" }

// gather adds lines to the row while a quoted cell is open, and returns its width.
func (r *rowReader) gather(next *row) int {
	separators, open := r.scan(next.text, false)
	if !open {
		return separators + 1
	}
	text := []byte(next.text)
	for open {
		line, ok := r.line()
		switch {
		case r.err != nil:
			return 0
		case !ok:
			r.err = fileError(r.in, next.line, separators+1, "a quote is not closed before the end of the file")
			return 0
		case len(text)+1+len(line) > MaxRecordSize:
			r.err = fileError(r.in, next.line, separators+1, "a quote is not closed within %d MiB, the limit of a record", MaxRecordSize>>20)
			return 0
		}
		text = append(append(text, '\n'), line...)
		var more int
		more, open = r.scan(line, true)
		separators += more
	}
	next.text = string(text)
	return separators + 1
}

// scan counts the separators between a line's cells, and reports whether it ends
// inside a quoted one. Only a quote at the start of a cell opens it.
func (r *rowReader) scan(line string, open bool) (separators int, stillOpen bool) {
	for ; ; separators++ {
		if !open {
			if r.trimsBeforeQuotes() {
				line = strings.TrimLeftFunc(line, unicode.IsSpace)
			}
			line, open = strings.CutPrefix(line, `"`)
		}
		for open {
			end := strings.IndexByte(line, '"')
			if end < 0 {
				return separators, true
			}
			line, open = strings.CutPrefix(line[end+1:], `"`)
		}
		var found bool
		if _, line, found = strings.Cut(line, r.separator); !found {
			return separators, false
		}
	}
}

func (r *rowReader) tidy(next *row) {
	if next.fault == nil && !utf8.ValidString(next.text) {
		next.fault = errNotUTF8
		next.column = 1 + slices.IndexFunc(next.cells, func(cell string) bool { return !utf8.ValidString(cell) })
	}
	if r.trim {
		for i, cell := range next.cells {
			next.cells[i] = strings.TrimSpace(cell)
		}
	}
}
