package holding

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/lull"
)

const (
	forgetEvery = time.Minute

	// longestPatience outlasts any timeout, and does not overflow when it is added to a time.
	longestPatience = 100 * 366 * 24 * time.Hour
)

var afterTrouble = backoff.Policy{First: pollEvery, Multiplier: 2, Max: 30 * time.Second}

// A Shift says for how long [Holder.Serve] works, and on what.
type Shift struct {
	// Until, which may be nil, ends the shift.
	Until <-chan struct{}

	// Lull, if set, ends it too, once nobody has anything to do. A group that fails is then not tried again.
	Lull *lull.Lull

	// Patience is how long after its start, or the latest member, a timeout may fall for
	// it to wait before a lull. Counted from now, each timeout would lead on to the next.
	Patience time.Duration

	Force bool // complete all groups
	Retry bool // start with the groups that have failed before
}

type server struct {
	*Holder
	Shift
	workers  sync.WaitGroup
	working  atomic.Int64
	troubles int
	nextLook time.Time
	started  int64
	horizon  int64 // where its patience ends
}

// Serve completes the groups whose time has come, and runs those that are complete.
func (h *Holder) Serve(ctx context.Context, shift Shift) {
	s := &server{Holder: h, Shift: shift, started: time.Now().UnixNano()}
	defer s.workers.Wait()
	h.serving.Store(true)
	defer h.serving.Store(false)

	for ctx.Err() == nil {
		var mark lull.Mark
		if s.Lull != nil {
			mark = s.Lull.Mark()
		}
		idle, next := s.working.Load() == 0, int64(math.MaxInt64)
		if l := s.ledger(ctx); l != nil {
			var started bool
			started, next = s.dispatch(ctx, l)
			idle = idle && !started
		}
		if s.Lull != nil && idle && next > s.horizon {
			if !s.rest(ctx, mark) {
				return
			}
			continue
		}
		select {
		case <-time.After(min(time.Until(time.Unix(0, next)), time.Until(s.nextLook))):
		case <-h.wake:
		case <-s.Until:
			return
		case <-ctx.Done():
		}
	}
}

func (s *server) rest(ctx context.Context, mark lull.Mark) bool {
	if s.Until == nil {
		return s.Lull.Rest(ctx, mark, s.wake)
	}
	resting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-s.Until:
			cancel()
		case <-resting.Done():
		}
	}()
	return s.Lull.Rest(resting, mark, s.wake)
}

// ledger returns nil if this instance does not own the groups now.
func (s *server) ledger(ctx context.Context) *ledger {
	if l := s.owned.Load(); time.Now().Before(s.nextLook) {
		if l == nil || l.broken() != nil {
			return nil
		}
		return l
	}
	if l := s.owned.Load(); l != nil && l.broken() != nil {
		s.Trouble(ctx, l.broken())
	}
	l, err := s.look(ctx)
	if err == nil && l != nil {
		err = l.forgetIfDue(ctx)
	}
	if s.troubles++; err == nil {
		s.troubles = 0
	}
	if ctx.Err() == nil {
		s.Trouble(ctx, err)
	}
	s.nextLook = time.Now().Add(afterTrouble.Wait(s.troubles))
	return l
}

func (l *ledger) forgetIfDue(ctx context.Context) error {
	now := time.Now()
	if last := l.forgotAt.Load(); now.Sub(time.Unix(0, last)) < forgetEvery || !l.forgotAt.CompareAndSwap(last, now.UnixNano()) {
		return nil
	}
	return l.forget(ctx)
}

// dispatch returns when something is next due.
func (s *server) dispatch(ctx context.Context, l *ledger) (started bool, next int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now().UnixNano()
	if l.policy.expire(l, now); s.Force {
		l.policy.completeAll(l, ByForce)
	}
	since := min(max(s.started, l.lastArrival), now) // the clock may have been set back
	next, s.horizon = math.MaxInt64, max(now, since+int64(min(s.Patience, longestPatience)))
	if due := l.policy.due(s.horizon); due != 0 {
		next = due
	}
	if s.Retry {
		l.retry(math.MaxInt64)
		s.Retry = false
	}
	if s.Lull == nil {
		l.retry(now)
		if g, ok := l.line.failed.Min(); ok {
			next = min(next, g.due)
		}
	}
	l.alarm = next

	for range min(l.startable(), s.Workers-int(s.working.Load())) {
		started = true
		s.working.Add(1)
		s.workers.Go(func() {
			if l.drain(ctx) && s.Lull != nil {
				s.Lull.Stir()
			}
			s.working.Add(-1)
			s.rouse()
		})
	}
	return started, next
}

// CatchUp is for a send that no shift serves. If that has used the holder, it runs
// what is due on the caller's goroutine, and reports whether there was any.
func (h *Holder) CatchUp(ctx context.Context) bool {
	l := h.owned.Load()
	if l == nil || h.serving.Load() || l.broken() != nil {
		return false
	}
	if err := l.forgetIfDue(ctx); err != nil {
		h.Trouble(ctx, err)
	}
	now := time.Now().UnixNano()
	l.mu.Lock()
	l.policy.expire(l, now)
	l.retry(now)
	l.mu.Unlock()
	return l.drain(ctx)
}
