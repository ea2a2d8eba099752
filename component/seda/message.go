package seda

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// A message is one copy on its way through a queue.
type message struct {
	to           target
	sender       *message // whose steps sent it, and may wait for it
	original, ex *caravan.Exchange
	ctx          context.Context

	// Guarded by the board's lock.
	queued    bool
	hasWorker bool

	ran    chan struct{}
	finish func() component.Result // set before ran is closed
}

// runningKey holds the message whose steps are running.
type runningKey struct{}

// run does not flush: that waits for the copies which the steps have sent, and those may need this worker.
func (m *message) run() {
	defer close(m.ran)
	m.finish = m.to.Deliver(context.WithValue(m.ctx, runningKey{}, m), m.original, m.ex)
}

// await must be called once for a message that has been offered.
func (m *message) await() component.Result {
	m.to.queue.awaitRun(m)
	return m.finish()
}

// Flush keeps the sender's input from being settled unless the copy has been.
func (m *message) Flush(context.Context) error { return failureOf(m, m.await()) }

func failureOf(m *message, result component.Result) error {
	if result.Settles() {
		return nil
	}
	if further, ok := errors.AsType[copyError](result.Err); ok {
		return further
	}
	return copyError{fmt.Errorf("%s: %w", m.to.queue.address, result.Err)}
}

// A copyError names the queue behind which a message failed, and not all that led to it.
type copyError struct{ error }

func (e copyError) Unwrap() error { return e.error }

// detach cuts the message loose from its sender. It returns nil if that cannot be
// done, or if too many are loose already, as their flushes are slow.
func (m *message) detach(step context.Context) (done func()) {
	q := m.to.queue
	if q.detached.Add(1) <= 2*int64(q.size+q.workers) {
		if ctx, leave, ok := m.to.Detach(step); ok {
			m.ctx = ctx
			m.ex.Unit().Begin(ctx)
			m.ex.Unit().CutLoose()
			return func() {
				q.detached.Add(-1)
				leave()
			}
		}
	}
	q.detached.Add(-1)
	return nil
}
