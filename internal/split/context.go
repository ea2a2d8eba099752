package split

import (
	"context"

	"github.com/caravan/caravan"
)

// A partsContext is the context of a turn's parts. Every step asks whether it has
// ended, so that question goes past the contexts that only add values.
type partsContext struct {
	context.Context
	values context.Context
	in     *enclosing
}

type enclosingKey struct{}

func (c *partsContext) Value(key any) any {
	if _, ok := key.(enclosingKey); ok {
		return c.in
	}
	return c.values.Value(key)
}

// enclosingOf returns the innermost split of the exchange's own unit that is running, or nil.
func enclosingOf(ctx context.Context, ex *caravan.Exchange) *enclosing {
	if in, ok := ctx.Value(enclosingKey{}).(*enclosing); ok && in.unit == ex.Unit() {
		return in
	}
	return nil
}
