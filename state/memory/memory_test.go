package memory

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/statetest"
)

func TestConformance(t *testing.T) {
	statetest.Run(t, statetest.Driver{
		FakeClock: true,
		New: func(*testing.T) func() state.Store {
			shared := newStore()
			return func() state.Store { return shared }
		},
	})
}

func TestPruneFreesExpiredRecordsAndLapsedLeases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		for i := range 1000 {
			if err := s.Put(t.Context(), state.Key{Space: "history", Name: fmt.Sprint(i)}, []byte("v"), time.Minute); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := s.Acquire(t.Context(), state.Lease{Key: state.Key{Space: "files", Name: "a"}, Token: "t"}, time.Minute); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if err := s.Prune(t.Context()); err != nil || len(s.spaces) != 0 {
			t.Errorf("%d spaces are left, with error %v", len(s.spaces), err)
		}
	})
}

func TestAStateLeftOpenWithAClaimDoesNotHoldUpItsBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		claim, err := New().Claim(t.Context(), state.Key{Space: "files", Name: "a"})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(24 * time.Hour)
		if err := claim.Context().Err(); err != nil {
			t.Error(err)
		}
	})
}

// The time per note should hardly grow with their number.
func BenchmarkReadOneNote(b *testing.B) {
	for _, count := range []int{100, 100_000} {
		b.Run(fmt.Sprint("of ", count), func(b *testing.B) {
			claim, err := New().Claim(b.Context(), state.Key{Space: "files", Name: "a"})
			if err != nil {
				b.Fatal(err)
			}
			for i := range count {
				if err := claim.Journal().Write(b.Context(), caravan.Note{Name: fmt.Sprint(i), Value: []byte("v")}); err != nil {
					b.Fatal(err)
				}
			}
			for b.Loop() {
				if value, err := claim.Journal().Read(b.Context(), "50"); value == nil {
					b.Fatal("not found", err)
				}
			}
		})
	}
}
