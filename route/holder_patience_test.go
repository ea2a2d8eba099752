package route_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/route"
)

// newStaggeredRig has the groups a to e, which time out in 20 s, 40 s and so on.
func newStaggeredRig(t *testing.T, grace time.Duration, options ...route.VerbOption) *rig {
	const apart, timeout = 20 * time.Second, 2 * time.Minute
	r := newRig(t).with([]route.Option{route.WithGracePeriod(grace)}, route.From("direct:in").
		Aggregate(route.Body(), aggregate.UseLatest(), sendTo("mock:out"), append(options, route.CompletionTimeout(timeout))...))
	for key := range strings.FieldsSeq("a b c d e") {
		if err := r.Send(t.Context(), "direct:in", key); err != nil {
			t.Fatal(err)
		}
		time.Sleep(apart)
	}
	return r
}

func TestRunOnceIsNotLedOnFromOneTimeoutToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStaggeredRig(t, time.Second)
		if _, err := r.once(); err != nil {
			t.Fatal(err)
		}
		r.wantBodies("out", "a", "b", "c")
	})
}

func TestAStopWaitsForNoTimeoutThatFallsAfterTheGracePeriod(t *testing.T) {
	for grace, want := range map[time.Duration]time.Duration{30 * time.Second: 20 * time.Second, math.MaxInt64: 100 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r, started := newStaggeredRig(t, grace, route.CompleteAllOnStop()), time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := r.Run(ctx); err != nil {
				t.Fatal(err)
			}
			equal(t, "the end of the run", time.Since(started), want)
		})
	}
}
