package inbox

import (
	"context"
	"sync/atomic"

	"github.com/caravan/caravan"
)

// A journal notes whether the state has let the route down, in which case a
// failure says nothing against the file.
type journal struct {
	notes  caravan.Journal
	failed atomic.Bool
	blank  atomic.Bool // known to have no notes, which spares a new file's first send a query
}

func (j *journal) Read(ctx context.Context, name string) ([]byte, error) {
	if j.blank.Load() {
		return nil, nil
	}
	value, err := j.notes.Read(ctx, name)
	return value, j.observe(err)
}

func (j *journal) List(ctx context.Context, prefix string) ([]caravan.Note, error) {
	notes, err := j.notes.List(ctx, prefix)
	return notes, j.observe(err)
}

// Lacks spares a new file the search for notes on its dead letters.
func (j *journal) Lacks(context.Context, string) (bool, error) { return j.blank.Load(), nil }

func (j *journal) Write(ctx context.Context, notes ...caravan.Note) error {
	j.blank.Store(false)
	return j.observe(j.notes.Write(ctx, notes...))
}

// Unwrap lets a transaction write notes with its rows.
func (j *journal) Unwrap() caravan.Journal {
	j.blank.Store(false)
	return j.notes
}

// NoteFault is how a transaction says that it was lost.
func (j *journal) NoteFault() { j.failed.Store(true) }

func (j *journal) observe(err error) error {
	if err != nil {
		j.failed.Store(true)
	}
	return err
}
