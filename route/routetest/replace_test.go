package routetest_test

import (
	"errors"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/route/routetest"
)

func from(steps *route.Block) *route.Route { return route.From("direct:in").Append(steps) }

func TestWhatAnyVerbSendsToIsReplacedWithoutItsComponentOrPlaceholders(t *testing.T) {
	for pattern, steps := range map[string]*route.Block{
		"sftp://user@host/in/m": route.Do().To("sftp://user@host/in/m?password={{password}}"),
		"sftp://user@host/in/*": route.Do().ToD("sftp://user@host/in/${body}?password={{password}}"),
		"{{shop}}/*":            route.Do().ToD("{{shop}}/rates/${body}"),
		"https://host/rates":    route.Do().Enrich("https://host/rates"),
		"bean:rates":            route.Do().Enrich("bean:rates"),
		"direct:audit":          route.Do().WireTap("direct:audit"),
		"kafka:a":               route.Do().RecipientList(route.Constant("kafka:a?brokers={{kafka}},log:b")),
		"{{next}}":              route.Do().RoutingSlip(route.Constant([]string{"{{next}}"})),
		"kafka:*":               route.Do().RoutingSlip(route.Simple("kafka:${body}"), route.Allow("kafka:*?brokers={{kafka}}")),
	} {
		t.Run(pattern, func(t *testing.T) {
			engine := routetest.New(t, from(steps))
			engine.Replace(pattern).ExpectBodies("m")
			engine.MustSend("direct:in", "m")
		})
		t.Run(pattern+" fails", func(t *testing.T) {
			engine := routetest.New(t, from(steps))
			engine.Replace(pattern).ExpectCount(0)
			fault := engine.FailAt(pattern, errDown)
			if _ = engine.Send(t.Context(), "direct:in", "m"); fault.Count() != 1 {
				t.Errorf("it failed %d times", fault.Count())
			}
		})
		t.Run(pattern+" is not reached", func(t *testing.T) {
			engine := routetest.New(t, route.From("direct:in").Filter(route.Constant(false), steps))
			engine.Replace(pattern).ExpectCount(0)
			engine.MustSend("direct:in", "m")
		})
	}
}

func TestDataInTheSlotOfAReplacedEndpointIsStillChecked(t *testing.T) {
	engine := routetest.New(t, route.From("direct:in").ToD("sftp://host/in/${body}"))
	engine.Replace("sftp:*").ExpectCount(0)
	if err := engine.Send(t.Context(), "direct:in", "../up"); !errors.Is(err, route.ErrInvalidEndpoint) {
		t.Errorf("got %v", err)
	}
}

func TestPollEnrichTakesAMocksReplyOrFromWhereItIsRedirected(t *testing.T) {
	engine := routetest.New(t, route.From("direct:in").
		PollEnrich("sftp://host/rates?password={{password}}&fileName=${body}").To("mock:out").
		PollEnrich("{{nothing}}").To("mock:out").
		PollEnrich("kafka:rates").To("mock:out"))
	engine.Replace("sftp:*").Reply("replied").ExpectCount(1)
	engine.Replace("{{nothing}}")
	engine.Redirect("kafka:rates", "queue:rates")
	engine.Mock("out").ExpectBodies("replied", nil, "queued")
	engine.MustSend("queue:rates", "queued")
	engine.MustSend("direct:in", "m")
}

func TestRoutesKnowWhatIsReplacedByItsOwnName(t *testing.T) {
	engine := routetest.New(t,
		route.InterceptFrom("file:*").To("mock:entered"),
		route.InterceptFrom("direct:*").To("mock:never"),
		route.InterceptSendTo("bean:a").SetBody(route.Constant("intercepted")),
		route.OnException().Handled(true).To("mock:failed"),
		route.From("file:inbox").RoutingSlip(route.Constant("bean:a")).To("bean:b"))
	inbox := engine.ReplaceSource("file:inbox")
	engine.Replace("bean:*").ExpectBodies("intercepted").ExpectProperties(caravan.PropertySlipEndpoint, "bean:a")
	engine.FailAt("bean:b", errDown)
	engine.Mock("entered").ExpectProperties(caravan.PropertyInterceptedEndpoint, "file:inbox")
	engine.Mock("never").ExpectCount(0)
	engine.Mock("failed").ExpectProperties(caravan.PropertyFailureEndpoint, "bean:b")
	inbox.Send("m")
}

func TestAMockMayBeNamedWithItsScheme(t *testing.T) {
	engine := routetest.New(t, route.From("direct:in").To("mock:out"))
	engine.Mock("mock:out").ExpectBodies("m")
	engine.MustSend("direct:in", "m")
}
