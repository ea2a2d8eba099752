package turn

import (
	"context"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/stop"
)

// A Turn is one input's place in a [Line]. The methods for steps do nothing on nil.
type Turn struct {
	line   *Line
	called chan struct{}
	ex     *caravan.Exchange

	// Guarded by lock, which is held while waiting. The parts of a parallel split share a turn.
	lock    chan struct{}
	running bool // it has one of the line's tokens
	stays   bool
	ended   bool

	// Guarded by line.mu.
	seated bool
	since  time.Time
	bytes  int64
	left   chan struct{} // nil unless it has stepped aside
}

type key struct{}

// Of returns the turn of the input that ex belongs to, or nil.
func Of(ctx context.Context, ex *caravan.Exchange) *Turn {
	if t, ok := ctx.Value(key{}).(*Turn); ok && t.ex.Unit() == ex.Unit() {
		return t
	}
	return nil
}

// Called is closed when the turn has a seat.
func (t *Turn) Called() <-chan struct{} { return t.called }

// Begin is for a turn that has been called, just before its steps. It waits for any
// that has come back meanwhile, so the work between the two may wait for that one.
func (t *Turn) Begin(ctx context.Context) error {
	select {
	case t.line.running <- struct{}{}:
		t.running = true
		return nil
	case <-ctx.Done():
		return stop.Interruption(ctx)
	}
}

// With returns the context for the steps on ex.
func (t *Turn) With(ctx context.Context, ex *caravan.Exchange) context.Context {
	t.ex = ex
	return context.WithValue(ctx, key{}, t)
}

// Stay keeps the turn from stepping aside, since more is to follow its last step.
func (t *Turn) Stay() {
	if t != nil {
		defer t.hold()()
		t.stays = true
	}
}

// StepAside lets the next input in, if ex is the input's own exchange. It is for a last
// step that will run none of the user's code, and must call [Turn.ComeBack] if it fails.
// The size is that of the body, which is kept until then.
//
// It reports whether the step may take its time: more inputs are coming, and do not wait for it.
func (t *Turn) StepAside(ex *caravan.Exchange, size int64) (unhurried bool) {
	// An input that holds another could not come back past a step that waits for that one.
	if t == nil || t.ex != ex || ex.Unit().HoldsOthers() {
		return false
	}
	defer t.hold()()
	if t.stays {
		return false
	}
	t.stays = true // so a redelivery lets no further input in
	t.pause()

	l := t.line
	l.mu.Lock()
	defer l.mu.Unlock()
	t.since, t.bytes, t.left = time.Now(), size, make(chan struct{})
	l.aside, l.bytes = append(l.aside, t), l.bytes+size
	l.seat(t, false)
	l.advance()
	return l.seated+len(l.waiting) > 0 && t.since.Sub(l.heldUp) > time.Second
}

// AwaitEarlier returns when all earlier inputs have ended their steps, so that what
// this one does next comes after all that they have sent.
//
// A block that starts a clock, or holds a key or a lock, calls it first. A send inside
// it would otherwise spend that time on their redeliveries, or wait for one that needs the lock.
func (t *Turn) AwaitEarlier(ctx context.Context) error {
	if t == nil || t.line.ahead(t) == nil {
		return nil
	}
	defer t.hold()()
	if t.running {
		t.pause() // one of them may have to come back
		defer t.resume()
	}
	for ahead := t.line.ahead(t); ahead != nil; ahead = t.line.ahead(t) {
		select {
		case <-ahead.left:
		case <-ctx.Done():
		}
		if ctx.Err() != nil { // also if the earlier one has left, which the same cut may have caused
			return stop.Interruption(ctx)
		}
	}
	return nil
}

// ComeBack returns when the input may run steps again: after the earlier ones, and
// before any that has yet to begin. It waits for the running one to make room.
func (t *Turn) ComeBack(ctx context.Context, ex *caravan.Exchange) {
	if t == nil || t.ex != ex || t.hasEnded() {
		return
	}
	l := t.line
	l.mu.Lock()
	wasAside := !t.seated
	l.seat(t, true)
	l.mu.Unlock()

	_ = t.AwaitEarlier(ctx) // after an interruption no step runs
	if wasAside {
		// The running input may be waiting for what this one holds back. The unit remembers a failure.
		_ = ex.Unit().Flush(context.WithoutCancel(ctx))
		defer t.hold()()
		t.resume()
	}
}

// Leave gives up the turn's seat or its place in the line. It may be called again.
func (t *Turn) Leave() {
	defer t.hold()()
	if t.ended {
		return
	}
	t.ended, t.stays = true, true
	t.pause()

	l := t.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.left != nil {
		l.aside, l.bytes = without(l.aside, t), l.bytes-t.bytes
		defer close(t.left) // last, as Go runs the latest that was woken first
	} else if !t.seated {
		l.waiting = without(l.waiting, t)
	}
	l.seat(t, false)
	l.advance()
}

func (t *Turn) hasEnded() bool {
	defer t.hold()()
	return t.ended
}

func (t *Turn) hold() (release func()) {
	t.lock <- struct{}{}
	return func() { <-t.lock }
}

func (t *Turn) pause() {
	if t.running {
		<-t.line.running
		t.running = false
	}
}

func (t *Turn) resume() {
	t.line.running <- struct{}{}
	t.running = true
}
