package transaction

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/versioned"
)

// NotePrefix starts the name of the note that a block commits with its rows.
const NotePrefix = "sql/"

const (
	formatVersion = 1

	// largestRemembered is the size of the largest result that a note holds.
	largestRemembered = 256 << 10
)

// A memo is the note of one block: the results of its committed statements, other
// than those of parts. When the input comes again, the block's steps get those
// results, so the message goes on as it did and nothing is written twice.
type memo struct {
	Version int                   `json:"v"`
	Sealed  bool                  `json:"sealed,omitempty"` // the block has committed to its end
	Results map[string]remembered `json:"results"`          // by visit

	name          string
	stem          string // what starts the names of all the block's notes for this message
	loaded, dirty bool
}

type remembered struct {
	Count int64  `json:"count,omitempty"`
	Rows  []byte `json:"rows,omitempty"`
}

// HoldsRows reports whether a note is that of a block, and may have rows that a statement returned.
func HoldsRows(note caravan.Note) bool {
	if !strings.HasPrefix(note.Name, NotePrefix) {
		return false
	}
	var m memo
	err := m.decode(note.Value)
	for _, result := range m.Results {
		if len(result.Rows) > 0 {
			return true
		}
	}
	return err != nil
}

// remember returns nil for a query whose result is too large, which is run again instead.
func remember(result Result, readOnly bool) (*remembered, error) {
	r := &remembered{Count: result.Count}
	if result.Rows == nil {
		return r, nil
	}
	rows, err := result.Rows.Open()
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	r.Rows, err = io.ReadAll(io.LimitReader(rows, largestRemembered+1))
	switch {
	case err != nil || len(r.Rows) <= largestRemembered:
		return r, err
	case readOnly:
		return nil, nil
	}
	return nil, fmt.Errorf("%w: outside a split, a statement that writes may return at most %d KiB", ErrRefused, largestRemembered>>10)
}

func (r *remembered) result() Result {
	if r.Rows == nil {
		return Result{Count: r.Count}
	}
	return Result{r.Count, storedRows(r.Rows)}
}

type storedRows []byte

func (s storedRows) Open() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s)), nil }

// recall returns the result of a visit that has been committed, or nil.
func (t *Transaction) recall(ctx context.Context, visit string) (*remembered, error) {
	if t.lost == nil && !t.memo.loaded {
		if err := t.memo.load(ctx, t.unit.Journal()); err != nil {
			t.lose(err)
		}
	}
	if earlier, found := t.memo.Results[visit]; found && t.lost == nil {
		return &earlier, nil
	}
	return nil, t.lost
}

func (m *memo) load(ctx context.Context, journal caravan.Journal) error {
	m.loaded, m.Results = true, map[string]remembered{}
	note, err := journal.Read(ctx, m.name)
	if err != nil || note == nil {
		return err
	}
	return m.decode(note)
}

func (m *memo) decode(note []byte) error {
	return versioned.Decode("its note", note, m, &m.Version, formatVersion)
}

func (m *memo) add(visit string, result remembered) { m.Results[visit], m.dirty = result, true }

func (m *memo) seal() {
	if len(m.Results) > 0 && !m.Sealed {
		m.Sealed, m.dirty = true, true
	}
}

// changed returns the note, with no value if it has not changed since the last call.
func (m *memo) changed() (caravan.Note, error) {
	if !m.dirty {
		return caravan.Note{}, nil
	}
	m.Version, m.dirty = formatVersion, false
	value, err := json.Marshal(m)
	return caravan.Note{Name: m.name, Value: value}, err
}
