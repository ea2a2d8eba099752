package inbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan/route"
)

func TestFileLeftInPlaceIsKnownByNameAndContent(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		for _, content := range []string{"monday", "monday", "friday", "monday"} {
			w.put("daily", content)
			w.once(w.whole("noop=true"))
			w.once(w.whole("noop=true&delay=5"))
		}
		w.wantTaken("monday", "friday")
		w.want("history", w.history(w.whole("")), []string{"daily completed", "daily completed", "daily skipped", "daily skipped"})
	})
}

func TestRewriteThatLeavesSizeAndTimeAsTheyWereIsNoticed(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		const options = "noop=true&readLock=none"
		w.put("daily", "old")
		w.once(w.whole(options))
		w.put("daily", "new")
		wait(time.Hour)
		w.once(w.whole(options))
		w.wantTaken("old", "new")

		w.takeCalls()
		w.once(w.whole(options))
		w.want("calls once the time is past doubt", w.takeCalls(), map[string]int{"state list": 1, "list": 1})
	})
}

func TestADownloadThatOutlastsTheDoubtStartsAgainAndIsNotRepeatedLater(t *testing.T) {
	inWorld(t, func(w *world) {
		w.remote = true
		w.put("large", strings.Repeat("o", 2<<20))
		written := time.Now()
		w.justBefore("read", "/in/large", func() {
			w.disk.write("/in/large", strings.Repeat("n", 2<<20), written)
			time.Sleep(time.Minute)
		})
		w.once(w.whole("readLock=none"))
		bodies := w.bodies()
		w.want("only the rewritten content ran", len(bodies) == 1 && bodies[0] == strings.Repeat("n", 2<<20), true)
		w.want("downloads", w.takeCalls()["open"], 2)
	})
}

func TestFilesLeftInPlaceAreArchivedUnrunWhenNoopIsDropped(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.once(w.whole("noop=true"))
		w.want("skipped", w.once(w.whole("move=done")).Skipped, int64(1))
		w.wantTaken("a")
		w.wantFiles("done/a")
	})
}

func TestNoopWarnsOfAStateInMemory(t *testing.T) {
	for _, volatile := range []bool{false, true} {
		inWorld(t, func(w *world) {
			w.volatile = volatile
			w.once(w.whole("noop=true"))
			w.want("warned", strings.Contains(w.logged(), "only in memory"), volatile)
		})
	}
}

func TestNoopWithoutIdempotentDeliversAtEveryPoll(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		e := w.whole("noop=true&idempotent=false&delay=1s")
		w.once(e)
		w.start(e)
		wait(2 * time.Second)
		w.wantTaken("a", "a", "a")
		w.want("distinct ids", w.messages()[1].id != w.messages()[2].id, true)
	})
}

func TestDuplicateIsSkippedOnceAndArchived(t *testing.T) {
	for _, options := range []string{
		"idempotent=true", "idempotentRepository=#keys", "idempotentKey=${file:name}-${file:hash}",
		"readLock=idempotent", "readLock=idempotent-changed&idempotentRepository=#keys", "readLock=idempotent-rename",
	} {
		t.Run(options, func(t *testing.T) {
			inBothWorlds(t, func(w *world) {
				for _, content := range []string{"monday", "friday", "monday"} {
					w.put("daily", content)
					w.once(w.whole(options))
				}
				w.once(w.whole(options))
				w.wantTaken("monday", "friday")
				w.want("history", w.history(w.whole("")), []string{"daily completed", "daily completed", "daily skipped"})
				w.want("files", len(w.files()), 3)
				w.want("left in the folder", w.files()["daily"], "")
			})
		})
	}
}

func TestOfFilesWithOneKeyTheFirstThatSucceedsWins(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "same", "b", "same", "c", "same", "d", "same")
		failures := 1
		w.on("same", func() error {
			if failures--; failures == 0 {
				return errStaged
			}
			return nil
		})
		e := w.whole("idempotentKey=${header.CamelFileChecksum}")
		w.onceFails(e, "a: failed")
		w.want("history", w.history(e), []string{"a failed", "b completed", "c skipped", "d skipped"})
	})
}

func TestDuplicateIsDeletedOnlyIfItsKeyProvesItsContent(t *testing.T) {
	for key, want := range map[string][]string{"${file:hash}": nil, "${file:size}": {".camel/b"}} {
		inWorld(t, func(w *world) {
			w.put("a", "same", "b", "same")
			w.once(w.whole("delete=true&idempotentKey=" + key))
			w.wantTaken("same")
			w.wantFiles(want...)
		})
	}
}

func TestEmptyKeyIsAFaultNotADuplicate(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.onceFails(w.whole("idempotentKey=${header.missing}"), "idempotentKey")
		w.wantTaken()
		w.wantFiles("a")
	})
}

func TestReadLockAndStepShareARepositoryAndAKey(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.once(w.engine(from("readLock=idempotent-changed&idempotentRepository=#keys&idempotentKey=${file:name}").
			IdempotentConsumer(route.Simple("${file:name}"), route.Do().Process(w.take), route.Repository("#keys"))))
		w.wantTaken("a")
	})
}

// failAndCorrect leaves a corrected file under the name of one whose lines 1 and 3 went through.
func failAndCorrect(w *world, options string) {
	w.put("pay", "1\nbad\n3\n")
	w.failOn("bad")
	w.onceFails(w.byLine(options), errStaged.Error())
	w.put("pay", "1\n2\n3\n")
}

func TestCorrectedFileIsHeldUntilAnotherProcessReleasesIt(t *testing.T) {
	for _, options := range []string{"", "moveFailed=.error", "noop=true"} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				failAndCorrect(w, options)
				for range 2 {
					w.onceFails(w.byLine(options), "held", "parts 1, 3", "Release")
				}
				e := w.byLine(options)
				w.start(e)
				wait(time.Minute)
				w.want("holds reported", e.Counts()["r"].Held, int64(1))
				w.wantProblems(e, "pay")
				w.wantTaken("1", "3")

				w.want("release", w.byLine(options).Release(w.t.Context(), "r", "pay"), nil)
				wait(time.Second)
				w.wantTaken("1", "3", "1", "2", "3")
				w.wantProblems(e)
				w.want("distinct ids", w.messages()[0].id != w.messages()[2].id, true)
			})
		})
	}
}

func TestReleaseApprovesOnlyTheContentThatWasHeld(t *testing.T) {
	inWorld(t, func(w *world) {
		failAndCorrect(w, "")
		e := w.byLine("")
		for _, name := range []string{"pay", "unknown"} {
			w.wantMention(fmt.Sprint(e.Release(w.t.Context(), "r", name)), "no file of that name is held")
		}
		w.onceFails(e, "held")
		w.want("release", e.Release(w.t.Context(), "r", "pay"), nil)
		w.put("pay", "a third version")
		w.onceFails(e, "held")
		w.wantTaken("1", "3")
	})
}

func TestOriginalThatIsPutBackOverAHeldFileResumes(t *testing.T) {
	inWorld(t, func(w *world) {
		failAndCorrect(w, "")
		e := w.byLine("")
		w.onceFails(e, "held")
		w.put("pay", "1\nbad\n3\n")
		w.setStep(nil)
		w.once(e)
		w.wantTaken("1", "3", "bad")
		w.wantProblems(e)
	})
}

func TestFileReplacedAfterPartsWentThroughIsHeldEvenIfItLeavesAndReturns(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("pay", "1\n2\n")
		w.on("2", func() error {
			w.put("pay", "1\n2\n3\n")
			return nil
		})
		e := w.byLine("")
		w.onceFails(e, "held", "parts 1-2")
		w.rename("pay", ".aside")
		w.once(e)
		w.wantProblems(e)
		w.rename(".aside", "pay")
		w.onceFails(e, "held")

		w.put("pay", "1\n2\n")
		w.once(e)
		w.wantTaken("1", "2")
		w.wantFiles(".camel/pay")
	})
}

func TestCorrectedFileRunsIfNoPartWentThrough(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("pay", "bad\n")
		w.failOn("bad")
		w.onceFails(w.byLine(""), errStaged.Error())
		w.put("pay", "good\n")
		w.once(w.byLine(""))
		w.wantTaken("good")
	})
}

func TestNextFileIsNotHeldBecauseTheLastWasMovedUnrecorded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("daily", "1\n")
		w.crashAfterMove(w.byLine(""))
		w.put("daily", "2\n")
		w.once(w.byLine(""))
		w.wantTaken("1", "2")
	})
}
