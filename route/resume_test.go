package route_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

func ids(exchanges []*caravan.Exchange) map[string]string {
	byBody := map[string]string{}
	for _, ex := range exchanges {
		byBody[fmt.Sprint(ex.Body())] = ex.ID()
	}
	return byBody
}

func TestOnlyFailedPartsRunAgainWithTheSameIDsThoughTheRoutesChanged(t *testing.T) {
	first := newRig(t, route.OnException().OnWhen(route.Simple("${body} == 4")).Handled(true),
		route.From("tray:in").Split(route.Lines(), route.Do().To("mock:tried").Process(failOn(errDown, "1", "3", "4"))))
	first.tray.body = numberText(6)
	_, err := first.once()
	wantError(t, err, errDown)

	second := first.with(nil,
		route.From("direct:new").To("mock:unused"),
		route.From("tray:in").RouteID("renamed").Log("a new step").
			Split(route.Lines(), route.Do().To("mock:ahead"), route.SplitID("new")).
			Split(route.Lines(), route.Do().Log("another").To("mock:tried"), route.Parallel(1)))
	report, err := second.once()
	if err != nil {
		t.Fatal(err)
	}

	second.wantBodies("tried", "1", "3")
	second.wantBodies("ahead", numbers(6)...)
	equal(t, "parts", report["renamed"].Parts, caravan.PartCounts{Completed: 8, Resumed: 4})
	before := ids(first.mocks.Endpoint("tried").Received())
	equal(t, "ids", ids(second.mocks.Endpoint("tried").Received()), map[string]string{"1": before["1"], "3": before["3"]})
}

func TestIdenticalPartsAndRepeatedSplitsAllGetTheirOwnIDs(t *testing.T) {
	r := newRig(t, route.From("tray:in").To("direct:split").To("direct:split"),
		route.From("direct:split").Split(route.Lines(), route.Do().To("mock:parts")))
	r.tray.body = "same\nsame"
	if _, err := r.once(); err != nil {
		t.Fatal(err)
	}

	distinct := map[string]bool{}
	for _, part := range r.mocks.Endpoint("parts").Received() {
		distinct[part.ID()] = true
	}
	equal(t, "distinct ids", len(distinct), 4)
}

func TestProgressIsNeverAppliedToOtherContent(t *testing.T) {
	lists := [][]string{{"a", "b", "c"}, {"b", "a", "c"}}
	r := newRig(t, route.DeadLetterChannel("mock:dead"), route.From("tray:in").ErrorHandler(route.DefaultErrorHandler()).
		SetBody(route.Func(func(*caravan.Exchange) []string { return lists[0] })).
		Split(route.Body(), route.Do().Process(failOn(errDown, "b")).To("mock:parts")))
	r.tray.body = "trigger"
	_, err := r.once()
	wantError(t, err, errDown)

	lists = lists[1:]
	_, err = r.once()

	wantError(t, err, nil, "the body differs", "parts 1, 3 finished")
	r.wantBodies("parts", "a", "c")
}

// Whatever fails, and however the splits nest, each item goes through exactly once.
func TestNestedSplitsDeliverEachItemOnceOverAnyNumberOfTurns(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		failures := map[string]int{}
		var lines, want []string
		for row := range rapid.IntRange(1, 8).Draw(rt, "rows") {
			var items []string
			for column := range rapid.IntRange(1, 5).Draw(rt, "columns") {
				item := fmt.Sprintf("%d.%d", row, column)
				failures[item] = rapid.SampledFrom([]int{0, 0, 0, 1, 2}).Draw(rt, "failures")
				items = append(items, item)
			}
			lines, want = append(lines, strings.Join(items, ",")), append(want, items...)
		}
		options := rapid.Custom(func(rt *rapid.T) []route.SplitOption {
			return []route.SplitOption{route.Parallel(rapid.IntRange(1, 3).Draw(rt, "parallel")), route.FailureLimit(rapid.IntRange(0, 2).Draw(rt, "limit"))}
		})

		var mu sync.Mutex
		post := caravan.Handle(func(_ context.Context, item string) error {
			mu.Lock()
			defer mu.Unlock()
			if failures[item]--; failures[item] >= 0 {
				return errDown
			}
			return nil
		})
		r := newRig(t, retrying(rapid.IntRange(0, 1).Draw(rt, "redeliveries")),
			route.From("tray:in").Split(route.Lines(), route.Do().To("direct:row"), options.Draw(rt, "outer")...),
			route.From("direct:row").Split(route.Body(), route.Do().Process(post).To("mock:posted"), options.Draw(rt, "inner")...))
		r.tray.body = strings.Join(lines, "\n")

		for turn := 0; !r.tray.settled; turn++ {
			if _, err := r.once(); turn > 2*len(want) || (err == nil) != r.tray.settled {
				rt.Fatalf("turn %d: settled is %v, with error %v", turn, r.tray.settled, err)
			}
		}
		if got := slices.Sorted(slices.Values(r.bodies("posted"))); !slices.Equal(got, want) {
			rt.Fatalf("posted %v, want %v", got, want)
		}
	})
}

// A faultyJournal calls before ahead of each write, and fails with its error.
type faultyJournal struct {
	caravan.Journal
	before func() error
}

func (j faultyJournal) Write(ctx context.Context, notes ...caravan.Note) error {
	if err := j.before(); err != nil {
		return err
	}
	return j.Journal.Write(ctx, notes...)
}

func TestACrashRepeatsNoMoreThan100msOfWorkHoweverSlowTheState(t *testing.T) {
	for _, write := range []time.Duration{0, 25 * time.Millisecond, 45 * time.Millisecond, time.Second} {
		for crashAt := 200 * time.Millisecond; crashAt < 300*time.Millisecond; crashAt += 7 * time.Millisecond {
			synctest.Test(t, func(t *testing.T) {
				out := &sink{}
				r := newRig(t, route.From("tray:in").Split(route.Lines(), route.Do().Process(sleep(time.Millisecond)).Process(out.Process).To("mock:parts")))
				r.tray.body = numberText(2000)
				start := time.Now()
				r.tray.wrap = func(journal caravan.Journal) caravan.Journal {
					return faultyJournal{journal, func() error {
						if time.Sleep(write); time.Since(start) > crashAt+3*write {
							return errDown // from now on nothing reaches the disk
						}
						return nil
					}}
				}
				_, err := r.once()
				wantError(t, err, errDown, "record split progress")

				out.pending, r.tray.wrap = nil, nil
				if _, err := r.once(); err != nil {
					t.Fatal(err)
				}

				if repeats := len(r.bodies("parts")) - 2000; repeats > 100 {
					t.Errorf("with writes of %v, %d parts of 1 ms were repeated", write, repeats)
				}
				equal(t, "distinct durable parts", len(slices.Compact(slices.Sorted(slices.Values(out.durable)))), 2000)
			})
		}
	}
}

func TestProgressNeverPassesOutputThatCouldNotBeFlushed(t *testing.T) {
	out := &sink{err: errDown}
	r := newRig(t, route.DeadLetterChannel("mock:dead"), route.From("tray:in").Split(route.Lines(), route.Do().Process(out.Process)))
	r.tray.body = numberText(3)
	_, err := r.once()
	wantError(t, err, errDown)

	out.err = nil
	if _, err := r.once(); err != nil {
		t.Fatal(err)
	}

	equal(t, "durable", out.durable, numbers(3))
	r.wantBodies("dead")
}

func TestScatteredFailuresDoNotTripTheLimitWhenTheyComeAgain(t *testing.T) {
	odd := caravan.Handle(func(_ context.Context, n int) error {
		if n%2 == 1 {
			return errInvalid
		}
		return nil
	})
	r := newRig(t).with([]route.Option{route.WithLogger(slog.New(slog.DiscardHandler))},
		route.From("tray:in").Split(route.Lines(), route.Do().Process(odd)))
	r.tray.body = numberText(400)

	for _, want := range []caravan.PartCounts{{Completed: 200, Failed: 200}, {Resumed: 200, Failed: 200}} {
		report, _ := r.once()
		equal(t, "parts", report["tray:in"].Parts, want)
	}
}

func TestASharedRouteTellsItsCallersApartWhenOneOfThemIsSkipped(t *testing.T) {
	var visits []string
	step := failing(errDown)
	r := newRig(t,
		route.From("tray:in").IdempotentConsumer(route.Body(), route.Do().To("direct:shared")).Process(step.Process).To("direct:shared"),
		route.From("direct:shared").Split(route.Lines(), route.Do().To("mock:parts")).Process(func(_ context.Context, ex *caravan.Exchange) error {
			visits = append(visits, ex.Visit("send"))
			return nil
		}))
	r.tray.body = numberText(2)

	_, _ = r.once()
	_, err := r.once()

	equal(t, "error", err, nil)
	r.wantBodies("parts", "0", "1", "0", "1")
	equal(t, "distinct sends", len(slices.Compact(visits)), 2)
}

func TestAClauseTellsTheFailuresOfDifferentStepsApart(t *testing.T) {
	var visits []string
	r := newRig(t,
		route.OnException().Process(func(_ context.Context, ex *caravan.Exchange) error {
			visits = append(visits, ex.Visit("send"))
			return nil
		}),
		route.From("tray:in").Process(failing(errDown).Process).Process(broken(errInvalid).Process))
	r.tray.body = "x"

	for range 3 {
		_, _ = r.once()
	}

	equal(t, "same send as before", []bool{visits[1] == visits[0], visits[2] == visits[1]}, []bool{false, true})
}

func TestAHalfDoneSplitThatWasMovedRefusesToStartAgain(t *testing.T) {
	routes := func(first, second string, options ...route.SplitOption) []route.Definition {
		return []route.Definition{
			route.From("tray:in").To(first),
			route.From(first).To(second),
			route.From(second).Split(route.Lines(), route.Do().Process(failOn(errDown, "2")).To("mock:parts"), options...),
		}
	}
	for name, changed := range map[string][]route.Definition{
		"its route":      routes("direct:a", "direct:new"),
		"a route before": routes("direct:new", "direct:b"),
		"its id":         routes("direct:a", "direct:b", route.SplitID("new")),
	} {
		t.Run(name, func(t *testing.T) {
			first := newRig(t, routes("direct:a", "direct:b")...)
			first.tray.body = numberText(3)
			_, _ = first.once()

			second := first.with(nil, changed...)
			_, err := second.once()

			wantError(t, err, nil, "parts 1-2 went through a split that has since been moved", "Engine.Release")
			second.wantBodies("parts")
		})
	}
}

func TestProgressSeesUnexportedFields(t *testing.T) {
	type payment struct{ account string }
	payments := []payment{{"a"}, {"b"}}
	r := newRig(t, route.From("tray:in").SetBody(route.Func(func(*caravan.Exchange) []payment { return payments })).
		Split(route.Body(), route.Do().Process(failing(nil, errDown).Process)))
	r.tray.body = "trigger"
	_, _ = r.once()

	slices.Reverse(payments)
	_, err := r.once()

	wantError(t, err, nil, "the body differs")
}

func TestAClauseThatCannotResumeItsSplitDoesNotMultiplyAttempts(t *testing.T) {
	step, bodies := broken(errDown), 0
	r := newRig(t,
		route.OnException().MaximumRedeliveries(2).RedeliveryDelay(0).
			SetBody(route.Func(func(*caravan.Exchange) string { bodies++; return numberText(bodies) })).
			Split(route.Lines(), route.Do().To("mock:report")),
		route.From("tray:in").Filter(route.Body(), route.Do().Process(step.Process)))
	r.tray.body = "x"

	_, _ = r.once()
	_, err := r.once()

	wantError(t, err, errDown, "cannot resume")
	equal(t, "calls", step.calls(), 6)
}
