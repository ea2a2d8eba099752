package route_test

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

func TestSettersChangeTheMessageInOrder(t *testing.T) {
	r := newRig(t).with([]route.Option{route.WithProperties(map[string]string{"bank": "{{name}}", "name": "First"})},
		route.From("direct:in").RouteID("greeter").
			SetHeader("Bank", route.Constant("{{bank}}")).
			SetProperty("was", route.Body()).
			SetBody(route.Simple("${header.bank}=${properties:bank} to ${header.who} via ${routeId}: ${exchangeProperty.was}")))

	reply, err := r.Request(t.Context(), "direct:in", "hello", route.WithHeader("WHO", "Second"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "reply", reply.Body(), any("First=First to Second via greeter: hello"))
}

func TestDataIsNeverEvaluated(t *testing.T) {
	r := newRig(t).with([]route.Option{route.WithProperties(map[string]string{"secret": "hunter2"})},
		route.From("direct:in").SetBody(route.Simple("<${body}> <${header.h}>")).Log("${body}").To("mock:out"))

	r.mustSend("${properties:secret}", route.WithHeader("h", "{{secret}}"))

	r.wantBodies("out", "<${properties:secret}> <{{secret}}>")
	if strings.Contains(r.logs.String(), "hunter2") {
		t.Error("a property reached the log")
	}
}

func TestFilterGuardsOnlyItsBlock(t *testing.T) {
	r := newRig(t, route.From("direct:in").
		Filter(route.Simple("${body} > 100"), route.Do().To("mock:large")).
		Filter(route.FromBody(func(n int) bool { return n%2 == 0 }), route.Do().To("mock:even")).
		Filter(route.Header("flag"), route.Do().To("mock:flagged")).
		To("mock:all"))

	r.mustSend(20, route.WithHeader("flag", "false"))
	r.mustSend(101, route.WithHeader("flag", "yes"))
	r.mustSend(7)

	r.wantBodies("large", "101")
	r.wantBodies("even", "20")
	r.wantBodies("flagged", "101")
	r.wantBodies("all", "20", "101", "7")
}

func TestChoiceTakesTheFirstBranchThatHolds(t *testing.T) {
	r := newRig(t, route.From("direct:in").Choice(
		route.When(route.Simple("${body} startsWith 'a'"), route.Do().To("mock:a")),
		route.When(route.Simple("${body} contains 'b'"), route.Do().To("mock:b")),
		route.Otherwise(route.Do().To("mock:rest")),
	).To("mock:all"))

	for _, body := range []string{"ab", "cb", "cc"} {
		r.mustSend(body)
	}

	r.wantBodies("a", "ab")
	r.wantBodies("b", "cb")
	r.wantBodies("rest", "cc")
	r.wantBodies("all", "ab", "cb", "cc")
}

func TestStopEndsTheCallersTooAsASuccess(t *testing.T) {
	r := newRig(t,
		route.From("direct:in").To("direct:check").To("mock:after"),
		route.From("direct:check").Filter(route.Simple("${body} == 'drop'"), route.Do().Stop().To("mock:never")).To("mock:checked"))

	r.mustSend("drop")
	r.mustSend("keep")

	r.wantBodies("never")
	r.wantBodies("checked", "keep")
	r.wantBodies("after", "keep")
	equal(t, "counts", r.Counts()["direct:in"], route.Counts{Completed: 2})
}

func TestLogWritesAtItsLevel(t *testing.T) {
	r := newRig(t, route.From("direct:in").RouteID("r").Log("got ${body}").Log("${body}", slog.LevelWarn))
	r.mustSend(struct{ Cents int }{5})
	wantText(t, r.logs.String(), `level=INFO msg="got {Cents:5}" route=r`, `level=WARN msg={Cents:5} route=r`)
}

func TestLogEndpointLeavesTheBodyOutUnlessAsked(t *testing.T) {
	r := newRig(t, route.From("direct:in").To("log:quiet").To("log:off?level=off&showBody=true").
		SetBody(route.Constant("0123456789")).To("log:loud?level=WARN&showBody=true&maxChars=4&showHeaders=true"))

	r.mustSend("account 4711", route.WithHeader("kind", "debit"))

	wantText(t, r.logs.String(), "level=INFO msg=quiet", "level=WARN msg=loud", "headers.kind=debit body=0123\n")
	if strings.Contains(r.logs.String(), "account") {
		t.Errorf("the body was logged:\n%s", r.logs)
	}
}

func TestBeanTakesEachFormOfProcessor(t *testing.T) {
	r := newRig(t, route.From("direct:in").To("bean:typed").To("bean:plain").To("bean:object"))
	object := failing()
	r.Bind("typed", caravan.Map(func(_ context.Context, n int) (int, error) { return n + 1, nil }))
	r.Bind("plain", func(_ context.Context, ex *caravan.Exchange) error {
		ex.SetHeader("seen", ex.Body())
		return nil
	})
	r.Bind("object", object)

	reply, err := r.Request(t.Context(), "direct:in", "41")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "header", reply.Header("seen"), any(42))
	equal(t, "calls", object.calls(), 1)
}

func TestMockKeepsEachMessageAsItArrived(t *testing.T) {
	r := newRig(t, route.From("direct:in").To("mock:first").SetBody(route.Constant("changed")).To("mock:second"))
	r.mocks.Endpoint("second").Whenever(broken(errDown).Process)

	wantError(t, r.send(io.MultiReader(strings.NewReader("sent"))), errDown, "To(mock:second)")

	r.wantBodies("first", "sent")
	r.wantBodies("second", "changed")
}

func TestRoutesThatCallEachOtherForEverFailRatherThanOverflow(t *testing.T) {
	r := newRig(t, route.From("direct:in").To("direct:other"), route.From("direct:other").To("direct:in"))
	wantError(t, r.send("x"), nil, "more than 1000 deep")
}

func TestARouteMayCallItself(t *testing.T) {
	r := newRig(t, route.From("direct:in").To("mock:out").
		Filter(route.Simple("${body} > 0"), route.Do().SetBody(route.FromBody(func(n int) int { return n - 1 })).To("direct:in")))
	r.mustSend(2)
	r.wantBodies("out", "2", "1", "0")
}

func TestWhatIsFalseOrNilInAnyTypeDoesNotPassAFilter(t *testing.T) {
	type flag bool
	r := newRig(t, route.From("direct:in").Filter(route.Body(), route.Do().To("mock:out")))
	for _, body := range []any{flag(false), (*int)(nil), nil, "", flag(true)} {
		r.mustSend(body)
	}
	r.wantBodies("out", "true")
}
