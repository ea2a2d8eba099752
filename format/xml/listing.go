package xml

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// A split checks all of a document before its first part. That pass makes a listing
// of where the records are, so the second only cuts the text and tokenizes nothing.
//
// An entry has the numbers of a listed, and then the bindings that it adds. Since a
// binding is listed once for all the records that inherit it, a listing stays
// smaller than its document, unless the records are tiny.
type listed struct {
	gap, size    int64 // in bytes, from the end of the record before
	line, column int64
	kept, added  int64 // bindings, of the record before and after those
	inherited    int64 // how many of all these are from its parents
}

func (l *listed) numbers() [7]*int64 {
	return [...]*int64{&l.gap, &l.size, &l.line, &l.column, &l.kept, &l.added, &l.inherited}
}

// list checks a document, and returns the listing of its records.
func (s *splitter) list(ctx context.Context, ex *caravan.Exchange) (caravan.Stream, error) {
	var fault error
	listing, err := spooling.Write(func(w io.Writer) (failure error) {
		found := &scanner{settings: s.settings, path: s.path}
		var l lister
		fault = found.scan(ctx, ex, func() bool {
			_, failure = w.Write(l.entry(found))
			return failure == nil
		})
		return cmp.Or(fault, failure)
	})
	if err != nil && fault == nil {
		return nil, spooling.Failed(ex, err)
	}
	return listing, err
}

// A lister knows the latest record.
type lister struct {
	end   int64
	scope scope
	out   []byte
}

// entry returns that of the record which has just ended.
func (l *lister) entry(s *scanner) []byte {
	kept := 0
	for kept < min(len(l.scope), len(s.scope)) && l.scope[kept] == s.scope[kept] {
		kept++
	}
	start, end, added := s.window.mark, s.tokens.InputOffset(), s.scope[kept:]
	entry := listed{
		start - l.end, end - start, int64(s.recordStart.Line), int64(s.recordStart.Column),
		int64(kept), int64(len(added)), int64(s.open[len(s.open)-1].inherited),
	}
	l.end, l.scope, l.out = end, append(l.scope[:kept], added...), l.out[:0]
	for _, number := range entry.numbers() {
		l.out = binary.AppendVarint(l.out, *number)
	}
	for _, b := range added {
		l.out = append(l.out, b.prefix+"\x00"+b.uri+"\x00"...) // XML has no NUL
	}
	return l.out
}

// eachListed yields the records of the document that a listing was made of.
func eachListed(ctx context.Context, ex *caravan.Exchange, listing caravan.Stream, yield func(record) bool) error {
	entries, err := listing.Open()
	if err != nil {
		return spooling.Failed(ex, err)
	}
	defer entries.Close()
	return readText(ctx, ex, func(text io.Reader, err error) error {
		c := cutter{entries: bufio.NewReaderSize(entries, 256), text: window{source: text}, at: Place{File: spooling.Source(ex)}}
		for err == nil {
			if _, err = c.entries.Peek(1); err == io.EOF { //nolint:errorlint // as a reader gives it
				return nil
			}
			var next record
			if err == nil {
				next, err = c.next()
			}
			if err == nil && !yield(next) {
				return nil
			}
		}
		return spooling.Failed(ex, err)
	})
}

// A cutter takes the listed records out of a document's text.
type cutter struct {
	entries *bufio.Reader
	text    window
	end     int64 // of the latest record

	at           Place
	scope        scope
	inherited    int64
	declarations string // of scope and inherited
}

var errChanged = errors.New("the document has changed while it was read")

func (c *cutter) next() (record, error) {
	entry, err := c.readEntry()
	if err != nil {
		return record{}, err
	}
	start := c.end + entry.gap
	c.end = start + entry.size
	text, err := c.text.between(start, c.end)
	nameEnd := bytes.IndexAny(text, " \t\r\n/>")
	if err != nil || nameEnd < 0 { // readText knows of a failure to read
		return record{}, errChanged
	}
	c.at.Record, c.at.Line, c.at.Column = c.at.Record+1, int(entry.line), int(entry.column)
	return record{string(text[:nameEnd]) + c.declarations + string(text[nameEnd:]), c.at, len(c.declarations)}, nil
}

func (c *cutter) readEntry() (entry listed, err error) {
	for _, number := range entry.numbers() {
		if *number, err = binary.ReadVarint(c.entries); err != nil {
			return entry, err
		}
	}
	if entry.added == 0 && entry.kept == int64(len(c.scope)) && entry.inherited == c.inherited {
		return entry, nil
	}
	c.scope, c.inherited = c.scope[:entry.kept], entry.inherited
	for range entry.added {
		prefix, prefixErr := c.entries.ReadString(0)
		uri, err := c.entries.ReadString(0)
		if err = cmp.Or(prefixErr, err); err != nil {
			return entry, err
		}
		c.scope = append(c.scope, binding{prefix[:len(prefix)-1], uri[:len(uri)-1]})
	}
	c.declarations = c.scope.declarations(int(c.inherited))
	return entry, nil
}
