package route

import (
	"context"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/split"
)

// Enrich sends the message to an endpoint, named as in [Steps.ToD]. The route goes on
// with the reply, or with what an [AggregationStrategy] such as [aggregate.Combine]
// makes of the message and the reply.
func (s *Steps[B]) Enrich(template string, options ...VerbOption) B {
	return s.add(enrichStep{template, options}, callSite())
}

const enrichVerb = "Enrich"

type enrichStep struct {
	template string
	options  []VerbOption
}

func (d enrichStep) compile(s *scope) compiledStep {
	c := s.newChooser(enrichVerb, split.Settings{Strategy: aggregate.UseLatest()}, d.options)
	c.fromTemplate(d.template)
	return compiledStep{label: c.label, process: func(ctx context.Context, ex *caravan.Exchange) error {
		resource, err := c.choose(ctx, ex)
		if resource == nil {
			return err
		}
		original, failure := ex.Message(), ex.Failure()
		if err := resource.send(ctx, ex); err != nil || ex.Failure() != failure {
			if ex.Failure() == failure {
				ex.SetMessage(original) // for the clause, which is yet to run
			}
			return err
		}
		return merge(ex, c.Strategy, original, ex.Message())
	}}
}

// merge is never redelivered, since a strategy is pure and the fetch has worked.
func merge(ex *caravan.Exchange, strategy aggregate.Strategy, original, fetched caravan.Message) error {
	fold := aggregate.Start(strategy, original)
	fold.Add(original)
	fold.Add(fetched)
	merged, err := fold.Result()
	if err != nil {
		ex.SetMessage(original)
		return errorhandler.Permanent(fmt.Errorf("the aggregation strategy failed: %w", err))
	}
	ex.SetMessage(merged)
	return nil
}
