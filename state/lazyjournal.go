package state

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/internal/stop"
)

// A LazyJournal is the journal of an input that something other than the state
// gives to one owner at a time, such as a broker. It claims its record at first
// use, so a message that needs no notes costs the state nothing.
type LazyJournal struct {
	// BeforeUse, if it is set, must succeed before the record is claimed.
	BeforeUse func(context.Context) error

	// Fresh says that the source knows this to be the input's first turn.
	Fresh bool

	state *State
	key   Key

	index                  *JournalIndex // may be nil
	arrived                time.Time
	trustsIndex, overtaken bool // see Lacks

	touched, closed atomic.Bool // most journals are closed untouched, and never make a turn
	made            sync.Once
	turn            chan struct{} // a lock that may be held across a wait
	claim           *Claim
}

var _ sqldb.Journal = (*LazyJournal)(nil)

// LazyJournal returns the notes of the record at key. The caller must call Close.
func (s *State) LazyJournal(key Key) *LazyJournal {
	return &LazyJournal{state: s, key: key}
}

func (j *LazyJournal) takeTurn() {
	j.touched.Store(true)
	j.made.Do(func() { j.turn = make(chan struct{}, 1) })
	j.turn <- struct{}{}
}

func (j *LazyJournal) claimed(ctx context.Context) (_ journal, err error) {
	j.takeTurn()
	defer func() { <-j.turn }()
	switch {
	case j.closed.Load():
		err = errors.New("the input has been settled, and its journal closed")
	case j.claim == nil:
		j.claim, err = j.await(ctx)
		j.overtaken = err == nil && j.trustsIndex && j.claim.Value() != nil
	}
	if err == nil && j.overtaken {
		err = errOvertaken
	}
	return journal{j.claim}, err
}

// await outwaits the lease of an owner that has died, which a broker notices
// sooner than the state can. One that is still at work makes it fail.
func (j *LazyJournal) await(ctx context.Context) (*Claim, error) {
	if j.BeforeUse != nil {
		if err := j.BeforeUse(ctx); err != nil {
			return nil, err
		}
	}
	for giveUp := time.Now().Add(j.state.lease + time.Second); ; {
		claim, err := j.state.Claim(context.WithoutCancel(ctx), j.key)
		if !errors.Is(err, idempotent.ErrBusy) || time.Now().After(giveUp) {
			return claim, err
		}
		if err := stop.Sleep(ctx, j.state.lease/100); err != nil {
			return nil, err
		}
	}
}

// Lacks reports whether there is sure to be no note with the prefix, at the start of a
// turn. It does not claim the record. If its index has said so, and the claim then shows
// that an earlier owner was still at work, the journal fails for the rest of the turn.
func (j *LazyJournal) Lacks(ctx context.Context, prefix string) (bool, error) {
	switch {
	case j.touched.Load():
		j.takeTurn()
		defer func() { <-j.turn }()
		j.trustsIndex, j.overtaken = false, false
		return false, nil
	case j.Fresh:
		return true, nil
	case j.index != nil && j.index.prefix == prefix:
		has, err := j.index.has(ctx, j.key.Name, j.arrived)
		j.trustsIndex = !has
		return !has, err
	}
	notes, err := j.state.unclaimed(j.key).notes(ctx, prefix, 1)
	return len(notes) == 0, err
}

// Read is as for any [caravan.Journal].
func (j *LazyJournal) Read(ctx context.Context, name string) ([]byte, error) {
	notes, err := j.claimed(ctx)
	if err != nil {
		return nil, err
	}
	return notes.Read(ctx, name)
}

// List is as for any [caravan.Journal].
func (j *LazyJournal) List(ctx context.Context, prefix string) ([]caravan.Note, error) {
	notes, err := j.claimed(ctx)
	if err != nil {
		return nil, err
	}
	return notes.List(ctx, prefix)
}

// Write is as for any [caravan.Journal].
func (j *LazyJournal) Write(ctx context.Context, written ...caravan.Note) error {
	notes, err := j.claimed(ctx)
	if err != nil {
		return err
	}
	return notes.claim.Save(ctx, j.index.change(written))
}

// Database is for Transacted.
func (j *LazyJournal) Database() *sqldb.Database { return j.state.Database() }

// WriteWithin is for Transacted, which reads the journal before it begins.
func (j *LazyJournal) WriteWithin(ctx context.Context, conn *sql.Conn, written ...caravan.Note) error {
	notes, err := j.claimed(ctx)
	if err != nil {
		return err
	}
	return notes.claim.saveWithin(ctx, conn, j.index.change(written))
}

// Used reports whether Close has a record to give up.
func (j *LazyJournal) Used() bool {
	if !j.touched.Load() {
		return false
	}
	j.takeTurn()
	defer func() { <-j.turn }()
	return j.claim != nil
}

// Close gives up the record, if it was used. Call it with settled true only once
// the source will not deliver the input again: the notes are then dropped.
func (j *LazyJournal) Close(ctx context.Context, settled bool) error {
	if j.closed.Store(true); !j.touched.Load() {
		return nil
	}
	j.takeTurn()
	defer func() { <-j.turn }()
	claim := j.claim
	if j.claim = nil; claim == nil {
		return nil
	}
	return claim.Release(ctx, Change{ClearNotes: settled, ClearValue: settled && j.index != nil})
}
