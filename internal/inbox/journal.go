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
}

func (j *journal) Read(ctx context.Context, name string) ([]byte, error) {
	value, err := j.notes.Read(ctx, name)
	return value, j.observe(err)
}

func (j *journal) List(ctx context.Context, prefix string) ([]caravan.Note, error) {
	notes, err := j.notes.List(ctx, prefix)
	return notes, j.observe(err)
}

func (j *journal) Write(ctx context.Context, notes ...caravan.Note) error {
	return j.observe(j.notes.Write(ctx, notes...))
}

// Unwrap lets a transaction write notes with its rows.
func (j *journal) Unwrap() caravan.Journal { return j.notes }

// NoteFault is how a transaction says that it was lost.
func (j *journal) NoteFault() { j.failed.Store(true) }

func (j *journal) observe(err error) error {
	if err != nil {
		j.failed.Store(true)
	}
	return err
}
