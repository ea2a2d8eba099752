// Package wiretap runs copies of messages beside their routes. The input of each is
// settled, and the progress of its split recorded, only once the copy is done.
package wiretap

import (
	"context"
	"errors"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/stop"
)

// A Tap is one compiled WireTap. It has goroutines only while it has copies.
type Tap struct {
	Key        string
	Prepare    caravan.Processor // may be nil; it runs before the route goes on and changes the body
	Steps      caravan.Processor
	Reject     func(error) caravan.Processor // in the place of Steps, if Prepare fails
	Entrance   *origin.Entrance
	Workers    int
	MaxPending int

	// Lost is told of a copy that failed, and that no clause or dead-letter channel took.
	Lost func(ctx context.Context, ex *caravan.Exchange, err error)

	mu      sync.Mutex
	pending []*tapped
	running int
}

// A tapped is one copy on its way.
type tapped struct {
	tap    *Tap
	ctx    context.Context
	ex     *caravan.Exchange
	steps  caravan.Processor
	done   chan struct{}
	err    error
	failed bool // and was dealt with
}

// Process starts a copy of ex. When too many are waiting it runs the copy itself,
// which slows the route, but loses nothing and cannot deadlock.
func (t *Tap) Process(ctx context.Context, ex *caravan.Exchange) error {
	c := &tapped{
		tap: t, steps: t.Steps, ex: new(ex.Fork(t.Key)).Aside("tap"), done: make(chan struct{}),
		ctx: origin.AtPart(ex.Unit().Context(ctx), t.Entrance, ex.Copy()),
	}
	if t.Prepare != nil {
		if err := errorhandler.Call(c.ctx, c.ex, t.Prepare); err != nil {
			c.steps = t.Reject(err)
		}
	}
	if !t.enqueue(c) {
		c.run()
	}
	ex.Unit().Await(c)
	return nil
}

func (t *Tap) enqueue(c *tapped) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.running < t.Workers:
		t.running++
		go t.work(c)
	case len(t.pending) < t.MaxPending && c.ctx.Value(insideKey{t}) == nil:
		t.pending = append(t.pending, c)
	default:
		return false
	}
	return true
}

// insideKey marks the work of a tap, which must not queue behind itself.
type insideKey struct{ tap *Tap }

func (t *Tap) work(c *tapped) {
	for ; c != nil; c = t.next() {
		c.run()
	}
}

func (t *Tap) next() *tapped {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) == 0 {
		t.running--
		return nil
	}
	c := t.pending[0]
	t.pending[0], t.pending = nil, t.pending[1:]
	return c
}

func (c *tapped) run() {
	defer close(c.done)
	before := c.ex.Failure()
	c.err = c.steps(context.WithValue(c.ctx, insideKey{c.tap}, true), c.ex)
	c.failed = c.err == nil && c.ex.Failure() != before
}

// Flush waits for the copy. It fails for one that was cut off. One whose dead letter
// may be lost fails the input when its unit ends.
func (c *tapped) Flush(ctx context.Context) error {
	<-c.done
	unit := c.ex.Unit()
	flushErr := unit.Flush(ctx)
	err := errors.Join(c.err, flushErr)
	switch {
	case err == nil && !c.failed:
		unit.End(caravan.Completed)
		return nil
	case c.err != nil && stop.Explains(c.ctx, c.err) != nil:
		unit.End(caravan.Interrupted)
		return stop.Explains(c.ctx, c.err)
	case errors.Is(flushErr, caravan.ErrInterrupted): // a copy of the copy
		unit.End(caravan.Interrupted)
		return flushErr
	}
	unit.End(caravan.Failed)
	if err != nil {
		c.tap.Lost(ctx, c.ex, err)
	}
	return nil
}
