package route_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

// BenchmarkFlow gives the time for each part of a split. A pattern costs what it takes
// beyond OneStep or, if it has two rounds, blocks or steps, beyond TwoSteps.
func BenchmarkFlow(b *testing.B) {
	nothing := func(context.Context, *caravan.Exchange) error { return nil }
	step, yes := route.Do().Process(nothing), route.Constant(true)
	call := sendTo("direct:called")
	called := func() *route.Route { return route.From("direct:called").Process(nothing) }
	for _, c := range []struct {
		name   string
		block  *route.Block
		beside route.Definition
		around *route.Interceptor
	}{
		{name: "OneStep", block: step},
		{name: "TwoSteps", block: route.Do().Process(nothing).Process(nothing)},
		{name: "Transform", block: route.Do().Transform(yes)},
		{name: "ConvertBodyTo", block: route.Do().ConvertBodyTo(route.Type[[]byte]())},
		{name: "RemoveHeader", block: route.Do().RemoveHeader("a")},
		{name: "RemoveHeaders", block: route.Do().RemoveHeaders("a*")},
		{name: "SetVariable", block: route.Do().SetVariable("v", yes)},
		{name: "Validate", block: route.Do().Validate(yes)},
		{name: "Loop", block: route.Do().Loop(route.Constant(2), step)},
		{name: "Delay", block: route.Do().Delay(route.Constant(0))},
		{name: "Throttle", block: route.Do().Throttle(route.Constant(1_000_000), route.TimePeriod(time.Millisecond))},
		{name: "ThrottleConcurrent", block: route.Do().ThrottleConcurrent(route.Constant(8), step)},
		{name: "Timeout", block: route.Do().Timeout(time.Minute, step)},
		{name: "CircuitBreaker", block: route.Do().CircuitBreaker(step)},
		{name: "Try", block: route.Do().Try(step, route.Catch(step), route.Finally(step))},
		{name: "ThrowAndCatch", block: route.Do().Try(route.Do().ThrowException(errDown), route.Catch(step))},
		{name: "Call", block: call, beside: called()},
		{name: "CallWithOnCompletion", block: call, beside: called().OnCompletion(route.OnCompletion().Process(nothing))},
		{name: "CallWithIntercept", block: call, beside: called().Intercept(route.Intercept().Process(nothing))},
		{name: "CallWithInterceptFrom", block: call, beside: called().Intercept(route.InterceptFrom("*").Process(nothing))},
		{name: "CallWithInterceptSendTo", block: call, beside: called(), around: route.InterceptSendTo("direct:called").Process(nothing)},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b).with([]route.Option{route.WithLogger(slog.New(slog.DiscardHandler))}, fromIn().Split(route.Lines(), c.block))
			if c.beside != nil {
				r.Add(c.beside)
			}
			if c.around != nil {
				r.Add(c.around)
			}
			const parts = 10_000
			text := strings.Repeat("a\n", parts)
			b.ReportAllocs()
			b.ResetTimer()
			for left := b.N; left > 0; left -= parts {
				r.mustSend(text[:2*min(left, parts)], route.WithHeader("a", 1), route.WithHeader("b", 2))
			}
		})
	}
}
