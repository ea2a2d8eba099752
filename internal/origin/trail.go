// Package origin remembers where a message started, so that its dead letter or
// its retry can enter the routes at the same place, as the same message.
package origin

import (
	"context"

	"github.com/caravan/caravan"
)

// An Entrance is a place at which messages start.
type Entrance struct {
	Key     string `json:"at"`
	RouteID string `json:"route"` // tells apart routes that have the same source, and so the same key
}

// A trail is the way from the latest entrance to the running step. It is a
// context of its own, so that a message pays one small allocation for it.
type trail struct {
	context.Context
	entrance *Entrance
	parent   *caravan.Exchange // whose parts or copies start here; nil at the top of a route
	replay   *Replay
	whole    bool // parent is the message itself, as it started

	unreadable bool
}

type trailKey struct{}

func (t *trail) Value(key any) any {
	if key == (trailKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// AtStart returns the context for a message that starts at the top of a route.
func AtStart(ctx context.Context, entrance *Entrance) context.Context {
	return &trail{Context: ctx, entrance: entrance}
}

// AtPart returns the context for the exchanges that [caravan.Exchange.Parts] makes
// of parent. The parent's properties must not change while they run.
func AtPart(ctx context.Context, entrance *Entrance, parent *caravan.Exchange) context.Context {
	return &trail{Context: ctx, entrance: entrance, parent: parent}
}

// A Copy is a branch and room for its context, which then take one allocation.
type Copy struct {
	Exchange caravan.Exchange
	trail    trail
}

// At is [AtPart] for the copy. It may be called once.
func (c *Copy) At(ctx context.Context, entrance *Entrance, parent *caravan.Exchange) context.Context {
	c.trail = trail{Context: ctx, entrance: entrance, parent: parent}
	return &c.trail
}

// AtUnreadablePart is [AtPart] for a part that its splitter has refused.
func AtUnreadablePart(ctx context.Context, entrance *Entrance, parent *caravan.Exchange) context.Context {
	return &trail{Context: ctx, entrance: entrance, parent: parent, unreadable: true}
}

// AtWhole is [AtStart] for a message that starts with properties, which its replay then has too.
func AtWhole(ctx context.Context, entrance *Entrance, ex *caravan.Exchange) context.Context {
	return &trail{Context: ctx, entrance: entrance, parent: ex.Copy(), whole: true}
}

// IsInput reports whether the running message started at the top of a route, and not in a block.
func IsInput(ctx context.Context) bool {
	t, _ := ctx.Value(trailKey{}).(*trail)
	return t == nil || t.parent == nil
}

// Lineage returns ex and then, for a branch, the exchanges of its unit that it was forked from.
func Lineage(ctx context.Context, ex *caravan.Exchange) []*caravan.Exchange {
	lineage := []*caravan.Exchange{ex}
	for ex.IsBranch() {
		t, _ := ctx.Value(trailKey{}).(*trail)
		if t == nil || t.parent == nil || t.parent.Unit() != ex.Unit() {
			break
		}
		ctx, ex = t.Context, t.parent
		lineage = append(lineage, ex)
	}
	return lineage
}
