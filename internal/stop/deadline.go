package stop

import (
	"context"
	"time"
)

// A Limit is how long something may take, and the cause with which it then ends.
type Limit struct {
	length time.Duration
	cause  error
	epoch  time.Time // times are counted from it, which reads one clock where time.Now reads two
}

// NewLimit returns a limit, which is safe for concurrent use.
func NewLimit(length time.Duration, cause error) *Limit { return &Limit{length, cause, time.Now()} }

// Start is [context.WithTimeoutCause]. The caller must call Cancel.
func (l *Limit) Start(ctx context.Context) *Deadline {
	return &Deadline{lazy: lazy{parent: ctx}, limit: l, began: time.Since(l.epoch)}
}

// A Deadline is a context that starts a timer only if something waits for it.
type Deadline struct {
	lazy
	limit *Limit
	began time.Duration
}

func (d *Deadline) left() time.Duration {
	return d.limit.length - (time.Since(d.limit.epoch) - d.began)
}

func (d *Deadline) derive() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(d.parent, d.left(), d.limit.cause)
}

// Cancel frees the timer. Without one there is nothing to free, and the context lasts its time.
func (d *Deadline) Cancel() { d.cancel() }

// Deadline is as for any context.
func (d *Deadline) Deadline() (time.Time, bool) { return d.arm(d.derive).Deadline() }

// Done is as for any context.
func (d *Deadline) Done() <-chan struct{} { return d.arm(d.derive).Done() }

// Err is as for any context.
func (d *Deadline) Err() error {
	if d.isIdle() && d.left() > 0 {
		return nil
	}
	return d.arm(d.derive).Err()
}

// Value is as for any context.
func (d *Deadline) Value(key any) any { return d.value(key) }
