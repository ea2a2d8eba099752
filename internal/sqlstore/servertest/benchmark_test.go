package servertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

func BenchmarkClaimAndConfirm(b *testing.B) {
	for _, server := range servers {
		for _, workers := range []int{1, 16, 256} {
			b.Run(fmt.Sprint(server.name, "/workers=", workers), func(b *testing.B) {
				keys := database{b, server, server.newDSN(b)}.instance().Repository("keys")
				var started atomic.Int64
				var running sync.WaitGroup
				b.ResetTimer()
				for range workers {
					running.Go(func() {
						for started.Add(1) <= int64(b.N) && !b.Failed() {
							if err := confirmIn(b.Context(), keys, rand.Text()); err != nil {
								b.Error(err)
							}
						}
					})
				}
				running.Wait()
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "keys/s")
			})
		}
	}
}

func BenchmarkDuplicate(b *testing.B) {
	for _, server := range servers {
		b.Run(server.name, func(b *testing.B) {
			s := database{b, server, server.newDSN(b)}.instance()
			check(b, confirm(b.Context(), s, "a"))
			for b.Loop() {
				if err := confirm(b.Context(), s, "a"); !errors.Is(err, idempotent.ErrDuplicate) {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkIdempotentParts times an IdempotentConsumer in a split, on every kind of state.
func BenchmarkIdempotentParts(b *testing.B) {
	run := func(name string, open func(*testing.B) *state.State) {
		for _, workers := range []int{1, 64} {
			b.Run(fmt.Sprint(name, "/new/workers=", workers), func(b *testing.B) { splitIdempotently(b, open(b), workers, 1) })
		}
		b.Run(name+"/duplicate", func(b *testing.B) { splitIdempotently(b, open(b), 1, 2) })
	}
	run("memory", func(b *testing.B) *state.State { return database{TB: b}.closedAfter(memory.New(), nil) })
	run("SQLite", func(b *testing.B) *state.State {
		return database{TB: b}.closedAfter(sqlite.Open(filepath.Join(b.TempDir(), "state.db")))
	})
	for _, server := range servers {
		run(server.name, func(b *testing.B) *state.State { return database{b, server, server.newDSN(b)}.instance() })
	}
}

// splitIdempotently times the last of some sends of the same keys.
func splitIdempotently(b *testing.B, s *state.State, workers, sends int) {
	var runs atomic.Int64
	count := route.Do().Process(func(context.Context, *caravan.Exchange) error { runs.Add(1); return nil })
	engine := route.NewEngine(s, route.WithComponents(direct.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(route.From("direct:in").Split(route.Body(), route.Do().IdempotentConsumer(route.Body(), count), route.Parallel(workers)))
	keys := make([]string, b.N)
	for i := range keys {
		keys[i] = rand.Text()
	}
	for range sends {
		b.ResetTimer()
		check(b, engine.Send(b.Context(), "direct:in", keys))
	}
	b.StopTimer()
	if runs.Load() != int64(b.N) {
		b.Errorf("the block ran %d times for %d keys", runs.Load(), b.N)
	}
}
