package route

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/clip"
	"github.com/caravan/caravan/state"
)

const (
	historyVersion = 1
	longestReason  = 4 << 10
)

// A HistoryEntry says what became of an input at one turn. It holds no payload.
type HistoryEntry struct {
	RouteID   string             `json:"route"`
	Name      string             `json:"name"`
	MessageID string             `json:"id,omitempty"`
	Size      int64              `json:"size"`
	Checksum  string             `json:"sha256,omitempty"`
	Started   time.Time          `json:"started"`
	Ended     time.Time          `json:"ended"`
	Outcome   caravan.Outcome    `json:"outcome"`
	Reason    string             `json:"reason,omitempty"` // why the outcome is not Completed
	Parts     caravan.PartCounts `json:"parts,omitzero"`
}

type storedHistoryEntry struct {
	Version int `json:"v"`
	HistoryEntry
}

func decodeHistoryEntry(value []byte) (HistoryEntry, error) {
	var stored storedHistoryEntry
	err := json.Unmarshal(value, &stored)
	if stored.Version > historyVersion {
		err = fmt.Errorf("a history entry has format %d, from a newer version of Caravan", stored.Version)
	}
	return stored.HistoryEntry, err
}

// History yields the entries of all engines that use the same state, oldest
// first. An error ends it.
func (e *Engine) History(ctx context.Context) iter.Seq2[HistoryEntry, error] {
	return func(yield func(HistoryEntry, error) bool) {
		for record, err := range readShelves(ctx, e.state, HistoryFilter{}, oldestFirst, "") {
			var entry HistoryEntry
			if err == nil {
				entry, err = decodeHistoryEntry(record.Value)
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// HistoryOf returns the entries of the inputs with the given name, oldest first.
func (e *Engine) HistoryOf(ctx context.Context, name string) ([]HistoryEntry, error) {
	var entries []HistoryEntry
	for entry, err := range e.History(ctx) {
		if err != nil {
			return nil, err
		}
		if entry.Name == name {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (e *Engine) remember(ctx context.Context, entry HistoryEntry) error {
	entry.Reason = clip.Text(entry.Reason, longestReason)
	value, err := json.Marshal(storedHistoryEntry{historyVersion, entry})
	if err != nil {
		return err
	}
	mark, err := uuid.NewV7() // sorts by time, and is unique among instances
	if err != nil {
		return err
	}
	name := shelfPrefix(entry.RouteID, entry.Outcome) + mark.String()
	return e.state.Put(ctx, state.Key{Space: shelvesSpace, Name: name}, value, e.historyRetention)
}
