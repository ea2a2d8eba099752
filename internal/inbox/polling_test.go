package inbox_test

import (
	"context"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
)

func TestAllFilesShareOneQuietPeriod(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		quiet := map[bool]time.Duration{false: time.Second, true: 5 * time.Second}[w.remote]
		names := w.putMany("f", 50)
		w.start(w.whole("delay=1h"))
		wait(quiet - time.Millisecond)
		w.wantTaken()
		wait(time.Millisecond)
		w.wantTaken(names...)
	})
}

func TestFileWrittenInPiecesIsDeliveredOnceAndWhole(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(w.whole(""))
		for _, content := range []string{"", "half", "half and", "half and half"} {
			w.put("pay.ach", content)
			wait(800 * time.Millisecond)
		}
		wait(5 * time.Second)
		w.wantTaken("half and half")
	})
}

func TestFileThatStaysEmptyIsDelivered(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("returns.ach", "")
		w.want("completed", w.once(w.whole("")).Completed, int64(1))
		w.wantFiles(".camel/returns.ach")
	})
}

func TestFileTimesFarFromOursCauseNoDelay(t *testing.T) {
	inWorld(t, func(w *world) {
		w.disk.write("/in/old", "old", time.Now().AddDate(-1, 0, 0))
		w.disk.write("/in/ahead", "ahead", time.Now().Add(time.Hour))
		w.start(w.whole("noop=true"))
		wait(time.Second)
		w.wantTaken("ahead", "old")

		w.disk.write("/in/same second", "same second", time.Now().Add(time.Hour-time.Second))
		w.disk.write("/in/older", "older", time.Now().AddDate(-2, 0, 0))
		wait(1500 * time.Millisecond)
		w.wantTaken("ahead", "old", "older", "same second")
	})
}

func TestSingleRunGivesUpOnAFileThatKeepsGrowing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("still", "still")
		lists := 0
		w.setGate(func(c call, do func() error) error {
			if c.op == "list" {
				lists++
				w.put("growing", strings.Repeat("x", lists), "late"+strings.Repeat("r", lists-1), "late")
			}
			return do()
		})
		began := time.Now()
		w.once(w.whole(""))
		w.want("duration", time.Since(began), 4*time.Second)
		w.wantTaken("late", "still")
		w.wantMention(w.logged(), "still being written", "growing")
	})
}

func TestSelection(t *testing.T) {
	all := []string{
		"a.ach", "B.ACH", "c.tar.gz", "n [1].csv", "partner.csv", "up.ach.filepart", "up.tmp", ".hidden", "a.ach.camelLock", "x.reason",
		"sub/d.ach", "sub/deep/e.ach", ".private/f.ach", "done/g.ach", "sub/done/h.ach",
	}
	for options, want := range map[string][]string{
		"":                                       {"B.ACH", "a.ach", "c.tar.gz", "n [1].csv", "partner.csv"},
		`include=.*\.ach`:                        {"B.ACH", "a.ach"},
		`include=ach`:                            nil,
		`include=.*\.ach&exclude=b.*`:            {"a.ach"},
		`include=(part|up).*`:                    {"partner.csv"},
		`include=.*\.(tmp|gz)`:                   {"c.tar.gz", "up.tmp"},
		"includeExt=ach, tar.gz":                 {"B.ACH", "a.ach", "c.tar.gz"},
		"excludeExt=ACH,.csv":                    {"c.tar.gz"},
		"antInclude=*.ach,*.filepart":            {"a.ach", "up.ach.filepart"},
		"antInclude=n [1].*":                     {"n [1].csv"},
		"fileName=up.tmp":                        {"up.tmp"},
		"recursive=true&fileName=e.ach":          {"sub/deep/e.ach"},
		"recursive=true&antInclude=sub/*":        {"sub/d.ach"},
		"recursive=true&minDepth=2&maxDepth=2":   {"done/g.ach", "sub/d.ach"},
		"recursive=true&minDepth=2&move=done":    {"sub/d.ach", "sub/deep/e.ach"},
		"recursive=true&minDepth=2&move=/in/sub": {"done/g.ach"},
		"recursive=true&minDepth=2&moveFailed=done/${file:name}":                     {"sub/d.ach", "sub/deep/e.ach", "sub/done/h.ach"},
		"recursive=true&minDepth=2&move=${file:parent}/done/${file:onlyname}":        {"sub/d.ach", "sub/deep/e.ach"},
		"recursive=true&antInclude=**/*.ach&antExclude=sub/**&exclude=g.*&noop=true": {"a.ach"},
	} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				for _, name := range all {
					w.put(name, name)
				}
				w.once(w.whole(options))
				w.once(w.whole(options))
				w.wantTaken(want...)
			})
		})
	}
}

func TestFileNameFollowsTheDate(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("20000101.ach", "first", "20000102.ach", "second")
		w.start(w.whole("delay=1h&fileName=${date-with-timezone:now:UTC:yyyyMMdd}.ach"))
		wait(23 * time.Hour)
		w.wantTaken("first")
		wait(3 * time.Hour)
		w.wantTaken("first", "second")
	})
}

func TestOrder(t *testing.T) {
	for sortBy, want := range map[string][]string{
		"file:name":                       {"C", "aaa", "b.x"},
		"reverse:ignoreCase:file:name":    {"C", "b.x", "aaa"},
		"file:modified":                   {"b.x", "C", "aaa"},
		"reverse:file:size;file:modified": {"b.x", "aaa", "C"},
		"reverse:${file:ext}":             {"b.x", "C", "aaa"},
	} {
		t.Run(sortBy, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("b.x", "b.x")
				wait(time.Minute)
				w.put("aaa", "aaa", "C", "C")
				w.once(w.whole("maxMessagesPerPoll=1&sortBy=" + sortBy))
				w.wantTaken(want...)
			})
		})
	}
}

func TestOnlyFilesThatReachTheRouteUseUpTheLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		handled := w.putMany("a", 30)
		w.put("bad", "bad")
		w.failOn("bad")
		w.onceFails(w.whole("noop=true"), "bad")
		wait(time.Second / 2)

		w.putMany("a", 10) // touched, and so skipped
		fresh := w.putMany("z", 12)
		w.start(w.whole("noop=true&readLock=none&maxMessagesPerPoll=5&delay=100"))
		for poll := range 3 {
			w.wantTaken(append(handled, fresh[:min(5*(poll+1), 12)]...)...)
			wait(100 * time.Millisecond)
		}
	})
}

func TestPollOverHandledFilesIsOneListing(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.putMany("f", 200)
		wait(time.Minute)
		w.once(w.whole("noop=true"))
		w.takeCalls()
		before := w.logged()

		w.start(w.whole("noop=true&delay=1s"))
		wait(9 * time.Second)
		w.want("calls", w.takeCalls(), map[string]int{"state list": 1, "list": 10})
		w.want("mentions of a file", strings.Count(strings.TrimPrefix(w.logged(), before), "f0"), 0)
	})
}

func TestBadFilesDoNotHoldUpTheOthers(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "denied", "denied", "gone", "gone", "short", "short", "z", "z")
		w.setGate(func(c call, do func() error) error {
			switch c {
			case call{"open", "/in/gone"}:
				w.remove("gone")
			case call{"open", "/in/denied"}, call{"read", "/in/short"}:
				return fs.ErrPermission
			}
			return do()
		})
		e := w.whole("readLock=none")
		w.start(e)
		w.wantTaken("a", "z")
		w.wantProblems(e, "denied", "short")
		w.wantMention(w.logged(), "permission denied", "listed with 5 bytes, but reading it gave 2")

		wait(time.Minute)
		if faults := e.Counts()["r"].Faults; faults > 2*7 {
			t.Errorf("%d faults in a minute: there is no backoff", faults)
		}
		w.setGate(nil)
		w.remove("short")
		wait(2 * time.Minute)
		w.wantTaken("a", "z", "denied")
		w.wantProblems(e)
	})
}

func TestFailedPollIsLoudBacksOffAndRecovers(t *testing.T) {
	for _, op := range []string{"list", "state"} {
		t.Run(op, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("a", "a")
				w.refuse(op, "")
				w.onceFails(w.whole(""), errStaged.Error())

				e := w.whole("")
				w.start(e)
				wait(time.Minute)
				w.wantProblems(e, "")
				if faults := e.Counts()["r"].Faults; faults < 5 || faults > 7 {
					t.Errorf("%d failed polls in a minute", faults)
				}
				w.setGate(nil)
				wait(2 * time.Minute)
				w.wantTaken("a")
				w.wantProblems(e)
			})
		})
	}
}

func TestMissingDirectoryIsMadeOnlyLocally(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		delete(w.disk.nodes, "/in")
		if w.remote {
			w.onceFails(w.whole(""), "folder:/in", "does not exist")
		} else {
			w.once(w.whole(""))
		}
		w.want("made", w.disk.nodes["/in"].isDir, !w.remote)
		w.want("warned", strings.Contains(w.logged(), `has been created; check its name if files were expected" route=r directory=/in`), !w.remote)
	})
}

func TestDirectoryThatVanishesIsNotMadeAgainEvenAfterARestart(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		e := w.whole("autoCreate=true&delete=true")
		stop := w.start(e)
		w.unmount()
		wait(time.Minute)
		w.wantProblems(e, "")
		w.wantMention(w.logged(), "has been there before")

		w.put("a", "a")
		wait(2 * time.Minute)
		w.wantTaken("a")
		w.wantProblems(e)
		stop()

		w.unmount()
		w.onceFails(w.whole("autoCreate=true"), "has been there before")
		w.want("made", w.disk.nodes["/in"].isDir, false)
	})
}

func (w *world) unmount() {
	w.disk.mu.Lock()
	defer w.disk.mu.Unlock()
	delete(w.disk.nodes, "/in")
}

func TestMissingDirectoryReadsAsEmptyOnlyIfAsked(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.unmount()
		w.once(w.whole("allowMissingDirectory=true"))
		w.want("made", w.disk.nodes["/in"].isDir, false)

		w.put("a", "a")
		w.refuse("list", "")
		w.onceFails(w.whole("allowMissingDirectory=true"), errStaged.Error())
	})
}

func TestFilesAreDeliveredThoughNoEventEverComes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.watcher = make(signal)
		w.start(w.whole("recursive=true"))
		w.put("a/b/c", "c")
		wait(2 * time.Second)
		w.wantTaken("c")
	})
}

func TestUnreadableSubdirectoryIsReportedAndTheRestDelivered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("closed/a", "a", "open/b", "b")
		w.refuse("list", "/in/closed")
		w.onceFails(w.whole("recursive=true"), "/in/closed")
		w.wantTaken("b")
	})
}

func TestDirectoriesNestedLikeALoopDeliverNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a", strings.Repeat("loop/", 40)+"a", "a")
		w.onceFails(w.whole("recursive=true"), "loop of links")
		w.wantTaken()
		w.once(w.whole("recursive=true&antExclude=loop/**"))
		w.wantTaken("a")
	})
}

type signal chan struct{}

func (signal) Watch(string)               {}
func (s signal) Changed() <-chan struct{} { return s }
func (signal) Close()                     {}

func TestChangesBringAPollForwardButCannotMakeItSpin(t *testing.T) {
	inWorld(t, func(w *world) {
		changed := make(signal)
		w.watcher = changed
		w.start(w.whole("delay=1h"))
		w.put("a", "a")
		changed <- struct{}{}
		wait(1100 * time.Millisecond)
		w.wantTaken("a")

		w.takeCalls()
		for range 10_000 {
			changed <- struct{}{}
			time.Sleep(time.Millisecond)
		}
		if lists := w.takeCalls()["list"]; lists < 9 || lists > 11 {
			t.Errorf("%d polls in 10 s of changes, want one a second", lists)
		}
	})
}

func TestInitialDelay(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		w.start(w.whole("initialDelay=1m&readLock=none"))
		wait(59 * time.Second)
		w.wantTaken()
		wait(time.Second)
		w.wantTaken("a")
	})
}

func TestMessageDescribesItsFile(t *testing.T) {
	inWorld(t, func(w *world) {
		modified := time.Now().UnixMilli()
		w.put("a/x.csv", "caf\xe9", "b", "b")
		w.once(w.whole("recursive=true&charset=ISO-8859-1"))
		w.wantTaken("café", "b")

		ex := w.messages()[0].ex
		sum, _ := caravan.Checksum("caf\xe9")
		w.want("headers", maps.Collect(ex.Headers()), map[string]any{
			"CamelFileName": "a/x.csv", "CamelFileNameConsumed": "a/x.csv", "CamelFileRelativePath": "a/x.csv", "CamelFileNameOnly": "x.csv",
			"CamelFileParent": "/in/a", "CamelFilePath": "/in/a/x.csv", "CamelFileAbsolutePath": "/in/a/x.csv", "CamelFileAbsolute": true,
			"CamelFileLength": int64(4), "CamelFileLastModified": modified, "CamelFileChecksum": sum,
		})
		w.want("source", ex.Unit().Source(), "folder:/in/a/x.csv")
		raw, _ := caravan.BodyAs[[]byte](ex)
		w.want("bytes", string(raw), "caf\xe9")
		for i, m := range w.messages() {
			batch := []any{m.ex.Property(caravan.PropertyBatchIndex), m.ex.Property(caravan.PropertyBatchSize), m.ex.Property(caravan.PropertyBatchComplete)}
			w.want("batch", batch, []any{i, 2, i == 1})
		}
	})
}

func TestStopIsNoFailure(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.put("a", "a", "b", "b")
		w.setStep(func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		})
		e := w.whole("readLock=none&moveFailed=.error")
		stop := w.start(e)
		go stop()
		wait(time.Millisecond)
		w.want("claims during the grace period", w.db.leased(), []string{"a"})
		wait(time.Minute)
		w.want("claims", w.db.leased(), []string{})
		w.wantFiles("a", "b")
		w.want("history", w.history(e), []string{"a interrupted"})
		w.want("faults", e.Counts()["r"].Faults, int64(0))

		w.setStep(nil)
		w.start(e)
		w.wantTaken("a", "b")
	})
}
