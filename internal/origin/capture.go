package origin

import (
	"context"
	"fmt"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/transaction"
)

// Written out, these stay within the 64 KiB that a queue keeps of an origin, and
// the 128 KiB that RabbitMQ takes for all headers.
const (
	mostNotes      = 28 << 10
	mostProperties = 12 << 10
)

// Of returns the origin of an exchange that has its original message, or nil if
// it did not start at an entrance. Unwritten is progress that its journal lacks.
func Of(ctx context.Context, seal *Seal, ex *caravan.Exchange, unwritten []caravan.Note) (*Origin, error) {
	t, _ := ctx.Value(trailKey{}).(*trail)
	if t == nil || (t.parent != nil) != (ex.IsPart() || ex.IsBranch() || t.whole || t.replay != nil && t.replay.Part != nil) {
		return nil, nil
	}
	o := &Origin{Entrance: *t.entrance, MessageID: ex.ID(), Source: ex.Unit().Source()}
	if t.replay != nil {
		o.Part = t.replay.Part
	} else if t.parent != nil {
		var start *caravan.Exchange
		o.Part, start = t.describePart(ex)
		if err := seal.storeProperties(ctx, start, o); err != nil {
			return nil, err
		}
	}

	notes, err := notesOf(ctx, ex)
	if err != nil {
		return nil, fmt.Errorf("read what the message has done so far: %w", err)
	}
	if err := o.keepNotes(ctx, seal, slices.Concat(notes, unwritten)); err != nil {
		return nil, err
	}
	return o, nil
}

// describePart also returns an exchange with the properties that the part started with.
func (t *trail) describePart(ex *caravan.Exchange) (part *Part, start *caravan.Exchange) {
	part = &Part{
		Record:     ex.Record(),
		Whole:      t.whole,
		Unreadable: t.unreadable,
		OwnName:    ex.Header(caravan.HeaderFileName) != nil && !ex.Inherits(caravan.HeaderFileName),
		Transacted: transaction.Of(t.Context, ex) != nil,
	}
	part.Index, _ = ex.Property(caravan.PropertySplitIndex).(int)
	part.Last, _ = ex.Property(caravan.PropertySplitComplete).(bool)
	start = t.parent
	if ex.IsBranch() {
		start, part.Whole = start.Copy(), !ex.IsPart()
		for _, name := range []string{caravan.PropertyBranch, caravan.PropertyMulticastIndex, caravan.PropertyMulticastComplete} {
			start.SetProperty(name, ex.Property(name))
		}
	}
	return part, start
}
