package route

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/breaker"
)

// ErrCircuitOpen is the cause when a CircuitBreaker did not run its block.
var ErrCircuitOpen = errors.New("the circuit breaker is open")

// CircuitBreaker runs the block as one step, and stops running it for a while once
// too many of its runs have failed. A message then fails at once with [ErrCircuitOpen],
// unless there is a [Fallback]: it is never let through without the block.
func (s *Steps[B]) CircuitBreaker(block *Block, options ...BreakerOption) B {
	d := breakerStep{block: block, Settings: breaker.Settings{
		FailureRateThreshold: 50, MinimumCalls: 100, WindowCalls: 100, WaitInOpenState: time.Minute, CallsInHalfOpenState: 10,
	}}
	for _, option := range options {
		option.apply(&d)
	}
	return s.add(d, callSite())
}

// A BreakerOption adjusts a CircuitBreaker.
type BreakerOption struct{ apply func(*breakerStep) }

// Fallback runs, on the message as it came, when the block fails or the circuit is
// open. In it, ${exception} and the property CamelExceptionCaught say why.
func Fallback(block *Block) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.fallback, d.hasFallback = block, true }}
}

// FailureRateThreshold is the percentage of failures at which the circuit opens. The default is 50.
func FailureRateThreshold(percent float64) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.FailureRateThreshold = percent }}
}

// MinimumNumberOfCalls must have been made before the circuit can open. The default is 100.
func MinimumNumberOfCalls(n int) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.MinimumCalls = n }}
}

// SlidingWindowSize is how many of the latest calls make up the failure rate. The default is 100.
func SlidingWindowSize(calls int) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.WindowCalls = calls }}
}

// SlidingWindowTime takes the failure rate over a stretch of time instead.
func SlidingWindowTime(window time.Duration) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.WindowTime = window }}
}

// WaitInOpenState is how long the circuit stays open before it lets trial calls through. The default is 1 minute.
func WaitInOpenState(wait time.Duration) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.WaitInOpenState = wait }}
}

// CallsInHalfOpenState is how many trial calls in a row must work to close the circuit. The default is 10.
func CallsInHalfOpenState(n int) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.CallsInHalfOpenState = n }}
}

// CallTimeout fails a run of the block as [Steps.Timeout] does.
func CallTimeout(limit time.Duration) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.timeout = &limit }}
}

// RecordErrors counts only the errors that a matcher selects as failures of the service.
// Any other counts as a call that worked, and fails the message with no fallback.
func RecordErrors(matchers ...errorhandler.Matcher) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.recorded = slices.Concat(d.recorded, matchers) }}
}

// IgnoreErrors has the errors that a matcher selects count for nothing, and fail the message with no fallback.
func IgnoreErrors(matchers ...errorhandler.Matcher) BreakerOption {
	return BreakerOption{func(d *breakerStep) { d.ignored = slices.Concat(d.ignored, matchers) }}
}

type breakerStep struct {
	breaker.Settings
	block, fallback   *Block
	hasFallback       bool
	timeout           *time.Duration
	recorded, ignored []errorhandler.Matcher
}

const largestBreakerWindow = 1_000_000

func (d breakerStep) compile(s *scope) compiledStep {
	const label = "CircuitBreaker"
	counts := []int{d.MinimumCalls, d.WindowCalls, d.CallsInHalfOpenState}
	switch {
	case !(d.FailureRateThreshold > 0 && d.FailureRateThreshold <= 100):
		s.mistake(label, errors.New("route.FailureRateThreshold takes a percentage above 0, up to 100"))
	case slices.Min(counts) < 1 || slices.Max(counts) > largestBreakerWindow:
		s.mistake(label, errors.New("a number of calls must be from 1 to 1,000,000"))
		return compiledStep{label: label}
	case d.WaitInOpenState <= 0 || d.WindowTime < 0:
		s.mistake(label, errors.New("a wait and a window must be above 0"))
	case slices.ContainsFunc(slices.Concat(d.recorded, d.ignored), errorhandler.Matcher.IsZero):
		s.mistake(label, errors.New("a matcher was made from nil"))
	}

	c := &circuit{route: s.route, block: s.block(label, d.block), recorded: d.recorded, ignored: d.ignored}
	c.succeeded = c.succeeded.With(caravan.PropertyBreakerSucceeded, true).With(caravan.PropertyBreakerFellBack, false)
	if d.timeout != nil {
		c.block = s.timed(label, *d.timeout, c.block)
	}
	if d.hasFallback {
		c.fallback = s.block("Fallback", d.fallback)
	}
	name := s.stepName(label)
	c.state.Store("CLOSED")
	c.breaker = breaker.New(d.Settings, func(state string) {
		c.state.Store(state)
		c.route.logger.Warn("A circuit breaker has changed its state", "step", name, "state", state)
		if state == "CLOSED" {
			c.route.tally.clearProblem(name)
		} else {
			c.route.tally.setProblem(name, ErrCircuitOpen)
		}
	})
	return compiledStep{label: label, process: c.process}
}

type circuit struct {
	route             *compiledRoute
	breaker           *breaker.Breaker
	state             atomic.Value // a string, boxed once
	succeeded         *caravan.Stamp
	block, fallback   caravan.Processor
	recorded, ignored []errorhandler.Matcher
}

func (c *circuit) process(ctx context.Context, ex *caravan.Exchange) error {
	start := ex.Message()
	cause, err := c.call(ctx, ex)
	fallsBack := cause != nil && c.fallback != nil
	if err == nil && ex.Property(caravan.PropertyBreakerState) == nil {
		ex.Stamp(c.succeeded)
		return nil // the other properties tell of trouble, and there has been none
	}
	ex.SetProperty(caravan.PropertyBreakerSucceeded, err == nil)
	ex.SetProperty(caravan.PropertyBreakerFellBack, fallsBack)
	ex.SetProperty(caravan.PropertyBreakerShortCircuited, errors.Is(err, ErrCircuitOpen))
	ex.SetProperty(caravan.PropertyBreakerTimedOut, errors.Is(err, ErrTimeout))
	ex.SetProperty(caravan.PropertyBreakerState, c.state.Load())
	if !fallsBack {
		return err
	}
	c.route.gotOver(ctx, ex, "Step failed, and the fallback runs", err)
	ex.Restore(ex.Snapshot()) // undoes a Stop by the step that failed
	ex.SetMessage(start)
	ex.SetProperty(caravan.PropertyExceptionCaught, cause)
	defer backToFailure(ex, ex.Failure())
	return c.fallback(ctx, ex)
}

// call returns a cause if the failure is one for the fallback.
func (c *circuit) call(ctx context.Context, ex *caravan.Exchange) (cause, err error) {
	done := c.breaker.Allow()
	if done == nil {
		return ErrCircuitOpen, ErrCircuitOpen
	}
	switch cause, err = errorhandler.Attempt(ctx, ex, c.block); {
	case err != nil && (cause == nil || len(c.ignored) > 0 && errorhandler.MatchesAny(c.ignored, cause)):
		done(breaker.ErrNoVerdict)
	case err == nil || !errorhandler.MatchesAny(c.recorded, cause):
		done(nil)
	default:
		done(breaker.ErrFailed)
		return cause, err
	}
	return nil, err
}
