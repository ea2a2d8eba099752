// Package split runs a block of steps on each part of a message: streaming,
// resumable, and stopped by its failure limits.
package split

import (
	"context"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/progress"
)

// Settings are the options of one split. A limit of 0 is no limit.
type Settings struct {
	Workers         int
	StopOnException bool
	FailureLimit    int // failed parts in a row
	ExhaustionLimit int // parts in a row that used up their redeliveries
}

// A Step is one compiled Split.
type Step struct {
	Settings
	Name     string // for people
	Key      string // for ids and progress
	Splitter caravan.Splitter
	Content  caravan.Expression // what the splitter cuts, if not the body
	Block    caravan.Processor
	Handler  *errorhandler.Handler
	Count    func(caravan.PartCounts)
}

// enclosing is how a split inside a part finds the split around it.
type enclosing struct {
	unit     *caravan.Unit
	recorder *progress.Recorder
	progress *progress.Split
}

type enclosingKey struct{}

// Process splits the exchange, which itself stays as it is.
func (s *Step) Process(ctx context.Context, ex *caravan.Exchange) error {
	whole := ex
	if s.Content != nil {
		content, err := s.Content.Evaluate(ex)
		if err != nil {
			return err
		}
		whole = ex.Copy()
		whole.SetBody(content)
	}
	content, err := fingerprint(whole.Body())
	if err != nil {
		return err
	}
	id := ex.Visit(s.Key)

	if outer, ok := ctx.Value(enclosingKey{}).(enclosing); ok && outer.unit == ex.Unit() {
		index, _ := ex.Property(caravan.PropertySplitIndex).(int)
		if outer.progress, err = outer.progress.Inner(index, id, content); err != nil {
			return s.Handler.Abandon(ctx, ex, s.Name, err)
		}
		t := s.newTurn(ctx, ex, id, outer)
		t.run(whole)
		return t.verdict(ctx)
	}

	parts, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	recorder, err := progress.Record(ctx, ex.Unit(), id, content, abort)
	if err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	t := s.newTurn(parts, ex, id, enclosing{ex.Unit(), recorder, recorder.Split})
	t.run(whole)
	if err := recorder.Close(); err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	return t.verdict(ctx)
}
