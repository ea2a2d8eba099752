package inbox_test

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

// Time in a bubble starts on Saturday 1 January 2000, at midnight UTC.
func waitUntil(day, hour, minute int) {
	wait(time.Until(time.Date(2000, time.January, day, hour, minute, 0, 0, time.UTC)))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wantRefusal(err error, mention string) {
	w.t.Helper()
	if err == nil {
		w.t.Fatalf("no error, where one should mention %q", mention)
	}
	w.wantMention(err.Error(), mention)
}

func (w *world) duringBankHours() *route.Engine {
	return w.engine(from("delay=10m").RouteID("r").PollDuring("* 6-17 * * MON-FRI", "America/New_York").Process(w.take))
}

func TestAServerIsPolledOnlyInItsOwnOpeningHours(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("weekend", "weekend")
		w.start(w.duringBankHours())

		waitUntil(3, 10, 59)
		w.want("calls before Monday 06:00 in New York", w.takeCalls(), map[string]int{})
		waitUntil(3, 11, 1)
		w.wantTaken("weekend")

		waitUntil(3, 23, 0)
		w.takeCalls()
		w.put("night", "night")
		waitUntil(4, 10, 59)
		w.want("calls in the night", w.takeCalls(), map[string]int{})
		waitUntil(4, 11, 1)
		w.wantTaken("weekend", "night")
	})
}

func TestPollNowFetchesALateFileOffScheduleAndThenRests(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		e := w.duringBankHours()
		w.wantRefusal(e.PollNow("r"), "not running")
		w.start(e)
		w.put("late", "late")

		w.must(e.PollNow("r"))
		wait(10 * time.Second)
		w.wantTaken("late")

		w.takeCalls()
		wait(time.Hour)
		w.want("later calls", w.takeCalls(), map[string]int{})
	})
}

func TestRunOnceDrainsTheFolderWhateverTheSchedule(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.want("completed", w.once(w.duringBankHours()).Completed, int64(1))
	})
}

func TestPollsNeverOverlapHoweverOftenTheyAreAskedFor(t *testing.T) {
	inWorld(t, func(w *world) {
		e := w.whole("readLock=none&delay=1h")
		var listing, overlaps, polls atomic.Int32
		w.setGate(func(c call, do func() error) error {
			if c.path == "/in" {
				polls.Add(1)
				overlaps.Add(listing.Add(1) - 1)
				defer listing.Add(-1)
				time.Sleep(time.Minute)
			}
			return do()
		})
		w.start(e)

		for range 10 {
			w.must(e.PollNow("r"))
			wait(time.Second)
		}
		wait(30 * time.Minute)

		w.want("polls and overlaps", []int32{polls.Load(), overlaps.Load()}, []int32{2, 0})
	})
}

func TestAPauseLetsTheRunningFileFinishAndStartsNoOther(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "b", "b")
		e := w.whole("")
		w.on("a", func() error {
			err := e.Pause("r")
			time.Sleep(time.Minute)
			return err
		})
		w.start(e)

		wait(time.Hour)
		w.wantFiles(".camel/a", "b")
		w.want("paused, and OK", []bool{e.Health()["r"].Paused, e.Health()["r"].OK()}, []bool{true, false})
		w.wantRefusal(e.PollNow("r"), "paused")

		w.must(e.Resume("r"))
		wait(time.Minute)
		w.wantTaken("a", "b")
		w.wantRefusal(e.Pause("rr"), `did you mean "r"?`)
	})
}

func TestStatusShowsTheLastPollTheLastFileAndWhatWaits(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("failing", "bad", "failing.go", "", "good", "good", "good.go", "", "unmarked", "x")
		w.failOn("bad")
		e := w.whole("doneFileName=${file:name}.go")
		start := time.Now()
		w.start(e)
		wait(time.Minute)
		w.put("newer", "x")
		wait(time.Second)

		health := e.Health()["r"]
		w.want("backlog", health.Backlog, component.Backlog{Waiting: 2, Retrying: 1, Oldest: "failing", OldestSince: start})
		w.want("last input", []any{health.LastInput.Name, health.LastInput.Outcome}, []any{"failing", caravan.Failed})

		w.refuse("", "/in")
		wait(time.Hour)
		if since := time.Since(e.Health()["r"].LastPoll); since < time.Hour || since > time.Hour+time.Second {
			t.Errorf("the last good poll was %v ago", since)
		}
	})
}

func TestStatusCountsTheFilesThatArePutAsideAsFailed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "bad", "b", "bad")
		w.failOn("bad")
		e := w.whole("moveFailed=.error")
		w.start(e)
		wait(2 * time.Minute)
		w.want("backlog", e.Health()["r"].Backlog, component.Backlog{Parked: 2})

		w.remove(".error/a")
		wait(2 * time.Minute)
		w.want("backlog", e.Health()["r"].Backlog, component.Backlog{Parked: 1})
	})
}

func TestTheHistoryTellsWhatBecameOfLastTuesdaysFile(t *testing.T) {
	inWorld(t, func(w *world) {
		waitUntil(4, 6, 0)
		w.put("pay", "one\ntwo\n", "other", "x")
		w.once(w.byLine("readLock=none"))
		checksum, _ := caravan.Checksum("one\ntwo\n")
		then := time.Now()

		waitUntil(11, 0, 0)
		entries, err := w.byLine("").HistoryOf(w.t.Context(), "pay")
		w.must(err)
		w.want("entries", len(entries), 1)
		got := entries[0]
		w.want("entry", []any{got.Size, got.Checksum, got.Outcome, got.Parts.Completed, got.Ended.Sub(then).Abs() < time.Second, got.Started.After(got.Ended)},
			[]any{int64(8), checksum, caravan.Completed, int64(2), true, false})
	})
}

// expecting returns an instance that wants pay-*.ach by 06:00 UTC each day, and counts its alarms.
func (w *world) expecting(alarms *atomic.Int32) *route.Engine {
	st := state.New(connection{w.db, w.pass, true})
	w.t.Cleanup(func() { _ = st.Close() })
	e := route.NewEngine(st, route.WithComponents(w), route.WithLogger(slog.New(slog.NewTextHandler(w, nil))),
		route.WithListener(func(event route.Event) {
			if event.Kind == route.ArrivalMissed {
				alarms.Add(1)
			}
		}))
	e.Add(from("delay=1m").RouteID("r").IdempotentConsumer(route.FileNameAndHash(), route.Do().Process(w.take)).
		ExpectArrival(route.Arrival{Name: "pay-*.ach", By: "0 6 * * *", Zone: "UTC", Within: 6 * time.Hour}))
	return e
}

func TestAFileThatNeverComesRaisesOneAlarmAmongAllInstances(t *testing.T) {
	inWorld(t, func(w *world) {
		var alarms atomic.Int32
		first, second := w.expecting(&alarms), w.expecting(&alarms)
		w.start(first)
		w.start(second)
		const problem = "arrival pay-*.ach by 0 6 * * *"

		w.put("unrelated.txt", "x")
		waitUntil(1, 5, 59)
		w.want("alarms before the deadline", alarms.Load(), int32(0))
		waitUntil(1, 9, 0)
		w.want("alarms", alarms.Load(), int32(1))
		w.wantProblems(first, problem)
		w.wantProblems(second, problem)
		w.wantMention(w.logged(), "no pay-*.ach arrived in the 6h0m0s before 2000-01-01T06:00:00Z")

		w.put("pay-1.ach", "late")
		waitUntil(1, 9, 5)
		w.wantProblems(first)
		w.wantProblems(second)

		waitUntil(2, 6, 1)
		w.want("alarms, as the late file does not count for the next day", alarms.Load(), int32(2))
	})
}

func TestARestartNeitherRaisesNorHidesAnAlarm(t *testing.T) {
	inWorld(t, func(w *world) {
		var alarms atomic.Int32
		w.put("pay-1.ach", "on time")
		stop := w.start(w.expecting(&alarms))
		waitUntil(1, 5, 0)
		stop()
		stop = w.start(w.expecting(&alarms))
		waitUntil(1, 7, 0)
		stop()
		w.want("alarms", alarms.Load(), int32(0))

		waitUntil(2, 7, 0)
		w.onceFails(w.expecting(&alarms), "no pay-*.ach arrived")
		w.want("alarms after a deadline that passed while nothing ran", alarms.Load(), int32(1))
	})
}

func TestRetriesOfAnOldFileAreNoArrival(t *testing.T) {
	inWorld(t, func(w *world) {
		var alarms atomic.Int32
		w.put("pay-1.ach", "bad")
		w.failOn("bad")
		w.start(w.expecting(&alarms))
		waitUntil(2, 6, 1)
		w.want("alarms", alarms.Load(), int32(1))
	})
}

func TestAFinishedFileRunsAgainOnPurposeOnceWithANewID(t *testing.T) {
	for _, options := range []string{"noop=true", "move=.done", "idempotent=true", "preMove=.work&idempotentKey=${file:name}", "doneFileName=${file:name}.go"} {
		t.Run(options, func(t *testing.T) {
			inBothWorlds(t, func(w *world) {
				w.put("pay", "pay", "pay.go", "")
				e := w.engine(from("include=pay&"+options).RouteID("r").IdempotentConsumer(route.FileNameAndHash(), route.Do().Process(w.take)))
				w.start(e)
				wait(time.Minute)

				w.must(e.Rerun(w.t.Context(), "r", "pay"))
				wait(time.Hour)

				w.wantTaken("pay", "pay")
				if taken := w.messages(); len(taken) == 2 && taken[0].id == taken[1].id {
					t.Error("a destination would drop the second run as a repeat")
				}
				w.want("history", w.history(e), []string{"pay completed", "pay completed", "pay rerun"})
			})
		})
	}
}

func TestRerunOfAFailedFileBringsItBackAndPostsOnlyWhatIsMissing(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("pay", "one\ntwo\n")
		w.failOn("two")
		w.onceFails(w.byLine("moveFailed=.error"), "staged fault")

		w.setStep(nil)
		w.must(w.byLine("moveFailed=.error").Rerun(w.t.Context(), "r", "pay"))
		w.once(w.byLine("moveFailed=.error"))

		w.wantTaken("one", "two")
	})
}

func TestRerunSaysWhyItCannot(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("deleted", "x")
		e := w.whole("delete=true")
		w.once(e)
		w.wantRefusal(e.Rerun(w.t.Context(), "r", "deleted"), "put it back first")
		w.wantRefusal(e.Rerun(w.t.Context(), "r", "unknown"), "no file of that name is on record")
		w.want("history", w.history(e), []string{"deleted completed"})

		wait(time.Hour)
		w.put("deleted", "y")
		w.wantRefusal(e.Rerun(w.t.Context(), "r", "deleted"), "another file of that name is waiting")
		w.put("deleted", "x")
		w.must(e.Rerun(w.t.Context(), "r", "deleted"))
	})
}

func TestYearsOfOldFilesAreMarkedDoneAndOnlyNewOnesRun(t *testing.T) {
	for options, left := range map[string][]string{
		"noop=true":                   {"new", "old"},
		"delete=true&idempotent=true": {".camel/old"},
	} {
		inBothWorlds(t, func(w *world) {
			w.put("old", "old")
			e := w.whole(options)

			marked, err := e.MarkDone(w.t.Context(), "r")
			w.must(err)
			w.want("marked", marked, 1)

			wait(time.Hour)
			w.put("new", "new", "old", "old") // a backup has been restored over it
			w.once(w.whole(options))
			w.wantTaken("new")
			w.wantFiles(left...)
			w.want("history", w.history(e), []string{"new completed", "old marked done", "old skipped"})
		})
	}
}

func TestFilesAreMarkedDoneOnlyWhileTheirRouteRests(t *testing.T) {
	inWorld(t, func(w *world) {
		e := w.whole("")
		w.start(e)
		_, err := e.MarkDone(w.t.Context(), "r")
		w.wantRefusal(err, "pause it first")

		w.must(e.Pause("r"))
		w.put("old", "old")
		marked, err := e.MarkDone(w.t.Context(), "r")
		w.must(err)
		w.must(e.Resume("r"))
		wait(time.Minute)
		w.want("marked", marked, 1)
		w.wantTaken()
	})
}

func TestOneBankBeingDownDoesNotStopAnother(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.disk.mkdirs("/down")
		w.refuse("", "/down")
		w.put("a", "a")
		e := w.engine(route.From("folder:/down").RouteID("down").Process(w.take), from("").RouteID("r").Process(w.take))
		w.start(e)
		wait(time.Minute)
		w.wantTaken("a")
		w.want("health", []bool{e.Health()["down"].OK(), e.Health()["r"].OK()}, []bool{false, true})
	})
}

func TestAFileWhoseSplitCannotResumeRunsFromItsStartOnceReleased(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("pay", "one\ntwo\n")
		w.failOn("two")
		w.onceFails(w.byLine(""), "staged fault")
		changed := w.engine(from("").RouteID("r").SetBody(route.Simple("${body}three")).Split(route.Lines(), route.Do().Process(w.take)))
		w.wantRefusal(changed.Release(w.t.Context(), "r", "pay"), "no file of that name is held")

		w.setStep(nil)
		w.onceFails(changed, "cannot resume", "Engine.Release")
		w.must(changed.Release(w.t.Context(), "r", "pay"))
		w.once(changed)

		w.wantTaken("one", "one", "two", "three")
	})
}

func TestYesterdaysFileSentOrRunAgainIsNoArrival(t *testing.T) {
	inWorld(t, func(w *world) {
		var alarms atomic.Int32
		w.put("pay-1.ach", "first")
		e := w.expecting(&alarms)
		w.start(e)

		waitUntil(2, 3, 0)
		w.must(e.Rerun(w.t.Context(), "r", "pay-1.ach"))
		waitUntil(2, 4, 0)
		w.put("pay-1.ach", "first")
		waitUntil(2, 6, 1)

		w.want("alarms", alarms.Load(), int32(1))
		w.wantTaken("first", "first")
	})
}

func TestAJobThatRunsAfterTheDeadlineTellsALateFileFromAPunctualOne(t *testing.T) {
	inWorld(t, func(w *world) {
		var alarms atomic.Int32
		w.once(w.expecting(&alarms))

		waitUntil(1, 5, 0)
		w.put("pay-1.ach", "punctual")
		waitUntil(1, 21, 0)
		w.once(w.expecting(&alarms))

		waitUntil(2, 20, 0)
		w.put("pay-2.ach", "late")
		waitUntil(2, 21, 0)
		e := w.expecting(&alarms)
		w.onceFails(e, "before 2000-01-02T06:00:00Z")
		w.wantProblems(e)
		w.wantTaken("punctual", "late")
	})
}
