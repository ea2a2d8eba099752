package route_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/seda"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

var errCrashed = errors.New("the process has died")

// A crashingStore ends the process at its first Add, before or after that is stored.
type crashingStore struct {
	retry.Store
	stores  bool
	crashed atomic.Bool
}

func (s *crashingStore) Add(ctx context.Context, m retry.Message) (bool, error) {
	if !s.crashed.Swap(true) && s.stores {
		_, _ = s.Store.Add(ctx, m)
	}
	return false, errCrashed
}

type crashingJournal struct {
	caravan.Journal
	crashed *atomic.Bool
}

func (j crashingJournal) Write(ctx context.Context, notes ...caravan.Note) error {
	if j.crashed.Load() {
		return errCrashed
	}
	return j.Journal.Write(ctx, notes...)
}

func withQueuesAndSeda(options ...queue.Option) []route.Option {
	return []route.Option{route.WithComponents(queue.New(options...), seda.New())}
}

// placesOfFailure has a route for each place at which a message can start. All of them call direct:post.
func placesOfFailure() map[string]func(uri string) *route.Route {
	post := func() *route.Block { return route.Do().To("direct:post") }
	return map[string]func(uri string) *route.Route{
		"input": func(uri string) *route.Route { return route.From(uri).To("direct:post") },
		"part":  func(uri string) *route.Route { return route.From(uri).Split(route.Lines(), post()) },
		"part of a part": func(uri string) *route.Route {
			return route.From(uri).Split(route.Lines(), route.Do().Split(route.Body(), post()))
		},
		"branch": func(uri string) *route.Route { return route.From(uri).Multicast(post(), route.Do().To("mock:other")) },
		"recipient": func(uri string) *route.Route {
			return route.From(uri).RecipientList(route.Constant("direct:post,mock:other"))
		},
		"tap": func(uri string) *route.Route { return route.From(uri).WireTap("direct:post") },
		"tap of a part": func(uri string) *route.Route {
			return route.From(uri).Split(route.Lines(), route.Do().WireTap("direct:post"))
		},
		"branch of a part": func(uri string) *route.Route {
			return route.From(uri).Split(route.Lines(), route.Do().Multicast(post(), route.Do().To("mock:other")))
		},
		"seda":       func(uri string) *route.Route { return route.From(uri).To("seda:post") },
		"transacted": func(uri string) *route.Route { return route.From(uri).Transacted(post()) },
		"transacted part": func(uri string) *route.Route {
			return route.From(uri).Split(route.Lines(), route.Do().Transacted(post()))
		},
		"part in a group": func(uri string) *route.Route {
			return route.From(uri).Transacted(route.Do().Split(route.Lines(), post()))
		},
		"part of one commit": func(uri string) *route.Route {
			return route.From(uri).Transacted(route.Do().Split(route.Lines(), post()), route.SingleCommit())
		},
	}
}

func postingRoutes(handler *route.ErrorHandler, down *outage, from *route.Route) []route.Definition {
	return []route.Definition{handler, from, route.From("seda:post").To("direct:post"), route.From("direct:post").Process(down.Process).To("mock:posted")}
}

func TestCrashAroundALetterLeavesOneOfItAndItsSourceToRun(t *testing.T) {
	handlers := map[string]func() *route.ErrorHandler{
		"dead letter": parking,
		"retry":       func() *route.ErrorHandler { return route.ChannelRetry("queue:again", "queue:failed") },
	}
	for place, from := range placesOfFailure() {
		for kind, handler := range handlers {
			for when, stores := range map[string]bool{"before": false, "after": true} {
				t.Run(place+", "+when+" its "+kind, func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						st, down := memory.New(), &outage{}
						t.Cleanup(func() { _ = st.Close() })
						store := &crashingStore{Store: st.Retries(), stores: stores}
						in := &tray{body: "a", wrap: func(j caravan.Journal) caravan.Journal { return crashingJournal{j, &store.crashed} }}
						r := newRigOn(t, st, in, withQueuesAndSeda(queue.WithStore(store)),
							postingRoutes(handler(), down, from("tray:in").Process(func(_ context.Context, ex *caravan.Exchange) error {
								ex.Unit().FlushLater(&sink{err: errCrashed}) // so that it is not settled
								return nil
							}))...)
						r.runUntilEnd()()
						equal(t, "crashed, and settled", []bool{store.crashed.Load(), in.settled}, []bool{true, false})

						down.over.Store(true)
						in.wrap = nil
						r = r.with(withQueuesAndSeda(), postingRoutes(handler(), down, from("tray:in"))...)
						r.runUntilEnd()
						time.Sleep(time.Minute)
						r.replayAll()
						r.wantBodies("posted", "a")
						equal(t, "settled", in.settled, true)
						equal(t, "open entries", len(r.entries("failed"))+len(r.entries("again")), 0)
					})
				})
			}
		}
	}
}

func TestCopyThatIsADeadLetterDoesNotRunAgainWithItsMessage(t *testing.T) {
	for place, from := range placesOfFailure() {
		if place == "input" || place == "transacted" {
			continue
		}
		for _, source := range []string{"tray:in", "direct:in"} {
			t.Run(place+" of "+source, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					st, down := memory.New(), &outage{}
					t.Cleanup(func() { _ = st.Close() })
					r := newRigOn(t, st, &tray{body: "a"}, withQueuesAndSeda(),
						postingRoutes(parking(), down, from(source).Process(failing(errInvalid).Process).To("mock:after"))...)
					if r.runUntilEnd(); source == "direct:in" {
						r.mustSend("a")
					}
					equal(t, "dead letters", len(r.entries("failed")), 2)

					down.over.Store(true)
					r.replayAll()
					r.wantBodies("posted", "a")
					r.wantBodies("after", "a")
				})
			})
		}
	}
}

func TestReplayOfAPartPassesOverItsBranchThatIsADeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		r := newQueueRig(t, "a", parking(), route.From("tray:in").Split(route.Lines(), route.Do().
			Multicast(route.Do().Process(down.Process).To("mock:posted"), route.Do().To("mock:other")).
			Process(down.Process).To("mock:after")))
		r.runUntilEnd()
		down.over.Store(true)
		r.replayAll()
		r.wantBodies("posted", "a")
		r.wantBodies("after", "a")
	})
}

func TestMessageWhoseLetterIsRefusedRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		routes := func() []route.Definition {
			return postingRoutes(route.DeadLetterChannel("queue:failed?size=1&blockTimeout=0"), down, route.From("tray:in").To("direct:post"))
		}
		st := memory.New()
		t.Cleanup(func() { _ = st.Close() })
		if _, err := st.Retries().Add(t.Context(), retry.Message{Key: retry.Key{Queue: "failed", ID: "other"}, Status: retry.Parked}); err != nil {
			t.Fatal(err)
		}
		r := newRigOn(t, st, &tray{body: "a"}, withQueuesAndSeda(), routes()...)
		r.runUntilEnd()()
		wantError(t, r.tray.last.Err, errDown, "is full")

		down.over.Store(true)
		r = r.with(withQueuesAndSeda(), routes()...)
		r.runUntilEnd()
		r.wantBodies("posted", "a")
	})
}

func TestLetterThatIsSentAfterACrashTellsOfTheFirstFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memory.New()
		t.Cleanup(func() { _ = st.Close() })
		routes := func() []route.Definition {
			return []route.Definition{parking().MaximumRedeliveries(2).RedeliveryDelay(0), route.From("tray:in").
				OnCompletion(route.OnCompletion().OnFailureOnly().To("direct:told")).To("mock:tried").Process(broken(errDown).Process),
				route.From("direct:told").To("mock:told")}
		}
		r := newRigOn(t, st, &tray{body: "a"}, withQueuesAndSeda(queue.WithStore(&crashingStore{Store: st.Retries()})), routes()...)
		r.runUntilEnd()()

		r = r.with(withQueues(), routes()...)
		r.runUntilEnd()
		r.wantBodies("tried")
		r.wantBodies("told", "a")
		entry := r.onlyEntry("failed")
		equal(t, "the failure", []any{entry.LastError, entry.Attempts, r.tray.last.Outcome}, []any{"down", 3, caravan.DeadLettered})
	})
}

func TestNotesOnLettersGoOnceTheirPartsAreRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		most := 0
		count := func(ctx context.Context, ex *caravan.Exchange) error {
			time.Sleep(10 * time.Millisecond)
			notes, err := ex.Unit().Journal().List(ctx, "letter/")
			most = max(most, len(notes))
			return err
		}
		r := newQueueRig(t, strings.Repeat("a\n", 90), parking(),
			route.From("tray:in").Split(route.Lines(), route.Do().Process(count).Process(broken(errDown).Process)))
		r.runUntilEnd()
		time.Sleep(time.Minute)
		if equal(t, "dead letters", len(r.entries("failed")), 90); most == 0 || most > 10 {
			t.Errorf("the journal had up to %d notes", most)
		}
	})
}

// An echo is a broker's retry channel that has each message twice.
type echo struct{ sent chan *caravan.Exchange }

func (*echo) Reference() component.Reference { return component.Reference{Scheme: "echo"} }

func (*echo) Address() string { return "echo:again" }

func (*echo) NewProducer(*component.Endpoint) (caravan.Processor, error) { return nil, errInvalid }

func (e *echo) NewRetryChannel(endpoint *component.Endpoint) (caravan.Processor, component.Consumer, error) {
	return func(_ context.Context, ex *caravan.Exchange) error {
		input := caravan.Input{ID: ex.Visit(endpoint.Step)}
		e.sent <- caravan.NewUnit(input).NewExchange(ex.Message())
		e.sent <- caravan.NewUnit(input).NewExchange(ex.Message())
		return nil
	}, e, endpoint.Decode()
}

func (e *echo) Consume(ctx context.Context, intake component.Intake) {
	for {
		select {
		case ex := <-e.sent:
			intake.Deliver(ctx, ex)()
		case <-intake.Stopping():
			return
		}
	}
}

func TestRetryThatABrokerHasTwiceRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memory.New()
		t.Cleanup(func() { _ = st.Close() })
		r := newRigOn(t, st, &tray{}, []route.Option{route.WithComponents(&echo{make(chan *caravan.Exchange, 10)})},
			route.ChannelRetry("echo:again", "mock:dead").MaximumAttempts(2),
			route.From("direct:in").Process(failing(errDown, errDown, nil, errDown).Process).To("mock:posted"))
		r.runUntilEnd()
		r.mustSend("a", route.WithMessageID("m"))
		time.Sleep(time.Second)
		r.wantBodies("posted", "a")

		r.mustSend("again, on purpose", route.WithMessageID("m"))
		time.Sleep(time.Second)
		r.wantBodies("posted", "a", "again, on purpose")
		r.wantBodies("dead")
	})
}

func TestCauseOfAStrayRetryIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, route.ChannelRetry("queue:again", "mock:dead"), route.From("direct:in").To("mock:out"))
		r.runUntilEnd()
		if err := r.Send(t.Context(), "queue:again", "a", route.WithHeader(caravan.HeaderOrigin, "route:"+strings.Repeat("x", 10_000))); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		cause, _ := r.only("dead").Header(caravan.HeaderCause).(string)
		equal(t, "length", len(cause), 2<<10+len("…"))
	})
}
