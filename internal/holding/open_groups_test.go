package holding_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

// A crowd is an aggregation with many open groups, of which the numbers below groups are the keys.
type crowd struct {
	groups  int
	random  *rand.Rand
	feed    func(keys []int)
	running sync.WaitGroup // counts down as groups run
}

// withOpenGroups times what work does with 100,000 and with 1,000,000 open groups. They differ
// in nothing else: the smaller takes more rounds. Run it with -benchtime 1000000x.
func withOpenGroups(b *testing.B, size int, work func(b *testing.B, c *crowd, messages int)) {
	for _, groups := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			onEachState(b, func(b *testing.B, newState func() *state.State) {
				b.StopTimer()
				for left := b.N; left > 0; left -= groups {
					c := &crowd{groups: min(groups, b.N), random: rand.New(rand.NewPCG(1, 1))} //nolint:gosec // seeded on purpose
					halt := c.open(b, newState(), size)
					work(b, c, min(left, groups))
					b.StopTimer()
					halt()
				}
			})
		})
	}
}

// open gives each group one member, a record as long as one of an ACH file.
func (c *crowd) open(b *testing.B, st *state.State, size int) (halt func()) {
	keys, record := c.random.Perm(c.groups), strings.Repeat("6", 94)
	before := liveBytes()
	ran := route.Do().Process(func(context.Context, *caravan.Exchange) error {
		c.running.Done()
		return nil
	})
	// The key is in no header, as the members of a split share those.
	describe := func(_ context.Context, ex *caravan.Exchange) error {
		key, err := caravan.BodyAs[int](ex)
		ex.SetProperty("key", 1_000_000_000+key)
		ex.SetBody(record)
		return err
	}
	c.feed, halt = running(b, st, route.Do().Process(describe).Aggregate(route.Simple("${exchangeProperty.key}"),
		aggregate.GroupedBody[string](), ran, route.CompletionSize(size), route.CompletionTimeout(time.Hour)))
	started := time.Now()
	c.feed(keys)
	b.ReportMetric(float64(time.Since(started).Nanoseconds())/float64(c.groups), "ns/opening")
	b.ReportMetric((liveBytes()-before)/float64(c.groups), "heap-B/group")
	return halt
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// Each open group gets its second member, in random order, and stays open.
func BenchmarkJoinOpenGroups(b *testing.B) {
	withOpenGroups(b, 3, func(b *testing.B, c *crowd, messages int) {
		keys := c.random.Perm(c.groups)[:messages]
		b.StartTimer()
		c.feed(keys)
	})
}

// Every other message completes a group picked at random, which runs, and the next opens one in its place.
func BenchmarkTurnOverOpenGroups(b *testing.B) {
	withOpenGroups(b, 2, func(b *testing.B, c *crowd, messages int) {
		open, fresh := upTo(c.groups), c.groups
		turnOver := func(messages int) (keys []int) {
			for ; len(keys) < messages; fresh++ {
				picked := &open[c.random.IntN(len(open))]
				keys, *picked = append(keys, *picked, fresh), fresh
				c.running.Add(1)
			}
			return keys
		}
		c.feed(turnOver(2 * c.groups)) // until the groups are of all ages
		c.running.Wait()
		keys := turnOver(messages)
		b.StartTimer()
		c.feed(keys)
		c.running.Wait()
	})
}

// The bare limit: one look-up at random in a map as large as that of the open groups. Each
// waits for the one before, as the processor cannot overlap those of two messages.
func BenchmarkBareMapOfOpenGroups(b *testing.B) {
	for _, groups := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			order := rand.New(rand.NewPCG(1, 1)).Perm(groups) //nolint:gosec // seeded on purpose
			next := map[[2]int][5]int{}
			for i, key := range order {
				next[[2]int{key}] = [5]int{order[(i+1)%groups]}
			}
			for key := 0; b.Loop(); {
				key = next[[2]int{key}][0]
			}
		})
	}
}
