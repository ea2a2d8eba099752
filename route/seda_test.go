package route_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/seda"
	"github.com/caravan/caravan/route"
)

func withSeda() []route.Option { return []route.Option{route.WithComponents(seda.New(), queue.New())} }

func newSedaRig(t testing.TB, body any, definitions ...route.Definition) *rig {
	r := newRig(t).with(withSeda(), definitions...)
	r.tray.body = body
	return r
}

func slowly(uri string) *route.Route {
	return route.From(uri).Process(taking(time.Second)).To("mock:out")
}

func TestSedaLetsTheStepsGoOnAndSettlesTheSourceAfterTheCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSedaRig(t, "a,b,c,d", forEachPiece(sendTo("seda:work?waitForTaskToComplete=Never").To("mock:sent")), slowly("seda:work?concurrentConsumers=2"))
		halt := r.runUntilEnd()
		r.wantBodies("sent", "a", "b", "c", "d")
		letPass(time.Second)
		equal(t, "done and settled", []any{len(r.bodies("out")), r.Counts()["tray:in"].Completed}, []any{2, int64(0)})
		halt()
		equal(t, "drained at the stop", []any{len(r.bodies("out")), r.tray.settled}, []any{4, true})
	})
}

func TestSedaKeepsOrderAndPushesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSedaRig(t, "a,b,c,d,e", forEachPiece(sendTo("seda:work").To("mock:sent")), slowly("seda:work?size=2"))
		r.runUntilEnd()
		r.wantBodies("sent", "a", "b", "c")
		letPass(5 * time.Second)
		r.wantBodies("out", "a", "b", "c", "d", "e")
	})
}

func TestSedaFailsASendThatMayNotWaitForRoom(t *testing.T) {
	for _, option := range []string{"blockWhenFull=false", "offerTimeout=500"} {
		t.Run(option, inBubble(func(t *testing.T) {
			r := newSedaRig(t, "a,b,c", forEachPiece(sendTo("seda:work?size=1&"+option)), slowly("seda:work"))
			r.mustFailOnce(component.ErrFull, "seda:work")
			r.mustRunOnce()
			r.wantBodies("out", "a", "b", "c")
		}))
	}
}

func TestAFailureBehindSedaLeavesTheSourceWhichComesAgainWithTheSameIDs(t *testing.T) {
	r := newSedaRig(t, "a", forEachPiece(sendTo("seda:work")), route.From("seda:work").To("mock:tried").Process(failing(errDown).Process))
	r.mustFailOnce(errDown, "seda:work")
	equal(t, "settled, and problems", []any{r.tray.settled, len(r.Health()["seda:work"].Problems)}, []any{false, 1})
	r.mustRunOnce()
	ids := r.ids("tried")
	equal(t, "ids", ids, []string{ids[0], ids[0]})
}

func TestCopiesThatAStopCutsOffLeaveTheirSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSedaRig(t, "a,b,c", parking(), forEachPiece(sendTo("seda:work")), route.From("seda:work?size=1").Process(taking(time.Hour)))
		r.stopAfter(time.Second)
		equal(t, "outcome, and dead letters", []any{r.tray.last.Outcome, len(r.entries("failed"))}, []any{caravan.Interrupted, 0})
	})
}

func TestTheDeadLetterOfASedaRouteIsReplayedIntoIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSedaRig(t, "a", parking(), forEachPiece(sendTo("mock:sent").To("seda:work")),
			route.From("seda:work").To("mock:tried").Process(failing(errDown).Process).To("mock:out"))
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("sent", "a")
		id := r.only("out").ID()
		equal(t, "ids", r.ids("tried"), []string{id, id})
	})
}

func TestSedaAsADeadLetterChannelSettlesTheMessage(t *testing.T) {
	r := newSedaRig(t, "a", route.DeadLetterChannel("seda:dead"), route.From("tray:in").ThrowException(errDown),
		route.From("seda:dead").SetBody(route.Simple("${exception.message}")).To("mock:out"))
	r.mustRunOnce()
	r.wantBodies("out", "down")
	equal(t, "outcome", r.tray.last.Outcome, caravan.DeadLettered)
}

func TestSedaCanWaitForTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := broken(errDown)
		r := newSedaRig(t, nil, route.DefaultErrorHandler().MaximumRedeliveries(1).RedeliveryDelay(time.Millisecond),
			route.From("direct:in").To("seda:work?waitForTaskToComplete=Always&timeout=2s").To("mock:out"),
			route.From("seda:work").
				Filter(route.Simple("${body} == 'slow'"), route.Do().Process(taking(time.Hour))).
				Filter(route.Simple("${body} == 'bad'"), route.Do().Process(down.Process)).
				SetBody(route.Simple("${body}!")))
		r.mustSend("good")
		wantError(t, r.send("slow"), seda.ErrTimeout)
		wantError(t, r.send("bad"), errDown)
		r.wantBodies("out", "good!")
		equal(t, "attempts", down.calls(), 2)
	})
}

func TestOnlyInARunAndWhenToldDoesSendNotWaitForSeda(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSedaRig(t, nil, route.From("direct:in").To("seda:work?waitForTaskToComplete=Never"), slowly("seda:work"))
		r.mustSend("before")
		halt := r.runUntilEnd()
		if err := r.Send(t.Context(), "seda:work", "awaited"); err != nil {
			t.Fatal(err)
		}
		r.sendAll("a b")
		r.wantBodies("out", "before", "awaited")
		halt()
		r.wantBodies("out", "before", "awaited", "a", "b")
	})
}

func TestSedaGivesEachOfMultipleConsumersItsOwnCopy(t *testing.T) {
	const uri = "seda:news?multipleConsumers=true"
	r := newSedaRig(t, "a", route.From("tray:in").To(uri), route.From(uri).To("mock:out"), route.From(uri).To("mock:out"))
	r.mustRunOnce()
	equal(t, "ids", len(slices.Compact(r.ids("out"))), 2)
}

func TestSedaWithNoOrTooManyConsumers(t *testing.T) {
	sending := func(options string) *rig { return newSedaRig(t, nil, route.From("direct:in").To("seda:work"+options)) }
	wantError(t, sending("").Check(), nil, `no route starts with From("seda:work")`)
	wantError(t, sending("?failIfNoConsumers=false").send("a"), nil, "no route starts with")
	r := sending("?discardIfNoConsumers=true")
	r.mustSend("a")
	wantText(t, r.logs.String(), "A message was discarded")
	wantError(t, newSedaRig(t, nil, slowly("seda:work"), slowly("seda:work")).Check(), nil, "multipleConsumers=true")
}

func TestSedaRoutesThatSendInACircleDoNotDeadlock(t *testing.T) {
	for _, waits := range []string{"IfReplyExpected", "Always", "Never"} {
		for _, next := range []map[string]string{{"a": "a", "b": "b"}, {"a": "b", "b": "a"}} {
			t.Run(waits+" to "+next["a"], inBubble(func(t *testing.T) {
				var ends atomic.Int64
				definitions := []route.Definition{route.From("direct:in").To("seda:a").To("seda:b").To("seda:a").To("seda:b")}
				for from, to := range next {
					send := sendTo("seda:" + to + "?waitForTaskToComplete=" + waits)
					definitions = append(definitions, route.From("seda:"+from+"?size=1").Process(taking(time.Millisecond)).
						Filter(route.Simple("${body} == ''"), route.Do().Process(func(context.Context, *caravan.Exchange) error {
							ends.Add(1)
							return nil
						}).Stop()).
						Split(route.FromBody(func(body string) []string { return slices.Repeat([]string{body[1:]}, 3) }), send))
				}
				r := newSedaRig(t, nil, definitions...)
				halt := r.runUntilEnd()
				r.mustSend(strings.Repeat("x", 3))
				halt()
				equal(t, "messages at the end", ends.Load(), 4*27)
			}))
		}
	}
}

func TestAMessageThatSedaSendsRoundForEverFails(t *testing.T) {
	r := newSedaRig(t, nil, route.From("direct:in").To("seda:a"), route.From("seda:a").To("seda:a"))
	wantError(t, r.send("a"), nil, "more than 1000 deep")
}

func TestEnrichWaitsForTheReplyOfASedaRoute(t *testing.T) {
	r := newSedaRig(t, nil, fromIn().Enrich("seda:rate", route.AggregationStrategy(aggregate.String(" at "))).To("mock:out"),
		route.From("seda:rate").SetBody(route.Constant("1.08")))
	r.mustSend("EUR")
	r.wantBodies("out", "EUR at 1.08")
}
