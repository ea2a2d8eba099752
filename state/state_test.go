package state_test

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	goleak.VerifyTestMain(m)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closing(t *testing.T, s *state.State) *state.State {
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

var file = state.Key{Space: "files", Name: "pay.ach"}

func TestListYieldsEveryPageAndCanStopEarly(t *testing.T) {
	s := closing(t, memory.New())
	var want, got []string
	for i := range 2000 {
		want = append(want, fmt.Sprintf("%04d", i))
		check(t, s.Put(t.Context(), state.Key{Space: "history", Name: want[i]}, []byte("v"), 0))
	}
	for record, err := range s.List(t.Context(), "history") {
		check(t, err)
		got = append(got, record.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d records, or another order", len(got))
	}
	for range s.List(t.Context(), "history") {
		break // a further yield would panic
	}
}

func TestAJournalReadsANoteByItsWholeName(t *testing.T) {
	claim, err := closing(t, memory.New()).Claim(t.Context(), file)
	check(t, err)
	journal := claim.Journal()
	check(t, journal.Write(t.Context(), caravan.Note{Name: "sent/1", Value: []byte("a")}, caravan.Note{Name: "sent/10", Value: []byte("b")}))
	for name, want := range map[string]string{"sent/1": "a", "sent/10": "b", "sent/": "", "other": ""} {
		if got, err := journal.Read(t.Context(), name); string(got) != want || err != nil {
			t.Errorf("%s is %q with error %v, want %q", name, got, err, want)
		}
	}
	check(t, claim.Release(t.Context(), state.Change{}))
	if err := journal.Write(t.Context(), caravan.Note{Name: "late", Value: []byte("c")}); !errors.Is(err, idempotent.ErrLost) {
		t.Errorf("a write after the release gave %v", err)
	}
}

func TestAClosedStateIsNeverTakenForAnEmptyOne(t *testing.T) {
	s := closing(t, memory.New())
	claim, err := s.Claim(t.Context(), file)
	check(t, err)
	check(t, s.Close())

	_, get := s.Get(t.Context(), file)
	_, take := s.Claim(t.Context(), file)
	_, read := claim.Journal().Read(t.Context(), "progress")
	var list error
	for _, err := range s.List(t.Context(), file.Space) {
		list = err
	}
	for i, err := range []error{get, take, read, list, s.Put(t.Context(), file, []byte("v"), 0), claim.Save(t.Context(), state.Change{})} {
		if err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestAKeyNeedsBothParts(t *testing.T) {
	s := closing(t, memory.New())
	for _, key := range []state.Key{{Space: "files"}, {Name: "pay.ach"}} {
		if _, err := s.Claim(t.Context(), key); err == nil || s.Put(t.Context(), key, []byte("v"), 0) == nil {
			t.Errorf("%+v was accepted", key)
		}
	}
}

func TestAKeyInANewerFormatIsNeitherNewNorADuplicate(t *testing.T) {
	s := closing(t, memory.New())
	check(t, s.Put(t.Context(), state.Key{Space: "keys/payments", Name: "message:42"}, []byte("2:done"), 0))
	_, err := s.Repository("payments").Claim(t.Context(), idempotent.Key{Kind: idempotent.Message, Value: "42"})
	if err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("got %v", err)
	}
}

type step struct {
	Name   string
	Change state.Change
	Prefix string
}

// play makes the changes, and returns all that could be seen along the way.
func play(t *rapid.T, s *state.State, space string, steps []step) (seen []string) {
	for _, step := range steps {
		claim, err := s.Claim(t.Context(), state.Key{Space: space, Name: step.Name})
		if err != nil {
			t.Fatal(err)
		}
		notes, err := claim.Journal().List(t.Context(), step.Prefix)
		seen = append(seen, fmt.Sprint(string(claim.Value()), notes, err, claim.Release(t.Context(), step.Change)))
	}
	for record, err := range s.List(t.Context(), space) {
		seen = append(seen, fmt.Sprint(record, err))
	}
	return seen
}

func TestMemoryAndSQLiteAgreeOnAnyChanges(t *testing.T) {
	onDisk, err := sqlite.Open(filepath.Join(t.TempDir(), "caravan.db"))
	check(t, err)
	closing(t, onDisk)
	inMemory := closing(t, memory.New())

	few := func(t *rapid.T, label string, most int) []byte {
		return rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'a', 0xff}), 0, most).Draw(t, label)
	}
	note := rapid.Custom(func(t *rapid.T) caravan.Note {
		return caravan.Note{Name: string(few(t, "name", 2)), Value: few(t, "value", 2)}
	})
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{"n" + string(few(t, "name", 1)), state.Change{
			ClearValue: rapid.Bool().Draw(t, "clear value"),
			ClearNotes: rapid.Bool().Draw(t, "clear notes"),
			Value:      few(t, "value", 2),
			Notes:      rapid.SliceOfN(note, 0, 3).Draw(t, "notes"),
		}, string(few(t, "prefix", 1))}
	}), 1, 8)

	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		space, drawn := fmt.Sprint(runs), steps.Draw(t, "steps")
		if got, want := play(t, onDisk, space, drawn), play(t, inMemory, space, drawn); !slices.Equal(got, want) {
			t.Fatalf("SQLite showed %q, memory %q", got, want)
		}
	})
}
