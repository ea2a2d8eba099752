package retrystore

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	mostCallsInRound = 512
	mostBytesInRound = 4 << 20

	// A round of fewer calls is no sign of a crowd that is worth waiting for.
	crowd            = 8
	longestGathering = time.Millisecond

	// A sender that calls again so soon after its answer is in a loop.
	prompt = 100 * time.Microsecond
)

// rounds gives the calls that arrive during one write the next. Its goroutine
// runs only while there are some.
type rounds struct {
	write func(context.Context, *round) error

	mu      sync.Mutex
	waiting []*call
	running bool

	// While a crowd is expected, each of these is set until it is closed.
	gathered  chan struct{} // when no more are expected
	startable chan struct{} // then too, or when a settlement comes
	expected  int
	onlyAdds  bool // count towards those

	answeredAdds time.Time // until the next addition comes
	promptAdds   bool      // whether the last one to be timed came at once
}

// join withdraws a call whose context ends before its round begins. After that it
// waits for the outcome: a lease must not be taken unknown to its owner.
func (r *rounds) join(ctx context.Context, c *call) error {
	c.ctx, c.result = ctx, make(chan error, 1)
	r.mu.Lock()
	r.waiting = append(r.waiting, c)
	r.announce(c)
	if !r.running {
		r.running = true
		go r.serve()
	}
	r.mu.Unlock()

	select {
	case err := <-c.result:
		return err
	case <-ctx.Done():
		if r.withdraw(c) {
			return ctx.Err()
		}
		return <-c.result
	}
}

func (r *rounds) withdraw(c *call) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.waiting)
	r.waiting = slices.DeleteFunc(r.waiting, func(other *call) bool { return other == c })
	return len(r.waiting) < before
}

func (r *rounds) serve() {
	var g *gathering
	for calls := r.next(true); len(calls) > 0; calls = r.next(true) {
		start := time.Now()
		written, err := r.writeRound(calls, g)
		g = r.expect(written, time.Since(start))
		for _, c := range written {
			c.result <- err
		}
		if g != nil {
			g.await(g.startable)
		}
	}
}

// writeRound returns all the calls that it has written. A settlement needs no sender,
// so it is made while a crowd of them gathers, which then joins its commit.
func (r *rounds) writeRound(calls []*call, g *gathering) ([]*call, error) {
	this := &round{calls: calls}
	if g != nil && slices.ContainsFunc(calls, settles) {
		this.first, this.gathering, this.from = len(calls), g, r // and its write is synced, as any who join need
	}
	ctx, release := this.whileAnyWaits()
	defer release()
	err := r.write(ctx, this)
	return this.calls, err
}

// A gathering is the wait for a crowd.
type gathering struct {
	gathered, startable <-chan struct{}
	until               time.Time
}

func (g *gathering) await(event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(time.Until(g.until)):
	}
}

// expect returns the wait for most of a crowd that is about to be answered to call
// again, or nil. Otherwise the first to do so would get a commit almost to itself.
// A few senders in a loop are waited for too, or their consumer's calls would take every other commit.
func (r *rounds) expect(answered []*call, took time.Duration) *gathering {
	adds := 0
	for _, c := range answered {
		if c.add != nil {
			adds++
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if adds > 0 {
		r.answeredAdds = time.Now()
	}
	r.gathered, r.startable, r.expected = nil, nil, len(answered)*7/8
	if r.onlyAdds = len(answered) < crowd; r.onlyAdds {
		r.expected = adds
	}
	if r.expected == 0 || r.onlyAdds && !r.promptAdds || len(r.waiting)+r.expected >= mostCallsInRound {
		return nil
	}
	r.gathered, r.startable = make(chan struct{}), make(chan struct{})
	g := &gathering{r.gathered, r.startable, time.Now().Add(min(took/4, longestGathering))}
	if slices.ContainsFunc(r.waiting, settles) {
		closeOnce(&r.startable)
	}
	return g
}

// announce tells a gathering of a call. It needs the lock.
func (r *rounds) announce(c *call) {
	if c.add != nil && !r.answeredAdds.IsZero() {
		r.promptAdds, r.answeredAdds = time.Since(r.answeredAdds) < prompt, time.Time{}
	}
	if c.add != nil || !r.onlyAdds {
		r.expected--
	}
	if r.expected <= 0 {
		closeOnce(&r.gathered)
	}
	if r.expected <= 0 || settles(c) {
		closeOnce(&r.startable)
	}
}

func closeOnce(event *chan struct{}) {
	if *event != nil {
		close(*event)
		*event = nil
	}
}

// next takes calls that wait. If there are none to begin a round, the goroutine must end.
func (r *rounds) next(begins bool) []*call {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for size := 0; n < min(len(r.waiting), mostCallsInRound) && size < mostBytesInRound; n++ {
		if a := r.waiting[n].add; a != nil {
			size += len(a.Headers) + len(a.body.small) + len(a.Origin)
		}
	}
	calls := slices.Clone(r.waiting[:n])
	r.waiting = slices.Delete(r.waiting, 0, n)
	r.running = n > 0 || !begins
	return calls
}
