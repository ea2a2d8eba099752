package retrystore

import (
	"context"
	"sync"
)

// A round is the calls that share a write.
type round struct {
	// If these are set, the first calls are made while a crowd gathers, which then joins them.
	first     int
	gathering *gathering
	from      *rounds

	mu        sync.Mutex // for the watcher
	calls     []*call
	abandoned bool // by all its callers, so no other may join
}

// each calls run for the first calls and then for the rest, which are the same in a further try.
func (r *round) each(run func([]*call) error) error {
	if err := run(r.calls[:r.first]); err != nil {
		return err
	}
	if g := r.gathering; g != nil {
		r.gathering = nil
		g.await(g.gathered)
		r.mu.Lock()
		if !r.abandoned {
			r.calls = append(r.calls, r.from.next(false)...)
		}
		r.mu.Unlock()
	}
	return run(r.calls[r.first:])
}

// whileAnyWaits returns a context that ends when those of all calls have. It
// watches one at a time, so that a round which ends in time pays for only one.
func (r *round) whileAnyWaits() (_ context.Context, release func()) {
	if len(r.calls) == 1 && r.gathering == nil {
		return r.calls[0].ctx, func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	unwatch := context.AfterFunc(r.calls[0].ctx, func() {
		defer cancel()
		for i := 1; ; i++ {
			c := r.callOrAbandon(i)
			if c == nil {
				return
			}
			select {
			case <-c.ctx.Done():
			case <-ctx.Done():
			}
		}
	})
	return ctx, func() {
		unwatch()
		cancel()
	}
}

func (r *round) callOrAbandon(i int) *call {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.abandoned = i == len(r.calls); r.abandoned {
		return nil
	}
	return r.calls[i]
}
