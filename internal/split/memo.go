package split

import (
	"context"

	"github.com/caravan/caravan"
)

// A Memo is where a step keeps what it must know when a message comes again. That
// is the input's journal or, for a part, the progress of its split, which costs no
// write of its own and is dropped when the part is finished.
type Memo struct {
	ex         *caravan.Exchange
	*enclosing // nil unless it is InSplit
}

// MemoOf returns the memo of a message.
func MemoOf(ctx context.Context, ex *caravan.Exchange) Memo {
	if ex.IsPart() {
		return Memo{ex, enclosingOf(ctx, ex)}
	}
	return Memo{ex: ex}
}

// InSplit reports whether the memo goes with the progress of a split.
func (m Memo) InSplit() bool { return m.enclosing != nil }

// IsBlank reports, at little cost, that nothing can have been written.
func (m Memo) IsBlank() bool {
	if m.InSplit() {
		return !m.progress.HasMemos(m.part())
	}
	return !m.ex.Unit().MayHaveNotes()
}

// Read returns a value, or none.
func (m Memo) Read(ctx context.Context, name string) ([]byte, error) {
	if m.InSplit() {
		return m.progress.Recall(m.part(), name), nil
	}
	return m.ex.Unit().Journal().Read(ctx, name)
}

// Write stores a value, or removes it if it is empty. One that tells of something
// that was sent is stored only after the unit's output is durable.
func (m Memo) Write(ctx context.Context, name string, value []byte, sent bool) error {
	if m.InSplit() {
		m.progress.Remember(m.part(), name, value, sent)
		return nil
	}
	ctx = context.WithoutCancel(ctx) // what has happened must be recorded also when the work is being cancelled
	if sent && m.ex.Unit().Durable() {
		if err := m.ex.Unit().Flush(ctx); err != nil {
			return err
		}
	}
	return m.ex.Unit().Journal().Write(ctx, caravan.Note{Name: name, Value: value})
}

// WhenRecorded is [progress.Recorder.WhenRecorded] for the message, if it is a part.
func (m Memo) WhenRecorded(recorded func(durable bool)) {
	if m.InSplit() && !m.progress.FinishedEarlier(m.part()) { // as one that is Repeatable may have
		m.recorder.WhenRecorded(m.progress, m.part(), recorded)
	}
}

// Position counts the parts of a split from a start that is the same in each turn.
func (m Memo) Position() uint64 { return m.offset + uint64(m.part()) } //nolint:gosec // an index is not negative

func (m Memo) part() int { return m.ex.Index() }
