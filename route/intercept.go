package route

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/wildcard"
)

// An Interceptor has steps that run ahead of others. Add one to an engine, or give it
// to [Route.Intercept]. Its steps can change the message or Stop it, have the route's
// error handling, and are not themselves intercepted.
type Interceptor struct {
	Steps[*Interceptor]
	site    site
	kind    interceptorKind
	pattern string
	onWhen  caravan.Expression
	skips   bool
	after   *Block
}

type interceptorKind string

const (
	interceptStep interceptorKind = "Intercept"
	interceptFrom interceptorKind = "InterceptFrom"
	interceptSend interceptorKind = "InterceptSendTo"
)

// Intercept runs before each step of a route, but for those of its error handling.
func Intercept() *Interceptor { return newInterceptor(interceptStep, "*", callSite()) }

// InterceptFrom runs first in each route whose source matches the pattern: an endpoint
// without its options, a start of one followed by *, or a regular expression.
func InterceptFrom(pattern string) *Interceptor {
	return newInterceptor(interceptFrom, pattern, callSite())
}

// InterceptSendTo runs before each send to an endpoint that matches the pattern, as in
// [InterceptFrom]. That includes endpoints which are chosen at run time.
func InterceptSendTo(pattern string) *Interceptor {
	return newInterceptor(interceptSend, pattern, callSite())
}

func newInterceptor(kind interceptorKind, pattern string, at site) *Interceptor {
	i := &Interceptor{site: at, kind: kind, pattern: pattern}
	i.self = i
	return i
}

// OnWhen narrows the interceptor to the messages for which the condition holds.
func (i *Interceptor) OnWhen(condition caravan.Expression) *Interceptor {
	i.onWhen = condition
	return i
}

// SkipSendToOriginalEndpoint has an [InterceptSendTo]'s steps take the place of the send.
func (i *Interceptor) SkipSendToOriginalEndpoint() *Interceptor {
	i.skips = true
	return i
}

// After gives an [InterceptSendTo] steps that run once the send has been made.
func (i *Interceptor) After(block *Block) *Interceptor {
	i.after = block
	return i
}

func (i *Interceptor) addTo(d *definitions) { d.interceptors = append(d.interceptors, i) }

// Intercept adds interceptors for this route alone. They run after those of the engine.
func (r *Route) Intercept(interceptors ...*Interceptor) *Route {
	r.interceptors = append(r.interceptors, interceptors...)
	return r
}

// An interception is an interceptor, compiled for one route.
type interception struct {
	kind          interceptorKind
	name          string
	matches       func(endpoint string) bool
	onWhen        caravan.Predicate
	before, after caravan.Processor
	skips         bool
}

func (s *scope) compileInterceptors(declared []*Interceptor) (compiled []interception) {
	for _, d := range declared {
		if d == nil {
			s.mistake("Intercept", errors.New("an interceptor is nil"))
			continue
		}
		label := string(d.kind)
		s := s.at(d.site)
		pattern, err := s.properties.Expand(d.pattern)
		switch s.mistake(label, err); {
		case d.pattern == "" || strings.Contains(pattern, "?") && strings.Contains(pattern, "="):
			s.mistake(label, errors.New(`the pattern is an endpoint without its options, such as "file:out", "file:*" or "*"`))
		case d.kind != interceptSend && (d.skips || d.after != nil):
			s.mistake(label, errors.New("only InterceptSendTo can skip a send, or run after one"))
		case len(d.steps) == 0 && !d.skips && d.after == nil:
			s.mistake(label, errors.New("it has no steps"))
		}

		i := interception{kind: d.kind, name: s.stepName(label), skips: d.skips, matches: wildcard.Endpoints(pattern)}
		if d.kind == interceptFrom && !i.matches(s.route.source) && !i.matches(s.route.writtenSource) {
			continue
		}
		s = s.drawAside(label + "(" + d.pattern + ")")
		s.section = "interceptors"
		i.onWhen, i.before = s.optionalPredicate("OnWhen", d.onWhen), s.pipeline(d.steps)
		if d.after != nil {
			i.after = s.block("After", d.after)
		}
		compiled = append(compiled, i)
	}
	return compiled
}

// failedSend starts the name of a property that tells After of a failure which a clause has let pass.
const failedSend = "CamelSendFailed "

func (s *scope) notingFailure(step compiledStep) caravan.Processor {
	follows := func(i interception) bool { return i.after != nil && i.matches(step.endpoint) }
	if !step.sends || !slices.ContainsFunc(s.route.interceptions, follows) {
		return step.process
	}
	property := failedSend + step.endpoint
	return func(ctx context.Context, ex *caravan.Exchange) error {
		err := errorhandler.Call(ctx, ex, step.process)
		if err != nil {
			ex.SetProperty(property, true)
		} else {
			ex.SetProperty(property, nil)
		}
		return err
	}
}

func (s *scope) interceptedSend(step compiledStep) caravan.Processor {
	if !step.sends {
		return step.process
	}
	return s.intercepted(interceptSend, step.endpoint, s.shown(step.endpoint), step.process)
}

// intercepted returns process behind the route's interceptors of one kind. The subject
// is the endpoint, or else the step's name, and what is the same for stored keys.
func (s *scope) intercepted(kind interceptorKind, what, subject string, process caravan.Processor) caravan.Processor {
	if kind == interceptStep && s.section != "steps" {
		return process
	}
	for _, i := range slices.Backward(s.route.interceptions) {
		if i.kind == kind && (kind != interceptSend || i.matches(subject)) {
			property := caravan.PropertyInterceptedEndpoint
			if kind == interceptStep {
				property = caravan.PropertyInterceptedStep
			}
			where := (*caravan.Stamp)(nil).With(caravan.PropertyInterceptedRoute, s.route.id).With(property, subject)
			process = (&intercept{i, s.handler, s.stepKey("intercept " + what), failedSend + what, where, process}).process
		}
	}
	return process
}

// An intercept is an interception at one place.
type intercept struct {
	interception
	handler *errorhandler.Handler
	key     string
	failed  string // the property that notingFailure sets
	where   *caravan.Stamp
	next    caravan.Processor
}

// interceptingKey marks the context of an interceptor's steps, and of the routes that they call.
type interceptingKey struct{}

func (i *intercept) process(ctx context.Context, ex *caravan.Exchange) error {
	if ctx.Value(interceptingKey{}) != nil {
		return i.next(ctx, ex)
	}
	ex.Stamp(i.where)
	if i.onWhen != nil {
		holds, err := errorhandler.Holds(i.onWhen, ex)
		if err != nil {
			if holds, err = i.askAgain(ctx, ex, err); err != nil || ex.Stopped() {
				return err
			}
		}
		if !holds {
			return i.next(ctx, ex)
		}
	}

	inside := context.WithValue(ctx, interceptingKey{}, true)
	err := ex.Within(inside, i.key, i.before)
	if err == nil && !ex.Stopped() && !i.skips {
		err = i.next(ctx, ex)
	}
	if err == nil && !ex.Stopped() && i.after != nil && (i.skips || ex.Property(i.failed) == nil) {
		err = ex.Within(inside, i.key, i.after)
	}
	return err
}

// askAgain deals with a failed condition as a step of its own, since no guard may be around it.
func (i *intercept) askAgain(ctx context.Context, ex *caravan.Exchange, first error) (holds bool, err error) {
	err = i.handler.Recover(ctx, ex, first, errorhandler.Step{Name: i.name, Key: i.key, Process: func(_ context.Context, ex *caravan.Exchange) (err error) {
		holds, err = i.onWhen(ex)
		return err
	}})
	return holds, err
}
