package route

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/split"
)

// DynamicRouter is a [Steps.RoutingSlip] that asks the expression again after each
// leg, until it names nothing. The property CamelSlipEndpoint tells it the latest hop.
func (s *Steps[B]) DynamicRouter(next caravan.Expression, options ...VerbOption) B {
	return s.add(dynamicRouterStep{next, options}, callSite())
}

type dynamicRouterStep struct {
	next    caravan.Expression
	options []VerbOption
}

type dynamicRouter struct {
	*chooser
	next caravan.Expression
	name string
}

func (d dynamicRouterStep) compile(s *scope) compiledStep {
	r := &dynamicRouter{chooser: s.newChooser("DynamicRouter", split.Settings{}, d.options)}
	r.next, r.name = r.fromList(d.next), s.stepName(r.label)
	if own, ok := d.next.(Expression); ok && own.name == "constant" {
		s.mistake(r.label, errors.New("a constant would never end it; use RoutingSlip"))
	}
	return compiledStep{label: r.label, process: r.process}
}

func (r *dynamicRouter) process(ctx context.Context, ex *caravan.Exchange) error {
	ex.SetProperty(caravan.PropertySlipEndpoint, nil)
	var few [8]*chosen
	for taken := 0; ; {
		hops, listed, err := r.ask(ctx, ex, few[:0])
		if err != nil {
			hops, listed, err = r.askAgain(ctx, ex, err)
		}
		if err != nil || listed == 0 {
			return err
		}
		if taken += listed; taken > r.maxHops {
			return errorhandler.Permanent(fmt.Errorf("the message has not ended within %d hops; see route.MaxHops", r.maxHops))
		}
		if err := travel(ctx, ex, hops); err != nil || ex.Stopped() {
			return err
		}
		if len(hops) > 0 {
			ex.Stamp(hops[len(hops)-1].hop) // a slip or a router in that hop has named its own
		}
	}
}

// ask returns a panic as an error, for askAgain.
func (r *dynamicRouter) ask(ctx context.Context, ex *caravan.Exchange, room []*chosen) (hops []*chosen, listed int, err error) {
	err = errorhandler.Call(ctx, ex, func(ctx context.Context, ex *caravan.Exchange) (err error) {
		hops, listed, err = r.chooseAll(ctx, ex, r.next, room)
		return err
	})
	return hops, listed, err
}

// askAgain deals with a failed question as a step of its own, since a redelivery of
// the whole router would repeat the hops that are behind it.
func (r *dynamicRouter) askAgain(ctx context.Context, ex *caravan.Exchange, first error) (hops []*chosen, listed int, err error) {
	err = r.handler.Recover(ctx, ex, first, errorhandler.Step{Name: r.name, Key: r.key, Process: func(ctx context.Context, ex *caravan.Exchange) (err error) {
		hops, listed, err = r.chooseAll(ctx, ex, r.next, nil)
		return err
	}})
	return hops, listed, err
}
