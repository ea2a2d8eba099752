package route_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

// runFor runs the engine, stops it after d, and returns how long the stop took.
func (r *rig) runFor(d time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	defer cancel()
	start := time.Now()
	err := r.Run(ctx)
	return time.Since(start) - d, err
}

func TestStoppingIsNotFailing(t *testing.T) {
	for name, test := range map[string]struct {
		step    caravan.Processor
		takes   time.Duration
		outcome caravan.Outcome
	}{
		"work within the grace period ends": {sleep(10 * time.Second), 9 * time.Second, caravan.Completed},
		"longer work is cancelled":          {sleep(time.Hour), route.DefaultGracePeriod, caravan.Interrupted},
		"a backoff ends at once":            {broken(errDown).Process, 0, caravan.Interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, route.DeadLetterChannel("mock:dead").MaximumRedeliveries(1).RedeliveryDelay(10*time.Minute),
					route.From("tray:in").Split(route.Lines(), route.Do().Process(test.step)))
				r.tray.body = "x"

				took, err := r.runFor(time.Second)

				equal(t, "stop", []any{took, err, r.tray.last.Outcome}, []any{test.takes, nil, test.outcome})
				equal(t, "problems", len(r.Health()["tray:in"].Problems), 0)
				r.wantBodies("dead")
			})
		})
	}
}

func TestASplitThatIsStoppedGoesOnFromThereAtTheNextStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).with([]route.Option{route.WithGracePeriod(2 * time.Second)},
			route.From("tray:in").Split(route.Lines(), route.Do().Process(sleep(time.Second)).To("mock:parts")))
		r.tray.body = numberText(10)

		if _, err := r.runFor(1500 * time.Millisecond); err != nil {
			t.Fatal(err)
		}
		r.wantBodies("parts", numbers(3)...)

		if _, err := r.once(); err != nil {
			t.Fatal(err)
		}
		r.wantBodies("parts", numbers(10)...)
	})
}

func TestRunDoesNotHangOnAStepThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		r := newRig(t, route.From("tray:in").Process(func(context.Context, *caravan.Exchange) error {
			<-stuck
			return nil
		}).To("mock:next"))
		r.tray.body = "x"

		_, err := r.runFor(time.Second)

		wantError(t, err, nil, "ignores its context")
		close(stuck)
		synctest.Wait()
		r.wantBodies("next")
	})
}

func TestAStopDrainsSendsAndRefusesNewOnesFromOutside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Add(route.From("direct:in").Process(sleep(5 * time.Second)).Process(func(ctx context.Context, _ *caravan.Exchange) error {
			return r.Send(ctx, "mock:out", "from a step")
		}))
		var early, late error
		time.AfterFunc(time.Second, func() { early = r.send("early") })
		time.AfterFunc(3*time.Second, func() { late = r.send("late") })

		took, err := r.runFor(2 * time.Second)
		synctest.Wait()

		equal(t, "stop", []any{took, err, early}, []any{4 * time.Second, nil, nil})
		wantError(t, late, caravan.ErrInterrupted, "stopping")
		r.wantBodies("out", "from a step")
	})
}

func TestAnEngineRunsOnlyOnceAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.From("direct:in").To("mock:out"))
		var second error
		var during route.Health
		time.AfterFunc(time.Second, func() {
			_, second = r.once()
			during = r.Health()["direct:in"]
		})
		if _, err := r.runFor(time.Minute); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()

		wantError(t, second, nil, "already running")
		equal(t, "healthy during, and after", []bool{during.OK(), r.Health()["direct:in"].OK()}, []bool{true, false})
	})
}

func TestAFailedInputIsLoggedCountedAndShownUntilItSucceeds(t *testing.T) {
	r := newRig(t, route.From("tray:in").RouteID("in").Process(failing(errDown).Process))
	r.tray.body = "x"

	report, err := r.once()
	wantError(t, err, errDown, "route in: input: ")
	equal(t, "first report", report.String(), "in: 1 failed")
	wantError(t, r.Health()["in"].Problems[0].Err, errDown)
	wantText(t, r.logs.String(), `level=ERROR msg="Input failed" route=in name=input`)

	report, err = r.once()
	equal(t, "second run", []any{report.String(), err, len(r.Health()["in"].Problems)}, []any{"in: 1 completed", nil, 0})
	equal(t, "totals", r.Counts().String(), "in: 1 completed, 1 failed")

	var outcomes []caravan.Outcome
	for entry, err := range r.History(t.Context()) {
		if err != nil || entry.Name != "input" || (entry.Reason != "") != (entry.Outcome == caravan.Failed) {
			t.Errorf("history has %+v, %v", entry, err)
		}
		outcomes = append(outcomes, entry.Outcome)
	}
	equal(t, "history", outcomes, []caravan.Outcome{caravan.Failed, caravan.Completed})
}

func TestHistoryIsKeptForItsRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).with([]route.Option{route.WithHistoryRetention(time.Hour)}, route.From("tray:in").To("mock:out"))
		r.tray.body = "x"
		_, _ = r.once()
		for _, want := range []int{1, 0} {
			time.Sleep(40 * time.Minute)
			entries, err := r.HistoryOf(t.Context(), "input")
			equal(t, "entries", []any{len(entries), err}, []any{want, nil})
		}
	})
}

func TestHistoryFromANewerVersionIsRefused(t *testing.T) {
	r := newRig(t)
	if err := r.state.Put(t.Context(), state.Key{Space: "history", Name: "x"}, []byte(`{"v":2,"size":"large"}`), 0); err != nil {
		t.Fatal(err)
	}
	var last error
	for _, err := range r.History(t.Context()) {
		last = err
	}
	wantError(t, last, nil, "newer version")
}

func TestListenersHearTheWholeStoryAndCannotBreakIt(t *testing.T) {
	var mu sync.Mutex
	var kinds []route.EventKind
	r := newRig(t).with([]route.Option{
		route.WithListener(func(route.Event) { panic("a bad listener") }),
		route.WithListener(func(event route.Event) {
			mu.Lock()
			defer mu.Unlock()
			kinds = append(kinds, event.Kind)
		}),
	}, route.DeadLetterChannel("mock:dead").MaximumRedeliveries(1).RedeliveryDelay(0), route.From("tray:in").Process(broken(errDown).Process))
	r.tray.body = "x"

	if _, err := r.once(); err != nil {
		t.Fatal(err)
	}

	equal(t, "events", kinds, []route.EventKind{
		route.EngineStarted, route.RouteStarted, route.StepRedelivered, route.StepFailed, route.InputEnded, route.RouteStopped, route.EngineStopped,
	})
}

// connecting is a component that counts how often it is told to disconnect.
type connecting struct{ closes int }

func (*connecting) Reference() component.Reference { return component.Reference{Scheme: "remote"} }

func (c *connecting) Close() error {
	c.closes++
	return nil
}

func TestComponentsDisconnectWhenAllWorkHasEnded(t *testing.T) {
	remote := &connecting{}
	var during []int
	r := newRig(t).with([]route.Option{route.WithComponents(remote)})
	r.Add(route.From("tray:in").Process(func(ctx context.Context, _ *caravan.Exchange) error {
		err := r.Send(ctx, "mock:out", "x")
		during = append(during, remote.closes)
		return err
	}))
	r.tray.body = "x"

	if _, err := r.once(); err != nil {
		t.Fatal(err)
	}

	equal(t, "closes during, and after", slices.Concat(during, []int{remote.closes}), []int{0, 1})
}

// A slowToSpread context ends those that are derived from it a while after its own end.
// Any context does, by as long as its goroutine is kept waiting.
type slowToSpread struct{ context.Context }

func (slowToSpread) Value(any) any { return nil }

func (c slowToSpread) AfterFunc(f func()) func() bool {
	return context.AfterFunc(c.Context, func() {
		time.Sleep(time.Second)
		f()
	})
}

func TestWhatAStopHasInterruptedIsNotStartedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts := 0
		r := newQueueRig(t, nil, route.From("queue:in").Process(func(context.Context, *caravan.Exchange) error {
			if starts++; starts > 1 {
				time.Sleep(time.Second) // or it would spin, and no time would pass
			}
			return nil
		}).Delay(route.Constant(time.Hour)))
		if err := r.Send(t.Context(), "queue:in", "a"); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		equal(t, "the run's error", r.Run(slowToSpread{ctx}), nil)
		equal(t, "starts", starts, 1)
		time.Sleep(time.Second)
	})
}
