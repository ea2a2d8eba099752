package route

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/throttle"
)

// MaxDelay is the longest that a Delay waits. A longer one is a fault in the data.
const MaxDelay = 24 * time.Hour

// Delay waits for what the expression gives: a time.Duration, milliseconds, or a text
// such as "1m30s". At a stop the wait ends at once, and the message is interrupted.
func (s *Steps[B]) Delay(wait caravan.Expression) B { return s.add(delayStep{wait}, callSite()) }

type delayStep struct{ wait caravan.Expression }

func (d delayStep) compile(s *scope) compiledStep {
	const label = "Delay"
	expression := s.expression(label, d.wait)
	s.checkConstant(label, d.wait, expression, func(value any) error {
		_, err := delayOf(value)
		return err
	})
	return compiledStep{label: label, process: func(ctx context.Context, ex *caravan.Exchange) error {
		value, err := expression.Evaluate(ex)
		if err != nil {
			return err
		}
		wait, err := delayOf(value)
		if err != nil || wait <= 0 {
			return err
		}
		return stop.Sleep(ctx, wait)
	}}
}

func delayOf(value any) (wait time.Duration, err error) {
	wait, isDuration := value.(time.Duration)
	if !isDuration {
		var milliseconds int32
		if milliseconds, err = caravan.As[int32](value); err == nil {
			wait = time.Duration(milliseconds) * time.Millisecond
		} else if text, notText := caravan.As[string](value); notText == nil {
			wait, err = component.ParseDuration(text)
		}
	}
	if err == nil && wait > MaxDelay {
		err = errorhandler.Permanent(fmt.Errorf("it is longer than %v; let a queue: hold the message", MaxDelay))
	}
	if err != nil {
		return 0, fmt.Errorf("the delay: %w", err)
	}
	return wait, nil
}

// checkConstant finds before the start what would otherwise fail every message.
func (s *scope) checkConstant(label string, declared, compiled caravan.Expression, check func(value any) error) {
	if own, ok := declared.(Expression); ok && own.name == "constant" && compiled != nil {
		value, _ := compiled.Evaluate(nil)
		s.mistake(label, check(value))
	}
}

// ErrThrottled is the cause when a Throttle with [RejectExecution] has no turn free.
var ErrThrottled = errors.New("the throttle's limit is reached")

// A ThrottleOption adjusts a Throttle.
type ThrottleOption struct{ apply func(*throttleStep) }

// TimePeriod replaces the second in which a Throttle counts messages.
func TimePeriod(d time.Duration) ThrottleOption {
	return ThrottleOption{func(t *throttleStep) { t.period = d }}
}

// ThrottleBy gives each value of key a limit of its own.
func ThrottleBy(key caravan.Expression) ThrottleOption {
	return ThrottleOption{func(t *throttleStep) { t.key = key }}
}

// RejectExecution fails a message with [ErrThrottled] where it would have to wait.
func RejectExecution() ThrottleOption {
	return ThrottleOption{func(t *throttleStep) { t.rejects = true }}
}

// Throttle has a message wait, so that in no second more pass than the expression
// says. The limit is this process's. At a stop the wait ends at once.
func (s *Steps[B]) Throttle(limit caravan.Expression, options ...ThrottleOption) B {
	return s.add(newThrottleStep(limit, nil, options), callSite())
}

// ThrottleConcurrent has a message wait while as many are in the block as the expression says.
func (s *Steps[B]) ThrottleConcurrent(limit caravan.Expression, block *Block, options ...ThrottleOption) B {
	t := newThrottleStep(limit, block, options)
	t.concurrent = true
	return s.add(t, callSite())
}

type throttleStep struct {
	limit, key          caravan.Expression
	block               *Block
	period              time.Duration
	rejects, concurrent bool
}

func newThrottleStep(limit caravan.Expression, block *Block, options []ThrottleOption) throttleStep {
	t := throttleStep{limit: limit, block: block, period: time.Second}
	for _, option := range options {
		option.apply(&t)
	}
	return t
}

func (d throttleStep) compile(s *scope) compiledStep {
	label := "Throttle"
	if d.concurrent {
		label = "ThrottleConcurrent"
	}
	if d.period <= 0 || d.concurrent && d.period != time.Second {
		s.mistake(label, errors.New("route.TimePeriod is an option of Throttle, and must be above 0"))
	}
	declared := d.limit
	d.limit = s.expression(label, declared)
	s.checkConstant(label, declared, d.limit, func(value any) error {
		_, err := limitOf(value)
		return err
	})
	if d.key != nil {
		d.key = s.expression(label, d.key)
	}
	if d.concurrent {
		return compiledStep{label: label, process: d.limitConcurrency(s.block(label, d.block))}
	}

	windows := throttle.New(d.period)
	return compiledStep{label: label, process: func(ctx context.Context, ex *caravan.Exchange) error {
		key, limit, err := d.demandOf(ex)
		if err != nil {
			return err
		}
		if taken, err := windows.Take(ctx, key, limit, d.rejects); taken || err != nil {
			return err
		}
		return ErrThrottled
	}}
}

func (d throttleStep) limitConcurrency(block caravan.Processor) caravan.Processor {
	var places throttle.Places
	return func(ctx context.Context, ex *caravan.Exchange) error {
		key, limit, err := d.demandOf(ex)
		if err != nil {
			return err
		}
		if taken, err := places.Take(ctx, key, limit, d.rejects); err != nil {
			return err
		} else if !taken {
			return ErrThrottled
		}
		defer places.Leave(key)
		return block(ctx, ex)
	}
}

func (d throttleStep) demandOf(ex *caravan.Exchange) (key string, limit int, err error) {
	if d.key != nil {
		if key, err = evaluateAs[string](d.key, ex); err != nil {
			return "", 0, fmt.Errorf("the throttle's key: %w", err)
		}
	}
	value, err := d.limit.Evaluate(ex)
	if err == nil {
		limit, err = limitOf(value)
	}
	return key, limit, err
}

func limitOf(value any) (int, error) {
	limit, err := caravan.As[int](value)
	if err == nil && limit < 1 {
		err = errors.New("it must be 1 or more")
	}
	if err != nil {
		return 0, fmt.Errorf("the throttle's limit: %w", err)
	}
	return limit, nil
}
