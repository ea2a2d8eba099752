package queue_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

func refuseBad(_ context.Context, ex *caravan.Exchange) error {
	if ex.Body() == "bad" {
		return errDown
	}
	return nil
}

// balanced also leaves a note for each part in the progress of its split.
func balanced(part *route.Block) *route.Block {
	return part.LoadBalance(route.Random(), route.Do().Process(refuseBad), route.Do().Process(refuseBad))
}

// splitInOneCommit runs so many repeats of lines, which has one that is bad, and closes the state.
func splitInOneCommit(t testing.TB, st *state.State, part *route.Block, lines string, repeats int) {
	defer st.Close()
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
}

func TestALateDeadLetterOfOneCommitCostsNoMoreThanAnEarlyOne(t *testing.T) {
	const letters, sample = 20_000, 1000
	var took []time.Duration
	last := time.Now()
	splitInOneCommit(t, memory.New(), balanced(route.Do().Process(func(context.Context, *caravan.Exchange) error {
		took, last = append(took, time.Since(last)), time.Now()
		return nil
	})), "bad\n", letters)

	// The fastest of each sample, which a busy machine does not disturb. A coarse clock makes both 0.
	if early, late := slices.Min(took[:sample]), slices.Min(took[letters-sample:]); late > 5*early {
		t.Errorf("one of the first took %v, and one of the last %v", early, late)
	}
}

func BenchmarkDeadLettersOfOneCommit(b *testing.B) {
	inMemory := func(*testing.B) *state.State { return memory.New() }
	onSQLite := func(b *testing.B) *state.State {
		st, err := sqlite.Open(filepath.Join(b.TempDir(), "state.db"))
		must(b, err)
		return st
	}
	insert := route.Do().Process(refuseBad).To("sql:INSERT INTO posted VALUES (:#${body})")
	for _, c := range []struct {
		name  string
		open  func(*testing.B) *state.State
		part  *route.Block
		lines string
	}{
		{"memory", inMemory, route.Do().Process(refuseBad), "bad\n"},
		{"memory_balanced", inMemory, balanced(route.Do()), "bad\n"},
		{"sqlite", onSQLite, insert, "bad\n"},
		{"sqlite_among_rows", onSQLite, insert, "good\nbad\n"},
	} {
		for _, letters := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(c.name, "/", letters), func(b *testing.B) {
				for b.Loop() {
					splitInOneCommit(b, c.open(b), c.part, c.lines, letters)
				}
			})
		}
	}
}
