package route_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/route"
)

var joinedByPlus = route.AggregationStrategy(aggregate.String("+"))

func TestEachBranchGetsItsOwnCopyAndTheLastGoesOn(t *testing.T) {
	r := newRig(t, route.From("direct:in").
		Multicast(replying("one").SetHeader("x", route.Constant(1)).To("mock:a").Stop(), sendTo("mock:b").SetBody(route.Constant("two"))).
		To("mock:after"))
	r.mustSend("m")

	a, b := r.only("a"), r.only("b")
	equal(t, "second", []any{b.Body(), b.Header("x"), b.IsPart()}, []any{"m", nil, false})
	equal(t, "properties", []any{a.Property(caravan.PropertyMulticastIndex), a.Property(caravan.PropertyMulticastComplete),
		b.Property(caravan.PropertyMulticastIndex), b.Property(caravan.PropertyMulticastComplete)}, []any{0, false, 1, true})
	if a.ID() == b.ID() || a.ID() == r.only("after").ID() {
		t.Errorf("the ids %s and %s are not distinct", a.ID(), b.ID())
	}
	r.wantBodies("after", "two")
}

func TestParallelBranchesOverlapAndAreAggregatedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.From("direct:in").
			Multicast(replying("slow").Process(taking(3*time.Second)), replying("quick").Process(taking(time.Second)), route.Parallel(2), joinedByPlus).
			To("mock:after"))
		began := time.Now()
		r.mustSend("m")
		equal(t, "time", time.Since(began), 3*time.Second)
		r.wantBodies("after", "slow+quick")
	})
}

func TestAFileMulticastToTwoFoldersKeepsItsName(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	r, _ := newRoutingRig(t, route.From("direct:in").WireTap("file:"+dir+"/tap").
		Multicast(sendTo("file:"+dir+"/a"), route.Do().RecipientList(route.Constant("file:"+dir+"/b"))))
	r.mustSend("m", route.WithHeader(caravan.HeaderFileName, "pay.csv"))
	for _, folder := range []string{"a", "b", "tap"} {
		if _, err := os.Stat(filepath.Join(dir, folder, "pay.csv")); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyTheFailedBranchIsRedeliveredOrRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bank := failing(errDown, errDown, errDown)
		flaky := sendTo("mock:tried").Process(bank.Process).SetBody(route.Constant("b"))
		first := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(2),
			route.From("tray:in").Multicast(sendTo("mock:a").SetBody(route.Constant(1)), flaky, sendTo("mock:c"), joinedByPlus))
		first.tray.body = "m"
		first.mustFailOnce(errDown, "1 of 3 branches failed", "branch 2")
		equal(t, "attempts", bank.calls(), 3)
		first.wantBodies("c", "m")

		second := first.with(nil, route.From("tray:in").
			Multicast(sendTo("mock:new"), sendTo("mock:c"), flaky, sendTo("mock:a"), joinedByPlus).To("mock:after"))
		second.mustRunOnce()
		second.wantBodies("a")
		second.wantBodies("c")
		second.wantBodies("after", "m+m+b+1")
		equal(t, "id", second.only("tried").ID(), first.only("tried").ID())
	})
}

func TestACrashRepeatsNoFinishedBranchWhoseOutputIsDurable(t *testing.T) {
	cut, out := &powerCut{}, &sink{}
	var durable []string
	r := newRig(t, route.From("tray:in").Multicast(route.Do().Process(out.Process), route.Do().
		Process(func(context.Context, *caravan.Exchange) error { durable = out.durable; return nil }).Process(cut.Process).To("mock:b")))
	r.tray.body, r.tray.wrap = "m", cut.wrap
	r.mustFailOnce(errDown)
	equal(t, "durable at the crash", durable, []string{"m"})
	r.mustRunOnce()
	equal(t, "written", out.durable, []string{"m"})
	r.wantBodies("b", "m")
}

func TestAStopLeavesAMulticastToResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.DeadLetterChannel("mock:dead").MaximumRedeliveries(5), route.From("tray:in").Split(route.Lines(),
			route.Do().Multicast(sendTo("mock:a"), route.Do().Process(failing(nil, errDown).Process).To("mock:b"), sendTo("mock:c"))))
		r.tray.body = "1\n2\n3"
		r.stopAfter(time.Second / 2)
		equal(t, "outcome", r.tray.last.Outcome, caravan.Interrupted)
		r.mustRunOnce()
		for _, endpoint := range []string{"a", "b", "c"} {
			r.wantBodies(endpoint, "1", "2", "3")
		}
		r.wantBodies("dead")
		equal(t, "split index", r.mocks.Endpoint("c").Received()[2].Property(caravan.PropertySplitIndex), 2)
	})
}

func TestACallersRedeliveryRunsOnlyTheBranchThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.From("direct:in").ErrorHandler(route.DefaultErrorHandler().MaximumRedeliveries(2)).To("direct:fan"),
			route.From("direct:fan").ErrorHandler(route.NoErrorHandler()).
				Multicast(sendTo("mock:a"), route.Do().Process(failing(errDown, errDown).Process).To("mock:b")))
		r.mustSend("m")
		r.wantBodies("a", "m")
		r.wantBodies("b", "m")
	})
}

func TestAResultThatWasNotKeptIsNeverLeftOutSilently(t *testing.T) {
	large := strings.Repeat("x", 300<<10)
	routeWith := func(options ...route.BlockOrOption) *rig {
		r := newRig(t, route.From("tray:in").Multicast(append(options,
			route.Do().Process(failing(errDown).Process), sendTo("mock:a").SetBody(route.Constant(large)))...).To("mock:after"))
		r.tray.body = "m"
		r.mustFailOnce(errDown)
		return r
	}
	routeWith(joinedByPlus).mustFailOnce(progress.ErrCannotResume, "route.Repeatable()")

	r := routeWith(joinedByPlus, route.Repeatable())
	r.mustRunOnce()
	r.wantBodies("after", "m+"+large)

	r = routeWith()
	r.mustRunOnce()
	_, err := caravan.BodyAs[string](r.only("after"))
	wantError(t, err, progress.ErrCannotResume)
	r.wantBodies("a", "m")
}

func TestStopOnExceptionFailsTheMessageEvenIfTheBranchWasHandled(t *testing.T) {
	r := newRig(t, route.OnException().Handled(true), route.From("direct:in").
		Multicast(route.Do().Process(broken(errDown).Process), sendTo("mock:b"), route.StopOnException()))
	wantError(t, r.send("m"), errDown, "StopOnException", "branch 1")
	r.wantBodies("b")
}

func TestABranchThatIsTooSlowFailsAloneAndTheResultSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.OnException(errorhandler.Is(route.ErrTimeout)).Handled(true).To("mock:late"), route.From("direct:in").
			Multicast(route.Do().Process(taking(time.Hour)), replying("quick"), route.Parallel(2), route.Timeout(time.Second), joinedByPlus).
			To("mock:after"))
		r.mustSend("m")
		r.wantBodies("late", "m")
		r.wantBodies("after", "quick")
		equal(t, "missing", r.only("after").Property(caravan.PropertyMissingResults), 1)
	})
}

func TestAMulticastInAClauseSeesTheFailureAndAddsItsOwn(t *testing.T) {
	r := newRig(t, route.OnException().Handled(true).Multicast(route.Do().Process(failOn(errInvalid, "bad")), sendTo("mock:told")),
		route.From("direct:in").Process(broken(errDown).Process))
	r.mustSend("m")
	wantError(t, r.only("told").Err(), errDown)
	wantError(t, r.send("bad"), errInvalid, "its exception clause failed")
}

func TestInsideTransactedABranchsFailureIsTheWholeMessages(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:dead"), route.From("direct:in").Transacted(route.Do().
		Multicast(replying("changed"), route.Do().Process(failOn(errDown, "bad")), sendTo("mock:c"), joinedByPlus)).To("mock:after"))
	r.mustSend("m")
	r.mustSend("bad", route.WithMessageID("whole"))
	r.wantBodies("after", "changed+m+m")
	r.wantBodies("c", "m")
	equal(t, "dead letter", r.only("dead").ID(), "whole")
}

func TestTheReplayOfABranchRunsThatBranchAloneWithItsID(t *testing.T) {
	list := route.Header("to")
	for name, fan := range map[string]*route.Block{
		"multicast":      route.Do().Multicast(sendTo("mock:a"), sendTo("direct:b")),
		"recipient list": route.Do().RecipientList(list),
		"wire tap":       route.Do().WireTap("direct:b").To("mock:a"),
	} {
		for where, steps := range map[string]*route.Block{"whole": fan, "part": route.Do().Split(route.Lines(), fan)} {
			t.Run(name+"/"+where, func(t *testing.T) {
				r, shelf := newRoutingRig(t, route.DeadLetterChannel("shelf:dead"),
					route.From("direct:in").Filter(route.Constant(true), steps).To("mock:after"),
					route.From("direct:b").To("mock:tried").Process(failing(errDown).Process).To("mock:b"))
				r.mustSend("m", route.WithHeader("to", "mock:a,direct:b"))
				shelf.replayAll()
				r.mustRunOnce()

				for _, endpoint := range []string{"a", "b", "after"} {
					r.wantBodies(endpoint, "m")
				}
				first := r.mocks.Endpoint("tried").Received()[0]
				equal(t, "replayed", []any{r.only("b").ID(), r.only("b").IsPart()}, []any{first.ID(), where == "part"})
			})
		}
	}
}

func TestRecipientsAreKnownByAddressAndOneNamedTwiceGetsTwo(t *testing.T) {
	lists := []any{"mock:a, direct:b ,mock:a,", []string{"direct:b", "mock:new", "mock:a", "mock:a"}}
	r := newRig(t, route.From("tray:in").RecipientList(route.Func(func(*caravan.Exchange) any { return lists[0] })),
		route.From("direct:b").Process(failing(errDown).Process).To("mock:b"))
	r.tray.body = "m"
	r.mustFailOnce(errDown)
	lists = lists[1:]
	r.mustRunOnce()

	r.wantBodies("a", "m", "m")
	r.wantBodies("new", "m")
	equal(t, "endpoint", r.only("b").Property(caravan.PropertyRecipientListEndpoint), "direct:b")
	if both := r.mocks.Endpoint("a").Received(); both[0].ID() == both[1].ID() {
		t.Error("two sends have one id")
	}
}

func TestAnInvalidRecipientStopsAllSendsUnlessItIsIgnored(t *testing.T) {
	r := newRig(t, route.From("direct:in").RecipientList(route.Body()),
		route.From("direct:lax").RecipientList(route.Body(), route.IgnoreInvalidEndpoints(), route.Delimiter(";"),
			route.OnPrepare(caravan.Map(func(context.Context, string) (string, error) { return "prepared", nil }))))
	wantError(t, r.send("mock:a,direct:nowhere"), route.ErrInvalidEndpoint, "endpoint 2 of 2")
	if err := r.Send(t.Context(), "direct:lax", "nonsense;mock:a"); err != nil {
		t.Fatal(err)
	}
	r.wantBodies("a", "prepared")
	wantText(t, r.logs.String(), "An endpoint is passed over")
}

func TestEachOfManyListsThatComeInTurnReachesItsOwnRecipients(t *testing.T) {
	const lists, rounds = 12, 3
	r := newRig(t, route.From("direct:in").RecipientList(route.Header("to"), route.IgnoreInvalidEndpoints()))
	for range rounds {
		for n := range lists {
			for _, list := range []any{fmt.Sprintf("mock:%d,mock:all", n), fmt.Sprintf("mock:%d,nonsense", n), []string{fmt.Sprint("mock:", n)}} {
				r.mustSend(fmt.Sprint(n), route.WithHeader("to", list))
			}
		}
	}
	for n := range lists {
		r.wantBodies(fmt.Sprint(n), slices.Repeat([]string{fmt.Sprint(n)}, 3*rounds)...)
	}
	equal(t, "sent to all", len(r.bodies("all")), lists*rounds)
}

func TestAnInvalidRecipientIsLoggedForEachMessage(t *testing.T) {
	r := newRig(t, route.From("direct:in").RecipientList(route.Body(), route.IgnoreInvalidEndpoints()))
	r.mustSend("mock:a,nonsense")
	r.mustSend("mock:a,nonsense")
	equal(t, "warnings", strings.Count(r.logs.String(), "An endpoint is passed over"), 2)
}

func TestASplitAggregatesInOrderAndTellsWhatIsMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowFirst := caravan.Handle(func(ctx context.Context, n int) error { return taking(time.Duration(9-n)*time.Second)(ctx, nil) })
		r := newRig(t, route.OnException().Handled(true), route.From("direct:in").
			Split(route.Lines(), route.Do().Process(slowFirst).Process(failOn(errInvalid, "2")), route.Parallel(4), joinedByPlus).To("mock:after"))
		r.mustSend("1\n2\n3\n4\n5")
		r.wantBodies("after", "1+3+4+5")
		equal(t, "missing", r.only("after").Property(caravan.PropertyMissingResults), 1)
	})
}

func TestASplitThatAggregatesResumesOnlyIfItsPartsAreRepeatable(t *testing.T) {
	block := route.Do().Process(failing(nil, errDown).Process).To("mock:parts")
	r := newRig(t, route.From("tray:in").Split(route.Lines(), block, joinedByPlus).To("mock:after"))
	r.tray.body = "1\n2\n3"
	r.mustFailOnce(errDown)
	r.mustFailOnce(progress.ErrCannotResume, "route.Repeatable()")
	r.wantBodies("parts", "1", "3")
	r.wantBodies("after")

	r = r.with(nil, route.From("tray:in").Split(route.Lines(), block, joinedByPlus, route.Repeatable()).To("mock:after"))
	r.mustRunOnce()
	r.wantBodies("after", "1+2+3")
}

func TestMisusedRoutingVerbsAreMistakesBeforeTheStart(t *testing.T) {
	a, b := sendTo("mock:a"), sendTo("mock:b")
	for want, block := range map[string]*route.Block{
		"two or more branches":                        route.Do().Multicast(a),
		"a block is empty":                            route.Do().Multicast(a, route.Do()),
		"route.MaxHops is an option of DynamicRouter": route.Do().Multicast(a, b, route.MaxHops(1)),
		"route.Timeout is an option of":               route.Do().Split(route.Lines(), a, route.Timeout(1)),
		"strategy is nil":                             route.Do().Enrich("mock:a", route.AggregationStrategy(nil)),
		`nothing is bound as "merge"`:                 route.Do().Enrich("mock:a", route.AggregationStrategyRef("#merge")),
		"cannot be Parallel":                          route.Do().Transacted(route.Do().Multicast(a, b, route.Parallel(2))),
		"1 weights for 2 blocks":                      route.Do().LoadBalance(route.WeightedRandom(1), a, b),
		"no weight may be negative":                   route.Do().LoadBalance(route.WeightedRoundRobin(2, -1), a, b),
		`unknown scheme "mok"`:                        route.Do().ToD("mok:${body}"),
		`unknown option "fileExists"`:                 route.Do().ToD("file:out/${body}?fileExists=Append"),
		"no route starts with":                        route.Do().RoutingSlip(route.Constant("mock:a,direct:nowhere")),
		"would never end":                             route.Do().DynamicRouter(route.Constant("mock:a")),
		"nothing waits at such an endpoint":           route.Do().PollEnrich("direct:in"),
		"no wait is endless":                          route.Do().PollEnrich("file:in", route.Timeout(-1)),
	} {
		r, _ := newRoutingRig(t, route.From("direct:in").Filter(route.Constant(true), block))
		wantError(t, r.Check(), nil, want, "multicast_test.go")
	}
}

func TestABranchThatFailsForEveryPartStopsTheSplit(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:dead"), route.From("direct:in").
		Split(route.Lines(), route.Do().Multicast(sendTo("mock:a"), route.Do().Process(broken(errDown).Process)), route.FailureLimit(3)))
	wantError(t, r.send(numberText(10)), errDown, "after 3 failed parts in a row")
	equal(t, "dead letters", r.Counts()["direct:in"].Parts.DeadLettered, 3)
}
