// Package lines reads text by lines or by fixed-width records, for the splitters.
package lines

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

// MaxLength is the length in bytes of the longest line that a Reader accepts.
const MaxLength = 16 << 20

// blockSize is how much text becomes one string, of which lines are slices.
// That spares an allocation a line, and a line that is kept holds on to little
// more than this and the block's first line. For this size Go's allocator sets aside
// room for several at a time.
const blockSize = 18 << 10

// firstRead is all the room that a short message needs.
const firstRead = 512

// A Reader yields lines that end in LF, CRLF or CR, or at the end of the text.
// Unlike bufio.Scanner, it never yields what a read error left of a line.
type Reader struct {
	source  io.Reader
	readErr error
	buffer  []byte // read, and not yet in a block
	isLong  bool   // the text has filled the first buffer
	block   string // whole lines
	hasCR   bool   // whether the block is worth searching for one
	afterCR bool   // the previous block ended in CR, so an LF that follows is part of it
	number  int
	err     error
}

// NewReader returns a Reader of text.
func NewReader(text io.Reader) *Reader {
	return &Reader{source: text, buffer: make([]byte, 0, firstRead)}
}

// Next returns the next line without its end. It returns false at the end of
// the text, and on an error.
func (r *Reader) Next() (string, bool) {
	for r.block == "" {
		if !r.nextBlock() {
			return "", false
		}
	}
	r.number++
	line, rest := r.block, ""
	if end := strings.IndexByte(line, '\n'); end >= 0 {
		line, rest = line[:end], line[end+1:]
	}
	if r.hasCR {
		if end := strings.IndexByte(line, '\r'); end >= 0 {
			line, rest = line[:end], strings.TrimPrefix(r.block[end+1:], "\n")
		}
	}
	r.block = rest
	return line, true
}

// Number returns the number of the latest line, counted from 1.
func (r *Reader) Number() int { return r.number }

// Err returns what ended the reading early, with its line number.
func (r *Reader) Err() error { return r.err }

func (r *Reader) nextBlock() bool {
	for searched := 0; r.err == nil; {
		if end := lastLineEnd(r.buffer[searched:]); end >= 0 {
			r.take(searched + end + 1)
			return true
		}
		searched = len(r.buffer)
		switch {
		case searched > MaxLength:
			r.err = fmt.Errorf("line %d is longer than %d MiB", r.number+1, MaxLength>>20)
		case isEnd(r.readErr):
			r.take(searched)
			return searched > 0
		case r.readErr != nil:
			r.err = fmt.Errorf("read line %d: %w", r.number+1, r.readErr)
		default:
			r.fill()
		}
	}
	return false
}

func lastLineEnd(text []byte) int {
	lf := bytes.LastIndexByte(text, '\n')
	return lf + 1 + bytes.LastIndexByte(text[lf+1:], '\r') // lf itself when no CR follows it
}

func (r *Reader) fill() {
	used := len(r.buffer)
	if used == cap(r.buffer) || r.isLong && cap(r.buffer) < blockSize {
		r.buffer = append(make([]byte, 0, max(blockSize, min(2*used, MaxLength+1))), r.buffer...)
	}
	n, err := read(r.source, r.buffer[used:min(used+blockSize, cap(r.buffer))])
	r.buffer, r.readErr = r.buffer[:used+n], err
	r.isLong = r.isLong || used+n == firstRead
}

// take moves the buffer's first n bytes to the block.
func (r *Reader) take(n int) {
	block := r.buffer[:n]
	endsInCR := bytes.HasSuffix(block, []byte("\r"))
	if r.afterCR {
		block = bytes.TrimPrefix(block, []byte("\n"))
	}
	r.afterCR, r.hasCR, r.block = endsInCR, bytes.IndexByte(block, '\r') >= 0, string(block)
	r.buffer = r.buffer[:copy(r.buffer, r.buffer[n:])]
}
