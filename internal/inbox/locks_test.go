package inbox_test

import (
	"testing"
	"time"
)

func TestDoneFileReleasesItsDataAndGoesAfterIt(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		const options = "doneFileName=${file:name}.done"
		w.put("a.ach", "a", "b.ach", "b", "b.ach.done", "", "early.ach.done", "")
		w.refuse("rename", "")
		w.onceFails(w.whole(options), errStaged.Error())
		w.wantFiles("a.ach", "b.ach", "b.ach.done", "early.ach.done")
		w.setGate(nil)
		w.once(w.whole(options))
		w.wantTaken("b")
		w.wantFiles("a.ach", ".camel/b.ach", "early.ach.done")
	})
}

func TestSharedDoneFileStaysUntilItsLastFileHasGone(t *testing.T) {
	for _, name := range []string{"a.ready", "${file:name.noext}.ready"} {
		inWorld(t, func(w *world) {
			options := "maxMessagesPerPoll=1&doneFileName=" + name
			w.put("a.csv", "csv", "a.xml", "xml", "a.ready", "")
			w.failOn("csv")
			w.onceFails(w.whole(options), "a.csv")
			w.wantFiles("a.csv", ".camel/a.xml", "a.ready")
			w.setStep(nil)
			w.once(w.whole(options))
			w.wantFiles(".camel/a.csv", ".camel/a.xml")
		})
	}
}

func TestDoneFileThatIsWrittenAnewStaysForTheNextBatch(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a", "ready", "")
		w.on("a", func() error {
			w.put("b", "b", "ready", "")
			return nil
		})
		w.start(w.whole("doneFileName=ready"))
		wait(5 * time.Second)
		w.wantFiles(".camel/a", ".camel/b")
	})
}

func TestDoneFileStaysUnderNoop(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a", "ready", "")
		w.once(w.whole("noop=true&doneFileName=ready"))
		w.wantTaken("a")
		w.wantFiles("a", "ready")
	})
}

func TestMarkerLastsAsLongAsTheDelivery(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a")
		w.on("a", func() error {
			w.wantFiles("a", "a.camelLock")
			return nil
		})
		w.once(w.whole("readLock=markerFile"))
		w.wantTaken("a")
		w.wantFiles(".camel/a")
	})
}

func TestForeignMarkerIsRespectedAndReportedIfItLingers(t *testing.T) {
	for _, marker := range []string{"", "caravan marker 1 OFANOTHERSTATE"} {
		inWorld(t, func(w *world) {
			w.put("a", "a", "a.camelLock", marker)
			w.onceFails(w.whole("readLock=markerFile"), "a.camelLock")
			e := w.whole("readLock=markerFile")
			w.start(e)
			wait(50 * time.Second)
			w.wantProblems(e)
			wait(20 * time.Second)
			w.wantProblems(e, "a")
			w.wantFiles("a", "a.camelLock")

			w.remove("a.camelLock")
			wait(2 * time.Second)
			w.wantTaken("a")
			w.wantProblems(e)
		})
	}
}

func TestOwnMarkerIsRecoveredAlsoWhenTheStateWasLost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.volatile = true
		w.put("a", "a", "a.camelLock", "caravan marker 1 FORGOTTEN")
		w.once(w.whole("readLock=markerFile"))
		w.wantFiles(".camel/a")
	})
}

func TestRenameLockWaitsForAFileThatCannotBeRenamed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.refuse("rename", "/in/a")
		w.start(w.whole("readLock=rename"))
		wait(10 * time.Second)
		w.wantTaken()
		w.setGate(nil)
		wait(time.Second)
		w.wantTaken("a")
	})
}

func TestStrandedFileGoesBeforeANewOneOfItsName(t *testing.T) {
	for options, stranded := range map[string]string{"readLock=rename": "a.camelExclusiveReadLock", "preMove=work": "work/a"} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put(stranded, "old", "a", "new")
				w.once(w.whole(options + "&move=/done"))
				w.wantTaken("old", "new")
				w.want("archived", w.files()["/done/a"], "old")
			})
		})
	}
}

func TestFileIsInTheWorkDirectoryOnlyFromItsTurn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a", "b", "b")
		w.on("a", func() error {
			wait(time.Second)
			w.wantFiles("work/a", "b")
			return errStaged
		})
		w.onceFails(w.whole("preMove=work&delete=true"), "a: failed")
		w.wantFiles("work/a")
		w.setStep(nil)
		w.once(w.whole("preMove=work&delete=true"))
		w.wantTaken("b", "a")
		w.wantFiles()
	})
}
