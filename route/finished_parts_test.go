package route_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

func TestALetterPassesOverTheRowsThatItsUnfinishedPartsCommitted(t *testing.T) {
	st, err := sqlite.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	down := &outage{bodies: []string{"b"}}
	r := newRigOn(t, st, &tray{body: "a\nb\nc"}, []route.Option{route.WithComponents(queue.New(), sql.New())}, parking(),
		route.From("tray:in").To("direct:parts").To("sql:SELECT group_concat(name) FROM posted?outputType=SelectOne").To("mock:rows"),
		route.From("direct:parts").ErrorHandler(route.NoErrorHandler()).Split(route.Lines(), route.Do().
			Transacted(sendTo("sql:INSERT INTO posted VALUES (:#${body})")).Process(down.Process)))
	if err := r.Send(t.Context(), "sql:CREATE TABLE posted (name TEXT)", nil); err != nil {
		t.Fatal(err)
	}
	r.mustRunOnce()

	down.over.Store(true)
	if _, err := r.operator().RetryAll(t.Context(), retry.Filter{Queue: "failed"}); err != nil {
		t.Fatal(err)
	}
	r.mustRunOnce()
	r.wantBodies("rows", "a,b,c")
}

func TestALetterLeavesOutTheNotesOfItsFinishedParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noting := func(ctx context.Context, ex *caravan.Exchange) error {
			return ex.Unit().Journal().Write(ctx, caravan.Note{Name: "send/" + ex.Visit("file"), Value: fmt.Append(nil, ex.Body())})
		}
		r := newQueueRig(t, "a,b\nc,bad,d", parking(), route.From("tray:in").To("direct:parts"),
			route.From("direct:parts").ErrorHandler(route.NoErrorHandler()).Split(route.Lines(), route.Do().
				Split(route.Tokenize(","), route.Do().Process(noting).Process(failOn(errDown, "bad")))))
		r.runUntilEnd()
		var kept []string
		for _, note := range r.takeOrigin().Notes {
			if strings.HasPrefix(note.Name, "send/") {
				kept = append(kept, string(note.Value))
			}
		}
		equal(t, "the notes of sends", kept, []string{"bad"})
	})
}
