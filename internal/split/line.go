package split

import (
	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/transaction"
)

// beginLine lets the last statements of successive parts travel together.
func (t *turn) beginLine() {
	if t.tx != nil && t.HasTail {
		t.line = t.tx.BeginLine(t.ctx, t.parent, transaction.Split{Passed: t.notePassed, Settle: t.settle})
	}
}

func (t *turn) endLine() {
	if t.line != nil {
		t.settle()
		t.line.Close()
	}
}

// runInLine runs a part ahead of the statements of those before it, unless the one
// just before it has failed: then the failure limit is near, or the database is down.
func (t *turn) runInLine(part task) {
	if t.line.Stuck() {
		t.settle()
	}
	if part.err != nil || t.submitted == 1 || t.streak.running.Load() || t.halted.Load() {
		t.settle()
		t.runPart(part)
		return
	}
	switch held, halted, err := t.line.Run(part.ex, t.Block); {
	case halted:
		t.leaveUnfinished(nil)
	case !held:
		t.endPart(part, err)
	}
}

// settle brings all parts in the line to their end, and reports whether the split goes on.
func (t *turn) settle() bool {
	for t.line != nil {
		ex, rest := t.line.Next(!t.halted.Load())
		if ex == nil {
			break
		}
		if t.halted.Load() {
			t.leaveUnfinished(nil)
			continue
		}
		t.tx.BeginPart(ex)
		t.endPart(task{ex: ex, index: ex.Index()}, rest(t.ctx, ex))
	}
	return !t.halted.Load()
}

func (t *turn) notePassed(part *caravan.Exchange) {
	t.progress.Finish(part.Index(), true)
	t.noteCompleted(task{ex: part, index: part.Index()})
}
