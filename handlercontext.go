package caravan

import (
	"context"
	"time"
)

// MessageID returns [Exchange.ID] inside a function given to [Handle] or [Map],
// and "" anywhere else.
func MessageID(ctx context.Context) string {
	if p, ok := ctx.Value(placeKey{}).(place); ok {
		return p.id()
	}
	return ""
}

type placeKey struct{}

// handlerContext returns ctx with the exchange's place. A handler may keep it.
func (ex *Exchange) handlerContext(ctx context.Context) context.Context {
	if ctx == ex.family.ctx {
		return (*partContext)(ex)
	}
	return &placedContext{ctx, ex.place()}
}

type placedContext struct {
	context.Context
	place place
}

func (c *placedContext) Value(key any) any {
	if key == (placeKey{}) {
		return c.place
	}
	return c.Context.Value(key)
}

// A partContext is a placedContext that takes no memory. It reads only what never changes.
type partContext Exchange

func (c *partContext) Deadline() (time.Time, bool) { return c.family.ctx.Deadline() }

func (c *partContext) Done() <-chan struct{} { return c.family.ctx.Done() }

func (c *partContext) Err() error { return c.family.ctx.Err() }

func (c *partContext) Value(key any) any {
	return (&placedContext{c.family.ctx, (*Exchange)(c).place()}).Value(key)
}
