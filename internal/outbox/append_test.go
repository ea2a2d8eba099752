package outbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
)

const lines = `fileExist=Append&appendChars=\n`

func newUnit() *caravan.Unit { return caravan.NewUnit(caravan.Input{}) }

func (f *faults) openFiles() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := strings.Join(f.ops, " ")
	return strings.Count(all, "Create") - strings.Count(all, "Close")
}

func TestAppendsShareOneWriteAndOneSyncAndKeepNoDescriptor(t *testing.T) {
	d, unit := newDesk(t), newTurn(nil)
	d.put("a", "")
	process := d.producer("fileExist=Append")
	for range 100 {
		must(t, process(t.Context(), message(unit, "a", "x")))
	}
	must(t, unit.Flush(t.Context()))
	if got, want := d.faults.taken(), []string{"Create", "Write", "Sync", "Close", "SyncDir"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	d.wantFiles(files{"a": strings.Repeat("x", 100)})
}

func TestAFileThatCannotBeOpenedFailsTheStepItself(t *testing.T) {
	d := newDesk(t)
	d.faults.failing(fs.ErrPermission, "Create")
	wantError(t, d.producer(lines)(t.Context(), message(newUnit(), "a", "x")), "file:out/a", "permission")
}

func TestStepsThatAppendToOneFileKeepTheirOrder(t *testing.T) {
	d, unit := newDesk(t), newUnit()
	field, record := d.producer("fileExist=Append&appendChars=,"), d.producer(lines)
	long := strings.Repeat("x", chunk)
	must(t, deliver(t.Context(), field, message(unit, "a", "1")))
	must(t, record(t.Context(), message(unit, "a", "2")))
	must(t, field(t.Context(), message(unit, "a", "3")))
	must(t, deliver(t.Context(), record, message(unit, "a", long)))
	d.wantFiles(files{"a": "1,2\n3," + long + "\n"})
}

func TestAnAppendAfterAWholeFileGoesToThatFile(t *testing.T) {
	for _, replace := range []string{"fileExist=Override", "fileExist=Override&writeDirectly=true"} {
		d, unit := newDesk(t), newUnit()
		add := d.producer("fileExist=Append")
		must(t, add(t.Context(), message(unit, "a", "old,")))
		must(t, d.producer(replace)(t.Context(), message(unit, "a", "new,")))
		must(t, deliver(t.Context(), add, message(unit, "a", "more")))
		d.wantFiles(files{"a": "new,more"})
	}
}

func TestConcurrentAppendsNeverInterleave(t *testing.T) {
	for _, remote := range []bool{false, true} {
		d := newDesk(t)
		d.folder.Remote = remote
		sizes := slices.Repeat([]int{1, 5000, 90, chunk - 1, 90, 2*chunk + 1, 7}, 3)
		var running sync.WaitGroup
		for _, letter := range "abcd" {
			process, unit := d.producer(lines), newUnit()
			running.Go(func() {
				for i, size := range sizes {
					err := process(t.Context(), message(unit, "all", strings.Repeat(string(letter), size)))
					if i%4 == 0 {
						err = errors.Join(err, unit.Flush(t.Context()))
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		running.Wait()

		got := lengthsByLetter(t, d.files()["all"])
		for _, letter := range []byte("abcd") {
			if !slices.Equal(got[letter], sizes) {
				t.Errorf("%c wrote lines of %v", letter, got[letter])
			}
		}
	}
}

func lengthsByLetter(t *testing.T, text string) map[byte][]int {
	lengths := map[byte][]int{}
	for line := range strings.Lines(text) {
		if strings.TrimLeft(line, line[:1]) != "\n" {
			t.Fatalf("a line of %d bytes is mixed", len(line))
		}
		lengths[line[0]] = append(lengths[line[0]], len(line)-1)
	}
	return lengths
}

func TestAFailedFlushFailsEveryUnitWithBytesInItAndNoOther(t *testing.T) {
	for _, op := range []string{"Write", "Sync", "Close", "SyncDir"} {
		d := newDesk(t)
		process, first, second := d.producer(lines), newUnit(), newUnit()
		must(t, errors.Join(process(t.Context(), message(first, "a", "first")), process(t.Context(), message(second, "a", "second"))))
		d.faults.failing(errInjected, op)
		wantError(t, first.Flush(t.Context()), "file:out/a", "injected")
		d.faults.failing(nil)
		must(t, deliver(t.Context(), process, message(newUnit(), "a", "third")))
		wantError(t, second.Flush(t.Context()), "injected")
	}
}

func TestABodyThatBreaksOffSpoilsNoOtherLine(t *testing.T) {
	d, earlier := newDesk(t), newUnit()
	process := d.producer(lines)
	must(t, process(t.Context(), message(earlier, "a", "before")))
	for _, size := range []int{10, chunk + 10} {
		wantError(t, process(t.Context(), message(newUnit(), "a", breaksAfter(strings.Repeat("x", size)))), "unexpected EOF")
	}
	must(t, earlier.Flush(t.Context()))
	must(t, deliver(t.Context(), process, message(newUnit(), "a", "after")))
	d.wantFiles(files{"a": "before\n" + strings.Repeat("x", chunk) + "\nafter\n"})
}

func TestALineThatACrashToreIsEndedBeforeTheNext(t *testing.T) {
	for _, c := range [][3]string{
		{lines, "whole\nto", "whole\nto\nnext\n"},
		{lines, "whole\n", "whole\nnext\n"},
		{`fileExist=Append&appendChars=\r\n`, "to", "to\r\nnext\r\n"},
		{`fileExist=Append&appendChars=,`, "[", "[next,"},
	} {
		d := newDesk(t)
		d.put("a", c[1])
		must(t, d.send(c[0], "a", "next"))
		d.wantFiles(files{"a": c[2]})
	}
}

func TestManyNamesAtOnceNeedOnlySoManyDescriptors(t *testing.T) {
	d, unit, want := newDesk(t), newUnit(), files{}
	d.put("0", "")
	process := d.producer("fileExist=Append")
	var running sync.WaitGroup
	for range 2 {
		running.Go(func() {
			for i := range 2 * maxAppendFiles {
				if err := process(t.Context(), message(unit, fmt.Sprint(i), "x")); err != nil || d.faults.openFiles() > maxAppendFiles {
					t.Errorf("%d files are open; error: %v", d.faults.openFiles(), err)
				}
			}
		})
	}
	running.Wait()
	must(t, unit.Flush(t.Context()))
	for i := range 2 * maxAppendFiles {
		want[fmt.Sprint(i)] = "xx"
	}
	d.wantFiles(want)
	if open := d.faults.openFiles(); open != 0 {
		t.Errorf("%d files are still open", open)
	}
}

func TestEveryAppendThatWasFlushedSurvivesAsALineOfItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, disk := context.Background(), newDisk()
		failures := rapid.SliceOfN(rapid.IntRange(1, 60), 0, 6).Draw(t, "calls that fail")
		calls := 0
		f := &faults{around: func(op, _ string, call func() error) error {
			if calls++; op != "Stat" && op != "Open" && slices.Contains(failures, calls) {
				return errInjected
			}
			return call()
		}}
		process, err := build(filesys.Folder{FS: faultyFS{disk, f}, Dir: "out"}, nil, lines)
		must(t, err)

		units, pending := []*caravan.Unit{newUnit(), newUnit(), newUnit()}, make([][]string, 3)
		var promised []string
		for n, action := range rapid.SliceOfN(rapid.IntRange(0, 8), 10, 80).Draw(t, "actions") {
			u, line := action%3, fmt.Sprintf("<line %d>", n)
			if action >= 6 {
				if units[u].Flush(ctx) == nil {
					promised = append(promised, pending[u]...)
				}
				units[u], pending[u] = newUnit(), nil
			} else if process(ctx, message(units[u], "a", line)) == nil {
				pending[u] = append(pending[u], line)
			}
		}
		disk.cutPower(false)
		for _, line := range promised {
			if file := disk.names["out/a"]; file == nil || !slices.Contains(strings.Split(file.String(), "\n"), line) {
				t.Fatalf("%s is not a line of %q", line, file)
			}
		}
	})
}
