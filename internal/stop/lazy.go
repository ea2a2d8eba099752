package stop

import (
	"context"
	"sync/atomic"
)

// A lazy is the core of a context that sets up its channel only if something waits
// for it. Steps that only compute then pay for no timer and no lock.
type lazy struct {
	parent context.Context
	armed  atomic.Pointer[armed]
}

type armed struct {
	context.Context
	cancel context.CancelFunc
}

func (l *lazy) arm(derive func() (context.Context, context.CancelFunc)) context.Context {
	if l.armed.Load() == nil {
		ctx, cancel := derive()
		if !l.armed.CompareAndSwap(nil, &armed{ctx, cancel}) {
			cancel()
		}
	}
	return l.armed.Load().Context
}

func (l *lazy) isIdle() bool { return l.armed.Load() == nil && l.parent.Err() == nil }

func (l *lazy) value(key any) any {
	if a := l.armed.Load(); a != nil {
		return a.Value(key) // which is how package context finds the cause
	}
	return l.parent.Value(key)
}

func (l *lazy) cancel() {
	if a := l.armed.Load(); a != nil {
		a.cancel()
	}
}
