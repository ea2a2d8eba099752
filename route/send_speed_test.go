package route_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

func BenchmarkSend(b *testing.B) {
	nothing := func(context.Context, *caravan.Exchange) error { return nil }
	for _, running := range []bool{false, true} {
		for _, uri := range []string{"direct:other", "direct:in"} {
			b.Run(fmt.Sprintf("%s/running=%v", uri, running), func(b *testing.B) {
				r := newRig(b, route.From("direct:in").
					SetHeader("label", route.Simple("${header.region}-${body}")).
					Filter(route.Simple("${body} >= 1000"), route.Do().Choice(
						route.When(route.Simple("${header.region} == 'EU'"), sendTo("direct:europe")),
						route.Otherwise(sendTo("direct:other")))),
					route.From("direct:europe").Process(nothing), route.From("direct:other").Process(nothing))
				if running {
					ctx, cancel := context.WithCancel(b.Context())
					var run sync.WaitGroup
					run.Go(func() { _ = r.Run(ctx) })
					defer run.Wait()
					defer cancel()
				}
				regions := []any{"EU", "US", "APAC"}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if err := r.Send(b.Context(), uri, i%10_000, route.WithHeader("region", regions[i%len(regions)])); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
