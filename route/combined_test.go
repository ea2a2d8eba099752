package route_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

func redeliveringTwice() *route.ErrorHandler {
	return route.DeadLetterChannel("mock:dead").MaximumRedeliveries(2).RedeliveryDelay(time.Second)
}

func TestAnInterceptorsConditionFailsAsAStep(t *testing.T) {
	conditions := map[string]caravan.Predicate{
		"error": func(*caravan.Exchange) (bool, error) { return false, errInvalid },
		"panic": func(*caravan.Exchange) (bool, error) { panic(errInvalid) },
	}
	for name, condition := range conditions {
		t.Run(name, func(t *testing.T) {
			onParts := caravan.Predicate(func(ex *caravan.Exchange) (bool, error) {
				if ex.Body() != "b" {
					return false, nil
				}
				return condition(ex)
			})
			r := newRig(t, route.DeadLetterChannel("mock:dead"), route.Intercept().OnWhen(onParts).Log("seen"),
				fromIn().Split(route.Lines(), sendTo("mock:out")))
			r.mustSend("a\nb\nc")
			r.wantBodies("out", "a", "c")
			r.wantBodies("dead", "b")
		})
	}
}

func TestARedeliveredSendIsInterceptedOnce(t *testing.T) {
	for name, send := range map[string]*route.Block{
		"To": sendTo("bean:bank"), "ToD": route.Do().ToD("bean:${header.to}"),
		"RecipientList": route.Do().RecipientList(route.Constant("bean:bank")),
	} {
		t.Run(name, inBubble(func(t *testing.T) {
			bank := failing(errDown, errDown)
			r := newRig(t, redeliveringTwice(), fromIn().Append(send),
				route.InterceptSendTo("bean:bank").To("mock:audit").SetBody(route.Simple("${body}, signed")).After(sendTo("mock:sent")))
			r.Bind("bank", caravan.Processor(bank.Process))
			r.mustSend("a", route.WithHeader("to", "bank"))
			equal(t, "calls", bank.calls(), 3)
			r.wantBodies("audit", "a")
			r.wantBodies("sent", "a, signed")
		}))
	}
}

func TestAFinallyThatFailsDoesNotReviveASettledMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, redeliveringTwice(), fromIn().Try(sendTo("mock:post").ThrowException(errInvalid),
			route.Catch(route.Do().ThrowException(errDown)), route.Finally(route.Do().ThrowException(errDown))))
		r.mustSend("a")
		r.wantBodies("post", "a")
		r.wantBodies("dead", "a")
		wantText(t, r.logs.String(), "Finally failed too")
	})
}

func TestFinallyRunsAfterATimeoutAroundIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locked := route.Do().Try(route.Do().Process(taking(time.Hour)), route.Finally(sendTo("mock:unlock")))
		r := newRig(t, route.DeadLetterChannel("mock:dead"),
			fromIn().Multicast(route.Do().Timeout(time.Second, locked), locked, route.Timeout(time.Minute)))
		r.mustSend("a")
		r.wantBodies("unlock", "a", "a")
		r.wantBodies("dead", "a", "a")
	})
}

func TestWhatFinallySendsAfterASuccessIsNoRepeatOfWhatItSentAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, redeliveringTwice(), fromIn().Try(
			replying("failed").Process(failing(errDown, errDown).Process).SetBody(route.Constant("posted")),
			route.Finally(sendTo("queue:status"))))
		r.mustSend("a")
		equal(t, "queued", len(r.entries("status")), 2)
	})
}

func TestACompletionsOutputThatFailsLateDoesNotFailTheInput(t *testing.T) {
	audit := &sink{err: errDown}
	r := newRig(t, route.OnCompletion().Process(audit.Process), route.From("tray:in").To("mock:out"))
	r.tray.body = "a"
	r.mustRunOnce()
	equal(t, "settled", r.tray.settled, true)
	wantText(t, r.logs.String(), "A completion failed")
}

func TestAMessageThatGivesUpLeavesItsTurnAtAThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fromIn().Timeout(100*time.Millisecond, route.Do().Throttle(route.Constant(1))).To("mock:out"))
		for range 100 {
			_ = r.send("a")
		}
		if passed := len(r.bodies("out")); passed < 9 {
			t.Errorf("%d messages passed in ten seconds, at one a second", passed)
		}
	})
}

func TestAPanicInALoopsConditionRepeatsNoRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		once := caravan.Predicate(func(ex *caravan.Exchange) (bool, error) {
			if ex.Body() != "a" {
				panic("unexpected")
			}
			return true, nil
		})
		r := newRig(t, redeliveringTwice(), fromIn().LoopWhile(once, sendTo("mock:post").SetBody(route.Constant("b"))))
		r.mustSend("a")
		r.wantBodies("post", "a")
	})
}

func newTrayAndPile(t *testing.T, definitions ...route.Definition) (*rig, *pile) {
	st, p := memory.New(), &pile{waiting: []string{"x", "y"}}
	t.Cleanup(func() { _ = st.Close() })
	return newRigOn(t, st, &tray{body: "a"}, []route.Option{route.WithComponents(p)}, definitions...), p
}

func TestWhatAFailedBlockPolledStaysAtItsSource(t *testing.T) {
	lossy, other := route.Do().PollEnrich("pile:in").ThrowException(errDown), sendTo("mock:other")
	for name, block := range map[string]*route.Block{
		"Fallback":        route.Do().CircuitBreaker(lossy, route.Fallback(other)),
		"Failover":        route.Do().LoadBalance(route.Failover(), lossy, other),
		"a caught branch": route.Do().Try(route.Do().Multicast(lossy, other), route.Catch(other)),
		"a caught part":   route.Do().Try(route.Do().Split(route.Lines(), lossy), route.Catch(other)),
		"nested":          route.Do().CircuitBreaker(route.Do().Timeout(time.Hour, route.Do().PollEnrich("pile:in")).ThrowException(errDown), route.Fallback(other)),
	} {
		t.Run(name, func(t *testing.T) {
			r, p := newTrayAndPile(t, route.From("tray:in").Append(block))
			r.mustRunOnce()
			equal(t, "settled", p.settled, nil)
		})
	}
}

func TestWhatAFinishedBranchPolledIsNotPostedAgain(t *testing.T) {
	branches := func() *route.Block {
		return route.Do().Multicast(route.Do().PollEnrich("pile:in").To("mock:post"), route.Do().Process(failing(errDown).Process))
	}
	for name, block := range map[string]*route.Block{"whole": branches(), "part": route.Do().Split(route.Lines(), branches())} {
		t.Run(name, func(t *testing.T) {
			r, p := newTrayAndPile(t, route.From("tray:in").Append(block))
			r.mustFailOnce(errDown)
			r.mustRunOnce()
			r.wantBodies("post", "x")
			equal(t, "settled", p.settled, []string{"x"})
		})
	}
}

func TestAReplayGoesToTheTargetThatTheMessageWentTo(t *testing.T) {
	for name, balancer := range map[string]route.Balancer{
		"round robin": route.RoundRobin(), "random": route.Random(), "failover": route.Failover().RoundRobin(),
	} {
		balanced := route.Do().LoadBalance(balancer, sendTo("mock:0"), sendTo("mock:1"), sendTo("mock:2"))
		for where, block := range map[string]*route.Block{
			"whole":             route.Do().Append(balanced).To("bean:later"),
			"in a branch":       route.Do().Multicast(balanced, replying(""), route.Repeatable()).To("bean:later"),
			"part":              route.Do().Split(route.Lines(), route.Do().Append(balanced).To("bean:later")),
			"branch of a part":  route.Do().Split(route.Lines(), route.Do().Multicast(route.Do().Append(balanced).To("bean:later"), replying(""))),
			"part, in a branch": route.Do().Split(route.Lines(), route.Do().Multicast(balanced, replying(""), route.Repeatable()).To("bean:later")),
		} {
			t.Run(name+"/"+where, func(t *testing.T) {
				const messages = 20
				later := broken(errDown)
				r, shelf := newRoutingRig(t, route.DeadLetterChannel("shelf:dead"), fromIn().Append(block))
				r.Bind("later", caravan.Processor(later.Process))
				for i := range messages {
					r.mustSend(fmt.Sprint(i))
				}
				later.always = nil
				shelf.replayAll()
				r.mustRunOnce()
				sent := 0
				for _, target := range []string{"0", "1", "2"} {
					got := r.bodies(target)
					sent += len(got)
					equal(t, "replayed to "+target, strings.Join(got[len(got)/2:], " "), strings.Join(got[:len(got)/2], " "))
				}
				equal(t, "sent", sent, 2*messages)
			})
		}
	}
}

func TestAKeyIsConfirmedForABlockThatEndsAfterItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		slow := func(context.Context, *caravan.Exchange) error {
			calls++
			time.Sleep(2 * time.Second)
			return nil
		}
		r := newRig(t, redeliveringTwice(), fromIn().Timeout(time.Second, route.Do().IdempotentConsumer(route.Body(), route.Do().Process(slow))))
		r.mustSend("a")
		r.mustSend("a")
		equal(t, "calls", calls, 1)
	})
}

func TestAnInputHasOneCompletionHoweverManyRoutesItsReplayCalls(t *testing.T) {
	r, shelf := newRoutingRig(t, route.DeadLetterChannel("shelf:dead"), route.OnCompletion().To("mock:completed"),
		fromIn().Multicast(route.Do().Process(failing(errDown).Process).To("direct:a").To("direct:a"), replying("b")),
		route.From("direct:a").To("mock:a"))
	r.mustSend("a")
	shelf.replayAll()
	r.mustRunOnce()
	r.wantBodies("a", "a", "a")
	r.wantBodies("completed", "b")
}

func TestWhatABranchPolledStaysIfItsPartIsThenDeadLettered(t *testing.T) {
	r, p := newTrayAndPile(t, route.DeadLetterChannel("mock:dead"), route.From("tray:in").
		Split(route.Lines(), route.Do().Multicast(replying(""), route.Do().PollEnrich("pile:in")).ThrowException(errDown)))
	r.mustRunOnce()
	r.wantBodies("dead", "a")
	equal(t, "settled", p.settled, nil)
}

func TestWhatABlockPolledIsSettledOnceItsRedeliveryWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, p := newTrayAndPile(t, redeliveringTwice(), route.From("tray:in").
			Timeout(time.Hour, route.Do().PollEnrich("pile:in").Process(failing(errDown).Process)))
		r.mustRunOnce()
		equal(t, "settled", p.settled, []string{"x"})
	})
}

func TestValidateIsRedeliveredOnlyIfSomethingCanChange(t *testing.T) {
	validating := func(condition string) *route.Block { return route.Do().Validate(route.Simple(condition)) }
	positive := validating("${body} > 0")
	for name, c := range map[string]struct {
		handler  *route.ErrorHandler
		block    *route.Block
		attempts int
	}{
		"the message":  {redeliveringTwice(), positive, 1},
		"a hook":       {redeliveringTwice().OnRedelivery(failing().Process), positive, 3},
		"the counter":  {redeliveringTwice(), validating("${header.CamelRedeliveryCounter} == 9"), 3},
		"a variable":   {redeliveringTwice(), validating("${variable.global:open} == true"), 3},
		"the time":     {redeliveringTwice(), validating("${date:now:yyyy} == 1999"), 3},
		"a whole step": {redeliveringTwice(), route.Do().Timeout(time.Hour, positive), 3},
	} {
		t.Run(name, inBubble(func(t *testing.T) {
			r := newRig(t, c.handler, fromIn().Append(c.block))
			r.mustSend("0")
			equal(t, "attempts", r.only("dead").Failure().Attempts, c.attempts)
		}))
	}
}

func refuse(context.Context, string) error { return errInvalid }

func refuseToMap(context.Context, string) (int, error) { return 0, errInvalid }

func TestTypedStepsAreNamedByTheirFunctionsAndKeepTheirKeys(t *testing.T) {
	ids := map[string]bool{}
	for label, step := range map[string]caravan.Processor{
		"Process(route_test.refuse)":      caravan.Handle(refuse),
		"Process(route_test.refuseToMap)": caravan.Map(refuseToMap),
		"Process at":                      failOn(errInvalid, "a"),
	} {
		r := newRig(t, route.OnException().Process(func(_ context.Context, ex *caravan.Exchange) error {
			ids[ex.Visit("send")] = true
			return nil
		}), fromIn().Process(step))
		wantError(t, r.send("a", route.WithMessageID("m")), errInvalid, label)
	}
	equal(t, "ids", len(ids), 1)
}

// A remote is a destination with a host, which fails and says what its step's key is.
type remote struct{ syntax string }

func (r remote) Reference() component.Reference {
	return component.Reference{Scheme: "remote", Syntax: r.syntax}
}

func (remote) NewProducer(e *component.Endpoint) (caravan.Processor, error) {
	return func(_ context.Context, ex *caravan.Exchange) error { return errors.New(ex.Visit(e.Step)) }, nil
}

func TestAHostIsShownAfterTwoSlashesAndItsKeysStayTheSame(t *testing.T) {
	for verb, block := range map[string]*route.Block{"To": sendTo("remote://bank:80/x"), "ToD": route.Do().ToD("remote://bank:80/${body}")} {
		failure := func(syntax string) string {
			r := newRig(t).with([]route.Option{route.WithComponents(remote{syntax})}, fromIn().Append(block))
			return fmt.Sprint(r.send("x", route.WithMessageID("m")))
		}
		shown := failure("remote://HOST/PATH")
		wantText(t, shown, verb+"(remote://bank:80/x)")
		equal(t, "but for that", strings.Replace(shown, "//", "", 1), failure("remote:NAME"))
	}
}

func TestAfterDoesNotFollowASendThatFailedAndWasContinued(t *testing.T) {
	r := newRig(t, route.OnException().Continued(true), route.InterceptSendTo("bean:bank").After(sendTo("mock:sent")),
		fromIn().Loop(route.Constant(2), route.Do().SetBody(route.Property(caravan.PropertyLoopIndex)).To("bean:bank")))
	r.Bind("bank", caravan.Processor(failing(errDown).Process))
	r.mustSend("a")
	r.wantBodies("sent", "1")
}

func TestTheExceptionIsWhatWasCaughtAlsoWhileAnotherFailureIsDealtWith(t *testing.T) {
	tell := func(endpoint string) *route.Block {
		return route.Do().SetBody(route.Simple("${exception.message}")).To(endpoint)
	}
	fail := route.Do().ThrowException(errInvalid)
	steps := route.Do().
		Try(fail, route.Catch(route.Do().Multicast(tell("mock:inner"), tell("mock:inner"))).OnWhen(route.Simple("${exception.message} == 'invalid'"))).
		Append(tell("mock:outer")).
		CircuitBreaker(fail, route.Fallback(tell("mock:inner"))).
		Append(tell("mock:outer"))
	for name, definitions := range map[string][]route.Definition{
		"clause":      {route.OnException().Handled(true).Append(steps)},
		"completion":  {route.OnCompletion().OnFailureOnly().Append(steps)},
		"dead letter": {route.DeadLetterChannel("direct:dead"), route.From("direct:dead").Append(steps)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, append(definitions, fromIn().ThrowException(errDown))...)
			_ = r.send("m")
			r.wantBodies("inner", "invalid", "invalid", "invalid")
			r.wantBodies("outer", "down", "down")
		})
	}
}

func TestWhatWasCaughtEarlierDoesNotHideWhyAMessageFailed(t *testing.T) {
	r := newRig(t, route.OnCompletion().SetBody(route.Simple("${exception.message}")).To("mock:why"),
		fromIn().Try(route.Do().ThrowException(errInvalid), route.Catch(route.Do().Log("caught"))).Process((&sink{err: errDown}).Process))
	wantError(t, r.send("m"), errDown)
	r.wantBodies("why", "make the output durable: down")

	r = newRig(t, route.OnException().ThrowException(errInvalid), route.DeadLetterChannel("direct:dead"), fromIn().ThrowException(errDown),
		route.From("direct:dead").SetBody(route.Simple("${exception.message}")).To("mock:why"))
	r.mustSend("m")
	wantText(t, r.bodies("why")[0], "down; then its exception clause failed", "invalid")
}
