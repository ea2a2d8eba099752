package outbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
)

const directly = "writeDirectly=true"

func TestWritingDirectlyNeedsNoRenameEvenForReasonsAndDoneFiles(t *testing.T) {
	d, journal := newDesk(t), claimedJournal(t)
	d.faults.failing(fs.ErrPermission, "Rename", "Replace", "Stat", "Open", "Remove")
	process := d.producer(directly + "&doneFileName=${file:name}.done")
	must(t, deliver(t.Context(), process, failed(message(newTurn(journal), "a", "x"))))
	if got := d.files(); len(got) != 3 || got["a"] != "x" || !strings.Contains(got["a"+reason.Suffix], "no such account") {
		t.Fatalf("the folder has %q", got)
	}
	for name := range d.files() {
		d.collect(name)
	}
	must(t, deliver(t.Context(), process, failed(message(newTurn(journal), "a", "x"))))
	d.wantFiles(files{})
}

func TestARefusedRenameNamesTheOptionToWriteDirectly(t *testing.T) {
	for _, refusal := range []error{fs.ErrPermission, errors.ErrUnsupported} {
		d := newDesk(t)
		d.faults.failing(refusal, "Rename")
		wantError(t, d.send("", "a", "x"), directly)
		d.wantFiles(files{})
	}
}

func TestAFailedDirectWriteIsRemovedOrElseWrittenOver(t *testing.T) {
	large := strings.Repeat("x", 3*chunk)
	for _, failing := range [][]string{{"Write"}, {"Sync"}, {"Close"}, {"Write", "Remove"}} {
		d, journal := newDesk(t), claimedJournal(t)
		d.faults.failing(errInjected, failing...)
		wantError(t, deliver(t.Context(), d.producer(directly), message(newTurn(journal), "a", large)), "injected")
		if len(failing) == 1 {
			d.wantFiles(files{})
		}
		d.faults.around = nil
		must(t, deliver(t.Context(), d.producer(directly+"&fileExist=Fail"), message(newTurn(journal), "a", large)))
		d.wantFiles(files{"a": large})
	}
}

func TestARepeatOfADirectWriteLooksAndOtherwiseObeysInDoubt(t *testing.T) {
	for _, c := range []struct {
		left, want     files
		query, failure string
	}{
		{left: files{"a": "whole"}, want: files{"a": "whole"}},
		{left: files{"a": "wh"}, want: files{"a": "whole"}},
		{left: files{"a": "w\x00ole"}, want: files{"a": "w\x00ole"}, failure: "inDoubt"},
		{left: files{"a": "w\x00ole"}, want: files{"a": "whole"}, query: "&inDoubt=Resend"},
		{want: files{}, failure: "inDoubt"},
		{want: files{}, query: "&inDoubt=AssumeSent"},
		{want: files{"a": "whole"}, query: "&inDoubt=Resend"},
	} {
		d, journal := newDesk(t), claimedJournal(t)
		d.faults.failing(filesys.ErrConnection, "Close")
		wantError(t, deliver(t.Context(), d.producer(directly), message(newTurn(journal), "a", "whole")), "no connection")
		d.faults.around = nil
		d.collect("a")
		for name, content := range c.left {
			d.put(name, content)
		}
		if err := deliver(t.Context(), d.producer(directly+c.query), message(newTurn(journal), "a", "whole")); c.failure == "" {
			must(t, err)
		} else {
			wantError(t, err, c.failure)
		}
		d.wantFiles(c.want)
	}
}

// dropBoxFaults refuses all but uploads, and strikes the calls that the plan numbers.
func dropBoxFaults(plan map[int]mishap, collect func()) *faults {
	calls, dead := 0, false
	return &faults{around: func(op, _ string, call func() error) error {
		calls++
		m := plan[calls]
		if op == "Close" {
			collect()
		}
		switch dead = dead || m == killedBefore; {
		case dead || m == callFails:
			return filesys.ErrConnection
		case m == callIsRefused || slices.Contains([]string{"Stat", "Open", "Rename", "Replace"}, op):
			return fs.ErrPermission
		case m == "":
			return call()
		}
		_, dead = call(), m == killedAfter
		return filesys.ErrConnection
	}}
}

// The target takes whatever is closed, or is left open by a crash.
func TestADropBoxGetsTheWholeFileAtMostOnceAndSuccessMeansOnce(t *testing.T) {
	strikes := rapid.MapOfN(rapid.IntRange(1, 12), rapid.SampledFrom([]mishap{callFails, callIsRefused, replyIsLost, killedBefore, killedAfter}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		box, journal, wholeFiles := newDisk(), caravan.NewUnit(caravan.Input{}).Journal(), 0
		collect := func() {
			if box.names["out/a"] != nil && box.names["out/a"].String() == payment {
				wholeFiles++
			}
			delete(box.names, "out/a")
		}
		for _, plan := range append(rapid.SliceOfN(strikes, 1, 4).Draw(t, "turns"), nil) {
			f := dropBoxFaults(plan, collect)
			process, err := build(filesys.Folder{FS: faultyFS{box, f}, Dir: "out"}, nil, directly)
			must(t, err)
			err = deliver(context.Background(), process, message(newTurn(faultyJournal{journal, f}), "a", payment))
			collect()
			if wholeFiles > 1 || err == nil && wholeFiles == 0 {
				t.Fatalf("%d whole files, and the error %v", wholeFiles, err)
			}
			if len(plan) == 0 && err != nil {
				wantError(t, err, "inDoubt")
			}
		}
	})
}

func TestALastWriteThatIsUnansweredLeavesTheSendInDoubtWhateverItsSize(t *testing.T) {
	for _, size := range []int{chunk - 1, chunk} {
		d, journal, body := newDesk(t), claimedJournal(t), strings.Repeat("x", size)
		d.faults.around = func(op, _ string, call func() error) error {
			if err := call(); op != "Write" {
				return err
			}
			d.collect("a")
			return filesys.ErrConnection
		}
		wantError(t, deliver(t.Context(), d.producer(directly), message(newTurn(journal), "a", body)), "no connection")
		d.faults.around = nil
		wantError(t, deliver(t.Context(), d.producer(directly), message(newTurn(journal), "a", body)), "inDoubt")
	}
}

func TestKeepBothGivesEachLaterFileAMarkEvenWithTheSameBytes(t *testing.T) {
	for _, query := range []string{"fileExist=KeepBoth", "fileExist=KeepBoth&" + directly} {
		d, journal := newDesk(t), claimedJournal(t)
		d.put("a.ach", "x")
		var produced string
		for range 2 { // the second is a repeat
			ex := message(newTurn(journal), "a.ach", "x")
			must(t, deliver(t.Context(), d.producer(query), ex))
			produced = strings.TrimPrefix(fmt.Sprint(ex.Header(caravan.HeaderFileNameProduced)), d.folder.Dir+"/")
		}
		if !strings.HasPrefix(produced, "a-") || !strings.HasSuffix(produced, ".ach") {
			t.Errorf("the name is %s", produced)
		}
		d.wantFiles(files{"a.ach": "x", produced: "x"})
	}
}

func TestWithoutForceWritesNothingIsSynced(t *testing.T) {
	for _, query := range []string{"", "&" + directly, "&fileExist=Append"} {
		d := newDesk(t)
		d.faults.failing(errInjected, "Sync", "SyncDir")
		must(t, d.send("forceWrites=false"+query, "a", "x"))
		d.wantFiles(files{"a": "x"})
	}
}

func TestVerifySizeCatchesBytesThatWereAcceptedAndDropped(t *testing.T) {
	d := newDesk(t)
	d.faults.around = func(op, path string, call func() error) error {
		if op == "Close" {
			must(t, os.Truncate(path, 2))
		}
		return call()
	}
	wantError(t, d.send("verifySize=true", "a", "whole"), "5 bytes were written", "have 2")
	d.wantFiles(files{})
}

func TestOptionsThatNeedARenameContradictWritingDirectly(t *testing.T) {
	for query, want := range map[string]string{"tempPrefix=x": "no temporary file", "fileExist=Move&moveExisting=old": "ban renames", "verifySize=true": "verifySize"} {
		_, err := build(filesys.Folder{}, nil, directly+"&"+query)
		wantError(t, err, want)
	}
}
