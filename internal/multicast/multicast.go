// Package multicast sends copies of one message down several branches, for Multicast
// and RecipientList. Like the parts of a split, each has its own error handling, and
// one that has finished does not run again when the message does.
package multicast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/internal/fanout"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/transaction"
	inputturn "github.com/caravan/caravan/internal/turn"
)

// ErrTimeout is the failure of a branch that was not done in time.
var ErrTimeout = errors.New("the timeout has passed")

// A Branch is one way that a copy goes.
type Branch struct {
	Name     string // for ids and notes, so it must not depend on the branch's position
	Steps    caravan.Processor
	Entrance *origin.Entrance
}

// A Step is one compiled Multicast or RecipientList.
type Step struct {
	Name, Key       string
	Handler         *errorhandler.Handler
	Workers         int
	StopOnException bool
	Timeout         time.Duration // 0 is none
	Strategy        aggregate.Strategy
	Repeatable      bool
	Count           func(caravan.PartCounts) // is told of the branches that failed

	codec codec.Codec
}

// A Plan is a step with its branches. Messages that go the same ways should share one.
type Plan struct {
	*Step
	Branches []Branch
}

// An end is what became of one branch. The zero end is that of one that got no turn.
type end struct {
	finished bool
	passed   bool              // it finished by going through its steps
	ex       *caravan.Exchange // nil unless it ran in this turn
	err      error
}

// A turn is one run of a step on one message.
type turn struct {
	*Plan
	parent *caravan.Exchange
	fork   caravan.Fork
	copies []origin.Copy // one for each branch
	ledger *ledger       // nil while there is nothing to read or write
}

// Run sends a copy of ex down each branch, and gives ex what the strategy makes of them.
func (p *Plan) Run(ctx context.Context, ex *caravan.Exchange) error {
	s, branches := p.Step, p.Branches
	if transaction.Of(ctx, ex) != nil {
		return s.runWithin(ctx, ex, branches)
	}
	t := turn{Plan: p, parent: ex, fork: ex.Fork(s.Key), copies: make([]origin.Copy, len(branches))}
	memo := split.MemoOf(ctx, ex)
	if !s.Repeatable && !memo.IsBlank() {
		var err error
		if t.ledger, err = readLedger(ctx, memo, ex, t.fork.Visit()); err != nil {
			return s.Handler.Abandon(ctx, ex, s.Name, err)
		}
	}

	var few [4]end
	ends := few[:0]
	timed := ctx
	if s.Timeout > 0 {
		if err := inputturn.Of(ctx, ex).AwaitEarlier(ctx); err != nil {
			return err
		}
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeoutCause(ctx, s.Timeout, ErrTimeout)
		defer cancel()
	}
	if s.Workers > 1 && len(branches) > 1 {
		ends = t.runSideBySide(ctx, timed)
	} else {
		for i := 0; i < len(branches) && (i == 0 || !t.haltsAt(ctx, ends[i-1])); i++ {
			ends = append(ends, t.runBranch(ctx, timed, i))
		}
	}

	if t.needsNoFold(ends) {
		t.noteLate(ctx, ends)
		if last := ends[len(ends)-1].ex; t.Strategy == aggregate.UseLatest() && !t.fork.Unchanged(last) {
			ex.SetMessage(last.Message())
			ex.CarryOn(last.Bearing().Carried)
		}
		ex.SetProperty(caravan.PropertyMissingResults, nil)
		return nil
	}
	t.countFailures(ctx, memo, ends)
	failure := t.failure(ctx, ends)
	if err := t.record(ctx, memo, ends, failure != nil); err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	if failure != nil {
		return failure
	}
	t.noteLate(ctx, ends)
	return t.gather(ctx, ends)
}

// runSideBySide has its own copy of the turn, which otherwise stays off the heap.
func (t turn) runSideBySide(ctx, timed context.Context) []end {
	ends := make([]end, len(t.Branches))
	var halted atomic.Bool
	group := fanout.New(min(t.Workers, len(ends)), func(i int) {
		if !halted.Load() {
			if ends[i] = t.runBranch(ctx, timed, i); t.haltsAt(ctx, ends[i]) {
				halted.Store(true)
			}
		}
	})
	for i := range ends {
		group.Submit(i)
	}
	group.Wait()
	return ends
}

func (t *turn) haltsAt(ctx context.Context, e end) bool {
	return e.ex != nil && !e.passed && t.StopOnException || e.err != nil && stop.Explains(ctx, e.err) != nil || t.ledger.isBroken()
}

func (t *turn) runBranch(ctx, timed context.Context, i int) end {
	branch := t.Branches[i]
	if earlier, finished := t.ledger.finishedEarlier(branch.Name); finished {
		return end{finished: true, passed: !earlier.Failed}
	}
	ex := &t.copies[i].Exchange
	t.fork.Branch(ex, branch.Name, i, i == len(t.Branches)-1)
	err := branch.Steps(t.copies[i].At(timed, branch.Entrance, t.parent), ex)
	if err != nil && ctx.Err() == nil && timed.Err() != nil && !errorhandler.IsConcluded(ex, err) {
		err = t.timeOut(origin.AtPart(ctx, branch.Entrance, t.parent), ex, err)
	}
	e := end{finished: err == nil, passed: err == nil && ex.Failure() == t.parent.Failure(), ex: ex, err: err}
	if e.finished && t.ledger.isEager() {
		entry := t.entryOf(ctx, i, e, t.parent.Message())
		if t.ledger.addAndWrite(ctx, branch.Name, entry); !t.ledger.isBroken() {
			t.markIfKept(i, ex, entry)
		}
	}
	return e
}

// timeOut fails a branch that was cut off, so that a clause or the dead-letter channel gets it.
func (t *turn) timeOut(ctx context.Context, ex *caravan.Exchange, interruption error) error {
	ex.SetFailure(t.parent.Failure()) // it may have been waiting for a redelivery
	if split.WasCutShort(interruption) {
		return t.Handler.Escalate(ex, t.Name, split.FailureAfter(ErrTimeout))
	}
	return t.Handler.Reject(t.Name, t.Key, ErrTimeout)(ctx, ex)
}

// needsNoFold reports the usual end: all branches have passed, there is no
// ledger, and the result is the last of theirs or the message as it came.
func (t *turn) needsNoFold(ends []end) bool {
	if t.ledger != nil || len(ends) == 0 || slices.ContainsFunc(ends, func(e end) bool { return !e.passed }) {
		return false
	}
	return t.Strategy == aggregate.UseLatest() || t.Strategy == aggregate.UseOriginal()
}

// countFailures keeps a branch that was dealt with from hiding behind a message that completes.
func (t *turn) countFailures(ctx context.Context, memo split.Memo, ends []end) {
	for _, e := range ends {
		if e.ex == nil || e.passed || e.err != nil && stop.Explains(ctx, e.err) != nil {
			continue
		}
		counts := caravan.PartCounts{Failed: 1}
		if e.finished {
			counts = split.CountOf(e.ex.Failure().Outcome)
			memo.NoteFailedBranch(e.ex.Failure())
		}
		t.Count(counts)
		t.parent.Unit().CountParts(counts)
	}
}

// failure says what the branches mean for their message, if it cannot go on.
func (t *turn) failure(ctx context.Context, ends []end) error {
	var verdict errorhandler.PartsFailure
	failed := 0
	for i, e := range ends {
		if e.ex == nil || e.passed || e.finished && !t.StopOnException {
			continue
		}
		cause := e.err
		if e.finished {
			cause = e.ex.Failure()
		} else if interruption := stop.Explains(ctx, e.err); interruption != nil {
			return interruption
		}
		failed++
		verdict.Cause = fmt.Errorf("branch %d: %w", i+1, cause)
		verdict.Concluded = verdict.Concluded || errorhandler.IsConcluded(e.ex, cause)
		verdict.CutShort = verdict.CutShort || errorhandler.MustFail(cause)
	}
	switch {
	case failed == 0:
		return nil
	case t.StopOnException:
		verdict.Cause, verdict.CutShort = fmt.Errorf("stopped by StopOnException, at %w", verdict.Cause), true
	default:
		verdict.Cause = fmt.Errorf("%d of %d branches failed, the last of them %w", failed, len(t.Branches), verdict.Cause)
	}
	return t.Handler.Escalate(t.parent, t.Name, verdict)
}

// record notes the finished branches of a message that will come again, unless they
// were noted as they ended.
func (t *turn) record(ctx context.Context, memo split.Memo, ends []end, comesAgain bool) error {
	if t.ledger.isEager() {
		return t.ledger.err
	}
	if !comesAgain || t.Repeatable {
		return nil
	}
	if t.ledger == nil {
		t.ledger = newLedger(memo, t.parent, t.fork.Visit())
	}
	for i, e := range ends {
		if e.finished && e.ex != nil {
			t.enter(ctx, t.ledger, i, e, t.parent.Message())
		}
	}
	return t.ledger.write(ctx)
}

// enter adds a finished branch to a ledger that is not eager.
func (p *Plan) enter(ctx context.Context, l *ledger, i int, e end, start caravan.Message) {
	entry := p.entryOf(ctx, i, e, start)
	l.add(p.Branches[i].Name, entry)
	p.markIfKept(i, e.ex, entry)
}

func (t *turn) gather(ctx context.Context, ends []end) error {
	fold, missing := split.StartFold(t.Strategy, t.parent), 0
	for i, e := range ends {
		switch {
		case !e.passed:
			missing++
		case e.ex != nil:
			fold.Add(e.ex.Message(), e.ex.Bearing().Carried)
		default:
			result, err := t.resultOf(i, !slices.ContainsFunc(ends[i+1:], func(later end) bool { return later.passed }))
			if err != nil {
				return t.Handler.Abandon(ctx, t.parent, t.Name, err)
			}
			fold.Add(result, t.ledger.earlier[t.Branches[i].Name].Carried)
		}
	}
	return split.Gather(ctx, t.Handler, t.Name, t.parent, &fold, missing)
}

// runWithin is for a transaction, which stands or falls as one. So the branches run
// on the exchange itself, and a failure in any of them is that of the whole message.
func (s *Step) runWithin(ctx context.Context, ex *caravan.Exchange, branches []Branch) error {
	if s.Workers > 1 || s.Timeout > 0 {
		return s.Handler.Abandon(ctx, ex, s.Name, errors.New("inside Transacted, branches cannot be Parallel or have a Timeout"))
	}
	start, failure := ex.Message(), ex.Failure()
	index, complete := ex.Property(caravan.PropertyMulticastIndex), ex.Property(caravan.PropertyMulticastComplete)
	fold := split.StartFold(s.Strategy, ex)
	for i, branch := range branches {
		ex.SetMessage(start)
		ex.SetProperty(caravan.PropertyMulticastIndex, i)
		ex.SetProperty(caravan.PropertyMulticastComplete, i == len(branches)-1)
		if err := ex.Within(ctx, branch.Name, branch.Steps); err != nil || ex.Failure() != failure {
			return err
		}
		ex.Restore(ex.Snapshot()) // a Stop ends only its branch
		fold.Add(ex.Message(), 0) // ex carries what it has polled
	}
	ex.SetProperty(caravan.PropertyMulticastIndex, index)
	ex.SetProperty(caravan.PropertyMulticastComplete, complete)
	return split.Gather(ctx, s.Handler, s.Name, ex, &fold, 0)
}
