package route_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/route"
)

func TestToDFillsItsSlotsAndDataCannotLeaveTheDirectory(t *testing.T) {
	dir := t.TempDir()
	r, _ := newRoutingRig(t, route.From("direct:in").ToD("file:"+filepath.ToSlash(dir)+"/out/${header.to}?fileName=${body}.txt"))
	r.mustSend("m", route.WithHeader("to", "ACME Corp"))
	for _, to := range []any{nil, "..", "../x", "a?fileExist=Override", "{{secret}}", "${body}"} {
		wantError(t, r.send("m", route.WithHeader("to", to)), route.ErrInvalidEndpoint, "${header.to}")
	}
	written, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
	equal(t, "files", written, []string{filepath.Join(dir, "out", "ACME Corp", "m.txt")})
}

func TestAWholeURIFromDataNamesOnlyWhatIsInProcessOrAllowed(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	r, _ := newRoutingRig(t, route.From("direct:in").ToD("${body}", route.Allow("bean:open", "file:"+dir+"/*?fileName=sent")))
	open, closed := failing(), failing()
	r.Bind("open", open)
	r.Bind("closed", closed)
	for _, uri := range []string{"mock:a", "bean:open", "file:" + dir + "/x"} {
		r.mustSend(uri)
	}
	for _, uri := range []string{"", "bean:closed", "file:" + dir, "file:" + dir + "/..", "file:" + dir + "/x?fileName=y", "log:a?level=OFF"} {
		wantError(t, r.send(uri), route.ErrInvalidEndpoint)
	}
	equal(t, "calls", []int{open.calls(), closed.calls()}, []int{1, 0})
	if _, err := os.Stat(dir + "/x/sent"); err != nil {
		t.Error(err)
	}
}

func TestVisitsOfChosenEndpointsDoNotDependOnTheOrderOfUseOrTheCache(t *testing.T) {
	visits := func(size int, order ...string) map[string]string {
		seen := map[string]string{}
		note := route.Func(func(ex *caravan.Exchange) bool { seen[ex.Body().(string)] = ex.Visit("send"); return true })
		r := newRig(t, route.From("direct:in").ToD("direct:${body}", route.CacheSize(size)),
			route.From("direct:a").SetBody(note), route.From("direct:b").SetBody(note))
		for _, body := range order {
			r.mustSend(body, route.WithMessageID("id"))
		}
		return seen
	}
	first := visits(10, "a", "b")
	equal(t, "visits", visits(1, "b", "a", "b", "a"), first)
	if first["a"] == first["b"] {
		t.Error("two endpoints share a key")
	}
}

func TestRoutesThatChooseEachOtherWithoutEndFail(t *testing.T) {
	wantError(t, newRig(t, route.From("direct:in").ToD("${body}")).send("direct:in"), nil, "more than 1000 deep")
}

func TestASlipPassesEachReplyOnAndRedeliversOneHop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(2),
			route.From("direct:in").RoutingSlip(route.Header("slip")).To("mock:after"),
			route.From("direct:stamp").SetBody(route.Simple("${body}!")), route.From("direct:end").Stop())
		r.mocks.Endpoint("flaky").Whenever(failing(errDown, errDown).Process)
		r.mustSend("m", route.WithHeader("slip", "direct:stamp,mock:flaky,direct:stamp"))
		r.mustSend("n", route.WithHeader("slip", "direct:end,mock:flaky"))
		r.wantBodies("flaky", "m!", "m!", "m!")
		r.wantBodies("after", "m!!")
		equal(t, "last hop", r.only("after").Property(caravan.PropertySlipEndpoint), "direct:stamp")
	})
}

func TestARouterWhoseQuestionFailsDoesNotRepeatItsHops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := failing(nil, errDown)
		next := caravan.ExpressionFunc(func(ex *caravan.Exchange) (any, error) {
			return map[any]any{nil: "mock:a", "mock:a": "mock:b,mock:c"}[ex.Property(caravan.PropertySlipEndpoint)], rules.Process(t.Context(), ex)
		})
		r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(1), route.From("direct:in").DynamicRouter(next).To("mock:after"))
		r.mustSend("m")
		for _, endpoint := range []string{"a", "b", "c", "after"} {
			r.wantBodies(endpoint, "m")
		}
	})
}

func TestARouterThatNeverEndsFailsOnceAtItsLimit(t *testing.T) {
	r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(3), route.From("direct:in").DynamicRouter(route.Body(), route.MaxHops(5)))
	wantError(t, r.send("mock:a"), nil, "within 5 hops")
	equal(t, "hops", len(r.bodies("a")), 5)
}

func TestEnrichMergesTheReplyAndAFailureEndsTheMessage(t *testing.T) {
	merge := aggregate.Combine(func(name string, rate int) (string, error) { return fmt.Sprint(name, "@", rate), nil })
	r := newRig(t, route.DeadLetterChannel("mock:dead"),
		route.From("direct:in").Enrich("direct:${header.kind}", route.AggregationStrategy(merge)).To("mock:after"),
		route.From("direct:rate").Process(failOn(errDown, "bad")).SetHeader("inner", route.Constant(1)).SetBody(route.Constant("7")))
	r.mustSend("m", route.WithHeader("kind", "rate"))
	r.mustSend("bad", route.WithHeader("kind", "rate"))
	r.wantBodies("after", "m@7")
	r.wantBodies("dead", "bad")
	equal(t, "the reply's header", r.only("after").Header("inner"), nil)
}

func TestARouterIsToldItsOwnHopWhateverThatHasRouted(t *testing.T) {
	hops := map[any]any{nil: "direct:first", "direct:first": "mock:second"}
	next := route.Func(func(ex *caravan.Exchange) any { return hops[ex.Property(caravan.PropertySlipEndpoint)] })
	for name, first := range map[string]*route.Route{
		"a slip":   route.From("direct:first").To("mock:first").RoutingSlip(route.Constant("mock:inner")),
		"a router": route.From("direct:first").To("mock:first").DynamicRouter(route.Header("none")),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fromIn().DynamicRouter(next, route.MaxHops(3)), first)
			r.mustSend("m")
			r.wantBodies("first", "m")
			r.wantBodies("second", "m")
		})
	}
}
