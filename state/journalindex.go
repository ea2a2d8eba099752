package state

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
)

// indexed is the value of a journal's record that a [JournalIndex] is to find.
const indexed = `{"version":1}`

var errOvertaken = errors.New("another consumer has worked on the message since it began here, so it must start again")

// A JournalIndex knows which journals of a space have notes with one prefix, which few
// have. It is for a source that cannot tell whether an input has had a turn: one read of
// the state answers for all inputs that had arrived by then.
type JournalIndex struct {
	state         *State
	space, prefix string
	latest        atomic.Pointer[listing]
}

type listing struct {
	began time.Time
	names map[string]bool
}

// JournalIndex returns that of a space whose records are journals and nothing else.
func (s *State) JournalIndex(space, prefix string) *JournalIndex {
	return &JournalIndex{state: s, space: space, prefix: prefix}
}

// Journal is [State.LazyJournal] for an input that this owner has had since the given time.
func (x *JournalIndex) Journal(name string, arrived time.Time) *LazyJournal {
	return &LazyJournal{state: x.state, key: Key{x.space, name}, index: x, arrived: arrived}
}

func (x *JournalIndex) has(ctx context.Context, name string, since time.Time) (bool, error) {
	known := x.latest.Load()
	if known == nil || !known.began.After(since) {
		known = &listing{time.Now(), map[string]bool{}}
		for record, err := range x.state.List(ctx, x.space) {
			if err != nil {
				return false, err
			}
			known.names[record.Name] = true
		}
		x.latest.Store(known)
	}
	return known.names[name], nil
}

// change marks the record if the notes are ones to find. The index may be nil.
func (x *JournalIndex) change(notes []caravan.Note) Change {
	if x != nil && slices.ContainsFunc(notes, func(n caravan.Note) bool { return strings.HasPrefix(n.Name, x.prefix) }) {
		return Change{Notes: notes, Value: []byte(indexed)}
	}
	return Change{Notes: notes}
}
