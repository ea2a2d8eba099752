package state

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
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

	// Past is what the source knows of the input's earlier turns.
	Past Past

	// ListedFor, if it is set, gives the record a value once it has a note with this
	// prefix, so that [State.List] finds it.
	ListedFor string

	state *State
	key   Key

	touched, closed atomic.Bool // most journals are closed untouched, and never make a turn
	made            sync.Once
	turn            chan struct{} // a lock that may be held across a wait
	claim           *Claim
}

// A Past says whether an input can have notes from an earlier turn.
type Past uint8

// What a source may know.
const (
	PastUnknown Past = iota // an earlier owner may even be at work still
	PastEnded               // it may have had turns, whose owners can write no more
	PastNone
)

const listed = `{"version":1}`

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

// Lacks reports whether there is sure to be no note with the prefix. It does not claim the record.
func (j *LazyJournal) Lacks(ctx context.Context, prefix string) (bool, error) {
	switch {
	case j.touched.Load() || j.Past == PastUnknown:
		return false, nil
	case j.Past == PastNone:
		return true, nil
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
	return notes.claim.Save(ctx, j.change(written))
}

func (j *LazyJournal) change(written []caravan.Note) Change {
	if j.ListedFor != "" && slices.ContainsFunc(written, func(n caravan.Note) bool { return strings.HasPrefix(n.Name, j.ListedFor) }) {
		return Change{Notes: written, Value: []byte(listed)}
	}
	return Change{Notes: written}
}

// Database is for Transacted.
func (j *LazyJournal) Database() *sqldb.Database { return j.state.Database() }

// WriteWithin is for Transacted, which reads the journal before it begins.
func (j *LazyJournal) WriteWithin(ctx context.Context, conn *sql.Conn, written ...caravan.Note) error {
	notes, err := j.claimed(ctx)
	if err != nil {
		return err
	}
	return notes.claim.saveWithin(ctx, conn, j.change(written))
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
	return claim.Release(ctx, Change{ClearNotes: settled, ClearValue: settled && j.ListedFor != ""})
}
