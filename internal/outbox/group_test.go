package outbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/turn"
)

// bulkFS syncs two files or more in one call.
type bulkFS struct{ faultyFS }

func (b bulkFS) SyncFiles(files []filesys.File) (synced bool, err error) {
	if len(files) < 2 {
		return false, nil
	}
	return true, b.faults.do("SyncFiles", "", func() error {
		for _, file := range files {
			_ = file.(faultyFile).file.Sync()
		}
		return nil
	})
}

// A groupTrial is a line of inputs whose last step is the send. Those that are not
// settled come again. A partner collects each file the moment that it shows.
type groupTrial struct {
	t    checker
	bulk bool

	mu        sync.Mutex
	disk      *disk
	names     []string // of the inputs, and their contents
	journals  map[string]caravan.Journal
	collected []string
	faults    []string
}

// runGroup is like runTrial, and returns the calls of the first run.
func runGroup(t checker, bulk bool, runs ...[]strike) (calls []string) {
	tr := &groupTrial{t: t, bulk: bulk, disk: newDisk(), names: []string{"a", "b", "c", "d"}, journals: map[string]caravan.Journal{}}
	for _, name := range tr.names {
		tr.journals[name] = newUnit().Journal()
	}
	for i, strikes := range append(runs, nil) {
		if made := tr.run(strikes); i == 0 {
			calls = made
		}
	}
	tr.disk.cutPower(false)
	if !slices.Equal(tr.collected, tr.names) || len(tr.faults)+len(tr.journals)+len(tr.disk.names) > 0 {
		t.Fatalf("bulk=%v after %v: collected %q %q, with %d inputs left and %v in the folder",
			bulk, runs, tr.collected, tr.faults, len(tr.journals), slices.Collect(maps.Keys(tr.disk.names)))
	}
	return calls
}

func (tr *groupTrial) run(strikes []strike) (calls []string) {
	var fatal mishap
	count := 0
	f := &faults{around: func(op, path string, call func() error) (err error) {
		if op == "WriteNote" {
			time.Sleep(time.Duration('z'-path[0]) * time.Millisecond) // so later inputs would overtake
		}
		tr.mu.Lock()
		defer tr.mu.Unlock()
		if fatal != "" {
			return errInjected
		}
		defer tr.partnerLooks()
		count++
		fatal, err = strikeAt(strikes, count, call)
		return err
	}}
	var fsys filesys.FS = faultyFS{tr.disk, f}
	if tr.bulk {
		fsys = bulkFS{faultyFS{tr.disk, f}}
	}
	process, err := build(filesys.Folder{FS: fsys, Dir: "out"}, nil, "")
	must(tr.t, err)

	line, places := turn.NewLine(1), map[string]*turn.Turn{}
	for _, name := range tr.names {
		if tr.journals[name] != nil {
			places[name] = line.Join()
		}
	}
	var inputs sync.WaitGroup
	for name, journal := range maps.Clone(tr.journals) {
		inputs.Go(func() {
			unit := caravan.NewUnit(caravan.Input{ID: name, Journal: namedJournal{journal, name, f}})
			if takeTurn(places[name], process, message(unit, name, name), len(strikes)) == nil {
				tr.mu.Lock()
				defer tr.mu.Unlock()
				delete(tr.journals, name)
			}
		})
	}
	inputs.Wait()
	if fatal == powerCut || fatal == powerCutOfData {
		tr.disk.cutPower(fatal == powerCutOfData)
	}
	return f.taken()
}

func takeTurn(place *turn.Turn, process caravan.Processor, ex *caravan.Exchange, redeliveries int) error {
	<-place.Called()
	ctx, before := place.With(context.Background(), ex), ex.Snapshot()
	_ = place.Begin(ctx)
	err := process(ctx, ex)
	for ; err != nil && redeliveries > 0; redeliveries-- {
		ex.Restore(before)
		err = process(ctx, ex)
	}
	place.Leave()
	if err != nil {
		return err
	}
	return ex.Unit().Flush(ctx)
}

// A namedJournal says whose note is being written.
type namedJournal struct {
	caravan.Journal
	input  string
	faults *faults
}

func (j namedJournal) Write(ctx context.Context, notes ...caravan.Note) error {
	return j.faults.do("WriteNote", j.input, func() error { return j.Journal.Write(ctx, notes...) })
}

// partnerLooks takes each file durably, which leaves all other names as they are.
func (tr *groupTrial) partnerLooks() {
	for path, file := range tr.disk.names {
		name := strings.TrimPrefix(path, "out/")
		if name[0] == '.' {
			continue
		}
		if file.String() != name || file.synced != file.Len() {
			tr.faults = append(tr.faults, fmt.Sprintf("%s shows with %q, of which %d bytes are durable", name, file, file.synced))
		}
		tr.collected = append(tr.collected, name)
		delete(tr.disk.names, path)
		maps.DeleteFunc(tr.disk.durable, func(_ string, other *inode) bool { return other == file })
	}
}

func TestSendsThatStandAsideShareTheirSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counts := map[string]int{}
		for _, op := range runGroup(t, true) {
			counts[op]++
		}
		if counts["SyncFiles"] != 1 || counts["Sync"] > 1 {
			t.Errorf("four files took %v", counts)
		}
	})
}

func TestAGroupOfFilesArrivesOnceAndInOrderWhicheverCallGoesWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, bulk := range []bool{false, true} {
			for call := range runGroup(t, bulk) {
				for _, m := range mishaps {
					runGroup(t, bulk, []strike{{call + 1, m}})
				}
			}
		}
	})
}

func TestAGroupOfFilesArrivesOnceAndInOrderThroughAnyRunOfMishaps(t *testing.T) {
	runs := rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) strike {
		return strike{rapid.IntRange(1, 36).Draw(t, "call"), rapid.SampledFrom(mishaps).Draw(t, "mishap")}
	}), 1, 3), 1, 4)
	synctest.Test(t, func(t *testing.T) {
		for seed := range 200 {
			runGroup(t, seed%2 == 0, runs.Example(seed)...)
		}
	})
}
