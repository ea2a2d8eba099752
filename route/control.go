package route

import (
	"context"
	"sync"
)

// A control is what an operator has asked of a route.
type control struct {
	pollAsked chan struct{} // holds one request

	mu      sync.Mutex
	resumed chan struct{}      // set during a pause, and closed at its end
	halt    context.CancelFunc // stops the latest intake
}

func (c *control) askForPoll() {
	select {
	case c.pollAsked <- struct{}{}:
	default:
	}
}

func (c *control) paused() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.resumed != nil
}

// setPaused reports whether that was a change.
func (c *control) setPaused(paused bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case paused == (c.resumed != nil):
		return false
	case paused:
		c.resumed = make(chan struct{})
		if c.halt != nil {
			c.halt()
		}
	default:
		close(c.resumed)
		c.resumed = nil
	}
	return true
}

// open returns a channel that is closed when run ends or the route is paused. If
// it is paused now, it returns only a channel that is closed when that ends.
func (c *control) open(run context.Context) (stopping, resumed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resumed != nil {
		return nil, c.resumed
	}
	if c.halt != nil {
		c.halt()
	}
	run, c.halt = context.WithCancel(run)
	return run.Done(), nil
}
