package spooling

import (
	"context"
	"io"

	"github.com/caravan/caravan"
)

// A Watch notes the failures around a decoder: of its source, its output and the
// context. Decoders report those as they do damage, or hide them, yet only
// damage is permanent. A Watch is for one goroutine.
type Watch struct {
	ctx     context.Context
	failure error
}

// NewWatch returns a Watch whose readers and writers fail once ctx has ended.
func NewWatch(ctx context.Context) *Watch { return &Watch{ctx: ctx} }

// Reader returns r, watched.
func (w *Watch) Reader(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) { return w.Do(r.Read, p) })
}

// Writer returns to, watched.
func (w *Watch) Writer(to io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) { return w.Do(to.Write, p) })
}

// Do watches one read or write.
func (w *Watch) Do(transfer func([]byte) (int, error), p []byte) (int, error) {
	if w.failure == nil {
		w.failure = w.ctx.Err()
	}
	if w.failure != nil {
		return 0, w.failure
	}
	n, err := transfer(p)
	if err != io.EOF { //nolint:errorlint // one that wraps io.EOF, such as a dropped connection, is a failure
		w.failure = err
	}
	return n, err
}

// Failure returns the first failure that was noted, or nil.
func (w *Watch) Failure() error { return w.failure }

// Verdict returns the error for a step whose decoder returned err, which may be nil.
func (w *Watch) Verdict(ex *caravan.Exchange, err error) error {
	switch {
	case w.failure != nil:
		return Failed(ex, w.failure)
	case err != nil:
		return Refused(ex, err)
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
