package progress

import (
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
)

func TestASnapshotHoldsExactlyTheFinishedPartsInWhateverOrderTheyFinished(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, finished := &Split{}, map[int]bool{}
		for _, part := range rapid.SliceOfDistinct(rapid.IntRange(0, 40), rapid.ID).Draw(t, "parts") {
			s.Finish(part, true)
			finished[part] = true
			if rapid.Bool().Draw(t, "restart") {
				s = restore(s.snapshot())
			}
		}
		stored := s.snapshot().Finished
		for part := range 42 {
			if stored.has(part) != finished[part] {
				t.Fatalf("part %d is wrong in %v", part, stored)
			}
		}
		for i := 1; i < len(stored); i++ {
			if stored[i-1][1] >= stored[i][0] {
				t.Fatalf("%v has spans that touch", stored)
			}
		}
	})
}

func TestPartsMayFinishAtOnce(t *testing.T) {
	s := &Split{}
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for part := worker; part < 4000; part += 4 {
				s.Finish(part, true)
			}
		})
	}
	workers.Wait()
	if got := describe(s.snapshot().Finished); got != "parts 1-4000" {
		t.Errorf("finished %s", got)
	}
}

// These notes are format 1, which every later version must go on reading.
func TestSummaryOfStoredProgress(t *testing.T) {
	for note, want := range map[string]string{ //nolint:gosec // "passed" is no password
		`{"v":1,"content":"c"}`:                                                       "",
		`{"v":1,"content":"c","finished":[[0,100]]}`:                                  "",
		`{"v":1,"content":"c","finished":[[0,599],[600,601]],"passed":true}`:          "parts 1-599, 601",
		`{"v":1,"running":true,"content":"c"}`:                                        "perhaps the parts that ran in the last 100 ms before a crash",
		`{"v":1,"content":"c","inner":[{"part":2,"finished":[[0,1]],"passed":true}]}`: "some of part 3",
		`{"v":2,"finished":"another shape"}`:                                          "error: split progress has format 2, from a newer version",
		`{"v":1,"finished":[[0,`:                                                      "error: split progress is damaged",
	} {
		journal := caravan.NewUnit(caravan.Input{}).Journal()
		if err := journal.Write(t.Context(), caravan.Note{Name: "split/id", Value: []byte(note)}); err != nil {
			t.Fatal(err)
		}
		got, err := Summary(t.Context(), journal)
		if got != want && (err == nil || want == "" || !strings.HasPrefix("error: "+err.Error(), want)) {
			t.Errorf("%s: got %q, %v", note, got, err)
		}
	}
}

func TestInnerProgressIsDroppedOnceItsPartIsFinished(t *testing.T) {
	outer := &Split{}
	for part := range 2 {
		inner, err := outer.Inner(part, "id", Subject{Content: "content"})
		if err != nil {
			t.Fatal(err)
		}
		inner.Finish(0, true)
	}
	outer.Finish(0, true)

	if stored := outer.snapshot(); len(stored.Inner) != 1 || stored.Inner[0].Part != 1 || len(outer.inner) != 1 {
		t.Errorf("stored %+v, and %d inner splits are kept", stored, len(outer.inner))
	}
}
