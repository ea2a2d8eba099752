package activemq_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"go.uber.org/goleak"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/activemq"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/uplink/uplinktest"
	"github.com/caravan/caravan/route"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newComponent() component.Component { return activemq.New() }

func rig(t *testing.T, definitions ...route.Definition) *uplinktest.Rig {
	return uplinktest.New(t, activemq.New(), definitions...)
}

func endpoint(b services.Broker, path string) string {
	return "activemq:" + path + "?brokerURL=amqp://" + b.Addr
}

func newQueue(b services.Broker) string { return endpoint(b, services.UniqueName("q")) }

func driver(t *testing.T) uplinktest.Driver {
	return uplinktest.Driver{New: newComponent, Kind: services.KindActiveMQ, Broker: services.ActiveMQ(t), Prefetch: "prefetchSize"}
}

func TestConnectingAndSending(t *testing.T) {
	t.Parallel()
	uplinktest.Run(t, driver(t))
}

func TestActiveMQIsAMessageChannel(t *testing.T) {
	t.Parallel()
	uplinktest.RunConformance(t, driver(t))
}

func TestMistakesInAnEndpointStopTheStart(t *testing.T) {
	from := func(uri string) route.Definition { return route.From(uri).To("mock:out") }
	to := func(uri string) route.Definition { return route.From("activemq:in").To(uri) }
	retry := func(uri string) route.Definition {
		return route.From("activemq:in").ErrorHandler(route.ChannelRetry(uri, "mock:failed")).To("mock:out")
	}
	for want, definition := range map[string]route.Definition{
		"is missing":                  from("activemq:queue:"),
		"without a comma":             to("activemq:a,b"),
		"wildcards":                   to("activemq:topic:prices.>"),
		"temporary":                   to("activemq:temp:queue:a"),
		"keeps nothing":               from("activemq:topic:prices"),
		"is for a topic":              from("activemq:a?durableSubscriptionName=s"),
		"AMQP address":                from("activemq:a?brokerURL=tcp://broker.invalid:61616"),
		"only a host and a port":      from("activemq:a?brokerURL=amqp://me:hush@broker.invalid"),
		"starts with amqps":           from("activemq:a?tlsCaFile=ca.pem"),
		"more than the prefetch":      from("activemq:a?prefetchSize=2&concurrentConsumers=3"),
		"concurrentConsumers must be": from("activemq:a?keepOrder=true&concurrentConsumers=2"),
		"at most 24d":                 to("activemq:a?timeToLive=25d"),
		"must keep every message":     retry("activemq:a?timeToLive=1h"),
	} {
		err := rig(t, definition).Check()
		if uplinktest.WantError(t, err, want); err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("the password shows: %v", err)
		}
	}
}

func TestTheLoginPortRefusesAnAnonymousClient(t *testing.T) {
	t.Parallel()
	err := rig(t).Send(t.Context(), "activemq:any?brokerURL=amqp://"+services.ActiveMQ(t).LoginAddr, "no")
	uplinktest.WantError(t, err, "needs a login")
}

func TestEachDurableSubscriptionGetsWhatWasPublishedWhileItWasDown(t *testing.T) {
	t.Parallel()
	topic := endpoint(services.ActiveMQ(t), "topic:"+services.UniqueName("t"))
	r := rig(t,
		route.From(topic+"&durableSubscriptionName=ledger").To("mock:ledger"),
		route.From(topic+"&durableSubscriptionName=audit").To("mock:audit"),
		route.From(topic+"&subscriptionDurable=false").To("mock:live"))
	r.Drain() // subscribes
	for _, body := range []string{"one", "two"} {
		r.MustSend(topic, body)
		r.Drain()
	}
	for name, want := range map[string][]string{"ledger": {"one", "two"}, "audit": {"one", "two"}, "live": nil} {
		if got := r.Texts(name); !slices.Equal(got, want) {
			t.Errorf("%s got %q, want %q", name, got, want)
		}
	}
}

func TestASecondOwnerOfASubscriptionStandsBy(t *testing.T) {
	t.Parallel()
	topic := endpoint(services.ActiveMQ(t), "topic:"+services.UniqueName("t"))
	subscriber := func() *uplinktest.Rig { return rig(t, route.From(topic+"&durableSubscriptionName=s").To("mock:out")) }
	first, second := subscriber(), subscriber()
	first.Drain()
	stopFirst := first.Start()
	first.MustSend(topic, "one")
	first.Await("out", 1)

	second.Start()
	second.AwaitProblem("already connected")
	stopFirst()
	second.MustSend(topic, "two")
	if got := second.Await("out", 1)[0].Body(); got != "two" {
		t.Errorf("got %v", got)
	}
}

func TestAnIdleConnectionOutlivesItsKeepAlives(t *testing.T) {
	t.Parallel()
	r := rig(t, route.From(newQueue(services.ActiveMQ(t))).RouteID("idle").To("mock:out"))
	r.Start()
	time.Sleep(9 * time.Second) // the broker asks for one every 7.5 s
	if counts := r.Counts()["idle"]; counts.Faults > 0 {
		t.Error(counts, r.Problems())
	}
}

func TestAMessageThatCannotBeDecodedGoesToTheErrorHandler(t *testing.T) {
	t.Parallel()
	b, name := services.Private(t, services.KindActiveMQ, "transformer=raw").Broker, "topic://t"
	subscription := endpoint(b, name) + "&durableSubscriptionName=s"
	r := rig(t, route.DeadLetterChannel("mock:dead"), route.From(subscription).To("mock:out"))
	r.Drain()

	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := amqp.Dial(t.Context(), "amqp://"+b.Addr, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	must(err)
	defer func() { _ = conn.Close() }()
	session, err := conn.NewSession(t.Context(), nil)
	must(err)
	sender, err := session.NewSender(t.Context(), name, nil)
	must(err)
	keyedByBytes := map[any]any{&[]byte{1}: 1} // valid AMQP, but no Go map
	large := strings.Repeat("x", 200_000)      // in several frames
	for _, body := range []any{"before", []any{large, keyedByBytes}, large} {
		must(sender.Send(t.Context(), &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, ApplicationProperties: map[string]any{"from": "bank"}, Value: body}, nil))
	}

	r.Drain()
	r.Drain() // finds nothing more
	if got := r.Texts("out"); !slices.Equal(got, []string{"before", large}) {
		t.Errorf("%d other messages came whole", len(got))
	}
	dead := r.Await("dead", 1)
	uplinktest.WantError(t, dead[0].Err(), "invalid map key")
	if len(dead) != 1 || dead[0].Header("from") != "bank" || !strings.Contains(r.Texts("dead")[0], large) {
		t.Errorf("%d dead letters, the first from %v", len(dead), dead[0].Header("from"))
	}
}

func TestASelectorLeavesOtherMessagesOnTheQueue(t *testing.T) {
	t.Parallel()
	queue := newQueue(services.ActiveMQ(t))
	large, rest := rig(t, route.From(queue+"&selector=RAW(cents > 100)").To("mock:out")), rig(t, route.From(queue).To("mock:out"))
	large.MustSend(queue, "small", route.WithHeader("cents", 5))
	large.MustSend(queue, "large", route.WithHeader("cents", 500))
	large.Drain()
	rest.Drain()
	if got := slices.Concat(large.Texts("out"), rest.Texts("out")); !slices.Equal(got, []string{"large", "small"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheDestinationHeaderSteersOneSend(t *testing.T) {
	t.Parallel()
	b, name := services.ActiveMQ(t), services.UniqueName("q")
	in, usual := newQueue(b), newQueue(b)
	r := rig(t,
		route.From(in).SetHeader(activemq.HeaderDestinationName, route.Constant(name)).To(usual).To(usual),
		route.From(usual).To("mock:usual"), route.From(endpoint(b, name)).To("mock:named"))
	r.Start()
	r.MustSend(in, "x")
	r.Await("usual", 1)
	r.Await("named", 1)
	uplinktest.WantError(t, r.Send(t.Context(), usual, "x", route.WithHeader(activemq.HeaderDestinationName, "a,b")), "without a comma")
}

func TestADeadLetterInheritsNoExpiryAndNoSchedule(t *testing.T) {
	t.Parallel()
	b := services.ActiveMQ(t)
	in, dead := newQueue(b), newQueue(b)
	r := rig(t,
		route.From(in).ErrorHandler(route.DeadLetterChannel(dead)).To("mock:seen").Process(func(context.Context, *caravan.Exchange) error { return errors.New("no") }),
		route.From(dead).To("mock:dead"))
	r.Start()
	r.MustSend(in+"&timeToLive=1h", "x", route.WithHeader("AMQ_SCHEDULED_DELAY", int64(100)))
	letter, seen := r.Await("dead", 1)[0], r.Await("seen", 1)[0]
	if seen.Header(activemq.HeaderExpiration) == nil || seen.Header("scheduledJobId") != nil {
		t.Errorf("the route saw the expiry %v and the job %v", seen.Header(activemq.HeaderExpiration), seen.Header("scheduledJobId"))
	}
	if letter.Header(activemq.HeaderExpiration) != nil || letter.Header(activemq.HeaderDeliveryMode) != 2 {
		t.Errorf("the letter has the expiry %v and the mode %v", letter.Header(activemq.HeaderExpiration), letter.Header(activemq.HeaderDeliveryMode))
	}
}

func TestRetriesKeepTheirDelaysWithTheSchedulerOnOrOff(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) services.Broker{
		"on": func(t *testing.T) services.Broker { return services.ActiveMQ(t) },
		"off, with the native transformer": func(t *testing.T) services.Broker {
			return services.Private(t, services.KindActiveMQ, services.SchedulerOff, "transformer=native").Broker
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const delay = 250 * time.Millisecond
			b := start(t)
			in, failed := newQueue(b), newQueue(b)
			var mu sync.Mutex
			var tries []time.Time
			r := rig(t, route.From(failed).To("mock:failed"), route.From(in).
				ErrorHandler(route.ChannelRetry(newQueue(b), failed).MaximumAttempts(3).RetryDelay(delay).RetryStrategy(route.ExponentialDelay)).
				Process(func(context.Context, *caravan.Exchange) error {
					mu.Lock()
					defer mu.Unlock()
					tries = append(tries, time.Now())
					return errors.New("no")
				}))
			r.Start()
			r.MustSend(in, "x", route.WithHeader("AMQ_SCHEDULED_DELAY", int64(1)))
			r.Await("failed", 1)

			mu.Lock()
			defer mu.Unlock()
			if len(tries) != 4 {
				t.Fatalf("%d tries", len(tries))
			}
			for i := range 3 {
				if waited := tries[i+1].Sub(tries[i]); waited < delay<<i {
					t.Errorf("retry %d came after %v", i+1, waited)
				}
			}
		})
	}
}
