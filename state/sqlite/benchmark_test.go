package sqlite

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
)

func BenchmarkClaimAndConfirm(b *testing.B) {
	for _, workers := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			s := open(b, newPath(b))
			var started atomic.Int64
			var running sync.WaitGroup
			b.ResetTimer()
			for range workers {
				running.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if err := confirm(b.Context(), s, rand.Text()); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "keys/s")
		})
	}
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
	path := newPath(b)
	for b.Loop() {
		s, err := Open(path)
		check(b, err)
		check(b, s.Close())
	}
}
