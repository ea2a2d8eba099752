package route_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

// A thicket is all kinds of pattern, nested at random and one after another. Its
// leaves are destinations that fail a few times, and know a send by its id.
type thicket struct {
	rt     *rapid.T
	routes []route.Definition
	names  int
	kinds  []string
	well   well

	mu     sync.Mutex
	tries  map[string]int
	posted map[string]bool
	copies map[string]int // how often each seda or tapped copy has started in this turn
}

var patternKinds = []string{
	"sequence", "multicast", "split", "loop", "recipients", "slip", "enrich", "toD", "balance", "call",
	"delay", "throttle", "timeout", "breaker", "try", "catch", "fallback", "seda", "router", "failover", "around", "poll",
}

// A well offers the same message at each poll, as the sends after another would rightly get new ids.
type well struct{ unanswered atomic.Int64 }

func (*well) Reference() component.Reference { return component.Reference{Scheme: "well"} }

func (w *well) NewConsumer(*component.Endpoint) (component.Consumer, error) { return w, nil }

func (*well) Address() string { return "well:in" }

func (w *well) Consume(ctx context.Context, intake component.Intake) {
	w.unanswered.Add(1)
	defer w.unanswered.Add(-1)
	intake.Deliver(ctx, caravan.NewUnit(caravan.Input{ID: "drawn"}).NewExchange(caravan.NewMessage("drawn")))()
}

func (k *thicket) leaf(name string) *route.Block {
	failures := rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(k.rt, "failures")
	return route.Do().Process(func(_ context.Context, ex *caravan.Exchange) error {
		k.mu.Lock()
		defer k.mu.Unlock()
		send := ex.Visit(name)
		if k.tries[send]++; k.tries[send] <= failures {
			return errDown
		}
		k.posted[send] = true
		return nil
	})
}

func inTurn(blocks ...*route.Block) *route.Block {
	all := route.Do()
	for _, block := range blocks {
		all.Filter(route.Constant(true), block)
	}
	return all
}

// block returns some steps, and how many sends a message causes in them.
func (k *thicket) block(depth int) (*route.Block, int) {
	k.names++
	name := fmt.Sprint("n", k.names)
	if depth == 0 || rapid.IntRange(0, 5).Draw(k.rt, "leaf") == 0 {
		return k.leaf(name), 1
	}
	a, sends := k.block(depth - 1)
	called := func() string {
		k.routes = append(k.routes, route.From("direct:"+name).Filter(route.Constant(true), a))
		return "direct:" + name
	}
	parallel := route.Parallel(rapid.IntRange(1, 2).Draw(k.rt, "parallel"))
	switch rapid.SampledFrom(k.kinds).Draw(k.rt, "kind") {
	case "sequence":
		b, more := k.block(depth - 1)
		return inTurn(a, b), sends + more
	case "multicast":
		b, more := k.block(depth - 1)
		return route.Do().Multicast(a, b, parallel), sends + more
	case "split":
		return route.Do().Split(route.Constant("x,y"), a, parallel, route.FailureLimit(0), route.ExhaustionLimit(0)), 2 * sends
	case "loop":
		return route.Do().Loop(route.Constant(2), a), 2 * sends
	case "recipients":
		uri := called()
		return route.Do().RecipientList(route.Simple(uri+","+uri), parallel), 2 * sends
	case "seda":
		k.routes = append(k.routes, route.From("seda:"+name+"?size=1").Process(k.countCopy).Filter(route.Constant(true), a))
		return route.Do().To("seda:" + name), sends
	case "tap":
		k.routes = append(k.routes, route.From("direct:"+name).Process(k.countCopy).Append(a))
		return route.Do().WireTap("direct:"+name, parallel, route.MaxPending(1)), sends
	case "poll":
		return route.Do().PollEnrich("well:in").Append(a), sends
	case "slip":
		return route.Do().RoutingSlip(route.Simple(called())), sends
	case "router":
		hops := map[any]any{nil: called()}
		b, more := k.block(depth - 1)
		k.routes = append(k.routes, route.From("direct:after-"+name).Append(b))
		hops[hops[nil]] = "direct:after-" + name
		return route.Do().DynamicRouter(route.Func(func(ex *caravan.Exchange) any { return hops[ex.Property(caravan.PropertySlipEndpoint)] })), sends + more
	case "failover":
		return route.Do().LoadBalance(route.Failover(errorhandler.Is(errInvalid)), route.Do().ThrowException(errInvalid), a), sends
	case "around":
		k.routes = append(k.routes, route.From("direct:"+name).Append(a).OnCompletion(route.OnCompletion().Log("ended")).
			Intercept(route.Intercept().Log("step"), route.InterceptFrom("*").Log("from"), route.InterceptSendTo("*").After(route.Do().Log("sent"))))
		return sendTo("direct:" + name), sends
	case "enrich":
		return route.Do().Enrich(called()), sends
	case "toD":
		return route.Do().ToD(called()), sends
	case "balance":
		return route.Do().LoadBalance(route.Random(), a, a), sends
	case "delay":
		return inTurn(waitFor(100*time.Millisecond), a), sends
	case "throttle":
		return route.Do().Throttle(route.Constant(1), route.TimePeriod(50*time.Millisecond)).ThrottleConcurrent(route.Constant(1), a), sends
	case "timeout":
		return route.Do().Timeout(time.Hour, a), sends
	case "breaker":
		return route.Do().CircuitBreaker(a, route.FailureRateThreshold(100)), sends
	case "try":
		return route.Do().Try(a, route.Catch(route.Do().Stop(), errorhandler.Is(errInvalid)), route.Finally(route.Do().Log("finally"))), sends
	case "catch":
		return route.Do().Try(route.Do().ThrowException(errInvalid), route.Catch(a)), sends
	case "fallback":
		return route.Do().CircuitBreaker(route.Do().ThrowException(errInvalid), route.Fallback(a)), sends
	}
	return route.Do().To(called()), sends
}

func (k *thicket) countCopy(_ context.Context, ex *caravan.Exchange) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.copies[ex.ID()]++
	return nil
}

// mostTries is what one redelivery allows for each start of the message. A seda or tapped copy
// is a message of its own, and is sent again by a block that is redelivered or replayed as a whole.
func (k *thicket) mostTries(send string) int {
	starts := 1
	for id, n := range k.copies {
		if strings.HasPrefix(send, id+"-") {
			starts = max(starts, n)
		}
	}
	return 2 * starts
}

func (k *thicket) runFor(r *rig, d time.Duration) {
	tries := maps.Clone(k.tries)
	k.copies = map[string]int{}
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	_ = r.Run(ctx)
	if n := k.well.unanswered.Load(); n > 0 {
		k.rt.Fatalf("%d polled messages were neither settled nor given back", n)
	}
	for send, n := range k.tries {
		if n-tries[send] > k.mostTries(send) {
			k.rt.Fatalf("%s was tried %d times in one turn", send, n-tries[send])
		}
	}
}

func replayOnceSettled(r *rig) (open int) {
	for range r.operator().Report(context.Background(), "failed") {
		open++
	}
	if r.tray.settled {
		_, _ = r.operator().RetryAll(context.Background(), retry.Filter{Queue: "failed"})
	}
	return open
}

func TestAnyNestingMakesEachSendAndSettlesOnceOverFailuresStopsAndReplays(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		rapid.SyncTest(rt, func(rt *rapid.T) {
			k := &thicket{rt: rt, kinds: patternKinds, tries: map[string]int{}, posted: map[string]bool{}}
			handler := route.DefaultErrorHandler()
			if rapid.Bool().Draw(rt, "parks") {
				// Only a dead letter keeps a tapped copy that fails.
				handler, k.kinds = parking(), append(slices.Clip(k.kinds), "tap")
			}
			block, want := k.block(4)
			st, settled := memory.New(), 0
			defer st.Close()
			r := newRigOn(t, st, &tray{body: "m"}, append(withSeda(), route.WithComponents(&k.well), route.WithListener(func(e route.Event) {
				if e.Kind == route.InputEnded && e.Input == "input" && (component.Result{Outcome: e.Outcome}).Settles() {
					settled++
				}
			})), append(k.routes, handler.MaximumRedeliveries(1), route.From("tray:in").Filter(route.Constant(true), block))...)

			for turn, open := 0, 0; !r.tray.settled || open > 0; turn++ {
				if turn > 20*want+20 {
					rt.Fatalf("it does not end: %v", r.tray.last.Err)
				}
				k.runFor(r, time.Duration(rapid.IntRange(1, 20).Draw(rt, "stop")+turn)*450*time.Millisecond)
				open = replayOnceSettled(r)
			}
			if len(k.posted) != want || len(k.tries) != want || settled != 1 {
				rt.Fatalf("%d sends tried and %d made, want %d; settled %d times\n%v", len(k.tries), len(k.posted), want, settled, k.tries)
			}
		})
	})
}
