// Package handover keeps a failed message from running both at its source and from
// its dead letter or its retry.
//
// No commit spans a channel and a source. So a note in the input's journal comes
// first, and says that the message belongs to its letter from now on. A message that
// starts again and finds its note runs no step: it sends the same letter, with the
// same id, unless the note says that the channel has it.
package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/versioned"
)

// NotePrefix starts the name of a note. The id of its message follows.
const NotePrefix = "letter/"

const formatVersion = 1

// A Note says that a message has been given to its letter.
type Note struct {
	Version int             `json:"v"`
	Outcome caravan.Outcome `json:"outcome"`
	Content string          `json:"content,omitempty"` // of its split: a part's id is a position, which means nothing in other content
	Unsent  *Letter         `json:"unsent,omitempty"`  // nil once the channel is known to have it
}

// A Letter is what travels with a failed message. Times are milliseconds since 1970.
type Letter struct {
	Outlet  string          `json:"outlet"`  // the key of the step that sends it
	Bearing caravan.Bearing `json:"bearing"` // which makes its id the same at each send
	Origin  string          `json:"origin,omitempty"`

	Route    string `json:"route"`
	Step     string `json:"step"`
	Cause    string `json:"cause"`
	Attempts int    `json:"attempts"`

	Retries      *int   `json:"retries,omitempty"` // nil where there is no retry channel
	FirstFailure int64  `json:"first"`
	LastFailure  int64  `json:"last"`
	Due          *int64 `json:"due,omitempty"`
}

func (n Note) stored(id string) caravan.Note {
	n.Version = formatVersion
	value, _ := json.Marshal(n) // it holds nothing that JSON cannot
	return caravan.Note{Name: NotePrefix + id, Value: value}
}

// A book has the notes of one input, so that a message need not read the journal to start.
type book struct {
	unit *caravan.Unit
	open atomic.Bool // whether it has any notes
	ends sync.Once

	mu    sync.Mutex
	notes btree.Map[string, Note] // by the id of their message; ordered, to find those beneath one among many
	sent  map[string]bool         // those that the journal still has as unsent
	spent []caravan.Note          // removals that the journal has yet to get
}

func bookOf(unit *caravan.Unit) *book {
	b, _ := unit.Shared().Load().(*book)
	return b
}

func openBook(unit *caravan.Unit) *book {
	if bookOf(unit) == nil {
		unit.Shared().CompareAndSwap(nil, &book{unit: unit.Main(), sent: map[string]bool{}})
	}
	return bookOf(unit)
}

// A lazyJournal can tell, for less than it costs to list them, that it has no notes.
type lazyJournal interface {
	Lacks(ctx context.Context, prefix string) (bool, error)
}

// Load reads the notes of earlier turns. It comes before the input's first step.
func Load(ctx context.Context, unit *caravan.Unit) error {
	if !unit.Durable() {
		return nil
	}
	stored, err := list(ctx, unit.Journal())
	if err != nil {
		return fmt.Errorf("look for dead letters of an earlier turn: %w", err)
	}
	for _, each := range stored {
		var note Note
		if err := versioned.Decode("the note on a dead letter", each.Value, &note, &note.Version, formatVersion); err != nil {
			return err
		}
		openBook(unit).put(strings.TrimPrefix(each.Name, NotePrefix), note)
	}
	return nil
}

func list(ctx context.Context, journal caravan.Journal) ([]caravan.Note, error) {
	if lazy, ok := journal.(lazyJournal); ok {
		if none, err := lazy.Lacks(ctx, NotePrefix); none || err != nil {
			return nil, err
		}
	}
	return journal.List(ctx, NotePrefix)
}

// Any reports, at little cost, whether [Find] could find anything.
func Any(unit *caravan.Unit) bool {
	b := bookOf(unit)
	return b != nil && b.open.Load()
}

// Find returns the note on a message. The content is "" outside a split, as in the replay of a part.
func Find(unit *caravan.Unit, id, content string) (note Note, found bool) {
	if b := bookOf(unit); b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		note, found = b.notes.Get(id)
	}
	return note, found && (content == "" || note.Content == content)
}

// AnyBeneath reports whether a part or a copy of the given id has a note, and an id that matches.
func AnyBeneath(unit *caravan.Unit, id string, matches func(id string) bool) bool {
	for each := range beneath(unit, id) {
		if matches(each) {
			return true
		}
	}
	return false
}

// Beneath returns the notes on the parts and copies of a message, for its own letter to carry.
func Beneath(ex *caravan.Exchange) (notes []caravan.Note) {
	for id, note := range beneath(ex.Unit(), ex.ID()) {
		notes = append(notes, note.stored(id))
	}
	return notes
}

// beneath holds the book's lock while it yields.
func beneath(unit *caravan.Unit, id string) iter.Seq2[string, Note] {
	return func(yield func(string, Note) bool) {
		b := bookOf(unit)
		if b == nil {
			return
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		prefix := id + "-"
		b.notes.Ascend(prefix, func(id string, note Note) bool { return strings.HasPrefix(id, prefix) && yield(id, note) })
	}
}

func (b *book) put(id string, note Note) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes.Set(id, note)
	b.open.Store(true)
}

func (b *book) remove(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes.Delete(id)
	delete(b.sent, id)
	b.open.Store(b.notes.Len() > 0)
}
