package route

import (
	"context"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/transaction"
)

// A partPlan is what the block of a split has turned out to hold. It decides whether,
// inside Transacted, a part may start before the last statements of those ahead of it have run.
type partPlan struct {
	tails     int
	acts      int  // steps outside the tails that may do something beyond their message
	entangled bool // a step that waits, wraps others or shares something between parts
}

// A tailPlace is where a scope stands in the block of a split.
type tailPlace struct {
	plan    *partPlan
	last    bool                  // nothing in the part follows
	choices []*errorhandler.Meter // those around it
	offer   *offer                // set for a To
}

type offer struct {
	endpoint string
	binder   transaction.Binder
}

// Offer implements [transaction.Planner].
func (s *scope) Offer(endpoint string, binder transaction.Binder) {
	if o := s.place.offer; o != nil && o.endpoint == "" {
		*o = offer{endpoint, binder}
	}
}

// partBlock compiles the block of a split.
func (s *scope) partBlock(label string, block *Block, settings split.Settings) (steps caravan.Processor, hasTail bool) {
	inner, plan, calls := s.at(s.site), &partPlan{}, len(s.route.calls)
	inner.place = tailPlace{plan: plan, last: true}
	steps = s.unlessHandedOver(inner.block(label, block))

	stopsEarly := settings.StopOnException || settings.FailureLimit > 0 && settings.FailureLimit < DefaultFailureLimit
	seen := settings.Strategy != nil || len(s.route.interceptions) > 0 || s.advice != nil
	return steps, plan.tails > 0 && !plan.entangled && len(s.route.calls) == calls && !seen && (!stopsEarly || plan.acts == 0)
}

// placeStep moves the scope, which is the step's own, from its block's place to the step's.
func (s *scope) placeStep(step step, last bool) {
	outer := s.place
	if s.place = (tailPlace{plan: outer.plan}); outer.plan == nil {
		return
	}
	switch step := step.(type) {
	case toStep:
		s.place.offer = &offer{}
		outer.plan.acts++
	case choiceStep:
		s.place.last, s.place.choices = outer.last && last, append(slices.Clip(outer.choices), &s.node.meter)
	case processStep, logStep:
		outer.plan.acts++
	case setStep:
		isVariable := step.target == setVariable || step.target == removeVariable
		outer.plan.entangled = outer.plan.entangled || isVariable && s.route.sharedName(step.name) != ""
	case formatStep, validateStep, throwStep, stopStep, removeStep, BodyType:
	default:
		outer.plan.entangled = true
	}
}

// A tailBuilder collects the updates that a block ends with.
type tailBuilder struct {
	binders []transaction.Binder
	meters  []*errorhandler.Meter
}

func (b *tailBuilder) add(s *scope, step compiledStep) {
	o := s.place.offer
	isUpdate := o != nil && o.endpoint != "" && o.endpoint == step.endpoint
	if !isUpdate || o.binder.MayReadCount {
		*b = tailBuilder{}
	}
	if isUpdate {
		b.binders, b.meters = append(b.binders, o.binder), append(b.meters, &s.node.meter)
	}
}

// finish returns the steps of the block at place, with its tail as one.
func (b *tailBuilder) finish(place tailPlace, steps []caravan.Processor) []caravan.Processor {
	if !place.last || len(b.binders) == 0 {
		return steps
	}
	place.plan.tails++
	place.plan.acts -= len(b.binders)

	head := len(steps) - len(b.binders)
	ordinary := inTurn(slices.Clone(steps[head:]))
	tail := &transaction.Tail{Binders: b.binders}
	tail.Passed = func() {
		for _, meter := range b.meters {
			if meter.On.Load() {
				meter.Runs.Add(1)
			}
		}
	}
	tail.Resume = func(ctx context.Context, ex *caravan.Exchange) error {
		err := ordinary(ctx, ex)
		for _, meter := range place.choices { // whose guards have returned by now
			if err != nil && meter.On.Load() && stop.Explains(ctx, err) == nil {
				meter.Failures.Add(1)
			}
		}
		return err
	}
	return append(steps[:head], func(ctx context.Context, ex *caravan.Exchange) error {
		if tail.Hold(ctx, ex) {
			return nil
		}
		return ordinary(ctx, ex)
	})
}
