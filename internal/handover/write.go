package handover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/transaction"
)

// Begin writes the note on a message. Its letter may be sent only after that.
func Begin(ctx context.Context, ex *caravan.Exchange, note Note) (err error) {
	unit := ex.Unit()
	openBook(unit).put(ex.ID(), note) // first, as a write that fails may still have been made
	if !unit.Durable() {
		return nil
	}
	if tx := transaction.Of(ctx, ex); tx != nil {
		err = tx.WriteWithReports(note.stored(ex.ID()))
	} else {
		err = unit.Journal().Write(ctx, note.stored(ex.ID()))
	}
	if err != nil {
		return fmt.Errorf("note that the message goes to its channel: %w", err)
	}
	return nil
}

// Withdraw is for a letter that its channel has surely refused at its first try. The message then runs again.
func Withdraw(ctx context.Context, ex *caravan.Exchange) {
	if ex.Unit().Journal().Write(context.WithoutCancel(ctx), caravan.Note{Name: NotePrefix + ex.ID()}) == nil { // or else it tries the channel again
		bookOf(ex.Unit()).remove(ex.ID())
	}
}

// Sent notes that the channel has taken the letter. The journal is told only if the message
// may well come again, and need not be told at all: the letter is then sent once more.
func Sent(ctx context.Context, ex *caravan.Exchange, note Note) {
	unit, id := ex.Unit(), ex.ID()
	b := bookOf(unit)
	note.Unsent = nil
	if b.put(id, note); !unit.Durable() {
		return
	}
	ctx = context.WithoutCancel(ctx)
	switch {
	case transaction.Of(ctx, ex) != nil:
		writeFlushed(ctx, unit, note.stored(id))
	case unit != b.unit:
		unit.WhenEnded(func(caravan.Outcome) { b.confirm(ctx, unit, id) })
	default:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.sent[id] = true
		b.ends.Do(func() { unit.WhenEnded(func(outcome caravan.Outcome) { b.end(ctx, outcome) }) })
	}
}

func (b *book) end(ctx context.Context, outcome caravan.Outcome) {
	if outcome != caravan.Failed && outcome != caravan.Interrupted {
		return // the notes go with the input
	}
	b.mu.Lock()
	ids := slices.Collect(maps.Keys(b.sent))
	b.mu.Unlock()
	b.confirm(ctx, b.unit, ids...)
}

func (b *book) confirm(ctx context.Context, sender *caravan.Unit, ids ...string) {
	var notes []caravan.Note
	b.mu.Lock()
	for _, id := range ids {
		if note, open := b.notes.Get(id); open {
			notes = append(notes, note.stored(id))
		}
	}
	b.mu.Unlock()
	writeFlushed(ctx, sender, notes...)
}

// writeFlushed does not trust a send that may have been held back.
func writeFlushed(ctx context.Context, sender *caravan.Unit, notes ...caravan.Note) {
	if len(notes) > 0 && sender.Flush(ctx) == nil {
		_ = sender.Journal().Write(ctx, notes...)
	}
}

// Drop is for a message whose split has recorded that it will not run again.
func Drop(unit *caravan.Unit, id string) {
	b := bookOf(unit)
	if b.remove(id); !unit.Durable() {
		return
	}
	b.mu.Lock()
	b.spent = append(b.spent, caravan.Note{Name: NotePrefix + id})
	b.mu.Unlock()
	b.unit.FlushLater(b)
}

// Flush removes the notes that were dropped, in one write.
func (b *book) Flush(ctx context.Context) error {
	b.mu.Lock()
	spent := b.spent
	b.spent = nil
	b.mu.Unlock()
	if len(spent) > 0 {
		_ = b.unit.Journal().Write(ctx, spent...) // notes that stay only take room
	}
	return nil
}
