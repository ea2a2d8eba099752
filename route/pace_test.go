package route_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func TestThrottleLetsThroughAllThatItsLimitAllowsAndNoMore(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		limit, gaps := rapid.IntRange(1, 5).Draw(rt, "limit"), rapid.SliceOfN(rapid.IntRange(0, 700), 1, 30).Draw(rt, "gaps")
		var came, passed []time.Time
		synctest.Test(t, func(t *testing.T) {
			step := failing()
			r := newRig(t, fromIn().Throttle(route.Constant(limit)).Process(step.Process))
			var senders sync.WaitGroup
			for _, gap := range gaps {
				time.Sleep(time.Duration(gap) * time.Millisecond)
				came = append(came, time.Now())
				senders.Go(func() { r.mustSend("") })
			}
			senders.Wait()
			passed = step.times
		})
		for i, want := range came {
			if i >= limit && passed[i-limit].Add(time.Second).After(want) {
				want = passed[i-limit].Add(time.Second)
			}
			if !passed[i].Equal(want) {
				rt.Fatalf("message %d passed %v from its turn", i, passed[i].Sub(want))
			}
		}
	})
}

func TestThrottleRejectsByKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fromIn().Throttle(route.Constant(1), route.ThrottleBy(route.Body()), route.RejectExecution(), route.TimePeriod(time.Minute)))
		for key := range 200 { // enough for idle keys to be looked for
			r.mustSend(key)
		}
		time.Sleep(59 * time.Second)
		wantError(t, r.send(0), route.ErrThrottled)
		time.Sleep(time.Second)
		r.mustSend(0)
	})
}

func TestThrottleConcurrentBoundsTheBlockAlsoAfterFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inside, most atomic.Int32
		work := func(context.Context, *caravan.Exchange) error {
			if now := inside.Add(1); now > 3 {
				most.Store(now)
			}
			defer inside.Add(-1)
			time.Sleep(time.Second)
			panic("down")
		}
		r, began := newRig(t, fromIn().ThrottleConcurrent(route.Constant(3), route.Do().Process(work))), time.Now()
		var senders sync.WaitGroup
		for range 12 {
			senders.Go(func() { _ = r.send("") })
		}
		senders.Wait()
		equal(t, "over the limit", most.Load(), 0)
		equal(t, "time", time.Since(began), 4*time.Second)
	})
}

func TestCircuitOpensAtItsRateAndClosesAfterTrials(t *testing.T) {
	for name, window := range map[string]route.BreakerOption{"calls": route.SlidingWindowSize(4), "time": route.SlidingWindowTime(time.Minute)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				step := failing(errDown, nil, nil, errDown, errDown, nil, nil)
				r := newRig(t, fromIn().CircuitBreaker(route.Do().SetBody(route.Constant("changed")).Process(step.Process),
					window, route.MinimumNumberOfCalls(4), route.WaitInOpenState(10*time.Second), route.CallsInHalfOpenState(2),
					route.Fallback(saying("${body} ${exchangeProperty.CamelCircuitBreakerState}: ${exception.message}"))))
				for _, body := range []string{"1", "2", "3", "4", "5", "wait", "6", "7", "wait", "8", "9"} {
					if body == "wait" {
						equal(t, "problems", len(r.Health()["direct:in"].Problems), 1)
						time.Sleep(11 * time.Second)
					} else {
						r.mustSend(body)
					}
				}
				const open = " OPEN: the circuit breaker is open"
				r.wantBodies("said", "1 CLOSED: down", "4 OPEN: down", "5"+open, "6 OPEN: down", "7"+open)
				equal(t, "calls", step.calls(), 7)
				equal(t, "problems", len(r.Health()["direct:in"].Problems), 0)
			})
		})
	}
}

func TestOldFailuresLeaveTheBreakersWindow(t *testing.T) {
	step := failing(errDown, nil, nil, nil, errDown, nil, nil, nil, errDown)
	r := newRig(t, fromIn().CircuitBreaker(route.Do().Process(step.Process), route.SlidingWindowSize(4)))
	for range 10 {
		_ = r.send("")
	}
	equal(t, "calls", step.calls(), 10)
}

func TestOpenCircuitWithNoFallbackFailsTheMessage(t *testing.T) {
	step := failing(errInvalid, errInvalid, errDown)
	r := newRig(t, fromIn().CircuitBreaker(route.Do().Process(step.Process),
		route.MinimumNumberOfCalls(1), route.IgnoreErrors(errorhandler.Is(errInvalid))).To("mock:after"))
	for _, want := range []error{errInvalid, errInvalid, errDown, route.ErrCircuitOpen} {
		wantError(t, r.send(""), want)
	}
	r.wantBodies("after")
}

func TestErrorThatIsNotRecordedGetsNoFallback(t *testing.T) {
	r := newRig(t, fromIn().CircuitBreaker(route.Do().ThrowException(errInvalid),
		route.MinimumNumberOfCalls(1), route.RecordErrors(errorhandler.Is(errDown)), route.Fallback(saying("fallback"))))
	wantError(t, r.send(""), errInvalid)
	wantError(t, r.send(""), errInvalid)
}

func TestADelayMayBeTextInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		newRig(t, fromIn().Delay(route.Body())).mustSend([]byte("1m30s"))
		equal(t, "waited", time.Since(began), 90*time.Second)
	})
}
