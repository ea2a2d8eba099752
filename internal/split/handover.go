package split

import (
	"context"
	"fmt"
	"strconv"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/handover"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/transaction"
)

// around is [MemoOf], also for a copy of a part that runs aside.
func around(ctx context.Context, ex *caravan.Exchange) Memo {
	if outer, ok := ctx.Value(enclosingKey{}).(*enclosing); ok && ex.IsPart() && outer.unit.Main() == ex.Unit().Main() {
		return Memo{ex, outer}
	}
	return Memo{ex: ex}
}

// ContentAround returns the fingerprint of what ex is a part of, or "".
func ContentAround(ctx context.Context, ex *caravan.Exchange) string {
	switch in := around(ctx, ex); {
	case !in.InSplit():
		return ""
	case in.within != nil:
		return in.within.content
	default:
		return in.progress.Subject().Content
	}
}

// WhenPartIsRecorded has recorded called once durable progress says that the part
// which ex is, or is a copy of, will not run again. That may be never.
func WhenPartIsRecorded(ctx context.Context, ex *caravan.Exchange, recorded func()) {
	if in := around(ctx, ex); !in.InSplit() || in.within == nil {
		in.WhenRecorded(func(durable bool) {
			if durable {
				recorded()
			}
		})
	} else if tx := transaction.Of(ctx, ex); tx != nil {
		tx.WhenRecorded(recorded)
	}
}

var errLettersOfAnotherPoll = fmt.Errorf("%w: parts of it went to their channel in an earlier turn, in which PollEnrich took another message or none",
	progress.ErrCannotResume)

// hasLettersOfAnotherPoll reports whether parts would miss their notes, as their ids have changed, and so run beside their letters.
func (t *turn) hasLettersOfAnotherPoll() bool {
	if !handover.Any(t.unit) {
		return false
	}
	subject := t.progress.Subject()
	if subject.Carried == 0 && t.parent.IsPart() {
		return false // each part of the split around it would pay for the search
	}
	return handover.AnyBeneath(t.unit, t.end.id, func(id string) bool { return subject.IsOfAnotherPoll(t.end.id, id) })
}

// isWithItsChannel is for a split that a rollback has taken back. Its dead letters must
// not count towards the failure limits again, or it might never get past them.
func (t *turn) isWithItsChannel(index int) bool {
	if !handover.Any(t.unit) {
		return false
	}
	note, found := handover.Find(t.unit, t.within.id+"-"+strconv.Itoa(index), t.within.content)
	return found && note.Unsent == nil
}
