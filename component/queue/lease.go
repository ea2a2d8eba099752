package queue

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/leasetime"
	"github.com/caravan/caravan/retry"
)

var (
	errNotRenewed = fmt.Errorf("%w: the lease of the queue's entry could not be renewed in time", idempotent.ErrLost)
	errTakenOver  = fmt.Errorf("%w: the queue's entry has been taken over", idempotent.ErrLost)
)

// A lease keeps a batch in flight until all of it is settled.
type lease struct {
	store retry.Store
	token string
	term  time.Duration

	work   context.Context // is cancelled before the lease can run out
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	left    int       // entries that are not settled
	asked   time.Time // when the lease, or its latest renewal, was asked for
	renewal *time.Timer
	giveUp  *time.Timer
}

func hold(ctx context.Context, store retry.Store, batch retry.Batch, asked time.Time, term time.Duration) *lease {
	l := &lease{store: store, token: batch.Token, term: term, left: len(batch.Deliveries), asked: asked}
	l.work, l.cancel = context.WithCancelCause(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewal = time.AfterFunc(leasetime.RenewEvery(term)-time.Since(asked), l.renew)
	l.giveUp = time.AfterFunc(l.trustLeft(), func() { l.isTrusted() })
	return l
}

func (l *lease) trustLeft() time.Duration { return leasetime.TrustLeft(l.term, l.asked) }

// isTrusted looks at the clock, since a process that wakes from a freeze may get here before its timers fire.
func (l *lease) isTrusted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trustLeft() <= 0 {
		l.cancel(errNotRenewed)
	}
	return l.work.Err() == nil
}

// renew goes on after the work is cancelled, so that the entries can be handed back
// with no crash counted. It does not wait for the renewal before it, which may be stuck.
func (l *lease) renew() {
	l.mu.Lock()
	over := l.left == 0
	if !over {
		l.renewal.Reset(leasetime.RenewEvery(l.term))
	}
	l.mu.Unlock()
	if over {
		return
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.work), l.term)
	defer cancel()
	asked := time.Now()
	ended, err := l.store.Renew(ctx, []string{l.token}, l.term)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil || l.left == 0:
	case len(ended) > 0:
		l.cancel(errTakenOver)
	case asked.After(l.asked): // answers can overtake each other
		l.asked = asked
		l.giveUp.Reset(l.trustLeft())
	}
}

func (l *lease) releaseOne() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.left--; l.left == 0 {
		l.renewal.Stop()
		l.giveUp.Stop()
		l.cancel(nil)
	}
}
