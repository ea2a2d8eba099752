package inbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func TestWhereAFinishedFileGoes(t *testing.T) {
	for options, want := range map[string][]string{
		"":                                    {"sub/.camel/a.ach"},
		"move=done":                           {"sub/done/a.ach"},
		"move=../done/":                       {"done/a.ach"},
		"move=/archive":                       {"/archive/a.ach"},
		"move=/archive/${file:name}.bak":      {"/archive/sub/a.ach.bak"},
		"move=old/${header.bank}/":            {"old/first/a.ach"},
		"move=${file:parent}/old/${file:ext}": {"sub/old/ach"},
		"move=${file:absolute.path}.bak&excludeExt=bak": {"sub/a.ach.bak"},
		"delete=true":                       nil,
		"noop=true":                         {"sub/a.ach"},
		"preMove=work":                      {"work/sub/.camel/a.ach"},
		"preMove=work/${file:name}&move=/x": {"/x/a.ach"},
	} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("sub/a.ach", "a")
				e := w.engine(from("recursive=true&"+options).
					SetHeader("bank", route.Constant("first")).
					SetHeader(caravan.HeaderFileName, route.Constant("renamed")).
					Process(w.take))
				w.once(e)
				w.once(e)
				w.wantTaken("a")
				w.wantFiles(want...)
			})
		})
	}
}

func TestMoveThatWouldEscapeOrLoopIsRefused(t *testing.T) {
	for options, mention := range map[string]string{
		"move=old/${header.bank}/${file:name}": "leaves the directory",
		"move=${header.root}/${file:name}":     "leaves the directory",
		"move=${file:name}.bak":                "would be picked up again",
	} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("a", "a")
				w.onceFails(w.engine(from(options).
					SetHeader("bank", route.Constant("../../x")).
					SetHeader("root", route.Constant("/x"))), mention)
				w.wantFiles("a")
			})
		})
	}
}

func TestSameFileAfterArchivingIsANewDeliveryAndBothCopiesSurvive(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		modified := time.Now()
		for _, content := range []string{"a", "a", "b", "a"} {
			w.disk.write("/in/pay.tar.gz", content, modified)
			w.once(w.whole(""))
		}
		w.wantTaken("a", "a", "b", "a")
		want := []string{".camel/pay.tar.gz"}
		for _, m := range w.messages()[1:] {
			want = append(want, ".camel/pay-"+m.id+".tar.gz")
		}
		w.wantFiles(want...)
		w.want("distinct ids", w.messages()[0].id != w.messages()[3].id, true)
	})
}

func TestIDSurvivesARestartThatLostTheState(t *testing.T) {
	inWorld(t, func(w *world) {
		w.volatile = true
		e := w.whole("")
		w.put("daily", "monday")
		w.once(e)
		w.put("daily", "tuesday")
		w.refuse("rename", "")
		w.onceFails(e, errStaged.Error())
		w.setGate(nil)
		w.once(w.whole(""))

		w.wantTaken("monday", "tuesday", "tuesday")
		w.want("id", w.messages()[2].id, w.messages()[1].id)
		w.want("length of the id", len(w.messages()[1].id), 20)
	})
}

func TestOnlyARefusedMoveIsRepeated(t *testing.T) {
	for options, op := range map[string]string{"move=old/${header.bank}/": "rename", "delete=true": "remove"} {
		t.Run(options, func(t *testing.T) {
			inBothWorlds(t, func(w *world) {
				w.put("a", "a")
				w.refuse(op, "/in/a")
				engine := func() *route.Engine {
					return w.engine(from(options).RouteID("r").SetHeader("bank", route.Constant("first")).Process(w.take))
				}
				w.onceFails(engine(), errStaged.Error())
				e := engine()
				w.start(e)
				wait(time.Minute)
				w.wantProblems(e, "a")

				w.setGate(nil)
				wait(2 * time.Minute)
				w.wantTaken("a")
				w.wantProblems(e)
				w.want("history", w.history(e), []string{"a completed"})
				w.want("files", w.files(), map[string]map[string]string{"rename": {"old/first/a": "a"}}[op])
			})
		})
	}
}

func TestHandledFailureSettlesLikeSuccess(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.failOn("a")
		e := w.whole("moveFailed=.error")
		e.Add(route.OnException(errorhandler.Any()).Handled(true).Log("handled"))
		w.want("handled", w.once(e).Handled, int64(1))
		w.wantFiles(".camel/a")
	})
}

func TestFailedFileBacksOffAcrossRestartsButNotInASingleRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a", "b", "b")
		w.failOn("a")
		e := w.whole("readLock=none")
		stop := w.start(e)
		wait(100 * time.Second)
		w.want("turns", e.Counts()["r"].Failed, int64(7))
		w.wantTaken("b")
		stop()

		w.setStep(nil)
		e = w.whole("readLock=none")
		stop = w.start(e)
		wait(5 * time.Second)
		w.wantTaken("b")
		w.wantProblems(e, "a")
		stop()

		w.once(e)
		w.wantTaken("b", "a")
		w.wantProblems(e)
	})
}

func TestFailedFileThatIsRemovedLeavesHealth(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.failOn("a")
		e := w.whole("")
		w.onceFails(e, "a: failed")
		w.wantProblems(e, "a")
		w.remove("a")
		w.once(e)
		w.wantProblems(e)
	})
}

func TestFailedFileMovesWithItsReasonAndResumesWhenPutBack(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("pay", "1\n2\n3\n")
		w.failOn("2")
		w.onceFails(w.byLine("moveFailed=.error"), errStaged.Error())
		w.wantFiles(".error/pay", ".error/pay.reason")
		w.wantMention(w.files()[".error/pay.reason"], "source: folder:/in/pay", "step: ", errStaged.Error(), "attempts: 1")

		w.setStep(nil)
		w.remove(".error/pay")
		w.put("pay", "1\n2\n3\n")
		w.start(w.byLine("moveFailed=.error&readLock=none"))
		w.wantTaken("1", "3", "2")
		w.want("id of the file", w.messages()[2].id[:20], w.messages()[0].id[:20])
	})
}

func TestTwoFailuresOfOneNameKeepBothFilesAndReasons(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, day := range []string{"monday", "tuesday"} {
			w.put("pay.ach", day)
			w.on(day, func() error { return fmt.Errorf("bad %s", day) })
			w.onceFails(w.whole("moveFailed=.error"), day)
		}
		files := w.files()
		w.want("count", len(files), 4)
		for name, content := range files {
			if strings.HasSuffix(name, ".ach") {
				w.wantMention(files[name+".reason"], "bad "+content)
			}
		}
	})
}

func TestFileReplacedDuringProcessingStaysAndIsDeliveredAnew(t *testing.T) {
	for _, options := range []string{"", "delete=true", "noop=true", "readLock=none", "readLock=none&delete=true", "idempotentKey=${file:name}"} {
		t.Run(options, func(t *testing.T) {
			inBothWorlds(t, func(w *world) {
				w.put("daily", "old")
				w.on("old", func() error {
					w.put("daily", "new") // without a quiet period, of the same size and time
					return nil
				})
				w.once(w.whole(options))
				w.wantTaken("old", "new")
			})
		})
	}
}

func TestFileReplacedJustBeforeItsMoveIsMovedBack(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("daily", "old")
		w.justBefore("rename", "/in/daily", func() { w.put("daily", "newer") })
		w.once(w.whole(""))
		w.wantTaken("old", "newer")
		w.want("files", w.files(), map[string]string{".camel/daily": "newer"})
	})
}

func TestFileReplacedWhileFailingIsNotMovedToTheErrors(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("daily", "bad")
		w.on("bad", func() error {
			w.put("daily", "good")
			return errStaged
		})
		w.onceFails(w.whole("moveFailed=.error"), errStaged.Error())
		w.wantTaken("good")
		w.wantFiles(".camel/daily")
	})
}

func TestFileTouchedOrRemovedDuringProcessingIsSettled(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.on("a", func() error {
			w.put("a", "a")
			return nil
		})
		w.once(w.whole(""))
		w.put("b", "b")
		w.on("b", func() error {
			w.remove("b")
			return nil
		})
		w.once(w.whole(""))
		w.wantTaken("a", "b")
		w.wantFiles(".camel/a")
	})
}

func TestFileThatWasOnlyOutOfSightDoesNotRunAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.refuse("rename", "")
		w.onceFails(w.whole(""), errStaged.Error())
		w.setGate(nil)
		w.rename("a", ".unmounted")
		w.once(w.whole(""))
		w.rename(".unmounted", "a")
		w.want("skipped", w.once(w.whole("")).Skipped, int64(1))
		w.wantTaken("a")
		w.wantFiles(".camel/a")
	})
}

func TestStateFaultInsideTheRouteDoesNotSendTheFileToTheErrors(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "1\n")
		w.refuse("state notes", "")
		w.onceFails(w.byLine("moveFailed=.error"), errStaged.Error())
		w.wantFiles("a")
	})
}

func TestNextFileWithTheSameSizeAndTimeIsNotTakenForOneThatWasMovedUnrecorded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.disk.write("/in/daily", "old", time.Unix(0, 0))
		w.crashAfterMove(w.whole(""))
		w.disk.write("/in/daily", "new", time.Unix(0, 0))
		w.once(w.whole(""))
		w.wantTaken("old", "new")
	})
}

func TestStateOutageAfterProcessingDoesNotRunTheFileAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.on("a", func() error {
			w.refuse("state", "")
			return nil
		})
		e := w.whole("")
		w.start(e)
		wait(time.Minute)
		w.wantProblems(e, "a")
		w.wantFiles("a")

		w.setGate(nil)
		wait(3 * time.Minute)
		w.wantTaken("a")
		w.wantFiles(".camel/a")
		w.want("history", w.history(e), []string{"a completed"})
		w.wantProblems(e)
	})
}

func TestOnlyRecordsOfFilesThatAreDoneAndGoneExpire(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("failed", "bad", "kept", "kept", "moved", "moved")
		w.failOn("bad")
		w.once(w.whole("noop=true&fileName=kept"))
		w.onceFails(w.whole("exclude=kept&moveFailed=.error"), "failed")
		keep := map[string]time.Duration{}
		for key, r := range w.db.rows {
			if key.Space == "files//folder:/in" {
				keep[key.Name] = r.keep
			}
		}
		w.want("times to keep", keep, map[string]time.Duration{"failed": 0, "kept": 0, "moved": 90 * 24 * time.Hour})
	})
}

func TestRecordFromANewerVersionIsRefusedAndKept(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.once(w.whole("noop=true"))
		for key, r := range w.db.rows {
			if key.Name == "a" {
				r.value = []byte(`{"v":2,"phase":{}}`)
			}
		}
		for range 2 {
			w.onceFails(w.whole(""), "a: ", "newer version")
		}
		w.wantTaken("a")
		w.wantFiles("a")
	})
}
