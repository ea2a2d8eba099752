package inbox_test

import (
	"testing"
	"time"

	"github.com/caravan/caravan/route"
)

func TestEmptyFileThatFillsAFewSecondsLaterIsDeliveredWithItsContent(t *testing.T) {
	for options, later := range map[string]time.Duration{"": 4 * time.Second, "emptyFile=fail": 4 * time.Second, "emptyFileWait=1m": 59 * time.Second} {
		inBothWorlds(t, func(w *world) {
			w.put("returns.ach", "")
			w.start(w.whole(options))
			wait(later)
			w.put("returns.ach", "returns")
			wait(6 * time.Second)
			w.wantTaken("returns")
			w.wantFiles(".camel/returns.ach")
		})
	}
}

func TestFileThatStaysEmptyFollowsThePolicyAndIsCountedOnce(t *testing.T) {
	for policy, want := range map[string]struct {
		counts route.Counts
		taken  []string
		files  []string
	}{
		"deliver": {route.Counts{Completed: 2}, []string{"full", ""}, []string{".camel/empty"}},
		"skip":    {route.Counts{Completed: 1, Skipped: 1}, []string{"full"}, []string{".camel/empty"}},
		"fail":    {route.Counts{Completed: 1, Failed: 1}, []string{"full"}, []string{".error/empty", ".error/empty.reason"}},
	} {
		t.Run(policy, func(t *testing.T) {
			inBothWorlds(t, func(w *world) {
				w.put("empty", "", "full", "full")
				e := w.whole("moveFailed=.error&emptyFile=" + policy)
				w.start(e)
				wait(5 * time.Minute)
				w.want("counts", e.Counts()["r"], want.counts)
				w.want("entries in the history", len(w.history(e)), 2)
				w.wantTaken(want.taken...)
				w.wantFiles(append(want.files, ".camel/full")...)
			})
		})
	}
}

func TestSkippedEmptyFileThatStaysInPlaceIsNotLookedAtAgainUntilItFills(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "")
		w.start(w.whole("noop=true&emptyFile=skip"))
		wait(time.Minute)
		w.takeCalls()
		wait(time.Second)
		w.want("calls", w.takeCalls(), map[string]int{"list": 2})
		w.put("a", "a")
		wait(time.Minute)
		w.wantTaken("a")
	})
}
