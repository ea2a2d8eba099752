package multicast

import (
	"context"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/split"
)

// noteLate is for a message that goes on. Its ledger is written if a later step fails.
func (t *turn) noteLate(ctx context.Context, ends []end) {
	switch {
	case t.Repeatable || t.ledger.isEager() || len(ends) == 0:
	case t.ledger == nil && !slices.ContainsFunc(ends, func(e end) bool { return !e.passed || !t.fork.Unchanged(e.ex) }):
		t.fork.NoteLateAlike(ctx, t.parent, (*allUnchanged)(t.Plan))
	default:
		t.parent.NoteLate(ctx, t.fork.Visit(), &allFinished{t.Plan, t.parent.Message(), t.parent.Failure(), t.copies, t.ledger})
	}
}

// allUnchanged is the late note of branches that have all passed and left their copies
// as they were. It holds nothing of any one message.
type allUnchanged Plan

func (n *allUnchanged) Write(ctx context.Context, ex *caravan.Exchange, at caravan.Visit) {
	l := newLedger(split.MemoOf(ctx, ex), ex, at)
	for _, branch := range n.Branches {
		l.add(branch.Name, entry{Result: &storedResult{}})
	}
	_ = l.write(ctx) // one that is not eager is in memory
}

// allFinished is the late note of any other branches. Their results are encoded only when it is written.
type allFinished struct {
	*Plan
	start   caravan.Message
	failure *caravan.Failure // that the copies started with
	copies  []origin.Copy
	ledger  *ledger // nil unless some finished in an earlier turn
}

func (n *allFinished) Write(ctx context.Context, ex *caravan.Exchange, at caravan.Visit) {
	l := n.ledger
	if l == nil {
		l = newLedger(split.MemoOf(ctx, ex), ex, at)
	}
	for i, branch := range n.Branches {
		if _, earlier := l.finishedEarlier(branch.Name); !earlier {
			ended := &n.copies[i].Exchange
			n.enter(ctx, l, i, end{passed: ended.Failure() == n.failure, ex: ended}, n.start)
		}
	}
	_ = l.write(ctx) // one that is not eager is in memory
}
