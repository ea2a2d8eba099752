package route

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/transaction"
	"github.com/caravan/caravan/internal/turn"
)

// A Completion has steps that run when a message has come to its end.
type Completion struct {
	Steps[*Completion]
	site                     site
	onlyComplete, onlyFailed bool
	useOriginal              bool
	onWhen                   caravan.Expression
}

// OnCompletion starts steps that run on a copy of each message once its route has
// ended and its output is durable, before its source is settled. Added to an engine,
// they serve the routes that have none of their own, once for each input.
//
// They cannot change what became of the message: their failure is logged and counted.
// But the source stays if they send a copy whose dead letter cannot be written.
// They do not run for a message that was interrupted, or went to a retry channel.
func OnCompletion() *Completion {
	c := &Completion{site: callSite()}
	c.self = c
	return c
}

// OnCompleteOnly narrows it to the messages that went through their steps.
func (c *Completion) OnCompleteOnly() *Completion {
	c.onlyComplete = true
	return c
}

// OnFailureOnly narrows it to the messages that failed, also those that were
// handled or dead-lettered. Exchange.Err and ${exception} say why.
func (c *Completion) OnFailureOnly() *Completion {
	c.onlyFailed = true
	return c
}

// OnWhen narrows it to the messages for which the condition holds.
func (c *Completion) OnWhen(condition caravan.Expression) *Completion {
	c.onWhen = condition
	return c
}

// UseOriginalMessage gives its steps the body and headers that the message began with.
func (c *Completion) UseOriginalMessage() *Completion {
	c.useOriginal = true
	return c
}

func (c *Completion) addTo(d *definitions) { d.completions = append(d.completions, c) }

// OnCompletion gives the route completions of its own, in place of the engine's.
// They also run when another route has called it.
func (r *Route) OnCompletion(completions ...*Completion) *Route {
	r.completions = append(r.completions, completions...)
	return r
}

type completion struct {
	*Completion
	name   string
	onWhen caravan.Predicate
	steps  caravan.Processor
}

// completer runs a route's steps, and then its completions.
type completer struct {
	route       *compiledRoute
	steps       caravan.Processor
	completions []completion
	inputsOnly  bool
}

func (s *scope) withCompletions(steps caravan.Processor, own, engine rules) caravan.Processor {
	const label = "OnCompletion"
	declared := own.completions
	if len(declared) == 0 {
		declared = engine.completions
	}
	if slices.Contains(declared, nil) {
		s.mistake(label, errors.New("a completion is nil"))
		return steps
	}
	if len(declared) == 0 {
		return steps
	}

	c := &completer{route: s.route, steps: steps, inputsOnly: len(own.completions) == 0}
	for _, d := range declared {
		s := s.at(d.site).drawAside(label)
		s.section, s.last = "completion", false
		if len(d.steps) == 0 || d.onlyComplete && d.onlyFailed {
			s.mistake(label, errors.New("it needs steps, and takes only one of OnCompleteOnly and OnFailureOnly"))
		}
		c.completions = append(c.completions, completion{d, s.stepName(label), s.optionalPredicate("OnWhen", d.onWhen), s.pipeline(d.steps)})
	}
	return c.process
}

// completingKey holds the unit whose outermost route is running.
type completingKey struct{}

func (c *completer) process(ctx context.Context, ex *caravan.Exchange) error {
	outermost := !ex.IsPart() && !ex.IsBranch() && ctx.Value(completingKey{}) != ex.Unit() && origin.IsInput(ctx)
	if outermost {
		ctx = context.WithValue(ctx, completingKey{}, ex.Unit())
		turn.Of(ctx, ex).Stay()
	} else if c.inputsOnly {
		return c.steps(ctx, ex)
	}

	before := ex.Failure()
	err := c.steps(ctx, ex)
	outcome := outcomeOf(ctx, ex, before, err)
	if outcome == caravan.Interrupted || outcome == caravan.Retrying {
		return err
	}
	why := err
	if outermost && err == nil {
		// The unit remembers a failure, and fails its input with it.
		if why = ex.Unit().FlushToEnd(ctx); errors.Is(why, caravan.ErrInterrupted) {
			return why // work beside the steps was cut off, so the input comes again
		} else if why != nil {
			outcome, why = caravan.Failed, fmt.Errorf("make the output durable: %w", why)
		}
	}
	for _, each := range c.completions {
		if failed := outcome != caravan.Completed; failed && each.onlyComplete || !failed && each.onlyFailed {
			continue
		}
		if interruption := c.run(ctx, each, ex, why, outermost && transaction.Of(ctx, ex) == nil); interruption != nil && err == nil {
			return interruption
		}
	}
	return err
}

func (c *completer) run(ctx context.Context, each completion, ex *caravan.Exchange, why error, apart bool) (interruption error) {
	err := ex.Quietly(func(ended *caravan.Exchange) error {
		if each.useOriginal {
			ended.RestoreOriginal()
		}
		if why != nil {
			ended.SetFailure(c.failureOf(why))
		}
		backToFailure(ended, ended.Failure())
		ended.SetProperty(caravan.PropertyOnCompletion, true)
		if apart {
			return each.processApart(ctx, ended)
		}
		return errorhandler.Call(ctx, ended, each.process)
	})
	if err == nil {
		return nil
	}
	if interruption = stop.Explains(ctx, err); interruption == nil {
		c.route.tally.faults.Add(1)
		c.route.logger.LogAttrs(ctx, slog.LevelError, "A completion failed",
			slog.String("step", each.name), slog.String("id", ex.ID()), slog.Any("error", err))
	}
	return interruption
}

func (c *completer) failureOf(err error) *caravan.Failure {
	if failure, ok := errors.AsType[*caravan.Failure](err); ok {
		return failure
	}
	return &caravan.Failure{RouteID: c.route.id, Step: "From(" + c.route.address + ")", Attempts: 1, Cause: err, Outcome: caravan.Failed}
}

// processApart uses a unit of its own, so that output which fails late does not fail the input.
func (c completion) processApart(ctx context.Context, ended *caravan.Exchange) error {
	ended.Detach()
	err := errorhandler.Call(context.WithValue(ctx, completingKey{}, ended.Unit()), ended, c.process)
	return finish(ctx, ended.Unit().NewExchange(caravan.Message{}), err).Err // ended may hold the message's failure
}

func (c completion) process(ctx context.Context, ended *caravan.Exchange) error {
	if c.onWhen != nil {
		if holds, err := c.onWhen(ended); !holds || err != nil {
			return err
		}
	}
	return ended.Try(ctx, c.steps)
}
