package uplinktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/broker"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/route"
)

// A Driver is a component with its broker.
type Driver struct {
	New    func() component.Component
	Kind   services.BrokerKind
	Broker services.Broker

	Prefetch string // the name of that option
}

// Login returns the options that reach a broker's login port.
func Login(b services.Broker) string { return login(b, "amqp://"+b.LoginAddr) }

func login(b services.Broker, url string) string {
	return "brokerURL=" + url + "&username=" + b.User + "&password=RAW(" + b.Password + ")"
}

// queue returns the endpoint of a new queue, up to its options.
func (d Driver) queue() string { return string(d.Kind) + ":queue:" + services.UniqueName("q") + "?" }

// Run runs the tests of connecting and sending.
func Run(t *testing.T, d Driver) {
	for name, test := range map[string]func(*testing.T){
		"TLS checks the broker's certificate":              d.testTLS,
		"a wrong password is refused and not shown":        d.testWrongPassword,
		"the next host is tried when one is down":          d.testFailover,
		"a send fails at its timeout with the cause":       d.testUnreachable,
		"a body over the limit is refused":                 d.testTooLarge,
		"sends confirmed later keep their order":           d.testConfirmLater,
		"consumers run at once":                            d.testConcurrency,
		"with keepOrder none passes a failing message":     d.testKeepOrder,
		"sends and consumers outlive a kill of the broker": d.testBrokerKill,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (d Driver) testTLS(t *testing.T) {
	untrusted := d.queue() + login(d.Broker, "amqps://"+d.Broker.TLSAddr)
	trusted := untrusted + "&tlsCaFile=" + d.Broker.CAFile
	r := New(t, d.New(), route.From(trusted).To("mock:out"))
	WantError(t, r.Send(t.Context(), untrusted, "no"), "unknown authority")
	WantError(t, r.Send(t.Context(), trusted+"&tlsServerName=other.invalid", "no"), "not other.invalid")
	r.MustSend(trusted, "yes")
	r.Drain()
	wantTexts(t, r, "yes")
}

func (d Driver) testWrongPassword(t *testing.T) {
	wrong := d.Broker
	wrong.Password = "not-the-one"
	uri := d.queue() + Login(wrong)
	r := New(t, d.New(), route.From(uri).To("mock:out"))
	r.Start()
	r.AwaitProblem(d.Broker.LoginAddr)
	err := r.Send(t.Context(), uri, "no")
	if text := fmt.Sprint(err, r.Problems()); err == nil || strings.Contains(text, wrong.Password) || strings.Contains(text, "sendTimeout") {
		t.Errorf("got %s", text)
	}
}

// hangUps returns the address of a server that hangs up on every client.
func hangUps(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func (d Driver) testFailover(t *testing.T) {
	uri := d.queue() + login(d.Broker, "amqp://"+hangUps(t)+",amqp://"+d.Broker.LoginAddr)
	r := New(t, d.New(), route.From(uri).To("mock:out"))
	r.MustSend(uri, "second")
	r.Drain()
	wantTexts(t, r, "second")
}

func (d Driver) testUnreachable(t *testing.T) {
	addr := hangUps(t)
	err := New(t, d.New()).Send(t.Context(), d.queue()+"sendTimeout=700ms&brokerURL=amqp://"+addr, "no")
	WantError(t, err, "sendTimeout of 700ms")
	WantError(t, err, addr)
}

func (d Driver) testTooLarge(t *testing.T) {
	uri := d.queue() + Login(d.Broker)
	r := New(t, d.New(), route.From(uri).To("mock:out"))
	largest := strings.Repeat("x", 1<<20) // many frames
	if err := r.Send(t.Context(), uri+"&maxMessageSize=1048576", largest+"x"); !errors.Is(err, broker.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	r.MustSend(uri+"&maxMessageSize=1048576", largest)
	r.Drain()
	if got := r.Texts("out"); len(got) != 1 || got[0] != largest {
		t.Errorf("got %d messages, or another body", len(got))
	}
}

func numbers(count int) (texts []string) {
	for i := range count {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func (d Driver) testConfirmLater(t *testing.T) {
	in, out := d.queue()+Login(d.Broker), d.queue()+Login(d.Broker)
	lines := numbers(1200) // more than may be unconfirmed
	splitter := New(t, d.New(), route.From(in).Split(route.Lines(), route.Do().To(out+"&confirm=later")))
	splitter.MustSend(in, strings.Join(lines, "\n"))
	splitter.Drain()
	reader := New(t, d.New(), route.From(out).To("mock:out"))
	reader.Start()
	reader.Await("out", len(lines))
	wantTexts(t, reader, lines...)
}

func (d Driver) testConcurrency(t *testing.T) {
	const consumers = 8
	uri := d.queue() + Login(d.Broker)
	var running atomic.Int32
	together := make(chan struct{})
	meet := func(ctx context.Context, _ *caravan.Exchange) error {
		if running.Add(1) == consumers {
			close(together)
		}
		select {
		case <-together:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	r := New(t, d.New(), route.From(uri+"&concurrentConsumers="+strconv.Itoa(consumers)).Process(meet).To("mock:out"))
	r.Start()
	for _, body := range numbers(consumers) {
		r.MustSend(uri, body)
	}
	r.Await("out", consumers)
}

func (d Driver) testKeepOrder(t *testing.T) {
	uri := d.queue() + Login(d.Broker)
	failures := 0
	r := New(t, d.New(), route.From(uri+"&keepOrder=true&failureDelay=50ms").Process(caravan.Handle(func(_ context.Context, body string) error {
		if body == "1" && failures < 2 {
			failures++
			return errors.New("not yet")
		}
		return nil
	})).To("mock:out"))
	for _, body := range numbers(4) {
		r.MustSend(uri, body)
	}
	r.Start()
	r.Await("out", 4)
	wantTexts(t, r, numbers(4)...)
}

func (d Driver) testBrokerKill(t *testing.T) {
	private := services.Private(t, d.Kind)
	uri := d.queue() + Login(private.Broker)
	r := New(t, d.New(), route.From(uri).To("mock:out"))
	r.MustSend(uri, "before")
	private.Kill()

	r.Start()
	r.AwaitProblem("connection refused")
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		if err := r.Send(t.Context(), uri+"&sendTimeout="+(3*patience).String(), "during"); err != nil {
			t.Error(err)
		}
	})
	restart := func() {
		if err := private.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	restart()
	t.Cleanup(func() { t.Logf("what arrived: %q", r.Texts("out")) })
	sending.Wait() // it has longer than Await does, and only then is a missing message a lost one
	r.Await("out", 2)
	wantTexts(t, r, "before", "during")

	// This time the kill cuts connections that are in use.
	r.Until("the route has recovered", func() bool { return r.Problems() == "" })
	private.Kill()
	r.Until("the loss shows", func() bool { return r.Problems() != "" })
	restart()
	r.MustSend(uri, "after")
	r.Until("the last message comes", func() bool { return slices.Contains(r.Texts("out"), "after") })
}

func wantTexts(t *testing.T, r *Rig, want ...string) {
	t.Helper()
	if got := r.Texts("out"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
