package route_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/route"
)

// A fan sends the message "m" to mock:a and mock:b, so many times, and goes on with its result.
type fan struct {
	steps  *route.Block
	sends  int
	result string
}

func fans() map[string]fan {
	a, b := func() *route.Block { return sendTo("mock:a") }, func() *route.Block { return sendTo("mock:b") }
	both := func(options ...route.BlockOrOption) *route.Block {
		return route.Do().Multicast(append(options, a(), b())...)
	}
	return map[string]fan{
		"multicast":      {both(), 1, "m"},
		"parallel":       {both(route.Parallel(2)), 1, "m"},
		"original":       {both(route.AggregationStrategy(aggregate.UseOriginal())), 1, "m"},
		"recipient list": {route.Do().RecipientList(route.Constant("mock:a,mock:b")), 1, "m"},
		"new body":       {route.Do().Multicast(a(), b().SetBody(route.Constant("b"))), 1, "b"},
		"new header":     {route.Do().Multicast(a(), b().SetHeader("h", route.Constant("b"))).SetBody(route.Header("h")), 1, "b"},
		"joined":         {route.Do().Multicast(a().SetBody(route.Constant("a")), b(), joinedByPlus), 1, "a+m"},
		"twice":          {both().Multicast(a(), b()), 2, "m"},
		"in a loop":      {route.Do().Loop(route.Constant(120), both()), 120, "m"},
		"nested":         {route.Do().Multicast(both(), sendTo("mock:c")), 1, "m"},
		"no properties":  {route.Do().RemoveProperties("*").Multicast(a(), b()).RemoveProperties("*"), 1, "m"},
	}
}

// routes has direct:fan, which fails after the fan for as long as step does.
func (f fan) routes(step caravan.Processor) *route.Route {
	return route.From("direct:fan").Filter(route.Constant(true), f.steps).Process(step).To("mock:after")
}

func (f fan) wantOnce(r *rig, messages int) {
	r.t.Helper()
	equal(r.t, "sends to a and b", []int{len(r.bodies("a")), len(r.bodies("b"))}, []int{messages * f.sends, messages * f.sends})
	r.wantBodies("after", strings.Fields(strings.Repeat(f.result+" ", messages))...)
}

// waysToAFan has a block for each kind of exchange that can come to direct:fan.
func waysToAFan() map[string]*route.Block {
	call := sendTo("direct:fan")
	branch := route.Do().Multicast(call, sendTo("mock:other"))
	return map[string]*route.Block{
		"whole":            call,
		"part":             route.Do().Split(route.Lines(), call),
		"part of a part":   route.Do().Split(route.Lines(), route.Do().Split(route.Body(), call)),
		"branch":           branch,
		"branch of a part": route.Do().Split(route.Lines(), branch),
	}
}

func forEachFan(t *testing.T, ways map[string]*route.Block, test func(t *testing.T, f fan, way *route.Block)) {
	for name, f := range fans() {
		for where, way := range ways {
			t.Run(name+"/"+where, inBubble(func(t *testing.T) { test(t, f, way) }))
		}
	}
}

func TestALetterPassesOverBranchesThatFinishedBeforeALaterStepFailed(t *testing.T) {
	ways := waysToAFan()
	ways["tap"], ways["seda"] = route.Do().WireTap("direct:fan"), sendTo("seda:fan")
	for kind, handler := range map[string]func() *route.ErrorHandler{
		"dead letter": parking,
		"retry":       func() *route.ErrorHandler { return route.ChannelRetry("queue:again", "queue:failed") },
	} {
		for _, source := range []string{"direct:in", "queue:in"} {
			t.Run(kind+" from "+source, func(t *testing.T) {
				forEachFan(t, ways, func(t *testing.T, f fan, way *route.Block) {
					r := newQueueRig(t, nil).with(withQueuesAndSeda(), handler(), route.From(source).Filter(route.Constant(true), way),
						route.From("seda:fan").To("direct:fan"), f.routes(failing(errDown, errDown).Process))
					r.runUntilEnd()
					if err := r.Send(t.Context(), source, "m"); err != nil {
						t.Fatal(err)
					}
					time.Sleep(time.Minute)
					r.replayAll()
					r.replayAll()
					f.wantOnce(r, 1)
				})
			})
		}
	}
}

func TestAnInputThatComesAgainPassesOverBranchesThatFinishedBeforeALaterStepFailed(t *testing.T) {
	forEachFan(t, waysToAFan(), func(t *testing.T, f fan, way *route.Block) {
		r := newRig(t, route.From("tray:in").Filter(route.Constant(true), way), f.routes(failing(errDown, errDown).Process))
		r.tray.body = "m"
		r.mustFailOnce(errDown)
		r.mustFailOnce(errDown)
		r.mustRunOnce()
		f.wantOnce(r, 1)
	})
}

func TestAStopBetweenTwoStepsKeepsTheBranchesThatHadFinished(t *testing.T) {
	forEachFan(t, waysToAFan(), func(t *testing.T, f fan, way *route.Block) {
		stopped := false
		r := newRig(t, route.From("tray:in").Filter(route.Constant(true), way), f.routes(func(ctx context.Context, _ *caravan.Exchange) error {
			if !stopped {
				<-ctx.Done()
			}
			return nil
		}))
		r.tray.body = "m"
		r.stopAfter(time.Second)
		stopped = true
		r.mustRunOnce()
		f.wantOnce(r, 1)
	})
}

func TestARedeliveryOfABlockPassesOverItsFinishedBranches(t *testing.T) {
	forEachFan(t, waysToAFan(), func(t *testing.T, f fan, way *route.Block) {
		r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(2), route.From("direct:in").Filter(route.Constant(true), way),
			f.routes(failing(errDown, errDown).Process).ErrorHandler(route.NoErrorHandler()))
		r.mustSend("m")
		f.wantOnce(r, 1)
	})
}

func TestEachPartRemembersItsOwnBranches(t *testing.T) {
	for name, f := range fans() {
		t.Run(name, inBubble(func(t *testing.T) {
			r := newRig(t, route.From("tray:in").Split(route.Lines(), sendTo("direct:fan"), route.Parallel(3)),
				f.routes(failing(nil, errDown, nil, errDown, errDown).Process))
			r.tray.body = strings.Repeat("m\n", 8)
			r.mustFailOnce(errDown)
			r.mustRunOnce()
			f.wantOnce(r, 8)
		}))
	}
}

func TestPartsWithDifferentRecipientsRememberTheirOwn(t *testing.T) {
	down := &outage{}
	r := newRig(t, route.From("tray:in").Split(route.Lines(), route.Do().RecipientList(route.Body()).Process(down.Process)))
	r.tray.body = "mock:a\nmock:b\nmock:a,mock:c"
	r.mustFailOnce(errDown)
	down.over.Store(true)
	r.mustRunOnce()
	equal(t, "sends", []int{len(r.bodies("a")), len(r.bodies("b")), len(r.bodies("c"))}, []int{2, 1, 1})
}

func TestTheLetterOfABranchLacksTheNotesOfThePartAroundIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "m", parking(), route.From("tray:in").Split(route.Lines(), route.Do().
			Loop(route.Constant(400), route.Do().Multicast(sendTo("mock:a"), sendTo("mock:b"))).
			Multicast(route.Do().Process(failing(errDown).Process).To("mock:posted"), sendTo("mock:other"))))
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("posted", "m")
	})
}

func TestBranchesOfACalledRoutesCompletionAreNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, parking(), route.From("direct:in").To("direct:called").Process(failing(errDown).Process).To("mock:after"),
			route.From("direct:called").OnCompletion(route.OnCompletion().Multicast(sendTo("mock:a"), sendTo("mock:b"))).To("mock:called"))
		r.runUntilEnd()
		r.mustSend("m")
		r.replayAll()
		fan{sends: 1, result: "m"}.wantOnce(r, 1)
	})
}

func TestRepeatableBranchesRunAgainAfterALaterStepFailed(t *testing.T) {
	f := fan{route.Do().Multicast(sendTo("mock:a"), sendTo("mock:b"), route.Repeatable()), 2, "m"}
	r := newRig(t, route.From("tray:in").Split(route.Lines(), sendTo("direct:fan")), f.routes(failing(errDown).Process))
	r.tray.body = "m"
	r.mustFailOnce(errDown)
	r.mustRunOnce()
	f.wantOnce(r, 1)
}

func TestAResultThatCannotBeKeptStillKeepsItsBranchFromRunningAgain(t *testing.T) {
	for name, value := range map[string]any{
		"too large":  strings.Repeat("x", 5<<10),
		"unreadable": caravan.Deferred(func() any { panic("unreadable") }),
	} {
		t.Run(name, func(t *testing.T) {
			f := fan{steps: route.Do().Multicast(sendTo("mock:a"), sendTo("mock:b").SetHeader("h", route.Constant(value)), joinedByPlus)}
			r := newRig(t, route.From("tray:in").Split(route.Lines(), sendTo("direct:fan")), f.routes(failing(errDown).Process))
			r.tray.body = "m"
			r.mustFailOnce(errDown)
			r.mustFailOnce(progress.ErrCannotResume, "route.Repeatable()")
			r.wantBodies("b", "m")
		})
	}
}

func TestTheHeadersOfALatestResultThatCannotBeKeptAreNeverLeftOutSilently(t *testing.T) {
	large := route.Constant(strings.Repeat("x", 5<<10))
	replayed := func(t *testing.T, last *route.Block) *rig {
		r := newQueueRig(t, "m", parking(), route.From("tray:in").Split(route.Lines(), route.Do().
			Multicast(sendTo("mock:a"), last).Process(failing(errDown).Process).SetBody(route.Header("h")).To("mock:after")))
		r.runUntilEnd()
		wantSealed(t, r.onlyEntry("failed"))
		r.replayAll()
		return r
	}
	t.Run("a large body", inBubble(func(t *testing.T) {
		replayed(t, route.Do().SetBody(large).SetHeader("h", route.Constant(token))).wantBodies("after", token)
	}))
	t.Run("a large header", inBubble(func(t *testing.T) {
		r := replayed(t, route.Do().SetHeader("h", large))
		wantText(t, r.onlyEntry("failed").LastError, "route.Repeatable()")
		r.wantBodies("after")
	}))
}

func TestWhatAFinishedBranchOfAPartPolledIsSettledAndNotPolledAgain(t *testing.T) {
	p := &pile{waiting: []string{"x", "y"}}
	r := newPileRig(t, p, route.From("tray:in").Split(route.Lines(), route.Do().
		Multicast(sendTo("mock:a"), route.Do().PollEnrich("pile:in")).Process(failing(errDown).Process).To("mock:after")))
	r.tray.body = "m"
	r.mustFailOnce(errDown)
	r.mustRunOnce()
	r.wantBodies("after", "x")
	equal(t, "settled", p.settled, []string{"x"})
}

func TestEachChoiceOfABalancerIsMadeAgainByTheReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, parking(), route.From("direct:in").
			Loop(route.Constant(3), route.Do().SetBody(route.Property(caravan.PropertyLoopIndex)).
				LoadBalance(route.RoundRobin(), sendTo("mock:a"), sendTo("mock:b"))).
			RemoveProperties("*").Process(failing(errDown).Process))
		r.runUntilEnd()
		r.mustSend("m")
		r.replayAll()
		r.wantBodies("a", "0", "2", "0", "2")
		r.wantBodies("b", "1", "1")
	})
}

func TestAPartThatIsMadeAnewGoesToTheTargetThatItFailedOverTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(1), route.From("direct:in").To("direct:parts"),
			route.From("direct:parts").ErrorHandler(route.NoErrorHandler()).Split(route.Lines(), route.Do().
				LoadBalance(route.Failover(), route.Do().Process(failing(errDown).Process).To("mock:a"), sendTo("mock:b")).
				Process(failing(errDown).Process)))
		r.mustSend("m")
		r.wantBodies("a")
		r.wantBodies("b", "m", "m")
	})
}
