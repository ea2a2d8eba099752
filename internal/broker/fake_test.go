package broker_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/internal/broker"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errRefused = errors.New("refused")

// A fake is a broker in memory, and the component fake: that reads it. With
// Cumulative it is like Kafka, and otherwise like AMQP.
type fake struct {
	settings broker.Settings
	retry    bool

	whileAsked func() // what is waiting

	mu       sync.Mutex
	changed  chan struct{}
	log      []*stored
	held     map[string]bool
	session  broker.Session
	down     bool
	ackErr   error
	connects int
	rounds   int // messages that were sent round
	mostOut  int // messages that were unacknowledged at once
	misacked bool
}

type stored struct {
	broker.Message
	lane       string
	out, acked bool
}

func newFake(settings broker.Settings) *fake {
	return &fake{settings: settings, changed: make(chan struct{}), held: map[string]bool{}}
}

func likeKafka() *fake { return newFake(broker.Settings{Window: 10, Ordered: true, Cumulative: true}) }
func likeAMQP() *fake  { return newFake(broker.Settings{Window: 10, Concurrency: 3}) }

func (f *fake) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

// put adds messages whose ids are their bodies.
func (f *fake) put(lane string, bodies []string, headers ...broker.Header) {
	f.change(func() {
		for _, body := range bodies {
			f.log = append(f.log, &stored{Message: broker.Message{ID: body, Body: []byte(body), Headers: headers}, lane: lane})
		}
	})
}

func (f *fake) unacknowledged() (bodies []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.log {
		if !m.acked {
			bodies = append(bodies, string(m.Body))
		}
	}
	return bodies
}

func (*fake) Reference() component.Reference { return component.Reference{Scheme: "fake"} }

func (f *fake) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	settings := f.settings
	settings.Address, settings.Connect = "fake:in", f.connect
	if f.retry {
		settings.SendRound = f.sendRound
	}
	err := endpoint.Decode(settings.Options()...)
	return broker.NewConsumer(endpoint, settings), err
}

func (f *fake) connect(_ context.Context, session broker.Session) (link broker.Link, err error) {
	f.change(func() {
		if f.connects++; f.down {
			err = errRefused
		}
		f.session = session
	})
	if f.settings.Cumulative {
		return throttled{f}, err
	}
	return fakeLink{f}, err
}

func (f *fake) sendRound(_ context.Context, deliveries []*broker.Delivery) error {
	time.Sleep(time.Millisecond)
	f.change(func() {
		for _, d := range deliveries {
			f.log, f.rounds = append(f.log, &stored{Message: d.Message, lane: d.Lane}), f.rounds+1
		}
	})
	return nil
}

type fakeLink struct{ f *fake }

func (l fakeLink) Receive(ctx context.Context) ([]*broker.Delivery, error) {
	for {
		d, changed, err := l.f.take()
		if err != nil {
			return nil, err
		} else if d != nil {
			return []*broker.Delivery{d}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (f *fake) take() (_ *broker.Delivery, changed <-chan struct{}, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down {
		return nil, nil, errRefused
	}
	f.log = slices.DeleteFunc(f.log, func(m *stored) bool { return m.acked })
	out, next := 0, (*stored)(nil)
	for _, m := range f.log {
		if m.out {
			out++
		} else if next == nil && !f.held[m.lane] {
			next = m
		}
	}
	if next == nil || !f.settings.Cumulative && out >= f.settings.Window {
		return nil, f.changed, nil
	}
	next.out, f.mostOut = true, max(f.mostOut, out+1)
	return &broker.Delivery{Message: next.Message, Lane: next.lane, Native: next}, nil, nil
}

func (l fakeLink) Ack(_ context.Context, deliveries []*broker.Delivery) (err error) {
	f := l.f
	f.change(func() {
		if err, f.ackErr = f.ackErr, nil; err != nil {
			return
		}
		for _, d := range deliveries {
			m := d.Native.(*stored)
			oldest := slices.IndexFunc(f.log, func(other *stored) bool { return other.lane == m.lane && !other.acked })
			f.misacked = f.misacked || m.acked || f.settings.Cumulative && f.log[oldest] != m
			m.acked = true
		}
	})
	return err
}

func (l fakeLink) Waiting(context.Context) (bool, error) {
	if l.f.whileAsked != nil {
		l.f.whileAsked()
	}
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	return slices.ContainsFunc(l.f.log, func(m *stored) bool { return !m.out && !m.acked && !l.f.held[m.lane] }), nil
}

func (l fakeLink) Close() {
	l.f.change(func() {
		for _, m := range l.f.log {
			m.out = false
		}
	})
}

type throttled fakeLink

func (t throttled) Receive(ctx context.Context) ([]*broker.Delivery, error) {
	return fakeLink(t).Receive(ctx)
}

func (t throttled) Ack(ctx context.Context, deliveries []*broker.Delivery) error {
	return fakeLink(t).Ack(ctx, deliveries)
}
func (t throttled) Waiting(ctx context.Context) (bool, error) { return fakeLink(t).Waiting(ctx) }
func (t throttled) Close()                                    { fakeLink(t).Close() }
func (t throttled) Hold(lane string, held bool)               { t.f.change(func() { t.f.held[lane] = held }) }

// A bench is an engine on a fake, with a log of the bodies that its steps saw.
type bench struct {
	*testing.T
	*fake
	state  *state.State
	engine *route.Engine

	seenMu sync.Mutex
	seen   []string
}

func inBubble(t *testing.T, f func() *fake, test func(b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, fake: f(), state: memory.New()}
		t.Cleanup(func() {
			_ = b.state.Close()
			if b.misacked {
				t.Error("a message was acknowledged twice, or out of order")
			}
		})
		test(b)
	})
}

func onBoth(t *testing.T, test func(b *bench)) {
	t.Run("cumulative", func(t *testing.T) { inBubble(t, likeKafka, test) })
	t.Run("individual", func(t *testing.T) { inBubble(t, likeAMQP, test) })
}

func bodyOf(ex *caravan.Exchange) string {
	body, _ := caravan.BodyAs[string](ex)
	return body
}

func (b *bench) note(_ context.Context, ex *caravan.Exchange) error {
	b.seenMu.Lock()
	defer b.seenMu.Unlock()
	b.seen = append(b.seen, bodyOf(ex))
	return nil
}

func (b *bench) from() *route.Route { return route.From("fake:in").Process(b.note) }

func (b *bench) build(routes ...*route.Route) *route.Engine {
	b.engine = route.NewEngine(b.state, route.WithComponents(b.fake, direct.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	for _, r := range routes {
		b.engine.Add(r)
	}
	return b.engine
}

func (b *bench) start(routes ...*route.Route) {
	ended, engine := make(chan error), b.build(routes...)
	go func() { ended <- engine.Run(b.Context()) }()
	b.Cleanup(func() {
		if err := <-ended; err != nil {
			b.Error(err)
		}
	})
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (b *bench) saw() []string {
	b.seenMu.Lock()
	defer b.seenMu.Unlock()
	return slices.Clone(b.seen)
}

func (b *bench) times(body string) int {
	return len(slices.DeleteFunc(b.saw(), func(other string) bool { return other != body }))
}

func (b *bench) want(what string, got []string, want ...string) {
	b.Helper()
	if !slices.Equal(got, want) {
		b.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (b *bench) healthy() bool { return b.engine.Health()["fake:in"].OK() }

func list(bodies ...string) []string { return bodies }

func numbered(prefix string, n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, prefix+strconv.Itoa(i))
	}
	return bodies
}

func refuseBad(_ context.Context, ex *caravan.Exchange) error {
	if bodyOf(ex) == "bad" {
		return errRefused
	}
	return nil
}

type flusher struct{ flush func() error }

func (f *flusher) Flush(context.Context) error { return f.flush() }
