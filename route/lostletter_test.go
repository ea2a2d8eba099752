package route_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
)

// copiesAside has routes in which the input at tray:in leads to a copy that calls direct:post beside it.
func copiesAside() map[string]func() []route.Definition {
	from := func(steps *route.Block, called ...*route.Block) func() []route.Definition {
		return func() []route.Definition {
			routes := []route.Definition{route.From("tray:in").Append(steps)}
			for _, block := range called {
				routes = append(routes, route.From("direct:copy").Append(block))
			}
			return routes
		}
	}
	completing := func(c *route.Completion) func() []route.Definition {
		return func() []route.Definition {
			return []route.Definition{route.From("tray:in").OnCompletion(c).To("mock:other")}
		}
	}
	tap := func(uri string) *route.Block { return route.Do().WireTap(uri) }
	return map[string]func() []route.Definition{
		"tap":                      from(tap("direct:post")),
		"tap of a part":            from(route.Do().Split(route.Lines(), tap("direct:post"))),
		"tap of a branch":          from(route.Do().Multicast(tap("direct:post"), sendTo("mock:other"))),
		"tap of a tap":             from(tap("direct:copy"), tap("direct:post")),
		"tap of a branch of a tap": from(tap("direct:copy"), route.Do().Multicast(tap("direct:post"), sendTo("mock:other"))),
		"part of a tap":            from(tap("direct:copy"), route.Do().Split(route.Lines(), sendTo("direct:post"))),
		"branch of a tap":          from(tap("direct:copy"), route.Do().Multicast(sendTo("direct:post"), sendTo("mock:other"))),
		"seda":                     from(sendTo("seda:post")),
		"seda that is not awaited": from(sendTo("seda:post?waitForTaskToComplete=Never")),
		"seda that is caught":      from(route.Do().Try(sendTo("seda:post?waitForTaskToComplete=Always"), route.Catch(sendTo("mock:other")))),
		"seda of a tap":            from(tap("seda:post")),
		"tap of a completion":      completing(route.OnCompletion().WireTap("direct:post")),
		"seda of a completion":     completing(route.OnCompletion().To("seda:post")),
	}
}

func TestTheSourceStaysIfTheLetterOfACopyCannotBeWritten(t *testing.T) {
	refusing := func(err error) func(*rig, []route.Definition) *rig {
		return func(r *rig, routes []route.Definition) *rig {
			return r.withAdd(func(context.Context, retry.Message) error { return err }, append(routes, parking())...)
		}
	}
	for trouble, start := range map[string]func(*rig, []route.Definition) *rig{
		"refused":  refusing(component.ErrTooLarge),
		"in doubt": refusing(errInvalid),
		"not flushed": func(r *rig, routes []route.Definition) *rig {
			return r.with(withQueuesAndSeda(), append(routes,
				route.DeadLetterChannel("direct:dead"), route.From("direct:dead").Process((&sink{err: errInvalid}).Process))...)
		},
	} {
		for place, from := range copiesAside() {
			t.Run(place+", "+trouble, inBubble(func(t *testing.T) {
				down, r := &outage{}, newQueueRig(t, "a")
				routes := func() []route.Definition {
					return append(from(), route.From("seda:post").To("direct:post"), route.From("direct:post").Process(down.Process).To("mock:posted"))
				}
				for range 2 {
					start(r, routes()).runUntilEnd()()
					equal(t, "outcome", r.tray.last.Outcome, caravan.Failed)
				}

				down.over.Store(true)
				r = r.with(withQueuesAndSeda(), append(routes(), parking())...)
				r.runUntilEnd()
				r.replayAll()
				r.wantBodies("posted", "a")
				equal(t, "settled", r.tray.settled, true)
			}))
		}
	}
}

func TestSendFailsIfTheLetterOfACopyThatItAwaitsCannotBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil).with(withQueuesAndSeda(), route.DeadLetterChannel("mock:dead"),
			route.From("direct:tap").WireTap("seda:post"),
			route.From("direct:in").To("seda:post?waitForTaskToComplete=Never").Process(taking(time.Second)),
			route.From("seda:post").Process(broken(errDown).Process))
		r.mocks.Endpoint("dead").Whenever(broken(errInvalid).Process)
		r.runUntilEnd()
		wantError(t, r.Send(t.Context(), "direct:tap", "a"), errInvalid)
		r.mustSend("not awaited")
	})
}

func TestATapOfATapThatIsCutOffLeavesItsInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.From("tray:in").WireTap("direct:copy"), route.From("direct:copy").WireTap("direct:slow"),
			route.From("direct:slow").Process(taking(time.Hour)))
		r.tray.body = "m"
		r.stopAfter(time.Second)
		equal(t, "outcome", r.tray.last.Outcome, caravan.Interrupted)
	})
}
