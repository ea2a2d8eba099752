package split

import (
	"context"
	"sync/atomic"

	"github.com/caravan/caravan"
)

// An Ended is told of the end of a split, of which no more parts will come. Resumed
// says that an earlier turn ran some of them.
type Ended func(ctx context.Context, parent *caravan.Exchange, id string, resumed bool) error

// An ending is the end of one turn.
type ending struct {
	id      string
	awaited atomic.Bool
}

// AwaitEnd returns the id of the innermost split that ex is in, and has its end told
// of. It returns "" if there is none, as for the replay of a part or a copy that runs aside.
func AwaitEnd(ctx context.Context, ex *caravan.Exchange) string {
	in := enclosingOf(ctx, ex)
	if in == nil {
		return ""
	}
	if !in.end.awaited.Load() {
		in.end.awaited.Store(true)
	}
	return in.end.id
}

// verdict says what the parts mean for their message. A split that has failed is
// not at its end if its input will come again. A turn that finds all parts finished
// tells of the end again, as a crash may have come just before it.
func (t *turn) verdict(ctx context.Context) error {
	whole := t.interruption == nil && t.haltedBy == nil && t.readErr == nil && t.lastFailure == nil
	resumed := t.progress.Resumes()
	if t.Ended != nil && (t.end.awaited.Load() || resumed) && (whole || !t.unit.Durable()) {
		if err := t.Ended(ctx, t.parent, t.end.id, resumed); err != nil && whole {
			return t.Handler.Abandon(ctx, t.parent, t.Name, err)
		}
	}
	return t.judge(ctx)
}
