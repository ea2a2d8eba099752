package memory

import (
	"bytes"
	"time"

	"github.com/tidwall/btree"

	"github.com/caravan/caravan/state"
)

type record struct {
	value      []byte
	notes      *btree.Map[string, []byte] // nil until there is one
	keepUntil  time.Time                  // zero means for ever
	token      string
	leaseUntil time.Time
}

func (r *record) leased(now time.Time) bool { return now.Before(r.leaseUntil) }

func (r *record) exists(now time.Time) bool {
	holdsSomething := r.value != nil || r.notes != nil && r.notes.Len() > 0
	return r.leased(now) || holdsSomething && (r.keepUntil.IsZero() || now.Before(r.keepUntil))
}

func (r *record) apply(change state.Change, now time.Time) {
	if change.ClearValue {
		r.value, r.keepUntil = nil, time.Time{}
	}
	if len(change.Value) > 0 {
		r.value, r.keepUntil = bytes.Clone(change.Value), time.Time{}
		if change.Keep > 0 {
			r.keepUntil = now.Add(change.Keep)
		}
	}
	if change.ClearNotes {
		r.notes = nil
	}
	if r.notes == nil && len(change.Notes) > 0 {
		r.notes = new(btree.Map[string, []byte])
	}
	for _, note := range change.Notes {
		if len(note.Value) == 0 {
			r.notes.Delete(note.Name)
		} else {
			r.notes.Set(note.Name, bytes.Clone(note.Value))
		}
	}
}
