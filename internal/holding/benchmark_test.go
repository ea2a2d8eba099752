package holding_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

// onEachState gives the benchmark a way to make an empty state, which it closes.
func onEachState(b *testing.B, benchmark func(b *testing.B, newState func() *state.State)) {
	b.Run("memory", func(b *testing.B) { benchmark(b, func() *state.State { return memory.New() }) })
	b.Run("sqlite", func(b *testing.B) { benchmark(b, func() *state.State { return openSQLite(b, b.TempDir()) }) })
}

// running returns a function that splits numbers into the block, in an engine that runs until halt closes its state.
func running(b *testing.B, st *state.State, block *route.Block, more ...route.Definition) (feed func(numbers []int), halt func()) {
	engine := newEngine(st, "", append(more, route.From("direct:in").Split(route.Body(), block))...)
	must(b, engine.Check())
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- engine.Run(ctx) }()
	for !engine.Health()["direct:in"].Running {
		time.Sleep(time.Millisecond)
	}
	return func(numbers []int) { must(b, engine.Send(ctx, "direct:in", numbers)) }, func() {
		cancel()
		must(b, errors.Join(<-ended, st.Close()))
	}
}

func upTo(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func nothing() *route.Block {
	return route.Do().Process(func(context.Context, *caravan.Exchange) error { return nil })
}

// toTheEnd times each message until it has been through the last block.
func toTheEnd(block *route.Block, more ...route.Definition) func(*testing.B, func() *state.State) {
	return func(b *testing.B, newState func() *state.State) {
		feed, halt := running(b, newState(), block, more...)
		b.ResetTimer()
		feed(upTo(b.N))
		halt()
	}
}

func BenchmarkAggregateIntoBatchesOf1000(b *testing.B) {
	onEachState(b, toTheEnd(route.Do().Aggregate(route.Constant("k"), aggregate.GroupedBody[int](), nothing(),
		route.CompletionSize(1000), route.CompletionAtEndOfSplit())))
}

func BenchmarkResequenceBatches(b *testing.B) {
	onEachState(b, toTheEnd(route.Do().Resequence(route.Body(), nothing(), route.Reverse(), route.ForceCompletionOnStop())))
}

func BenchmarkResequenceStream(b *testing.B) {
	swapped := route.FromBody(func(n int) int { return n ^ 1 })
	onEachState(b, toTheEnd(route.Do().Resequence(swapped, nothing(), route.StreamMode(), route.ForceCompletionOnStop())))
}

func BenchmarkSeda(b *testing.B) {
	onEachState(b, toTheEnd(route.Do().To("seda:work"), route.From("seda:work").Filter(route.Constant(true), nothing())))
}
