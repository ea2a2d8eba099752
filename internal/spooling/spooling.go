// Package spooling turns what a format writes into a [caravan.Stream], within
// limits, and tells a fault in the content from one that may pass.
package spooling

import (
	"errors"
	"io"

	"github.com/caravan/caravan"
)

// Write runs write on the caller's goroutine, and returns all that it wrote, or
// its error unchanged. The writer is buffered. As with [caravan.Spool], up to
// 1 MiB stays in memory; after an error or a panic nothing is kept.
func Write(write func(w io.Writer) error) (caravan.Stream, error) {
	return caravan.Spool(writerTo(write))
}

// A writerTo is a reader only in name, as Spool prefers WriteTo.
type writerTo func(io.Writer) error

func (write writerTo) WriteTo(w io.Writer) (int64, error) { return 0, write(w) }

func (writerTo) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }
