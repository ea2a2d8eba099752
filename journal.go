package caravan

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Journal holds notes on how far the work on one input has come: which parts
// are finished, which files were sent. The notes last until the input is
// settled. A Journal is safe for concurrent use.
type Journal interface {
	// Read returns a note's value, or nil if there is no such note.
	Read(ctx context.Context, name string) ([]byte, error)

	// List returns the notes whose names start with prefix, in order of name.
	List(ctx context.Context, prefix string) ([]Note, error)

	// Write stores all of the notes or none, and returns once they are durable.
	Write(ctx context.Context, notes ...Note) error
}

// A Note is one entry of a [Journal]. Writing an empty Value removes the note.
type Note struct {
	Name  string
	Value []byte
}

// volatileJournal serves inputs that do not outlive the process, for which
// notes still matter to a redelivery.
type volatileJournal struct {
	used atomic.Bool

	mu    sync.Mutex
	notes map[string][]byte
}

func (j *volatileJournal) Read(_ context.Context, name string) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.notes[name], nil
}

func (j *volatileJournal) List(_ context.Context, prefix string) ([]Note, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var notes []Note
	for name, value := range j.notes {
		if strings.HasPrefix(name, prefix) {
			notes = append(notes, Note{name, value})
		}
	}
	slices.SortFunc(notes, func(a, b Note) int { return strings.Compare(a.Name, b.Name) })
	return notes, nil
}

func (j *volatileJournal) Write(_ context.Context, notes ...Note) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.notes == nil {
		j.notes = map[string][]byte{}
		j.used.Store(true)
	}
	for _, note := range notes {
		if len(note.Value) == 0 {
			delete(j.notes, note.Name)
		} else {
			j.notes[note.Name] = note.Value
		}
	}
	return nil
}
