package lines

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Padding is what may fill a line that holds nothing: blanks, and the NUL and
// Ctrl-Z with which older systems end a file.
const Padding = " \t\x00\x1a"

// Seam is what joining two files can leave before a record: the first one's
// Ctrl-Z and the second one's byte-order mark.
const Seam = "\x1a\ufeff"

// A Unit is what the columns of a record count.
type Unit int

// The units. A byte that is not UTF-8 counts as one character.
const (
	Characters Unit = iota
	Bytes
)

// A Cutter yields records of a fixed width, whether or not line ends part them.
// A line of two widths or more is cut into records, of which the last may be
// short. Any other line is one record, whatever its length. Records of nothing
// but [Padding] are passed over. A Cutter allocates nothing as it goes.
type Cutter struct {
	source    io.Reader
	width     int
	unit      Unit
	lookahead int // bytes that are sure to hold two records
	buffer    []byte
	rest      []byte // the part of buffer that is still to be cut
	latest    []byte // rest, as it was before the latest record
	plain     bool
	cutting   bool // this line holds several records
	line      int
	lastLine  int // the line of the latest record
	extra     int // records that were not the first of their line
	atEOF     bool
	err       error
}

// NewCutter returns a Cutter of text.
func NewCutter(text io.Reader, width int, unit Unit) *Cutter {
	lookahead := 2 * width * utf8.UTFMax
	return &Cutter{
		source: text, width: width, unit: unit, line: 1,
		lookahead: lookahead, buffer: make([]byte, 2*lookahead+4*blockSize),
	}
}

// Next returns the next record, which is valid until the next call. It returns
// nil at the end of the text, and on an error.
func (c *Cutter) Next() []byte {
	for len(c.rest) >= c.lookahead || c.fill() {
		if isLineEnd(c.rest[0]) {
			c.endLine()
			continue
		}
		c.latest = c.rest
		if record := c.cut(); len(record) > 0 && !blank(record) {
			if c.lastLine == c.line {
				c.extra++
			}
			c.lastLine = c.line
			return record
		}
	}
	return nil
}

// Shorten returns the latest record again, but no longer than the width. What is
// left of its line is cut into further records.
func (c *Cutter) Shorten() []byte {
	c.rest, c.cutting = c.latest, true
	return c.cut()
}

// Plain reports whether the latest record is known to have the right width, in
// ASCII with no control characters.
func (c *Cutter) Plain() bool { return c.plain }

// Line returns the line of the latest record, counted from 1.
func (c *Cutter) Line() int { return c.lastLine }

// Number returns the number that the latest record's line would have if every
// record had a line to itself.
func (c *Cutter) Number() int { return c.lastLine + c.extra }

// Err returns what ended the reading early.
func (c *Cutter) Err() error { return c.err }

func (c *Cutter) endLine() {
	if len(c.rest) > 1 && c.rest[0] == '\r' && c.rest[1] == '\n' {
		c.rest = c.rest[1:]
	}
	c.rest, c.cutting = c.rest[1:], false
	c.line++
}

func (c *Cutter) cut() []byte {
	length := c.width
	c.plain = len(c.rest) > length && (c.cutting || isLineEnd(c.rest[length])) && Printable(c.rest[:length])
	if !c.plain {
		if first, size := utf8.DecodeRune(c.rest); strings.ContainsRune(Seam, first) {
			c.rest = c.rest[size:]
			return nil
		}
		length = c.measure()
	}
	record := c.rest[:length]
	c.rest = c.rest[length:]
	return record
}

// measure returns the length in bytes of the next record.
func (c *Cutter) measure() int {
	line := c.rest[:min(len(c.rest), c.lookahead)]
	for _, lineEnd := range []byte{'\n', '\r'} {
		if end := bytes.IndexByte(line, lineEnd); end >= 0 {
			line = line[:end]
		}
	}
	if c.unit == Bytes || Printable(line[:min(len(line), 2*c.width)]) {
		if c.cutting = c.cutting || len(line) >= 2*c.width; c.cutting {
			return min(len(line), c.width)
		}
		return len(line)
	}
	if c.cutting = c.cutting || utf8.RuneCount(line) >= 2*c.width; !c.cutting {
		return len(line)
	}
	end := 0
	for range c.width {
		_, size := utf8.DecodeRune(line[end:])
		end += size
	}
	return end
}

// fill reads until there is a lookahead's worth, and reports whether there is anything to cut.
func (c *Cutter) fill() bool {
	if !c.atEOF && c.err == nil {
		c.rest = c.buffer[:copy(c.buffer, c.rest)]
	}
	for !c.atEOF && c.err == nil && len(c.rest) < c.lookahead {
		n, err := read(c.source, c.buffer[len(c.rest):])
		c.rest = c.buffer[:len(c.rest)+n]
		if c.atEOF = isEnd(err); err != nil && !c.atEOF {
			c.rest, c.err = nil, fmt.Errorf("read beyond record %d: %w", c.Number(), err)
		}
	}
	return len(c.rest) > 0
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

func blank(record []byte) bool {
	return record[0] <= ' ' && len(bytes.TrimLeft(record, Padding)) == 0
}

// Printable reports whether all bytes are from 0x20 to 0x7F. It takes eight at a
// time: a byte out of that range has its top bit set, or gets it by the subtraction.
func Printable(text []byte) bool {
	const blanks, topBits = 0x2020202020202020, 0x8080808080808080
	if len(text) < 8 {
		return !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r >= utf8.RuneSelf })
	}
	word := binary.LittleEndian.Uint64(text[len(text)-8:])
	seen := word | (word - blanks)
	for ; len(text) >= 8; text = text[8:] {
		word = binary.LittleEndian.Uint64(text)
		seen |= word | (word - blanks)
	}
	return seen&topBits == 0
}

// Offset returns where text goes on after n characters, or its length if it has no more.
func Offset(text string, n int) int {
	for i := range text {
		if n--; n < 0 {
			return i
		}
	}
	return len(text)
}
