package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/retry"
)

const (
	lastChance   = 3 * time.Second // to settle after the grace period, before the engine ends without us
	triesForOnce = 3

	subjectSettling = "outcomes"
)

func (w *worker) settleLater(turns ...*turn) {
	for _, t := range turns {
		w.ended <- t
	}
}

func (w *worker) settleInGroups() {
	var group []*turn
	for t := range w.ended {
		group = append(group[:0], t)
		for range len(w.ended) {
			group = append(group, <-w.ended)
		}
		w.settleNow(group...)
		clear(group)
	}
}

// settleNow is for turns that a filler took.
func (w *worker) settleNow(turns ...*turn) {
	w.settle(turns)
	w.unsettled.Add(-len(turns))
}

func (w *worker) settle(turns []*turn) {
	outcomes := make([]retry.Outcome, len(turns))
	for i, t := range turns {
		outcomes[i] = t.outcome
	}
	lost, err := w.keepSettling(outcomes)
	worked := false
	for _, t := range turns {
		t.lost = err != nil || slices.Contains(lost, t.Key)
		t.lease.releaseOne()
		w.closeJournal(t)
		if t.result.Outcome != "" {
			w.record(t)
			worked = true
		}
	}
	if worked && w.lull != nil {
		w.lull.Stir()
	}
}

// keepSettling outlasts an outage, since an outcome that is given up means a repeat and a crash counted.
func (w *worker) keepSettling(outcomes []retry.Outcome) ([]retry.Key, error) {
	for tries := 1; ; tries++ {
		isLast := w.ctx.Err() != nil || w.lull != nil && tries == triesForOnce
		patience := w.state.Lease()
		if w.ctx.Err() != nil {
			patience = lastChance
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), patience)
		lost, err := w.store.Settle(ctx, outcomes)
		cancel()
		if tries > 1 && err == nil {
			w.intake.Recovered(subjectSettling)
		} else if err != nil {
			w.intake.Trouble(subjectSettling, fmt.Errorf("settle %d entries of the queue %s: %w", len(outcomes), w.name, err))
		}
		if err == nil || isLast {
			return lost, err
		}
		if tries == 1 {
			w.stuck.Add(1)
			defer w.stuck.Add(-1)
		}
		select {
		case <-time.After(afterTrouble.Wait(tries)):
		case <-w.ctx.Done():
		}
	}
}

// closeJournal drops the notes only once the store has the outcome. A send that awaits
// its acknowledgement drops them too, or its resend would pass over all that it is to repeat.
func (w *worker) closeJournal(t *turn) {
	if t.journal == nil {
		return
	}
	drop := !t.lost && (t.outcome.Status == retry.Done || t.outcome.Status == retry.AwaitingAck)
	used, hasRunBefore := t.journal.Used(), !w.isFirstTurn(t)
	if !used {
		_ = t.journal.Close(w.ctx, drop) // it has no claim, and so cannot fail
	}
	if !used && (!drop || !hasRunBefore) {
		return
	}
	w.tidying.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), w.state.Lease())
		defer cancel()
		// A claim that is not released lapses, and notes that stay only take room.
		if used {
			_ = t.journal.Close(ctx, drop)
		} else {
			_ = w.state.DropEntryNotes(ctx, &t.Entry)
		}
	})
}

func (w *worker) record(t *turn) {
	if t.lost && t.result.Outcome != caravan.Interrupted {
		t.result.Outcome = caravan.Interrupted
		t.result.Err = fmt.Errorf("%w: its outcome was not recorded, so it may run again", caravan.ErrInterrupted)
	}
	if t.result.Outcome == caravan.Failed || t.result.Outcome == caravan.Held {
		w.problems.add(t.ID)
	}
	if t.messageID == "" {
		t.messageID, _ = w.state.EntryMessageID(w.ctx, &t.Entry) // it is only for the log and the listeners
	}
	_ = w.intake.Record(w.ctx, component.Receipt{ // it fails only for the history, which is not asked for
		Result: t.result, Name: t.ID, ID: t.messageID, Size: t.Size, Started: t.started, Routine: true, Kept: true,
	})
	if t.outcome.Status == retry.Parked {
		select {
		case w.parked <- struct{}{}:
		default:
		}
	}
}
