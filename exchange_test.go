package caravan_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Headers act as a map that ignores case, and no copy or part ever sees another's changes.
func TestHeadersAreIndependentMapsThatIgnoreCase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		exchanges, models := []*caravan.Exchange{caravan.NewExchange(nil)}, []map[string]any{{}}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			i := rapid.IntRange(0, len(exchanges)-1).Draw(t, "exchange")
			name := rapid.StringMatching(`[abAB]{1,2}`).Draw(t, "name")
			switch action := rapid.IntRange(0, 9).Draw(t, "action"); action {
			case 0:
				exchanges, models = append(exchanges, exchanges[i].Copy()), append(models, maps.Clone(models[i]))
			case 1:
				part := exchanges[i].Parts("id").Exchange(caravan.Part{}, 0, true)
				exchanges, models = append(exchanges, part), append(models, maps.Clone(models[i]))
			case 2:
				exchanges[i].SetHeader(name, nil)
				delete(models[i], strings.ToLower(name))
			default:
				exchanges[i].SetHeader(name, action)
				models[i][strings.ToLower(name)] = action
			}
		}
		for i, ex := range exchanges {
			listed := 0
			for name, value := range ex.Headers() {
				if listed++; value != models[i][strings.ToLower(name)] || value != ex.Header(strings.ToUpper(name)) {
					t.Fatalf("header %s is %v in %v", name, value, models[i])
				}
			}
			if listed != len(models[i]) {
				t.Fatalf("%d headers, want %v", listed, models[i])
			}
		}
	})
}

func TestPropertyNamesKeepTheirCase(t *testing.T) {
	ex := caravan.NewExchange(nil)
	ex.SetProperty("id", 1)
	ex.SetProperty("ID", 2)
	equal(t, "properties", maps.Collect(ex.Properties()), map[string]any{"id": 1, "ID": 2})
}

func TestPartsThatAreKeptStayAsTheyWere(t *testing.T) {
	parts := caravan.NewExchange(nil).Parts("split")
	var kept []*caravan.Exchange
	for i := range 100 {
		kept = append(kept, parts.Exchange(caravan.Part{Body: i}, i, false))
	}
	for i, ex := range kept {
		equal(t, "part", []any{ex.Body(), ex.Record(), ex.Property(caravan.PropertySplitIndex)}, []any{i, i + 1, i})
	}
	equal(t, "id", kept[42].ID(), "split-42")
}

func TestAPartKnowsWhichHeadersItInherited(t *testing.T) {
	parent := caravan.NewExchange(nil)
	parent.SetHeader("kept", 1)
	parent.SetHeader("reset", 1)
	part := parent.Parts("split").Exchange(caravan.Part{}, 0, true)
	part.SetHeader("reset", 1)

	equal(t, "inherits", []bool{parent.Inherits("kept"), part.Inherits("kept"), part.Inherits("reset"), part.Inherits("none")},
		[]bool{false, true, false, false})
}

func TestVisitsTellARepeatFromASecondSend(t *testing.T) {
	ex := caravan.NewUnit(caravan.Input{ID: "input"}).NewExchange(caravan.Message{})
	before := ex.Snapshot()
	visits := []string{ex.Visit("a"), ex.Visit("a"), ex.Visit("b")}
	ex.Restore(before)
	visits = append(visits, ex.Visit("a"))
	ex.SetFailure(&caravan.Failure{})
	visits = append(visits, ex.Visit("a"))

	// Destinations store these, so their form must not change.
	equal(t, "visits", visits, []string{"input-a", "input-ax1", "input-b", "input-a", "input-ae"})
}

func TestRandomIDsStayPutAndDiffer(t *testing.T) {
	a, b := caravan.NewExchange(nil), caravan.NewExchange(nil)
	if a.ID() == "" || a.ID() != a.Copy().ID() || a.ID() == b.ID() {
		t.Errorf("ids are %q, %q and %q", a.ID(), a.Copy().ID(), b.ID())
	}
}

type flusher struct {
	flushes int
	err     error
}

func (f *flusher) Flush(context.Context) error {
	f.flushes++
	return f.err
}

func TestAUnitFlushesEachDestinationOnceAndNeverForgetsAFailure(t *testing.T) {
	unit, full := caravan.NewUnit(caravan.Input{}), errors.New("disk full")
	bad, good := &flusher{err: full}, &flusher{}
	for range 3 {
		unit.FlushLater(bad)
		unit.FlushLater(good)
	}

	for range 2 {
		if err := unit.Flush(t.Context()); !errors.Is(err, full) {
			t.Errorf("Flush returned %v", err)
		}
	}
	equal(t, "flushes", []int{bad.flushes, good.flushes}, []int{1, 1})
}

func TestAnInputThatIsNotDurableHasAJournalInMemory(t *testing.T) {
	journal := caravan.NewUnit(caravan.Input{}).Journal()
	notes := []caravan.Note{{Name: "a/2", Value: []byte("2")}, {Name: "a/1", Value: []byte("1")}, {Name: "b", Value: []byte("3")}}
	if err := journal.Write(t.Context(), slices.Concat(notes, []caravan.Note{{Name: "b"}})...); err != nil {
		t.Fatal(err)
	}
	equal(t, "list", must(journal.List(t.Context(), "a/")), []caravan.Note{notes[1], notes[0]})
	equal(t, "removed note", must(journal.Read(t.Context(), "b")), nil)
}

func TestStampGivesEachPartItsOwnPropertiesBack(t *testing.T) {
	stamp := (*caravan.Stamp)(nil).With("a", 1).With("b", 2)
	for _, inherited := range []string{"first", "second"} {
		whole := caravan.NewExchange(nil)
		whole.SetProperty("a", 0)
		whole.SetProperty("inherited", inherited)
		parts := whole.Parts("id")
		for i := range 4 {
			part := parts.Exchange(caravan.Part{}, i, false)
			want := map[string]any{"inherited": inherited, "a": 1, "b": 2}
			if i == 2 {
				part.SetProperty("own", true)
				want["own"] = true
			}
			part.Stamp(stamp)
			if got := maps.Collect(part.Properties()); !maps.Equal(got, want) {
				t.Errorf("part %d has %v, want %v", i, got, want)
			}
			part.SetProperty("a", "changed")
		}
	}
}

func TestPartsKeepTheirIndexAndIDPastFourBillion(t *testing.T) {
	parts := caravan.NewExchange(nil).Parts("id")
	indexes := []int{0, math.MaxUint32, math.MaxUint32 + 1, math.MaxUint32 + 2, 3 * math.MaxUint32, 7}
	var made []*caravan.Exchange
	for _, index := range indexes {
		made = append(made, parts.Exchange(caravan.Part{}, index, false))
	}
	for i, part := range made {
		fork := part.Fork("step")
		want := fmt.Sprintf("id-%d-step-way-%[1]d", indexes[i])
		var branch caravan.Exchange
		fork.Branch(&branch, "way", 0, true)
		if id := branch.ID(); part.Index() != indexes[i] || id != want {
			t.Errorf("part %d has the index %d, and its branch the id %s", indexes[i], part.Index(), id)
		}
	}
}

// Parts share what they can, which must never show.
func TestAPartGetsTheSameIDsWhateverItsSiblingsHaveDone(t *testing.T) {
	type move struct {
		Kind int
		Name string
	}
	moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) move {
		return move{rapid.IntRange(0, 5).Draw(t, "kind"), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")}
	}), 0, 50)
	walk := func(ex *caravan.Exchange, way []move) (ids []string) {
		for i, m := range way {
			switch m.Kind {
			case 0:
				ex.Carry(m.Name)
			case 1:
				ex.SetFailure(&caravan.Failure{})
			case 2:
				fork := ex.Fork("fork")
				ex = &caravan.Exchange{}
				fork.Branch(ex, m.Name, i%2, m.Name == "a")
			case 3:
				_ = ex.Within(t.Context(), m.Name, func(context.Context, *caravan.Exchange) error {
					ids = append(ids, ex.Visit("a"))
					return nil
				})
			}
			ids = append(ids, ex.Visit(m.Name), fmt.Sprint(ex.Property(caravan.PropertyMulticastIndex)))
		}
		return ids
	}
	rapid.Check(t, func(t *rapid.T) {
		together := caravan.NewExchange(nil).Parts("id")
		for index, way := range rapid.SliceOfN(moves, 2, 6).Draw(t, "ways") {
			alone := caravan.NewExchange(nil).Parts("id").Exchange(caravan.Part{}, index, false)
			if got, want := walk(together.Exchange(caravan.Part{}, index, false), way), walk(alone, way); !slices.Equal(got, want) {
				t.Fatalf("part %d has the ids %v, and alone %v", index, got, want)
			}
		}
	})
}
