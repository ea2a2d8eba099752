package route

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/wiretap"
)

// WireTap sends a copy of the message to an endpoint, named as in [Steps.ToD], while
// the route goes on. The copy has its own error handling, and its failure does not
// fail the message. The source is settled only once the copy is done, and stays if
// the copy's dead letter cannot be written.
func (s *Steps[B]) WireTap(template string, options ...VerbOption) B {
	return s.add(wireTapStep{template, options}, callSite())
}

type wireTapStep struct {
	template string
	options  []VerbOption
}

func (d wireTapStep) compile(s *scope) compiledStep {
	c := s.newChooser("WireTap", split.Settings{Workers: DefaultTapWorkers}, d.options)
	calls := len(s.route.calls)
	c.fromTemplate(d.template)
	s.route.calls = s.route.calls[:calls] // the copy is in no transaction of the route's

	steps := s.unlessHandedOver(s.guard(compiledStep{label: c.label, process: c.sendToChosen}))
	name, r := s.stepName(c.label), s.route
	tap := &wiretap.Tap{
		Key: c.key, Prepare: c.prepare, Steps: steps, Workers: c.Workers, MaxPending: c.maxPending,
		Entrance: s.entrance(c.key, then(s.preparation(c.verbSettings), steps)),
		Reject: func(err error) caravan.Processor {
			return s.handler.Reject(name, c.key, fmt.Errorf("OnPrepare: %w", err))
		},
		Lost: func(ctx context.Context, ex *caravan.Exchange, err error) {
			r.tally.faults.Add(1)
			r.logger.LogAttrs(ctx, slog.LevelError, "A tapped copy was not delivered",
				slog.String("step", name), slog.String("id", ex.ID()), slog.Any("error", err))
		},
	}
	return compiledStep{label: c.label, process: tap.Process}
}
