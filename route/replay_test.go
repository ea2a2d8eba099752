package route_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/csv"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

// newQueueRig is a rig that has queues too, and must be made in a bubble.
func newQueueRig(t *testing.T, body any, definitions ...route.Definition) *rig {
	st := memory.New()
	t.Cleanup(func() { _ = st.Close() })
	return newRigOn(t, st, &tray{body: body}, withQueues(), definitions...)
}

func withQueues() []route.Option { return []route.Option{route.WithComponents(queue.New())} }

// runUntilEnd runs the engine until the test ends, and waits until it is idle.
func (r *rig) runUntilEnd() (halt func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			r.t.Error(err)
		}
	})
	halt = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(halt)
	synctest.Wait()
	return halt
}

func (r *rig) operator() *retry.Operator { return retry.NewOperator(r.state.Retries(), r.state) }

func (r *rig) entries(queue string) (entries []retry.Entry) {
	r.t.Helper()
	synctest.Wait()
	for entry, err := range r.operator().Report(r.t.Context(), queue) {
		if err != nil {
			r.t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

func (r *rig) onlyEntry(queue string) retry.Entry {
	r.t.Helper()
	entries := r.entries(queue)
	if len(entries) != 1 {
		r.t.Fatalf("queue %s has %d open entries, want 1\n%s", queue, len(entries), r.logs)
	}
	return entries[0]
}

func (r *rig) replayAll() {
	r.t.Helper()
	synctest.Wait()
	if _, err := r.operator().RetryAll(r.t.Context(), retry.Filter{Queue: "failed"}); err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

func (r *rig) editAndReplay(c retry.Correction) {
	r.t.Helper()
	r.editAndReplayIn("failed", c)
}

func (r *rig) editAndReplayIn(queue string, c retry.Correction) {
	r.t.Helper()
	if err := r.operator().EditAndRetry(r.t.Context(), r.onlyEntry(queue).Key, c); err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

func (r *rig) ids(endpoint string) (ids []string) {
	for _, ex := range r.mocks.Endpoint(endpoint).Received() {
		ids = append(ids, ex.ID())
	}
	return ids
}

// An outage fails some bodies, or all, until it is over.
type outage struct {
	bodies []string
	over   atomic.Bool
}

func (o *outage) Process(ctx context.Context, ex *caravan.Exchange) error {
	switch {
	case o.over.Load():
		return nil
	case o.bodies == nil:
		return errDown
	}
	return failOn(errDown, o.bodies...)(ctx, ex)
}

func parking() *route.ErrorHandler { return route.DeadLetterChannel("queue:failed") }

func TestReplayEntersTheRouteThatTheMessageStartedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		r := newQueueRig(t, "a", parking(),
			route.From("tray:in").To("mock:before").SetBody(route.Simple("${body}!")).To("direct:post"),
			route.From("direct:post").Process(down.Process).To("mock:after"))
		r.runUntilEnd()

		entry := r.onlyEntry("failed")
		equal(t, "status", entry.Status, retry.Parked)
		equal(t, "route", entry.Route, "direct:post")
		wantText(t, entry.LastError, "down")
		equal(t, "source settled", r.tray.settled, true)

		down.over.Store(true)
		r.replayAll()
		r.wantBodies("after", "a!")
		equal(t, "ids", r.ids("before"), []string{"id", "id"})
		equal(t, "open entries", len(r.entries("failed")), 0)
		for _, name := range []string{caravan.HeaderOrigin, caravan.HeaderCause, caravan.HeaderRedeliveryCounter} {
			equal(t, name, r.only("after").Header(name), nil)
		}
		wantError(t, r.operator().Retry(t.Context(), entry.Key), retry.ErrDone)
	})
}

func TestReplayOfAPartRunsThatPartAloneAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{bodies: []string{"b"}}
		routes := []route.Definition{parking(), route.From("tray:in").
			SetHeader(caravan.HeaderFileName, route.Constant("x.txt")).SetProperty("batch", route.Constant(int64(7))).
			Split(route.Lines(), route.Do().To("mock:tried").Process(down.Process).To("mock:posted")).
			To("mock:whole")}
		r := newQueueRig(t, "a\n\nb\nc", routes...)
		r.runUntilEnd()()
		first := r.mocks.Endpoint("tried").Received()[1]

		down.over.Store(true)
		r = r.with(withQueues(), routes...)
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("posted", "b")
		r.wantBodies("whole")
		again := r.only("posted")
		equal(t, "id", again.ID(), first.ID())
		equal(t, "record", again.Record(), 3)
		equal(t, "index", again.Property(caravan.PropertySplitIndex), any(1))
		equal(t, "property", again.Property("batch"), any(int64(7)))
		equal(t, "source", again.Unit().Source(), "tray:in/input")
		equal(t, "inherits its name", again.Inherits(caravan.HeaderFileName), true)
	})
}

func TestReplayThatFailsAgainStaysOneEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", parking(), route.From("tray:in").Process(failing(errDown, errInvalid).Process).To("mock:after"))
		r.runUntilEnd()
		r.replayAll()
		entry := r.onlyEntry("failed")
		equal(t, "status", entry.Status, retry.Parked)
		equal(t, "history", len(entry.History), 2)
		wantText(t, entry.LastError, "invalid")

		r.replayAll()
		r.wantBodies("after", "a")
	})
}

func TestReplayDoesNotPostAgainThePartsThatWentThrough(t *testing.T) {
	for name, test := range map[string]struct {
		steps func(post *route.Block, fail caravan.Processor) *route.Route
		want  []string
	}{
		"of the message": {func(post *route.Block, fail caravan.Processor) *route.Route {
			return route.From("tray:in").Split(route.Lines(), post).Process(fail).To("mock:after")
		}, []string{"a,b"}},
		"of a part": {func(post *route.Block, fail caravan.Processor) *route.Route {
			return route.From("tray:in").Split(route.Lines(), route.Do().Split(route.Body(), post).Process(fail).To("mock:after"))
		}, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newQueueRig(t, "a,b", parking(), test.steps(route.Do().To("mock:posted"), failing(errDown, errDown).Process))
				r.runUntilEnd()
				r.replayAll()
				r.replayAll()
				r.wantBodies("after", "a,b")
				r.wantBodies("posted", test.want...)
			})
		})
	}
}

func TestReplayIsNoDuplicateOfItsOwnFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		r := newQueueRig(t, nil, parking(), route.From("direct:in").
			IdempotentConsumer(route.Header("first"), route.Do().To("mock:first")).
			IdempotentConsumer(route.Header("second"), route.Do().Process(down.Process).To("mock:second")))
		r.runUntilEnd()
		send := func() { r.mustSend("a", route.WithHeader("first", "k"), route.WithHeader("second", "k")) }
		send()
		down.over.Store(true)
		send()
		r.wantBodies("second") // only a replay runs it again

		r.replayAll()
		r.wantBodies("first", "a")
		r.wantBodies("second", "a")
		send()
		r.wantBodies("second", "a")
	})
}

func TestReplayRepeatsNoSendToAQueueUnlessItWasEdited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, parking(),
			route.From("direct:in").To("queue:out").Process(failOn(errInvalid, "bad")).To("mock:after"))
		r.runUntilEnd()
		r.mustSend("bad", route.WithMessageID("m"), route.WithHeader("n", 1))
		r.replayAll()
		equal(t, "queued", len(r.entries("out")), 1)

		r.editAndReplay(retry.Correction{Body: "good", Headers: map[string]any{"n": 2}})
		equal(t, "queued", len(r.entries("out")), 2)
		r.wantBodies("after", "good")
		equal(t, "header", r.only("after").Header("n"), any(2))
		equal(t, "id", r.only("after").ID(), "m-r1")
	})
}

func TestEditCannotPostTheGoodRecordsTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a\nb", parking(), route.From("tray:in").
			Split(route.Lines(), route.Do().To("mock:posted")).
			Filter(route.Simple("${header.fixed} == null"), route.Do().Process(broken(errDown).Process)).To("mock:after"))
		r.runUntilEnd()
		r.editAndReplay(retry.Correction{Body: "a\nb\nc"})
		wantText(t, r.onlyEntry("failed").LastError, "the body differs")

		r.editAndReplay(retry.Correction{Body: "a\nb", Headers: map[string]any{"fixed": true}})
		r.wantBodies("posted", "a", "b")
		r.wantBodies("after", "a\nb")
	})
}

func TestSecondEditCannotPostTheRecordsOfTheFirstTwice(t *testing.T) {
	steps := func(from string) *route.Route {
		return route.From(from).Process(failOn(errorhandler.Permanent(errInvalid), "bad")).Split(route.Lines(), route.Do().To("mock:posted")).
			Validate(route.Simple("${header.fixed} != null")).To("mock:after")
	}
	for from, definitions := range map[string][]route.Definition{
		"direct:in":    {parking(), steps("direct:in")},
		"queue:failed": {steps("queue:failed?maximumAttempts=1")},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newQueueRig(t, nil, definitions...)
			r.runUntilEnd()
			if err := r.Send(t.Context(), from, "bad"); err != nil {
				t.Fatal(err)
			}
			r.editAndReplay(retry.Correction{Body: "a\nb"})
			r.editAndReplay(retry.Correction{Headers: map[string]any{"fixed": true}})
			r.wantBodies("posted", "a", "b")
			r.wantBodies("after", "a\nb")
		})
	}
}

func TestEditedEntryHasOneIDForItsRouteItsListenersAndItsOperator(t *testing.T) {
	for body, revised := range map[string]string{"bad": "-r1", "a\nb": ""} {
		synctest.Test(t, func(t *testing.T) {
			st := memory.New()
			t.Cleanup(func() { _ = st.Close() })
			var told string
			listener := route.WithListener(func(e route.Event) {
				if e.Kind == route.InputEnded {
					told = e.MessageID
				}
			})
			r := newRigOn(t, st, &tray{}, append(withQueues(), listener), route.From("queue:failed?maximumAttempts=1").
				To("mock:tried").Process(failOn(errInvalid, "bad")).Split(route.Lines(), route.Do().To("mock:posted")).Process(broken(errDown).Process))
			r.runUntilEnd()
			if err := r.Send(t.Context(), "queue:failed", body); err != nil {
				t.Fatal(err)
			}
			r.editAndReplay(retry.Correction{Headers: map[string]any{"fixed": true}})
			entry := r.onlyEntry("failed")
			built, err := r.operator().BuildForRetry(t.Context(), entry.Key, nil)
			if err != nil {
				t.Fatal(err)
			}
			want := entry.ID + revised
			equal(t, "ids", []string{r.ids("tried")[1], told, built.ID()}, []string{want, want, want})
		})
	}
}

func TestRecordThatCouldNotBeReadIsReplayedOnlyOnceEdited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a,b\n1,2,3\n", parking(), route.From("tray:in").Split(csv.New(), route.Do().To("mock:posted")))
		r.runUntilEnd()
		r.replayAll()
		wantText(t, r.onlyEntry("failed").LastError, "could not be read")
		r.wantBodies("posted")

		r.editAndReplay(retry.Correction{Body: "1,2"})
		r.wantBodies("posted", "1,2")
	})
}

func TestReplayedPartHasItsTypeAfterARestart(t *testing.T) {
	type payment struct{ Cents int }
	path := filepath.Join(t.TempDir(), "state.db")
	for _, step := range []*probe{broken(errDown), failing()} {
		st, err := sqlite.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		r := newRigOn(t, st, &tray{}, withQueues(), parking(), route.From("direct:in").Split(csv.Of[payment](), route.Do().Process(step.Process).To("mock:posted")))
		if step.always != nil {
			r.mustSend("cents\n5\n")
		} else if _, err = r.operator().RetryAll(t.Context(), retry.Filter{Queue: "failed"}); err == nil {
			r.mustRunOnce()
			equal(t, "body", r.only("posted").Body(), any(payment{5}))
		}
		if err := errors.Join(err, st.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestReplayFailsWhereItReadsAPropertyThatCouldNotBeKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", parking(), route.From("tray:in").
			SetProperty("big", route.Constant(strings.Repeat("x", 1<<20))).
			Split(route.Lines(), route.Do().Process(failing(errDown).Process).To("mock:reached").SetBody(route.Property("big")).To("mock:after")))
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("reached", "a")
		r.wantBodies("after")
		wantText(t, r.onlyEntry("failed").LastError, "the property big")
	})
}

func TestReplayToAPlaceThatIsGoneSaysSoAndKeepsTheEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", parking(), route.From("tray:in").RouteID("old").Split(route.Lines(), route.Do().Process(broken(errDown).Process)))
		r.runUntilEnd()()
		r = r.with(withQueues(), parking(), route.From("tray:in").To("mock:after"))
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("after")
		wantText(t, r.onlyEntry("failed").LastError, `route "old"`, "these routes lack")
	})
}

func TestReplaySurvivesARenamedRouteAndNewSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", parking(), route.From("tray:in").RouteID("old").Split(route.Lines(), route.Do().Process(broken(errDown).Process)))
		r.runUntilEnd()()
		r = r.with(withQueues(), parking(), route.From("tray:in").RouteID("new").To("mock:before").Split(route.Lines(), route.Do().To("mock:after")))
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("before")
		r.wantBodies("after", "a")
	})
}

func TestDeadLettersGoToTheRouteThatReadsTheirQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", route.From("tray:in").ErrorHandler(parking()).Process(broken(errDown).Process),
			route.From("queue:failed").To("mock:dead"))
		r.runUntilEnd()
		r.wantBodies("dead", "a")
		equal(t, "cause", r.only("dead").Header(caravan.HeaderCause), any("down"))
	})
}

func TestOutageIsReplayedButForWhatWasResolvedByHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		for i := range 300 {
			lines = append(lines, fmt.Sprint(i))
		}
		down := &outage{}
		r := newQueueRig(t, strings.Join(lines, "\n"), parking(), route.From("tray:in").
			Split(route.Lines(), route.Do().Process(down.Process).Process(failOn(errorhandler.Permanent(errInvalid), "7")).To("mock:posted"), route.FailureLimit(0)))
		r.runUntilEnd()
		entries := r.entries("failed")
		equal(t, "parked", len(entries), 300)
		if err := r.operator().Resolve(t.Context(), entries[0].Key); err != nil {
			t.Fatal(err)
		}

		down.over.Store(true)
		r.replayAll()
		r.wantBodies("posted", append(lines[1:7:7], lines[8:]...)...)
		equal(t, "the one left", r.onlyEntry("failed").Key, entries[7].Key)
	})
}
