package state

import (
	"context"
	"math"

	"github.com/caravan/caravan"
)

// Journal returns the claimed record's notes, as the journal of the input that
// the record stands for. Writes fail once the claim has ended.
func (c *Claim) Journal() caravan.Journal { return journal{c} }

type journal struct{ claim *Claim }

// unclaimed returns a record's notes for reading only.
func (s *State) unclaimed(key Key) journal { return journal{&Claim{state: s, lease: Lease{Key: key}}} }

func (j journal) Read(ctx context.Context, name string) ([]byte, error) {
	notes, err := j.notes(ctx, name, 1) // a name sorts before all that it is a prefix of
	if len(notes) == 0 || notes[0].Name != name {
		return nil, err
	}
	return notes[0].Value, nil
}

func (j journal) List(ctx context.Context, prefix string) ([]caravan.Note, error) {
	return j.notes(ctx, prefix, math.MaxInt32)
}

func (j journal) Write(ctx context.Context, notes ...caravan.Note) error {
	return j.claim.Save(ctx, Change{Notes: notes})
}

func (j journal) notes(ctx context.Context, prefix string, limit int) ([]caravan.Note, error) {
	if j.claim.state.closed() {
		return nil, wrap("read", errClosed)
	}
	if j.claim.noNotes.Load() {
		return nil, nil
	}
	notes, err := j.claim.state.store.Notes(ctx, j.claim.lease.Key, prefix, limit)
	return notes, wrap("read", err)
}
