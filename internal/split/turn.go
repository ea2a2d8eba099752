package split

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/fanout"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/transaction"
)

// A turn is one run of a split over one message.
type turn struct {
	*Step
	enclosing
	ctx    context.Context
	parent *caravan.Exchange
	parts  *caravan.Parts
	tx     *transaction.Transaction // nil outside Transacted
	line   *transaction.Line        // nil unless parts run ahead of their last statements

	results *results // nil without a strategy

	// Of the goroutine that reads the parts.
	read      int
	submitted int64
	resumed   int64
	readErr   error

	watched                      bool // only then are the next two kept
	completedSoFar, resumedSoFar atomic.Int64

	halted       atomic.Bool
	streak       *streak
	sharesStreak bool // with the split around this one

	mu           sync.Mutex
	counts       caravan.PartCounts // but for Completed and Resumed
	unfinished   int64
	innerCut     bool // whether a split inside a part was cut short
	lastFailure  error
	concluded    bool
	haltedBy     error
	interruption error
}

type task struct {
	ex    *caravan.Exchange
	index int
	err   error // the splitter's, about this part
}

func (s *Step) newTurn(ctx context.Context, parent *caravan.Exchange, id string, in enclosing) *turn {
	in.offset, in.branches = uint64(crc32.ChecksumIEEE([]byte(id))), &failedBranches{}
	in.end = &ending{id: id}
	t := &turn{Step: s, enclosing: in, parent: parent, parts: parent.Parts(in.progress.Subject().PartsID(id)), streak: &streak{}}
	values := ctx
	outer, _ := ctx.Value(streakKey{}).(sharedStreak)
	if t.sharesStreak = outer.unit == in.unit && (s.FailureLimit > 0 || s.ExhaustionLimit > 0); t.sharesStreak {
		t.streak = outer.streak
	} else {
		values = context.WithValue(ctx, streakKey{}, sharedStreak{t.streak, in.unit})
	}
	t.ctx = &partsContext{ctx, transaction.Nearer(origin.AtPart(values, s.Entrance, parent)), &t.enclosing}
	t.parts.RunIn(t.ctx)
	return t
}

func (t *turn) run(whole *caravan.Exchange) {
	if t.hasLettersOfAnotherPoll() {
		t.haltedBy, t.concluded = errLettersOfAnotherPoll, true
		return
	}
	if t.Strategy != nil {
		if t.results = newResults(t.Strategy, t.parent); t.progress.Resumes() && !t.repeats() {
			t.results.lost = true
			return
		}
	}
	count := t.offer()
	run := t.runPart
	if t.beginLine(); t.line != nil {
		run = t.runInLine
	}
	group := fanout.New(t.Workers, run)
	submit := func(part caravan.Part, last bool) {
		index := t.read - 1
		if t.passesOver(index) {
			if t.resumed++; t.watched {
				t.resumedSoFar.Store(t.resumed)
			}
			t.settle()
			t.streak.end(nil) // failures that lie apart in the message are not in a row
			return
		}
		t.submitted++
		group.Submit(task{t.parts.Exchange(part, index, last), index, part.Err})
	}

	// Each part waits for the next, as only then is it known not to be the last.
	var waiting caravan.Part
	t.readErr = errorhandler.Call(t.ctx, whole, func(ctx context.Context, whole *caravan.Exchange) error {
		return t.cutterOf(whole)(ctx, whole, func(part caravan.Part) bool {
			if t.read > 0 {
				submit(waiting, false)
			}
			waiting = part
			if t.read++; t.read == headroomAfter {
				holdHeadroom()
			}
			return !t.halted.Load()
		})
	})
	if t.read > 0 {
		submit(waiting, t.readErr == nil)
	}
	group.Wait()
	t.endLine()
	if t.sharesStreak && t.submitted > 0 {
		t.streak.countedFor(t.parent)
	}

	counts := t.counts
	counts.Resumed = t.resumed
	counts.Completed = t.submitted - t.unfinished - counts.Handled - counts.DeadLettered - counts.Retrying - counts.Failed
	count(counts)
	t.unit.CountParts(counts)
}

func (t *turn) runPart(part task) {
	t.recorder.Throttle()
	if t.halted.Load() {
		t.leaveUnfinished(nil)
		t.results.add(part, false)
		return
	}

	if t.tx != nil {
		t.tx.BeginPart(part.ex)
	}
	var err error
	if part.err != nil {
		err = t.reject(part)
	}
	if err == nil && !part.ex.Stopped() {
		err = t.Block(t.ctx, part.ex)
	}
	t.endPart(part, err)
}

func (t *turn) endPart(part task, err error) {
	passed := err == nil && part.ex.Failure() == t.parent.Failure()
	if t.tx != nil {
		err = t.endWithin(part, err, passed)
	} else if err == nil {
		t.progress.Finish(part.index, passed)
	}

	if passed && err == nil {
		t.noteCompleted(part)
	} else if interruption := stop.Explains(t.ctx, err); err != nil && interruption != nil {
		t.leaveUnfinished(interruption)
	} else {
		t.noteFailure(part, err)
	}
	if t.results != nil {
		t.results.add(part, passed && err == nil)
	}
}

func (t *turn) noteCompleted(part task) {
	if failure := t.branches.take(part.index); failure != nil {
		t.noteFailedBranch(part, failure)
	} else {
		t.streak.end(part.ex)
	}
	if t.watched {
		t.completedSoFar.Add(1)
	}
}

// reject sends a part that the splitter could not read through error handling.
func (t *turn) reject(part task) error {
	return t.Handler.Reject(t.Name, "", part.err)(origin.AtUnreadablePart(t.ctx, t.Entrance, t.parent), part.ex)
}

func (t *turn) leaveUnfinished(interruption error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unfinished++
	t.halted.Store(true)
	if t.interruption == nil {
		t.interruption = interruption
	}
}

// noteFailure counts a part that failed: unhandled if err is set.
func (t *turn) noteFailure(part task, err error) {
	failure := part.ex.Failure()
	if err != nil {
		failure, _ = errors.AsType[*caravan.Failure](err) // every guard returns one
	}
	located := locate(part, failure)
	_ = t.branches.take(part.index) // the part's own failure stands for it

	t.mu.Lock()
	defer t.mu.Unlock()
	switch failure.Outcome {
	case caravan.Handled:
		t.counts.Handled++
	case caravan.DeadLettered:
		t.counts.DeadLettered++
	case caravan.Retrying:
		t.counts.Retrying++
	default:
		t.counts.Failed++
		t.lastFailure, t.innerCut = located, t.innerCut || errorhandler.MustFail(err)
		t.concluded = t.concluded || errorhandler.IsConcluded(part.ex, err)
	}

	t.extendStreak(part, failure, located)
}

func locate(part task, failure *caravan.Failure) error {
	return fmt.Errorf("record %d: %w", part.ex.Record(), failure)
}

// extendStreak needs t.mu.
func (t *turn) extendStreak(part task, failure *caravan.Failure, located error) {
	if reason := t.reasonToHalt(t.streak.extend(part.ex, failure.Attempts > 1)); reason != "" && t.haltedBy == nil {
		t.haltedBy = fmt.Errorf("stopped %s, at %w", reason, located)
		t.halted.Store(true)
	}
}

func (t *turn) reasonToHalt(failed, exhausted int) string {
	switch {
	case t.StopOnException:
		return "by StopOnException"
	case t.FailureLimit > 0 && failed >= t.FailureLimit:
		return fmt.Sprintf("by the failure limit, after %d failed parts in a row", failed)
	case t.ExhaustionLimit > 0 && exhausted >= t.ExhaustionLimit:
		return fmt.Sprintf("by the failure limit, after %d parts in a row used up their redeliveries", exhausted)
	case t.counts.Failed > progress.MaxGaps && t.progress.Gaps() > progress.MaxGaps:
		return fmt.Sprintf("after failures in more than %d places", progress.MaxGaps)
	}
	return ""
}

// A cutShortError is an interruption that has left parts without their turn.
type cutShortError struct{ error }

func (e cutShortError) Unwrap() error { return e.error }

// WasCutShort reports whether an interruption came in a split. Whoever takes it for
// a failure, as after a timeout, must then let no clause settle the message.
func WasCutShort(interruption error) bool {
	_, ok := errors.AsType[cutShortError](interruption)
	return ok
}

func (t *turn) judge(ctx context.Context) error {
	failure := errorhandler.PartsFailure{Concluded: t.concluded, CutShort: true}
	switch {
	case t.interruption != nil:
		return cutShortError{t.interruption}
	case t.haltedBy != nil:
		failure.Cause = t.haltedBy
	case t.readErr != nil && t.read == 0 && !t.progress.Resumes():
		return t.readErr // nothing has run, so this is a failed step like any other
	case t.readErr != nil:
		if interruption := stop.Explains(ctx, t.readErr); interruption != nil {
			return cutShortError{interruption}
		}
		failure.Cause = fmt.Errorf("cut short after %d parts: %w", t.read, t.readErr)
	case t.lastFailure != nil:
		failure.Cause = fmt.Errorf("%d of %d parts failed, the last of them %w", t.counts.Failed, t.read, t.lastFailure)
		failure.CutShort = t.innerCut
	case t.results != nil:
		return t.gather(ctx)
	default:
		return nil
	}
	return t.Handler.Escalate(t.parent, t.Name, failure)
}

// FailureAfter is the failure of a message whose split a timeout has cut short.
func FailureAfter(timeout error) errorhandler.PartsFailure {
	return errorhandler.PartsFailure{Cause: fmt.Errorf("a split was cut short: %w", timeout), CutShort: true}
}
