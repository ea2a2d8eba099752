package stop

import (
	"context"
	"sync/atomic"
	"time"
)

// A Joined is a caller's context that also has the signal of a run, and ends with its work.
type Joined struct {
	lazy
	work context.Context
	over atomic.Bool
}

// Join ties ctx to a run's work. The caller must call Cancel.
func Join(ctx, work context.Context) *Joined { return &Joined{lazy: lazy{parent: ctx}, work: work} }

func (j *Joined) derive() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(j.parent)
	detach := context.AfterFunc(j.work, func() { cancel(ErrStopping) })
	if j.work.Err() != nil {
		cancel(ErrStopping) // at once, where AfterFunc would in a moment
	}
	return ctx, func() {
		detach()
		cancel(nil)
	}
}

func (j *Joined) waitable() context.Context {
	ctx := j.arm(j.derive)
	if j.over.Load() {
		j.cancel()
	}
	return ctx
}

// Cancel ends the context.
func (j *Joined) Cancel() {
	j.over.Store(true)
	j.cancel()
}

// Deadline is as for any context.
func (j *Joined) Deadline() (time.Time, bool) { return j.parent.Deadline() }

// Done is as for any context.
func (j *Joined) Done() <-chan struct{} { return j.waitable().Done() }

// Err is as for any context.
func (j *Joined) Err() error {
	if j.isIdle() && j.work.Err() == nil && !j.over.Load() {
		return nil
	}
	return j.waitable().Err()
}

// Value is as for any context.
func (j *Joined) Value(key any) any {
	if key == (signalKey{}) {
		return j.work.Value(key)
	}
	return j.value(key)
}
