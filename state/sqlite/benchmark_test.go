package sqlite

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

func sideBySide(b *testing.B, unit string, newWork func(*state.State) func(n int64) error) {
	for _, workers := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			work := newWork(open(b, newPath(b)))
			var started atomic.Int64
			var running sync.WaitGroup
			b.ResetTimer()
			for range workers {
				running.Go(func() {
					for n := started.Add(1); n <= int64(b.N); n = started.Add(1) {
						if err := work(n); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), unit)
		})
	}
}

func BenchmarkClaimAndConfirm(b *testing.B) {
	sideBySide(b, "keys/s", func(s *state.State) func(int64) error {
		keys := s.Repository("keys")
		return func(int64) error {
			claim, err := keys.Claim(b.Context(), key(rand.Text()))
			if err != nil {
				return err
			}
			return claim.Confirm(b.Context())
		}
	})
}

// BenchmarkSmallFile is all that a file which is copied and archived asks of the state.
func BenchmarkSmallFile(b *testing.B) {
	const space = "files//file:///var/lib/payments/inbox"
	record, note := make([]byte, 300), caravan.Note{Name: "send/" + rand.Text(), Value: make([]byte, 90)}
	sideBySide(b, "files/s", func(s *state.State) func(int64) error {
		return func(n int64) error {
			ctx, name := b.Context(), fmt.Sprintf("payment-%08d.txt", n)
			claim, err := s.Claim(ctx, state.Key{Space: space, Name: name})
			if err != nil {
				return err
			}
			_, err = claim.Journal().Read(ctx, note.Name)
			return errors.Join(err,
				claim.Save(ctx, state.Change{Value: record[:200]}),
				claim.Journal().Write(ctx, note),
				claim.Save(ctx, state.Change{Value: record}),
				s.Put(ctx, state.Key{Space: "history/shelves", Name: "0123456789abcdef/completed/" + name}, record, time.Hour),
				claim.Release(ctx, state.Change{Value: record[:200], Keep: time.Hour, ClearNotes: true}))
		}
	})
}

func BenchmarkDuplicate(b *testing.B) {
	s := open(b, newPath(b))
	check(b, confirm(b.Context(), s, "a"))
	for b.Loop() {
		if err := confirm(b.Context(), s, "a"); !errors.Is(err, idempotent.ErrDuplicate) {
			b.Fatal(err)
		}
	}
}

func BenchmarkGetBesideLargeRecords(b *testing.B) {
	s := open(b, newPath(b))
	for i := range 30 {
		check(b, s.Put(b.Context(), state.Key{Space: "large", Name: fmt.Sprint(i)}, make([]byte, 1<<20), 0))
	}
	for b.Loop() {
		_, err := s.Get(b.Context(), fileKey)
		check(b, err)
	}
}

func BenchmarkJournal(b *testing.B) {
	claim, err := open(b, newPath(b)).Claim(b.Context(), fileKey)
	check(b, err)
	journal := claim.Journal()
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			check(b, journal.Write(b.Context(), caravan.Note{Name: "progress", Value: []byte(rand.Text())}))
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, err := journal.Read(b.Context(), "progress")
			check(b, err)
		}
	})
}

func BenchmarkOpenAndClose(b *testing.B) {
	existing := newPath(b)
	for name, path := range map[string]func(testing.TB) string{"new": newPath, "existing": func(testing.TB) string { return existing }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s, err := Open(path(b))
				check(b, err)
				check(b, errors.Join(confirm(b.Context(), s, rand.Text()), s.Close()))
			}
		})
	}
}
