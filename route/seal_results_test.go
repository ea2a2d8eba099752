package route_test

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

// fetching has a branch that must run once, and gives the result. The step after it fails during the outage.
func fetching(down *outage, result route.Expression) *route.Route {
	return route.From("direct:fetch").
		Multicast(route.Do().To("mock:other"), route.Do().To("mock:fetched").SetBody(result)).
		Process(down.Process).To("mock:posted")
}

func TestResultsOfBranchesReachTheReplayAndNotTheChannel(t *testing.T) {
	for name, from := range map[string]func() *route.Route{
		"of an input": func() *route.Route { return route.From("tray:in").To("direct:fetch") },
		"of a part":   func() *route.Route { return inSplit(route.From("tray:in"), route.Do().To("direct:fetch")) },
		"in the progress of a split": func() *route.Route {
			return route.From("tray:in").To("direct:parts")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				down := &outage{}
				fetch := route.From("direct:fetch").
					Multicast(route.Do().Process(down.Process), route.Do().To("mock:fetched").SetBody(route.Constant(token))).To("mock:posted")
				r := newQueueRig(t, "a", parking(), from(), fetch.ErrorHandler(route.NoErrorHandler()),
					inSplit(route.From("direct:parts").ErrorHandler(route.NoErrorHandler()), route.Do().To("direct:fetch")))
				r.runUntilEnd()
				wantSealed(t, r.onlyEntry("failed"))

				down.over.Store(true)
				r.replayAll()
				r.wantBodies("fetched", "a")
				r.wantBodies("posted", token)
			})
		})
	}
}

func TestRowsOfCommittedStatementsReachTheReplayAndNotTheChannel(t *testing.T) {
	st, err := sqlite.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	down, options := &outage{}, []route.Option{route.WithComponents(queue.New(), sql.New())}
	r := newRigOn(t, st, &tray{body: "a"}, options, parking(), route.From("tray:in").
		Transacted(route.Do().To("sql:INSERT INTO cards VALUES ('"+token+"') RETURNING pin?outputType=SelectOne")).
		Process(down.Process).To("mock:posted"))
	if err := r.Send(t.Context(), "sql:CREATE TABLE cards (pin TEXT UNIQUE)", nil); err != nil {
		t.Fatal(err)
	}
	if _, err := r.once(); err != nil {
		t.Fatal(err)
	}
	for entry := range r.operator().Report(t.Context(), "failed") {
		wantSealed(t, entry)
	}

	down.over.Store(true)
	if _, err := r.operator().RetryAll(t.Context(), retry.Filter{Queue: "failed"}); err != nil {
		t.Fatal(err)
	}
	if _, err := r.once(); err != nil {
		t.Fatal(err)
	}
	r.wantBodies("posted", token)
}

// twoStates returns engines that share their queues and nothing else. The first has an input.
func twoStates(t *testing.T, routes func() []route.Definition) (first, second *rig) {
	one, other := memory.New(), memory.New()
	t.Cleanup(func() { _, _ = one.Close(), other.Close() })
	options := []route.Option{route.WithComponents(queue.New(queue.WithStore(one.Retries())))}
	return newRigOn(t, one, &tray{body: "a"}, options, routes()...), newRigOn(t, other, &tray{}, options, routes()...)
}

func TestEngineThatCannotOpenResultsRunsNothingAndKeepsTheLetter(t *testing.T) {
	for name, handler := range map[string]func() *route.ErrorHandler{
		"dead letter": parking,
		"retry":       func() *route.ErrorHandler { return route.ChannelRetry("queue:again", "queue:failed") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				down := &outage{}
				routes := func() []route.Definition {
					return []route.Definition{handler(), route.From("tray:in").To("mock:began").To("direct:fetch"), fetching(down, route.Constant(token))}
				}
				r, other := twoStates(t, routes)
				r.runUntilEnd()()

				down.over.Store(true)
				halt := other.runUntilEnd()
				r.replayAll()
				time.Sleep(time.Minute)
				wantText(t, r.onlyEntry("failed").LastError, "caravan.sealSecret")
				r.editAndReplay(retry.Correction{Headers: map[string]any{"try": "harder"}})
				other.wantBodies("began")
				halt()

				r = r.with(withQueues(), routes()...)
				r.runUntilEnd()
				r.replayAll()
				r.wantBodies("posted", token)
			})
		})
	}
}

func TestLetterWithoutResultsNeedsNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		r, other := twoStates(t, func() []route.Definition {
			return []route.Definition{parking(), inSplit(route.From("tray:in"), route.Do().To("mock:part")).To("direct:fetch"), fetching(down, route.Body())}
		})
		r.runUntilEnd()()

		down.over.Store(true)
		other.runUntilEnd()
		r.replayAll()
		other.wantBodies("part")
		other.wantBodies("fetched")
		other.wantBodies("posted", "a")
	})
}

func TestLargestSealedResultFitsInALetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, result := &outage{}, strings.Repeat("x", 20<<10)
		r := newQueueRig(t, "a", parking(), route.From("tray:in").To("direct:fetch"), fetching(down, route.Constant(result)))
		r.runUntilEnd()
		down.over.Store(true)
		r.replayAll()
		r.wantBodies("fetched", "a")
		r.wantBodies("posted", result)
	})
}
