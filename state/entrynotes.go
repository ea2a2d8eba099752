package state

import (
	"context"
	"strconv"

	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/retry"
)

// entryKey leaves out the queue, so that notes move with their entry, and has the
// sequence, so that an id which is used again starts with none.
func entryKey(entry *retry.Entry) Key {
	return Key{Space: "entries", Name: entry.ID + "@" + strconv.FormatInt(entry.Sequence, 36)}
}

// EntryJournal returns the journal of a queue's entry. The caller must call Close.
func (s *State) EntryJournal(entry *retry.Entry) *LazyJournal { return s.LazyJournal(entryKey(entry)) }

// EntryMessageID returns the id under which an entry runs: its own, unless it has been edited.
func (s *State) EntryMessageID(ctx context.Context, entry *retry.Entry) (string, error) {
	if entry.Revision == 0 {
		return entry.ID, nil
	}
	return progress.IDAfterEdits(ctx, s.unclaimed(entryKey(entry)), entry.ID, entry.Revision)
}

// DropEntryNotes empties an entry's journal. If that is empty already, it only reads.
func (s *State) DropEntryNotes(ctx context.Context, entry *retry.Entry) error {
	key := entryKey(entry)
	if err := s.check(key); err != nil {
		return wrap("read", err)
	}
	if notes, err := s.store.Notes(ctx, key, "", 1); err != nil || len(notes) == 0 {
		return wrap("read", err)
	}
	claim, err := s.Claim(ctx, key)
	if err != nil {
		return err
	}
	return claim.Release(ctx, Change{ClearNotes: true})
}
