package route_test

import (
	"context"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/route"
)

// BenchmarkRouting gives the time for each part of a split. A pattern costs what it
// takes beyond OneStep or, with two branches or hops, beyond TwoSteps or HeaderAndTwoSteps.
func BenchmarkRouting(b *testing.B) {
	const parts = 10_000
	step, both := sendTo("bean:a"), route.Simple("bean:a,bean:b")
	allow := route.Allow("bean:*")
	once := route.Func(func(ex *caravan.Exchange) any {
		if ex.Property(caravan.PropertySlipEndpoint) == nil {
			return "bean:a"
		}
		return nil
	})
	lists := []any{"bean:a,bean:b", "bean:b,bean:a"}
	varying := route.Func(func(ex *caravan.Exchange) any { return lists[ex.Index()%len(lists)] })
	withHeader := func() *route.Block { return route.Do().SetHeader("a", route.Body()) }
	for _, c := range []struct {
		name    string
		block   *route.Block
		options []route.VerbOption
	}{
		{name: "OneStep", block: step},
		{name: "TwoSteps", block: sendTo("bean:a").To("bean:b")},
		{name: "Multicast", block: route.Do().Multicast(step, step)},
		{name: "MulticastParallel", block: route.Do().Multicast(step, step, route.Parallel(2))},
		{name: "TwoStepsAndBody", block: sendTo("bean:a").To("bean:b").SetBody(route.Constant("b"))},
		{name: "MulticastWithResult", block: route.Do().Multicast(step, sendTo("bean:b").SetBody(route.Constant("b")))},
		{name: "RecipientList", block: route.Do().RecipientList(both, allow)},
		{name: "HeaderAndTwoSteps", block: withHeader().To("bean:a").To("bean:b")},
		{name: "HeaderAndMulticast", block: withHeader().Multicast(step, step)},
		{name: "RecipientListThatVaries", block: route.Do().RecipientList(varying, allow)},
		{name: "RoutingSlip", block: route.Do().RoutingSlip(both, allow)},
		{name: "DynamicRouter", block: route.Do().DynamicRouter(once, allow)},
		{name: "ToD", block: route.Do().ToD("bean:${body}")},
		{name: "Enrich", block: route.Do().Enrich("bean:a")},
		{name: "WireTap", block: route.Do().WireTap("bean:a")},
		{name: "RoundRobin", block: route.Do().LoadBalance(route.RoundRobin(), step, step)},
		{name: "Random", block: route.Do().LoadBalance(route.Random(), step, step)},
		{name: "Weighted", block: route.Do().LoadBalance(route.WeightedRoundRobin(3, 1), step, step)},
		{name: "Sticky", block: route.Do().LoadBalance(route.Sticky(route.Body()), step, step)},
		{name: "Failover", block: route.Do().LoadBalance(route.Failover(), step, step)},
		{name: "SplitAggregation", block: step, options: []route.VerbOption{route.AggregationStrategy(aggregate.String(","))}},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b, route.From("direct:in").Split(route.Lines(), c.block, c.options...))
			nothing := func(context.Context, *caravan.Exchange) error { return nil }
			r.Bind("a", nothing)
			r.Bind("b", nothing)
			text := strings.Repeat("a\n", parts)
			b.ReportAllocs()
			b.ResetTimer()
			for left := b.N; left > 0; left -= parts {
				r.mustSend(text[:2*min(left, parts)])
			}
		})
	}
}
