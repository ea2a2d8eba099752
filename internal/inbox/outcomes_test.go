package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

func TestFileThatTakesThreeLeasesRunsOnceBesideAnotherInstance(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		names := w.putMany("f", 100)
		w.on(names[7], func() error {
			time.Sleep(3 * state.DefaultLease)
			return nil
		})
		first, second := w.whole(""), w.whole("")
		w.start(first)
		w.start(second)
		wait(5 * state.DefaultLease)
		w.want("messages", sorted(w.bodies()), names)
		w.want("faults", first.Counts()["r"].Faults+second.Counts()["r"].Faults, int64(0))
	})
}

func TestSameSizeIsNoDuplicateButSameBytesUnderAnotherNameAreEachTime(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		e := w.whole("idempotentKey=${file:hash}")
		for _, day := range [][2]string{{"daily", "mon"}, {"daily", "tue"}, {"resend", "tue"}, {"resend", "tue"}} {
			w.put(day[0], day[1])
			w.once(e)
		}
		w.wantTaken("mon", "tue")
		w.want("history", w.history(e), []string{"daily completed", "daily completed", "resend skipped", "resend skipped"})
	})
}

func TestCheckOfTheWholeFileRunsBeforeAnyRecordIsPosted(t *testing.T) {
	checkTrailer := caravan.Handle(func(_ context.Context, body string) error {
		if !strings.HasSuffix(body, fmt.Sprint("\ncount ", strings.Count(body, "\n"))) {
			return errors.New("the trailer is wrong")
		}
		return nil
	})
	inBothWorlds(t, func(w *world) {
		w.put("cut", "x\ncount 2", "whole", "a\nb\ncount 2")
		w.onceFails(w.engine(from("moveFailed=.error").Process(checkTrailer).Split(route.Lines(), route.Do().Process(w.take))), "trailer")
		w.wantTaken("a", "b", "count 2")
		w.wantFiles(".camel/whole", ".error/cut", ".error/cut.reason")
	})
}

func TestFileWithOneBadRecordIsArchivedAndOneWithOnlyBadRecordsFails(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("all", strings.Repeat("bad\n", 1000), "one", strings.Repeat("good\n", 499)+"bad\n"+strings.Repeat("good\n", 500))
		w.failOn("bad")
		e := w.engine(route.OnException(errorhandler.Is(errStaged)).Handled(true),
			from("moveFailed=.error").RouteID("r").Split(route.Lines(), route.Do().Process(w.take)))
		w.onceFails(e, "all: failed")
		w.want("parts", e.Counts()["r"].Parts, caravan.PartCounts{Completed: 999, Handled: 101})
		w.wantFiles(".camel/one", ".error/all", ".error/all.reason")
	})
}

func TestFileWhoseStepPanicsStaysAndBacksOffWhileOtherRoutesGoOn(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a")
		w.on("a", func() error { panic("staged panic") })
		w.disk.mkdirs("/other")
		e := w.engine(from("").RouteID("r").Process(w.take).Process(w.take), route.From("folder:/other?delete=true").Process(w.take))
		w.start(e)
		wait(30 * time.Second)
		w.disk.write("/other/b", "b", time.Now())
		wait(30 * time.Second)
		w.wantTaken("b")
		w.wantFiles("a")
		w.wantMention(fmt.Sprint(e.Health()["r"].Problems), "staged panic")
		if failed := e.Counts()["r"].Failed; failed < 2 || failed > 7 {
			w.t.Errorf("%d turns in a minute", failed)
		}
	})
}

func TestStopEndsALongBackoffAtOnceAndTheFileRunsAfterTheRestart(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a")
		w.failOn("a")
		e := w.engine(route.OnException(errorhandler.Is(errStaged)).RedeliveryPolicyRef("patient"), from("moveFailed=.error").RouteID("r").Process(w.take))
		e.Bind("patient", errorhandler.RedeliveryPolicy{MaximumRedeliveries: 3, RedeliveryDelay: 10 * time.Minute, MaximumRedeliveryDelay: time.Hour})
		stop := w.start(e)
		wait(time.Minute)
		began := time.Now()
		stop()
		w.want("the stop took", time.Since(began), time.Duration(0))
		w.wantFiles("a")
		w.want("history", w.history(e), []string{"a interrupted"})

		w.setStep(nil)
		w.once(e)
		w.wantTaken("a")
	})
}
