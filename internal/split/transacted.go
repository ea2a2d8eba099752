package split

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/transaction"
)

// ErrParallelInTransaction is why a split inside Transacted cannot be parallel.
var ErrParallelInTransaction = errors.New("a transaction runs one statement at a time, so a split inside Transacted " +
	"cannot be Parallel; put Transacted inside the split instead")

var errPolledSince = fmt.Errorf("%w: it was committed in an earlier turn, without the message that PollEnrich has taken now, which stays at its source",
	progress.ErrCannotResume)

// processWithin splits inside a transaction. Progress is then written by the
// transaction alone, so that it never shows a part whose rows are not committed.
func (s *Step) processWithin(ctx context.Context, tx *transaction.Transaction, ex, whole *caravan.Exchange, id string, subject progress.Subject) error {
	if s.Workers > 1 {
		return s.Handler.Abandon(ctx, ex, s.Name, ErrParallelInTransaction)
	}
	run := func(recorder *progress.Recorder, allOrNothing bool) *turn {
		within := &transacted{id: recorder.Subject().PartsID(id), content: subject.Content, allOrNothing: allOrNothing}
		t := s.newTurn(ctx, ex, id, enclosing{unit: ex.Unit(), recorder: recorder, progress: recorder.Split, within: within})
		t.tx = tx
		t.run(whole)
		return t
	}
	// The replay of a message that came from no durable input is durable, and may find its split committed whole.
	if !tx.CommitsInGroups(ex) || tx.HasCommitted(ctx, id) {
		committed, err := tx.HasCommittedWithAnotherPoll(ctx, ex, id)
		if committed && (subject.Carried != 0 || s.Strategy != nil) {
			err = errPolledSince
		}
		if err != nil {
			return s.Handler.Abandon(ctx, ex, s.Name, err)
		} else if committed {
			return nil
		}

		ran := false
		err = tx.Once(ctx, ex, id, func() error {
			ran = true
			split := func() error { return run(progress.Unrecorded(subject), s.StopOnException).verdict(ctx) }
			if subject.Carried == 0 {
				return split()
			}
			return tx.Once(ctx, ex, subject.PartsID(id), split) // which notes what it had polled
		})
		switch {
		case err != nil || ran:
			return err
		case s.Strategy != nil:
			return s.Handler.Abandon(ctx, ex, s.Name, errResultsCommitted)
		case !tx.HasCommitted(ctx, subject.PartsID(id)):
			return s.Handler.Abandon(ctx, ex, s.Name, errPolledSince)
		}
		return nil
	}

	recorder, err := progress.Resume(ctx, ex.Unit(), s.progressOrigin(ctx, ex), id, subject)
	if err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	tx.BeginGroups(recorder.NextNote)
	t := run(recorder, false)
	if err := tx.EndGroups(recorder.LastNote, recorder.AnyPassed()); err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	return t.verdict(ctx)
}

// endWithin ends a part's scope, and returns what the part has come to.
func (t *turn) endWithin(part task, err error, passed bool) error {
	if lost := t.tx.EndPart(t.ctx, part.ex, err, func() { t.progress.Finish(part.index, passed) }); lost != nil {
		return lost // which has cancelled t.ctx
	}
	return err
}

// transacted is a split inside a transaction.
type transacted struct {
	id, content  string
	allOrNothing bool
}

// IsInseparable reports whether ex is a part that goes in with all the others or not at all.
func IsInseparable(ctx context.Context, ex *caravan.Exchange) bool {
	memo := MemoOf(ctx, ex)
	return memo.InSplit() && memo.within != nil && memo.within.allOrNothing && transaction.Of(ctx, ex) != nil
}

// passesOver reports whether an earlier turn has dealt with a part.
func (t *turn) passesOver(index int) bool {
	if t.progress.FinishedEarlier(index) {
		return !t.repeats()
	}
	if t.tx == nil || !t.isWithItsChannel(index) {
		return false
	}
	t.progress.Finish(index, false)
	t.results.add(task{index: index}, false)
	return true
}
