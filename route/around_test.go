package route_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func TestCompletionsSeeWhatBecameOfTheMessageAndChangeNothing(t *testing.T) {
	r := newRig(t,
		route.OnException(errorhandler.Is(errInvalid)).Handled(true).Log("handled"),
		route.OnCompletion().OnCompleteOnly().Log("x").To("mock:complete").SetBody(route.Constant("changed")).ThrowException(errDown),
		route.OnCompletion().OnFailureOnly().UseOriginalMessage().SetBody(route.Simple("${body}: ${exception.message}")).To("mock:failed"),
		route.OnCompletion().OnWhen(route.Simple("${body} == 'ok!'")).To("mock:when"),
		fromIn().Split(route.Constant("1,2"), route.Do().To("direct:called")).To("direct:called").
			SetBody(route.Simple("${body}!")).Process(failOn(errDown, "fails!")).Process(failOn(errInvalid, "handled!")).Stop(),
		route.From("direct:called").Log("called"))

	ex, err := r.Request(t.Context(), "direct:in", "ok")
	equal(t, "reply", []any{ex.Body(), err}, []any{"ok!", nil})
	wantError(t, r.send("fails"), errDown)
	r.mustSend("handled")
	r.wantBodies("complete", "ok!")
	r.wantBodies("when", "ok!")
	r.wantBodies("failed", "fails: down", "handled: invalid")
	equal(t, "faults", r.Counts()["direct:in"].Faults, 1)
}

func TestRoutesOwnCompletionReplacesTheEnginesAndRunsForEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, route.OnCompletion().To("mock:engine"),
			fromIn().Loop(route.Constant(2), route.Do().To("direct:called")).OnCompletion(route.OnCompletion().To("mock:own")),
			route.From("direct:called").Log("called").OnCompletion(route.OnCompletion().To("queue:calls")))
		r.mustSend("a")
		r.wantBodies("own", "a")
		r.wantBodies("engine")
		equal(t, "queued", len(r.entries("calls")), 2)
	})
}

func TestCompletionComesAfterTheFlushAndBeforeTheSourceIsSettled(t *testing.T) {
	for _, flushErr := range []error{nil, errDown} {
		synctest.Test(t, func(t *testing.T) {
			out := &sink{err: flushErr}
			var r *rig
			var seen []any
			r = newQueueRig(t, "a", route.From("tray:in").Process(out.Process), route.OnCompletion().Process(func(_ context.Context, ex *caravan.Exchange) error {
				seen = []any{len(out.durable) == 1, ex.Err() == nil, r.tray.settled}
				return nil
			}))
			_, _ = r.once()
			equal(t, "durable, well, settled", seen, []any{flushErr == nil, flushErr == nil, false})
			equal(t, "settled", r.tray.settled, flushErr == nil)
		})
	}
}

func TestInterceptRunsOnceBeforeEachStepAndNotWithinItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps []string
		note := func(_ context.Context, ex *caravan.Exchange) error {
			steps = append(steps, ex.Property(caravan.PropertyInterceptedStep).(string)[:3])
			return nil
		}
		r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(1),
			route.Intercept().To("direct:audit"),
			route.Intercept().OnWhen(route.Simple("${body} == 'halt'")).Stop(),
			fromIn().Filter(route.Constant(true), route.Do().Process(failing(errDown).Process)).SetBody(route.Constant("halt")).To("mock:after"),
			route.From("direct:audit").Process(note))
		r.mustSend("a")
		equal(t, "steps", steps, []string{"Fil", "Pro", "Set", "To("})
		r.wantBodies("after")
	})
}

func TestInterceptFromMatchesSources(t *testing.T) {
	r := newRig(t,
		route.InterceptFrom("direct://in*").SetBody(route.Simple("${body} ${exchangeProperty.CamelInterceptedEndpoint}")),
		fromIn().To("direct:other").To("direct:inner").To("mock:out").Intercept(route.InterceptFrom("*").SetBody(route.Simple("${body} own"))),
		route.From("direct:other").Log("x"), route.From("direct:inner").Log("x"))
	r.mustSend("a")
	r.wantBodies("out", "a direct:in own direct:inner")
}

func TestInterceptSendToCanReplaceOrFollowASend(t *testing.T) {
	r := newRig(t,
		route.InterceptSendTo("mock:bank").OnWhen(route.Simple("${body} == 'test'")).SkipSendToOriginalEndpoint().To("mock:sandbox"),
		route.InterceptSendTo("mock:(bank|chosen)").After(route.Do().SetHeader("to", route.Property(caravan.PropertyInterceptedEndpoint)).To("mock:sent")),
		fromIn().To("mock:bank").ToD("mock:${header.next}"))
	r.mustSend("test", route.WithHeader("next", "other"))
	r.mustSend("real", route.WithHeader("next", "chosen"))
	r.wantBodies("sandbox", "test")
	r.wantBodies("bank", "real")
	r.wantBodies("sent", "real", "real")
	equal(t, "endpoint", r.mocks.Endpoint("sent").Received()[1].Header("to"), any("mock:chosen"))
}

func TestInterceptorsSendsAreNoRepeatsOfEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, route.Intercept().To("queue:audit"), fromIn().Log("a").Loop(route.Constant(2), route.Do().Log("b")))
		r.mustSend("a", route.WithMessageID("m"))
		r.mustSend("a", route.WithMessageID("m"))
		equal(t, "queued", len(r.entries("audit")), 4)
	})
}

func TestNoCompletionRunsForAnInputWhoseCopyAStopCutOff(t *testing.T) {
	for name, steps := range map[string]*route.Block{"tap": route.Do().WireTap("direct:slow"), "seda": sendTo("seda:slow")} {
		t.Run(name, inBubble(func(t *testing.T) {
			r := newSedaRig(t, "a", route.From("tray:in").Append(steps), route.OnCompletion().To("mock:ended"),
				route.From("direct:slow").Append(waitFor(time.Minute)), route.From("seda:slow").Append(waitFor(time.Minute)))
			r.stopAfter(time.Second)
			r.wantBodies("ended")
			equal(t, "outcome", r.tray.last.Outcome, caravan.Interrupted)
			r.mustRunOnce()
			r.wantBodies("ended", "a")
		}))
	}
}
