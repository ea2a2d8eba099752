package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/holding"
	"github.com/caravan/caravan/internal/split"
)

// Why an Aggregate or a Resequence does not take a message.
var (
	ErrInvalidKey = errors.New("the message has no valid key")
	ErrClosedKey  = holding.ErrClosedKey
	ErrOld        = holding.ErrOld
)

// Aggregate adds the message to the group of its correlation key, and the route goes
// on with the message as it is. Once a group is complete, the block runs on what the
// strategy makes of its members. It needs one or more of the Completion options.
//
// Groups live in the state, so a crash loses none, and a message that comes again is
// not added twice. Each group is a unit of work of its own, with the route's error
// handling. One that fails unhandled is kept, and tried again.
//
// The strategy may be nil if [AggregationStrategyRef] names one.
func (s *Steps[B]) Aggregate(correlation caravan.Expression, strategy aggregate.Strategy, block *Block, options ...VerbOption) B {
	return s.add(aggregateStep{correlation, strategy, block, options}, callSite())
}

type aggregateStep struct {
	correlation caravan.Expression
	strategy    aggregate.Strategy
	block       *Block
	options     []VerbOption
}

type aggregator struct {
	*holder
	correlation caravan.Expression
	strategy    aggregate.Strategy
	sizeOf      caravan.Expression // may be nil
	isLast      caravan.Predicate  // may be nil
}

func (d aggregateStep) compile(s *scope) compiledStep {
	const label = "Aggregate"
	set := s.verbSettings(label, label, split.Settings{Strategy: d.strategy}, d.options)
	if d.strategy == nil && set.strategyRef == "" {
		s.mistake(label, errors.New("the aggregation strategy is nil"))
	}
	o := set.hold
	s.mistake(label, o.checkCompletion())
	a := &aggregator{correlation: s.expression(label, d.correlation), strategy: set.Strategy}
	if o.sizeFrom != nil {
		a.sizeOf = s.expression(label, o.sizeFrom)
	}
	policy := holding.Correlation{Timeout: o.timeout, Interval: o.interval, CloseKeys: o.closeKeys, Strategy: set.Strategy}
	if predicate := s.optionalPredicate(label, o.predicate); o.eager {
		a.isLast = predicate
	} else {
		policy.Predicate = predicate
	}
	a.holder = s.newHolder(label, set, d.block, holding.Config{Policy: policy.Policy})
	a.start = a.fold
	return compiledStep{label: label, process: a.process}
}

func (o holdSettings) checkCompletion() error {
	timed := o.timeout > 0 || o.interval > 0
	switch {
	case o.size < 0 || o.size > holding.MaxGroupMembers:
		return fmt.Errorf("route.CompletionSize takes a number from 1 to %d", holding.MaxGroupMembers)
	case o.timeout < 0 || o.interval < 0 || max(o.timeout, o.interval) > longestHold:
		return errors.New("route.CompletionTimeout and route.CompletionInterval take a time above 0, of up to ten years")
	case o.size == 0 && o.sizeFrom == nil && o.predicate == nil && !timed && !o.atEndOfSplit && !o.fromBatch:
		return errors.New("no group would ever be complete; give it route.CompletionSize, CompletionTimeout, CompletionInterval, " +
			"CompletionPredicate, CompletionAtEndOfSplit or CompletionFromBatchConsumer")
	case o.timeout > 0 && o.interval > 0:
		return errors.New("it takes only one of route.CompletionTimeout and route.CompletionInterval")
	case o.discardOnTimeout && o.timeout == 0:
		return errors.New("route.DiscardOnCompletionTimeout needs a route.CompletionTimeout")
	case o.completeOnStop && !timed:
		return errors.New("route.CompleteAllOnStop waits for a timeout or an interval, and there is none; see route.ForceCompletionOnStop")
	}
	return nil
}

func (a *aggregator) process(ctx context.Context, ex *caravan.Exchange) error {
	value, err := a.correlation.Evaluate(ex)
	if err != nil {
		return err
	}
	key, err := keyText(value)
	if err != nil {
		return a.invalidKey(ctx, ex, err)
	}

	// A message that the strategy cannot take fails here, alone, and not its group later.
	trial := aggregate.Start(a.strategy, ex.Message())
	trial.Add(ex.Message())
	if err := trial.Err(); err != nil {
		return fmt.Errorf("the aggregation strategy failed: %w", err)
	}
	m, err := a.NewMember(ex, a.key, key)
	if err != nil {
		return err
	}
	if err := a.describe(ctx, ex, m); err != nil {
		return err
	}
	return a.add(ctx, ex, m)
}

func keyText(value any) (key string, err error) {
	if value != nil {
		if key, err = caravan.As[string](value); err != nil {
			return "", err
		}
	}
	if key == "" {
		return "", errors.New("it is nil or empty")
	}
	return key, nil
}

func (h *holder) invalidKey(ctx context.Context, ex *caravan.Exchange, why error) error {
	if !h.ignoreInvalid {
		return errorhandler.Permanent(fmt.Errorf("%w: %w", ErrInvalidKey, why))
	}
	h.route.logger.LogAttrs(ctx, slog.LevelWarn, "A message with no valid key was left out",
		slog.String("step", h.name), slog.String("id", ex.ID()), slog.Any("reason", why))
	return nil
}

// describe notes on a member what it means for the completion of its group.
func (a *aggregator) describe(ctx context.Context, ex *caravan.Exchange, m *holding.Member) error {
	if a.sizeOf != nil {
		value, err := a.sizeOf.Evaluate(ex)
		if err == nil && value != nil && value != "" {
			m.Size, err = caravan.As[int](value)
		}
		if err != nil {
			return fmt.Errorf("the completion size: %w", err)
		}
	}
	m.Size = cmp.Or(max(m.Size, 0), a.size)
	if a.atEndOfSplit {
		if m.Split = split.AwaitEnd(ctx, ex); m.Split == "" {
			m.Completes = holding.BySplit
		}
	}
	if a.fromBatch {
		m.EndsAll = ex.Property(caravan.PropertyBatchComplete) == true && ex.Property(caravan.PropertySplitComplete) != false
	}
	if a.isLast == nil {
		return nil
	}
	last, err := a.isLast(ex)
	if last {
		m.Completes = holding.ByPredicate
	}
	return err
}

func (a *aggregator) fold(ctx context.Context, unit *caravan.Unit, g *holding.Group) (*caravan.Exchange, error) {
	var fold *aggregate.Fold
	err := g.Members(ctx, func(member caravan.Message) {
		if fold == nil {
			fold = new(aggregate.Start(a.strategy, member))
		}
		fold.Add(member)
	})
	if err != nil {
		return nil, fmt.Errorf("read the members: %w", err)
	}
	key, err := g.Key(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	result, err := fold.Result()
	if err != nil {
		return nil, fmt.Errorf("the aggregation strategy failed: %w", err)
	}
	ex := unit.NewExchange(result)
	ex.SetProperty(caravan.PropertyAggregatedSize, g.Size())
	ex.SetProperty(caravan.PropertyAggregatedCompletedBy, g.CompletedBy())
	ex.SetProperty(caravan.PropertyAggregatedCorrelationKey, key)
	return ex, nil
}
