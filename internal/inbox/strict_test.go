package inbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caravan/caravan/route"
)

func (w *world) wantHoldUp(e *route.Engine, mention string) {
	w.t.Helper()
	w.wantMention(fmt.Sprint(e.Health()["r"].Problems), mention)
}

func TestLaterFilesGoOnPastAFailedOneByDefault(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("f3", "f3", "f1", "f1", "f2", "f2")
		w.failOn("f2")
		w.onceFails(w.whole("sortBy=file:modified"), "f2")
		w.wantTaken("f1", "f3")
	})
}

func TestInStrictOrderLaterFilesWaitForAFailedOneAcrossRestarts(t *testing.T) {
	for _, options := range []string{"", "noop=true", "preMove=work", "maxMessagesPerPoll=1", "noop=true&readLock=none"} {
		inBothWorlds(t, func(w *world) {
			options := "strictOrder=true&sortBy=file:modified&" + options
			w.put("f3", "f3", "f1", "f1", "f2", "f2")
			w.failOn("f2")
			w.onceFails(w.whole(options), "f2 holds the line, as it has failed (files behind it: 1)")

			e := w.whole(options)
			w.start(e)
			wait(time.Minute)
			w.wantTaken("f1")
			w.wantHoldUp(e, "f2 holds the line, as it has failed")

			w.setStep(nil)
			wait(2 * time.Minute)
			w.wantTaken("f1", "f2", "f3")
			w.wantProblems(e)
		})
	}
}

func TestInStrictOrderRemovingTheFailedFileFreesTheLine(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "b", "b")
		w.failOn("a")
		e := w.whole("strictOrder=true")
		w.start(e)
		wait(time.Minute)
		w.remove("a")
		wait(time.Second)
		w.wantTaken("b")
		w.wantProblems(e)
	})
}

func TestInStrictOrderLaterFilesWaitForAHeldOne(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "1\nbad", "b", "b")
		w.failOn("bad")
		e := w.byLine("strictOrder=true")
		w.onceFails(e, "a holds the line")
		w.put("a", "1\ngood")
		w.onceFails(e, "a holds the line, as it is held")
		w.want("release", e.Release(w.t.Context(), "r", "a"), nil)
		w.once(e)
		w.wantTaken("1", "1", "good", "b")
		w.wantProblems(e)
	})
}

func TestInStrictOrderAFileThatIsNotReadyIsAProblemOnlyIfItLingers(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "b", "b", "b.ok", "")
		e := w.whole("strictOrder=true&doneFileName=${file:name}.ok")
		w.start(e)
		wait(30 * time.Second)
		w.wantProblems(e)
		wait(time.Minute)
		w.wantHoldUp(e, "a holds the line, as it is not ready")
		w.put("a.ok", "")
		wait(time.Second)
		w.wantTaken("a", "b")
		w.wantProblems(e)
	})
}

func TestInStrictOrderLaterFilesWaitForOneThatCannotBeRead(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "b/c", "c", "d", "d")
		w.refuse("open", "/in/a")
		w.onceFails(w.whole("strictOrder=true"), "a holds the line, as it cannot be picked up")
		w.refuse("list", "/in/b")
		w.onceFails(w.whole("strictOrder=true&recursive=true"), "/in/b")
		w.wantTaken()
	})
}

func TestInStrictOrderARefusedMoveHoldsNothingUp(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "b", "b")
		w.refuse("rename", "/in/a")
		w.onceFails(w.whole("strictOrder=true"), errStaged.Error())
		w.wantTaken("a", "b")
	})
}

func TestInStrictOrderAnotherInstanceDoesNotOvertake(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		names := w.putMany("f", 5)
		w.on(names[0], func() error {
			time.Sleep(2 * time.Minute)
			return nil
		})
		w.start(w.whole("strictOrder=true"))
		wait(10 * time.Second)
		second := w.whole("strictOrder=true")
		w.start(second)
		wait(90 * time.Second)
		w.wantTaken()
		w.wantHoldUp(second, "f0000 holds the line, as another instance has claimed it")
		wait(time.Minute)
		w.wantTaken(names...)
		w.wantProblems(second)
	})
}

func TestSingleRunSaysThatItLeavesAFileToAnotherInstance(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a")
		w.on("a", func() error {
			time.Sleep(20 * time.Second)
			return nil
		})
		w.start(w.whole("readLock=none"))
		w.want("counts", w.once(w.whole("readLock=none")), route.Counts{})
		w.wantMention(w.logged(), `claimed by another instance, and is left to it" route=r folder=folder:/in name=a`)
	})
}
