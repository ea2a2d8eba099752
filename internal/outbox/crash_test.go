package outbox

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
)

const (
	payment   = "today's payments, whole"
	yesterday = "yesterday's payments"
)

// A mishap strikes one call to the file system or the journal.
type mishap string

const (
	callFails      mishap = "fails"
	callIsRefused  mishap = "is refused"
	replyIsLost    mishap = "loses its reply"
	killedBefore   mishap = "is not reached"
	killedAfter    mishap = "is the last"
	powerCut       mishap = "is followed by a power cut"
	powerCutOfData mishap = "is followed by a power cut that keeps all names"
)

var mishaps = []mishap{callFails, callIsRefused, replyIsLost, killedBefore, killedAfter, powerCut, powerCutOfData}

type strike struct {
	Call   int
	Mishap mishap
}

// strikeAt makes the nth call, or lets a mishap strike it.
func strikeAt(strikes []strike, n int, call func() error) (fatal mishap, err error) {
	i := slices.IndexFunc(strikes, func(s strike) bool { return s.Call == n })
	if i < 0 {
		return "", call()
	}
	switch m := strikes[i].Mishap; m {
	case callFails:
	case callIsRefused:
		return "", fs.ErrPermission
	case replyIsLost:
		_ = call()
	case killedBefore:
		fatal = m
	default:
		_, fatal = call(), m
	}
	return fatal, errInjected
}

type scenario struct {
	Query      string
	Taken      bool // yesterday's file has the name, and stays
	DeadLetter bool
	Partner    bool // collects each new file the moment that it may
}

func scenarios() []scenario {
	var all []scenario
	for _, s := range []scenario{
		{},
		{Query: "fileExist=Fail"},
		{Query: "fileExist=Ignore"},
		{Query: "fileExist=KeepBoth", Taken: true},
		{Query: "verifySize=true"},
		{Query: "fileExist=Override", Taken: true},
		{Query: "fileExist=Move&moveExisting=.old-${file:name}", Taken: true},
		{Query: "doneFileName=${file:name}.done"},
		{Query: "fileName=${uuid}.ach&tempFileName=.${file:name}.part"},
		{DeadLetter: true},
		{DeadLetter: true, Taken: true, Query: "doneFileName=${file:name}.done"},
	} {
		all = append(all, s)
		s.Partner = true
		all = append(all, s)
	}
	return all
}

// A trial is one input that comes again until it is settled.
type trial struct {
	scenario
	t         checker
	disk      *disk
	journal   caravan.Journal
	delivered []string // the names under which the payment was collected
	doneFiles int
}

// runTrial gives the input one turn for each list of strikes, and then a quiet one.
// It returns the number of calls that the first turn made.
func runTrial(t checker, s scenario, turns ...[]strike) (calls int) {
	tr := &trial{scenario: s, t: t, disk: newDisk(), journal: caravan.NewUnit(caravan.Input{}).Journal()}
	if s.Taken {
		file, _ := tr.disk.Create(context.Background(), "out/pay.ach", filesys.Exclusive)
		must(t, filesys.Fill(file, strings.NewReader(yesterday)))
		tr.disk.cutPower(true)
	}
	for i, strikes := range append(turns, nil) {
		n, err := tr.turn(strikes)
		if i == 0 {
			calls = n
		}
		if err == nil {
			tr.disk.cutPower(false) // the source could now be settled, so all must be durable
			tr.wantOneDelivery(turns)
		} else if len(strikes) == 0 {
			t.Fatalf("%+v after %v: a quiet turn fails: %v", s, turns, err)
		}
	}
	return calls
}

func (tr *trial) turn(strikes []strike) (calls int, err error) {
	var fatal mishap
	f := &faults{around: func(_, _ string, call func() error) (err error) {
		if fatal != "" {
			return errInjected
		}
		defer tr.partnerLooks()
		calls++
		fatal, err = strikeAt(strikes, calls, call)
		return err
	}}
	process, err := build(filesys.Folder{FS: faultyFS{tr.disk, f}, Dir: "out"}, nil, tr.Query)
	must(tr.t, err)
	ex := message(newTurn(faultyJournal{tr.journal, f}), "pay.ach", payment)
	if tr.DeadLetter {
		failed(ex)
	}
	err = deliver(context.Background(), process, ex)
	if fatal == powerCut || fatal == powerCutOfData {
		tr.disk.cutPower(fatal == powerCutOfData)
	}
	return calls, err
}

func (tr *trial) visible() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(tr.disk.names)), func(name string) bool {
		return path.Base(name)[0] == '.' || strings.HasSuffix(name, reason.Suffix) || tr.disk.names[name].String() == yesterday
	})
}

func (tr *trial) partnerLooks() {
	for _, name := range tr.visible() {
		data, isDone := strings.CutSuffix(name, ".done")
		if file := tr.disk.names[data]; file == nil || file.String() != payment {
			tr.t.Fatalf("%+v: %s is there without the whole file", tr.scenario, name)
		}
		if tr.Partner && isDone == tr.hasDoneFile() {
			tr.collect(data)
			return
		}
	}
}

func (tr *trial) hasDoneFile() bool { return strings.Contains(tr.Query, "doneFileName") }

// collect is durable, as it is for any partner that must not take a file twice.
func (tr *trial) collect(name string) {
	tr.delivered = append(tr.delivered, name)
	delete(tr.disk.names, name)
	if tr.disk.Remove(context.Background(), name+".done") == nil {
		tr.doneFiles++
	}
	must(tr.t, tr.disk.SyncDir(context.Background(), "out"))
}

func (tr *trial) wantOneDelivery(turns [][]strike) {
	fail := func(format string, args ...any) {
		tr.t.Fatalf("%+v after %v: %s; the folder has %v", tr.scenario, turns, fmt.Sprintf(format, args...), tr.disk.names)
	}
	tr.partnerLooks()
	delivered, doneFiles := slices.Clone(tr.delivered), tr.doneFiles
	for _, name := range tr.visible() {
		if strings.HasSuffix(name, ".done") {
			doneFiles++
		} else {
			delivered = append(delivered, name)
		}
	}
	if len(delivered) != 1 || tr.hasDoneFile() && doneFiles != 1 {
		fail("delivered %q with %d done files", delivered, doneFiles)
	}
	if why := tr.disk.names[delivered[0]+reason.Suffix]; tr.DeadLetter && !strings.Contains(why.String(), "no such account") {
		fail("the reason is %q", why)
	}
	keptYesterday := false
	for name, file := range tr.disk.names {
		keptYesterday = keptYesterday || file.String() == yesterday
		if strings.HasSuffix(name, ".tmp") {
			fail("%s is left over", name)
		}
	}
	if tr.Taken && !keptYesterday && !strings.Contains(tr.Query, "Override") {
		fail("yesterday's file is lost")
	}
}

func TestOneWholeFileIsDeliveredWhicheverCallGoesWrong(t *testing.T) {
	for _, s := range scenarios() {
		for call := range runTrial(t, s) {
			for _, m := range mishaps {
				runTrial(t, s, []strike{{call + 1, m}})
			}
		}
	}
}

func TestOneWholeFileIsDeliveredThroughAnyRunOfMishaps(t *testing.T) {
	strikes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) strike {
		return strike{rapid.IntRange(1, 24).Draw(t, "call"), rapid.SampledFrom(mishaps).Draw(t, "mishap")}
	}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		turns := rapid.SliceOfN(strikes, 1, 5).Draw(t, "turns")
		for _, s := range scenarios() {
			runTrial(t, s, turns...)
		}
	})
}
