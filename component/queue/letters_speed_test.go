package queue_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

func refuseBad(_ context.Context, ex *caravan.Exchange) error {
	if ex.Body() == "bad" {
		return errDown
	}
	return nil
}

// balanced also leaves a note for each part in the progress of its split.
func balanced() *route.Block {
	return route.Do().LoadBalance(route.Random(), route.Do().Process(refuseBad), route.Do().Process(refuseBad))
}

// splitInOneCommit runs so many repeats of lines, which has one that is bad.
func splitInOneCommit(t testing.TB, st *state.State, part *route.Block, lines string, repeats int) *route.Engine {
	engine := route.NewEngine(st, route.WithComponents(queue.New(), sql.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(route.DeadLetterChannel("queue:failed"),
		route.From("queue:in").Transacted(route.Do().Split(route.Lines(), part, route.FailureLimit(0)), route.SingleCommit()))
	if st.Durable() {
		must(t, engine.Send(t.Context(), "sql:CREATE TABLE posted (name TEXT)", nil))
	}
	must(t, engine.Send(t.Context(), "queue:in", strings.Repeat(lines, repeats)))
	_, runErr := engine.RunOnce(t.Context())
	queues, err := engine.Queues()["queue"].Queues(t.Context())
	must(t, runErr, err)
	if !slices.ContainsFunc(queues, func(q retry.Queue) bool { return q.Parked == repeats }) {
		t.Errorf("the queues are %+v, want %d dead letters", queues, repeats)
	}
	return engine
}

func insertUnlessBad() *route.Block {
	return route.Do().Process(refuseBad).To("sql:INSERT INTO posted VALUES (:#${body})")
}

func TestRowsOfOneCommitGoInOnceThoughItStepsAsideForEachDeadLetter(t *testing.T) {
	st := openSQLite(t)
	defer st.Close()
	engine := splitInOneCommit(t, st, insertUnlessBad(), "good\nbad\n", 20)
	rows, err := engine.Request(t.Context(), "sql:SELECT group_concat(name, '') FROM posted?outputType=SelectOne", nil)
	must(t, err)
	if rows.Body() != strings.Repeat("good", 20) {
		t.Errorf("the table has %v, want 20 good rows", rows.Body())
	}
}

// BenchmarkDeadLettersOfOneCommit shows whether a letter costs more the more there are before it.
func BenchmarkDeadLettersOfOneCommit(b *testing.B) {
	inMemory, onSQLite, insert := func(testing.TB) *state.State { return memory.New() }, openSQLite, insertUnlessBad()
	for _, c := range []struct {
		name  string
		open  func(testing.TB) *state.State
		part  *route.Block
		lines string
	}{
		{"memory", inMemory, route.Do().Process(refuseBad), "bad\n"},
		{"memory_balanced", inMemory, balanced(), "bad\n"},
		{"sqlite", onSQLite, insert, "bad\n"},
		{"sqlite_among_rows", onSQLite, insert, "good\nbad\n"},
	} {
		for _, letters := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(c.name, "/", letters), func(b *testing.B) {
				for b.Loop() {
					st := c.open(b)
					splitInOneCommit(b, st, c.part, c.lines, letters)
					must(b, st.Close())
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*letters), "µs/letter")
			})
		}
	}
}
