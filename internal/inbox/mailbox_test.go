package inbox_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
)

const readOnce = "readOnce=true&localWorkDirectory={{work}}&"

func TestMailboxFileIsOpenedOnceAndRetriedFromItsCopyAfterARestart(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true})
	large := strings.Repeat("x", 2<<20)
	b.put("a", "a", "b", large)
	b.refuse = func(string) bool { return true }
	b.run(readOnce, errStaged.Error())
	b.want("on the server", b.filesIn(b.root), map[string]string{})
	b.want("copies", b.filesIn(b.work), map[string]string{"a": "a", "b": large})

	b.refuse = nil
	b.want("counts", b.run(readOnce), route.Counts{Completed: 2})
	b.wantTaken("a", large)
	b.want("copies", b.filesIn(b.work), map[string]string{".camel/a": "a", ".camel/b": large})
	b.want("opens, stats and removals", []int{b.count(sftptest.Open), b.count(sftptest.Stat), b.count(sftptest.Remove)}, []int{2, 0, 0})
}

func TestFailedCopyMovesWithItsReasonEvenWithDelete(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true, Lie: sftptest.Mainframe})
	b.put("bad", "bad", "good", "good")
	b.refuse = func(body string) bool { return body == "bad" }
	b.run(readOnce+"checkSize=false&delete=true&moveFailed=error", errStaged.Error())
	b.wantTaken("good")
	b.want("copies", slices.Sorted(maps.Keys(b.filesIn(b.work))), []string{"error/bad", "error/bad.reason"})
}

func TestCopiesGoOnWhileTheMailboxIsDown(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true})
	b.put("a", "a")
	b.refuse = func(string) bool { return true }
	b.run(readOnce, errStaged.Error())
	b.refuse = nil
	must(t, os.Remove(filepath.Join(b.root, "in")))
	b.run(readOnce, "list sftp://")
	b.wantTaken("a")
}

func TestNewerFileInTheMailboxWaitsForTheCopyOfItsName(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true})
	b.put("daily", "one")
	b.refuse = func(string) bool { return true }
	b.run(readOnce, errStaged.Error())
	b.put("daily", "second")
	b.run(readOnce, errStaged.Error())
	b.want("on the server", b.filesIn(b.root), map[string]string{"daily": "second"})
	b.refuse = nil
	b.run(readOnce)
	b.wantTaken("one", "second")
}

func TestDownloadThatBreaksOffIsKeptAndReportedUntilAnOperatorActs(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true, MaxRead: 4, Before: func(r sftptest.Request) error {
		if r.Op == sftptest.Read && r.Offset > 0 {
			return errStaged
		}
		return nil
	}})
	b.put("a", "half and half")
	b.run(readOnce, "a: ")
	must(t, os.RemoveAll(filepath.Join(b.root, "in", "a"))) // the server may not have seen the end of the link yet
	b.run(readOnce, "no longer lists the file", "ask for the file again")
	b.wantTaken()
	b.want("what arrived", slices.Collect(maps.Values(b.filesIn(b.work))), []string{"half"})

	drafts, _ := filepath.Glob(filepath.Join(b.work, "*", "*"))
	must(t, os.Remove(drafts[0]))
	b.run(readOnce)
}

func TestMailboxFileOfAWrongListedSizeIsKeptAndRunsOnceItIsRenamed(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true, Lie: sftptest.Mainframe})
	b.put("a", "whole")
	b.run(readOnce, "checkSize=false")
	drafts, _ := filepath.Glob(filepath.Join(b.work, "*", "a.*"))
	must(t, os.Rename(drafts[0], filepath.Join(filepath.Dir(drafts[0]), "a")))
	b.run(readOnce)
	b.wantTaken("whole")
}

func TestMailboxFileIsNotOpenedIfItsCopyCannotBeKept(t *testing.T) {
	b := newBank(t, sftptest.Config{Mailbox: true})
	b.run(readOnce)
	b.work = filepath.Join(b.work, "file")
	must(t, os.WriteFile(b.work, nil, 0o666))
	b.put("a", "a")
	b.run(readOnce, b.work)
	b.want("opens", b.count(sftptest.Open), 0)
}

func TestOriginalThatCannotBeRemovedIsReportedAndNotDeliveredAgain(t *testing.T) {
	var mended atomic.Bool
	b := newBank(t, sftptest.Config{Before: func(r sftptest.Request) error {
		if r.Op == sftptest.Remove && !mended.Load() {
			return fs.ErrPermission
		}
		return nil
	}})
	b.put("a", "a")
	for range 3 {
		b.run(readOnce, "remove the collected file")
	}
	b.want("copies", b.filesIn(b.work), map[string]string{".camel/a": "a"})
	mended.Store(true)
	b.want("counts", b.run(readOnce), route.Counts{Skipped: 1})
	b.wantTaken("a")
	b.want("on the server", b.filesIn(b.root), map[string]string{})
}

func TestOriginalThatHasGoneIsSuccessHoweverItsRemovalIsRefused(t *testing.T) {
	var b *bank
	b = newBank(t, sftptest.Config{Before: func(r sftptest.Request) error {
		if r.Op == sftptest.Remove {
			_ = os.Remove(filepath.Join(b.root, r.Path))
			return fs.ErrPermission
		}
		return nil
	}})
	b.put("a", "a")
	b.want("counts", b.run(readOnce), route.Counts{Completed: 1})
}

func TestNoMailboxFileIsOpenedAheadOfItsTurnAndAStopLetsADownloadEnd(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		options := "readLock=none&readOnce=true&localWorkDirectory=" + w.t.TempDir()
		w.put("a", "a", "b", "b")
		w.setGate(func(c call, do func() error) error {
			if c.op == "read" {
				time.Sleep(time.Second)
			}
			return do()
		})
		w.start(w.whole(options))()
		w.wantTaken()
		w.wantFiles("b")
		w.want("opens", w.takeCalls()["open"], 1)

		w.once(w.whole(options))
		w.wantTaken("a", "b")
	})
}

func TestCrashOrFaultAtAnyCallOfACollectionLosesNothingAndKeepsTheID(t *testing.T) {
	for _, m := range []mishap{{}, {applied: true}, {fatal: true}, {applied: true, fatal: true}} {
		for struck := true; struck; m.at++ {
			inWorld(t, func(w *world) {
				options := "readLock=none&readOnce=true&localWorkDirectory=" + w.t.TempDir()
				w.put("a", "content")
				struck = w.suffer(m, w.whole(options))
				recorded, before := len(w.finished()), len(w.messages())
				for range 2 {
					_, _ = w.whole(options).RunOnce(context.WithoutCancel(w.t.Context()))
				}
				w.wantFiles()
				all := w.messages()
				if len(all) == 0 || recorded > 0 && len(all) > before {
					w.t.Fatalf("%+v: %d messages, %d of them before the restart", m, len(all), before)
				}
				for _, got := range all {
					w.want(fmt.Sprintf("%+v", m), got.body+got.id, "content"+all[0].id)
				}
			})
		}
	}
}
