package outbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/caravan/caravan"
)

// A stream is a body that is not loaded.
type stream func() io.Reader

func (s stream) Open() (io.ReadCloser, error) { return io.NopCloser(s()), nil }

func breaksAfter(text string) stream {
	return func() io.Reader {
		return io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
}

func TestFileExistDecidesWhatHappensToATakenName(t *testing.T) {
	large := strings.Repeat("x", 2*chunk)
	for _, c := range []struct {
		query, old, body string
		want             files
		wantErr          string
	}{
		{"", "old", "new", files{"a": "old"}, "set fileExist"},
		{"", "old", "longer", files{"a": "old"}, "set fileExist"},
		{"", large + "1", large + "2", files{"a": large + "1"}, "set fileExist"},
		{"", large, large, files{"a": large}, ""},
		{"", "", "", files{"a": ""}, ""},
		{"fileExist=Fail", "same", "same", files{"a": "same"}, "fileExist=Fail"},
		{"fileExist=Ignore&doneFileName=done", "old", "new", files{"a": "old"}, ""},
		{"fileExist=Override", "old", "new", files{"a": "new"}, ""},
		{"fileExist=TryRename&tempPrefix=x", "old", "new", files{"a": "new"}, ""},
		{"fileExist=Append", "old", "new", files{"a": "oldnew"}, ""},
		{"fileExist=Move&moveExisting=before", "old", "new", files{"a": "new", "before/a": "old"}, ""},
		{"fileExist=Move&moveExisting=${file:parent}/was-${file:onlyname}", "old", "new", files{"a": "new", "was-a": "old"}, ""},
		{"fileExist=Move&moveExisting=../before/${file:name}.1", "old", "new", files{"a": "new", "../before/a.1": "old"}, ""},
		{"fileExist=Move&moveExisting=before/${body}", "old", "../../x", files{"a": "old"}, "moveExisting: the file name"},
	} {
		t.Run(c.query, func(t *testing.T) {
			d := newDesk(t)
			d.put("a", c.old)
			if err := d.send(c.query, "a", c.body); c.wantErr == "" {
				must(t, err)
			} else {
				wantError(t, err, "file:out/a", c.wantErr)
			}
			d.wantFiles(c.want)
		})
	}
}

func TestMoveKeepsEveryEarlierFile(t *testing.T) {
	d := newDesk(t)
	for _, body := range []string{"1", "2", "3", "4"} {
		must(t, d.send("fileExist=Move&moveExisting=before", "sub/a.txt", body))
	}
	got := d.files()
	if got["sub/a.txt"] != "4" || got["sub/before/a.txt"] != "1" || !slices.Equal(slices.Sorted(maps.Values(got)), []string{"1", "2", "3", "4"}) {
		t.Errorf("got %v", got)
	}
}

func TestAFileCostsNoCallAheadOfNeed(t *testing.T) {
	d := newDesk(t)
	must(t, os.Mkdir(d.folder.Dir, 0o777))
	ex := message(newTurn(faultyJournal{claimedJournal(t), d.faults}), "a", "body")
	must(t, d.producer("")(t.Context(), ex))
	want := []string{"ReadNote", "Create", "Write", "Sync", "SyncDir", "Close", "WriteNote", "Rename"}
	if got := d.faults.taken(); !slices.Equal(got, want) {
		t.Errorf("the step made %v, want %v", got, want)
	}
	must(t, ex.Unit().Flush(t.Context()))
	if got := d.faults.taken(); !slices.Equal(got, []string{"SyncDir"}) {
		t.Errorf("the flush made %v", got)
	}
}

func TestUnitsShareADirectorySyncAndItsFailure(t *testing.T) {
	d := newDesk(t)
	process := d.producer("")
	units := []*caravan.Unit{caravan.NewUnit(caravan.Input{}), caravan.NewUnit(caravan.Input{})}
	for i, unit := range units {
		must(t, process(t.Context(), message(unit, fmt.Sprint(i), "x")))
	}
	d.faults.taken()
	d.faults.failing(errInjected, "SyncDir")
	for _, unit := range units {
		wantError(t, unit.Flush(t.Context()), "injected")
	}
	if got := d.faults.taken(); len(got) != 1 {
		t.Errorf("the flushes made %v", got)
	}
}

func TestOneUnitsInterruptionDoesNotFailAnothersSync(t *testing.T) {
	d := newDesk(t)
	process := d.producer("")
	first, second := caravan.NewUnit(caravan.Input{}), caravan.NewUnit(caravan.Input{})
	must(t, errors.Join(process(t.Context(), message(first, "a", "x")), process(t.Context(), message(second, "b", "x"))))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	d.faults.failing(context.Canceled, "SyncDir")
	wantError(t, first.Flush(ended), "canceled")
	d.faults.failing(nil)
	must(t, second.Flush(t.Context()))
}

func TestAFailedWriteLeavesNothingBehind(t *testing.T) {
	for _, op := range []string{"Write", "Sync", "Close", "SyncDir", "Rename"} {
		for _, remote := range []bool{false, true} {
			d := newDesk(t)
			d.folder.Remote = remote
			d.faults.failing(fs.ErrPermission, op)
			err := d.producer("doneFileName=done")(t.Context(), message(newTurn(claimedJournal(t)), "a", "body"))
			wantError(t, err, "file:out/a", "permission")
			d.wantFiles(files{})
		}
	}
	d := newDesk(t)
	wantError(t, d.send("", "a", breaksAfter("half")), "unexpected EOF")
	d.wantFiles(files{})
}

func TestAnEndedContextStopsALongWrite(t *testing.T) {
	d := newDesk(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d.faults.around = func(op, _ string, call func() error) error {
		if op == "Write" {
			cancel()
		}
		return call()
	}
	err := d.producer("")(ctx, caravan.NewExchange(strings.Repeat("x", 3*chunk)))
	if !errors.Is(err, caravan.ErrInterrupted) {
		t.Errorf("got %v", err)
	}
	d.wantFiles(files{})
}

func TestARefusedSendIsMadeOnceTheNameIsFree(t *testing.T) {
	d, journal := newDesk(t), claimedJournal(t)
	d.put("a", "old")
	wantError(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "a", "new")), "fileExist")
	d.collect("a")
	must(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "a", "new")))
	d.wantFiles(files{"a": "new"})
}

func TestAVanishedTemporaryFileIsNeitherTakenForSentNorSentAgainUnasked(t *testing.T) {
	d, journal := newDesk(t), claimedJournal(t)
	d.faults.around = func(op, path string, call func() error) error {
		if op == "Rename" {
			must(t, os.Remove(path))
		}
		return call()
	}
	wantError(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "a", "x")), "temporary file", "tempPrefix")
	d.faults.around = nil
	wantError(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "a", "x")), "temporary file", "inDoubt")
	d.wantFiles(files{})
	must(t, deliver(t.Context(), d.producer("inDoubt=Resend"), message(newTurn(journal), "a", "x")))
	d.wantFiles(files{"a": "x"})
}

func TestARedeliveryAfterALostReplyDoesNotSendAgain(t *testing.T) {
	d := newDesk(t)
	linkIsDown := false
	d.faults.around = func(op, _ string, call func() error) error {
		if linkIsDown {
			return errInjected
		}
		if err := call(); op != "Rename" {
			return err
		}
		linkIsDown = true
		return errInjected
	}
	process, ex := d.producer(""), message(caravan.NewUnit(caravan.Input{}), "a", "x")
	before := ex.Snapshot()
	wantError(t, process(t.Context(), ex), "may have been sent")
	d.collect("a")

	d.faults.around = nil
	ex.Restore(before)
	must(t, deliver(t.Context(), process, ex))
	d.wantFiles(files{})
	if got := ex.Header(caravan.HeaderFileNameProduced); got != d.folder.Dir+"/a" {
		t.Errorf("the produced name is %v", got)
	}
}

func TestARenameThatStoppedBetweenLinkAndUnlinkIsFinished(t *testing.T) {
	for _, query := range []string{"", "fileExist=Fail", "fileExist=Move&moveExisting=old"} {
		d, journal := newDesk(t), claimedJournal(t)
		d.faults.around = func(op, path string, call func() error) error {
			if op == "Rename" {
				return errors.Join(errInjected, os.Link(path, d.folder.Dir+"/a"))
			}
			return call()
		}
		wantError(t, d.producer(query)(t.Context(), message(newTurn(journal), "a", "x")), "injected")
		d.faults.around = nil
		must(t, deliver(t.Context(), d.producer(query), message(newTurn(journal), "a", "x")))
		d.wantFiles(files{"a": "x"})
	}
}

func TestAStepThatIsPassedTwiceSendsTwice(t *testing.T) {
	d := newDesk(t)
	process, ex := d.producer(""), message(newTurn(claimedJournal(t)), "twice", "x")
	for range 2 {
		must(t, deliver(t.Context(), process, ex))
		d.collect("twice")
	}
}

func TestOneOfManyRivalsGetsAName(t *testing.T) {
	d := newDesk(t)
	process, errs := d.producer(""), make([]error, 8)
	var running sync.WaitGroup
	for i := range errs {
		running.Go(func() { errs[i] = deliver(t.Context(), process, message(caravan.NewUnit(caravan.Input{}), "a", i)) })
	}
	running.Wait()
	winner := slices.Index(errs, nil)
	d.wantFiles(files{"a": fmt.Sprint(winner)})
	for _, err := range slices.Delete(errs, winner, winner+1) {
		wantError(t, err, "fileExist")
	}
}

func TestTemporaryNamesFollowTheOptionsAndCarryAMark(t *testing.T) {
	for query, want := range map[string]string{
		"":                                    `out/sub/\.caravan-\w{12}\.tmp`,
		"tempPrefix=tmp_":                     `out/sub/tmp_a-\w{12}\.csv`,
		"tempPrefix=/../../work/":             `work/a-\w{12}\.csv`,
		"tempFileName=${file:name}.part":      `out/sub/a-\w{12}\.csv\.part`,
		"tempFileName=../w/${file:name}_temp": `out/w/a-\w{12}\.csv_temp`,
		"tempFileName=upload.tmp":             `out/sub/upload-\w{12}\.tmp`,
	} {
		d := newDesk(t)
		d.faults.around = func(op, path string, call func() error) error {
			if op == "Create" && !regexp.MustCompile(`\d/`+want+`$`).MatchString(path) {
				t.Errorf("%s: the temporary file is %s", query, path)
			}
			return call()
		}
		must(t, d.send(query, "sub/a.csv", "x"))
		d.wantFiles(files{"sub/a.csv": "x"})
	}
}

func TestTheDoneFileIsBesideTheFile(t *testing.T) {
	for template, want := range map[string]string{"ready": "ready", "${file:name}.done": "a.tar.gz.done", "${file:name.noext}.ok": "a.tar.ok"} {
		for _, policy := range []string{"Override", "Append"} {
			d := newDesk(t)
			must(t, d.send("fileExist="+policy+"&doneFileName="+template, "sub/a.tar.gz", "x"))
			d.wantFiles(files{"sub/a.tar.gz": "x", "sub/" + want: ""})
		}
	}
	wantError(t, newDesk(t).send("doneFileName=${file:name.noext}", "plain", "x"), "the file itself")
}

func TestTheFilesNameIsDurableBeforeItsDoneFileShows(t *testing.T) {
	d := newDesk(t)
	must(t, d.send("doneFileName=done", "a", "x"))
	if got := strings.Join(d.faults.taken(), " "); !strings.Contains(got, "Rename SyncDir Replace") {
		t.Errorf("the calls were %s", got)
	}
}

func TestAFailureGetsAReasonAndNeverReplacesAnother(t *testing.T) {
	d, journal := newDesk(t), claimedJournal(t)
	d.put("pay.ach", "yesterday")
	d.put("pay.ach.reason", "its reason")
	var produced string
	for range 2 {
		ex := failed(message(newTurn(journal), "pay.ach", "today"))
		must(t, deliver(t.Context(), d.producer(""), ex))
		produced = strings.TrimPrefix(ex.Header(caravan.HeaderFileNameProduced).(string), d.folder.Dir+"/")
	}
	why := d.files()[produced+".reason"]
	d.wantFiles(files{"pay.ach": "yesterday", "pay.ach.reason": "its reason", produced: "today", produced + ".reason": why})
	const want = "source: file:in/pay.ach\nmessage id: input\nroute: payments\nstep: To(bean:ledger)\ncause: no such account\nattempts: 3\ntime: "
	if !strings.HasPrefix(why, want) {
		t.Errorf("the reason is %q", why)
	}
}

func TestANoteThatCannotBeReadStopsTheSend(t *testing.T) {
	for value, want := range map[string]string{"v2 other": "newer Caravan", "v1 temp=": "damaged", "{}": "damaged"} {
		d, journal := newDesk(t), claimedJournal(t)
		must(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "a", "x")))
		d.collect("a")
		notes, err := journal.List(t.Context(), "send/")
		must(t, err)
		must(t, journal.Write(t.Context(), caravan.Note{Name: notes[0].Name, Value: []byte(value)}))
		wantError(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "a", "x")), want)
		d.wantFiles(files{})
	}
}

// A change here makes the next release repeat the sends that a crash interrupted.
func TestTheStoredNoteStaysTheSame(t *testing.T) {
	d, journal := newDesk(t), claimedJournal(t)
	must(t, deliver(t.Context(), d.producer(""), message(newTurn(journal), "sub/a", "x")))
	notes, err := journal.List(t.Context(), "")
	must(t, err)
	const want = `[{send/input-rk9flngnqkp7 v1 temp="sub/.caravan-v90rr0kbee8e.tmp" final="sub/a" doneTemp="" done=""}]`
	if got := fmt.Sprintf("%s", notes); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzNote(f *testing.F) {
	f.Add("caf\xe9 \"1\"\n", `a" final="b`)
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = parseNote([]byte(a))
		want := note{temp: "t" + a, final: "f" + b, doneTemp: b, done: a}
		if got, err := parseNote(want.noteValue()); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}
