package queue_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
)

// A forgetful store loses each outcome, as a crash just before it does, until it is mended.
type forgetful struct {
	retry.Store
	mended atomic.Bool
}

func (s *forgetful) Settle(ctx context.Context, outcomes []retry.Outcome) ([]retry.Key, error) {
	if !s.mended.Load() {
		return nil, errDown
	}
	return s.Store.Settle(ctx, outcomes)
}

func (r *rig) replayAll() {
	r.Helper()
	_, err := r.operator.RetryAll(r.Context(), retry.Filter{Queue: "failed"})
	r.must(err)
	r.sleep(time.Hour)
}

func TestAnEntryThatIsNotSettledAfterItsLetterDoesNotRunAgain(t *testing.T) {
	for name, lost := range map[string]string{"the entry": "in", "its retry": "again"} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(r *rig) {
				store := &forgetful{Store: r.state.Retries()}
				r.options = []queue.Option{queue.WithStore(store)}
				var isUp atomic.Bool
				var posted atomic.Int32
				routes := func() []route.Definition {
					return []route.Definition{route.ChannelRetry("queue:again", "queue:failed").RetryDelay(time.Minute),
						route.From("queue:in").Process(func(context.Context, *caravan.Exchange) error {
							if !isUp.Load() {
								return errDown
							}
							posted.Add(1)
							return nil
						})}
				}
				store.mended.Store(lost == "again")
				_, stop := r.start(routes()...)
				if r.send("queue:in", "a"); lost == "again" {
					store.mended.Store(false)
					r.sleep(61 * time.Second)
				}
				isUp.Store(true)
				stop()

				store.mended.Store(true)
				r.start(routes()...)
				r.sleep(time.Hour)
				if r.replayAll(); posted.Load() != 1 {
					t.Errorf("it was posted %d times", posted.Load())
				}
			})
		})
	}
}

func TestAnEntryThatAStopHandsBackRemembersItsDeadLetters(t *testing.T) {
	inFakeTime(t, func(r *rig) {
		routes := func(wait time.Duration) []route.Definition {
			return []route.Definition{route.DeadLetterChannel("queue:failed"), route.From("direct:tap").Process(r.shop),
				route.From("queue:in").WireTap("direct:tap").Delay(route.Constant(wait))}
		}
		r.fail("a", errDown)
		_, stop := r.start(routes(time.Hour)...)
		r.send("queue:in", "a")
		r.wantCalls("a@0s")
		stop()

		r.fail("a", nil)
		r.start(routes(0)...)
		r.sleep(time.Minute)
		r.wantCalls()
		r.replayAll()
		r.wantCalls("a@1m0s")
	})
}

func TestAClausesRowsAreCommittedOnceWithAPartThatIsParked(t *testing.T) {
	onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
		l := newLedger(t, newEngine(), func(l *ledger) *route.Route {
			return route.From("queue:in").
				OnException(route.OnException().To("sql:INSERT INTO posted VALUES ('reported')")).
				Transacted(route.Do().Split(route.Lines(), l.post()))
		})
		must(t, l.Send(t.Context(), "queue:in", "a\nbad\nc"))
		l.runOnce()
		l.replayAll(1)
		l.wantRows(4, 1)
	})
}

// A doubtful store stores its first dead letter, and then reports an error.
type doubtful struct {
	retry.Store
	failed atomic.Bool
}

func (s *doubtful) Add(ctx context.Context, m retry.Message) (bool, error) {
	added, err := s.Store.Add(ctx, m)
	if m.Queue == "failed" && !s.failed.Swap(true) {
		return false, errDown
	}
	return added, err
}

func TestAPartWhoseDeadLetterIsInDoubtGetsOneRow(t *testing.T) {
	st := openSQLite(t)
	defer st.Close()
	engine := route.NewEngine(st, route.WithComponents(queue.New(queue.WithStore(&doubtful{Store: st.Retries()})), sql.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	l := newLedger(t, engine, func(l *ledger) *route.Route {
		check := caravan.Handle(func(_ context.Context, line string) error {
			if l.isDown && line == "bad" {
				return errDown
			}
			return nil
		})
		return route.From("queue:in").Transacted(route.Do().Split(route.Lines(), route.Do().Process(check).To("sql:INSERT INTO posted VALUES (:#${body})")))
	})
	must(t, l.Send(t.Context(), "queue:in", "a\nb\nc\nbad\nd"))
	if _, err := l.RunOnce(t.Context()); err == nil {
		t.Fatal("the input was settled")
	}
	l.isDown = false
	l.runOnce()
	l.wantRows(4, 0)
	l.replayAll(1)
	l.wantRows(5, 1)
}

func TestAPartThatIsRefusedAmongOthersGoesToItsLetterOnce(t *testing.T) {
	for name, options := range map[string][]route.TransactedOption{"in groups": nil, "in a single commit": {route.SingleCommit()}} {
		t.Run(name, func(t *testing.T) {
			st := openSQLite(t)
			defer st.Close()
			engine := route.NewEngine(st, route.WithComponents(queue.New(queue.WithStore(&doubtful{Store: st.Retries()})), sql.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
			l := newLedger(t, engine, func(*ledger) *route.Route {
				return route.From("queue:in").Transacted(route.Do().Split(route.Lines(), route.Do().To("sql:INSERT INTO posted VALUES (:#${body})")), options...)
			})
			must(t, l.Send(t.Context(), "sql:CREATE TRIGGER refuse BEFORE INSERT ON posted WHEN new.name = 'bad' BEGIN SELECT raise(abort, 'no'); END", nil))
			must(t, l.Send(t.Context(), "queue:in", strings.Repeat(strings.Repeat("a\n", 20)+"bad\n", 2)+"z"))
			if _, err := l.RunOnce(t.Context()); err == nil {
				t.Fatal("the input was settled")
			}
			must(t, l.Send(t.Context(), "sql:DROP TRIGGER refuse", nil))
			l.runOnce()
			l.wantRows(41, 0)
			l.replayAll(2)
			l.wantRows(43, 2)
		})
	}
}
