package queue_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/handover"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/postgres"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A ledger is a table with no key, and steps that fail during an outage.
type ledger struct {
	*testing.T
	*route.Engine
	isDown bool
}

func newLedger(t *testing.T, engine *route.Engine, routes func(*ledger) *route.Route) *ledger {
	l := &ledger{t, engine, true}
	engine.Add(route.DeadLetterChannel("queue:failed"), routes(l))
	must(t, engine.Send(t.Context(), "sql:CREATE TABLE posted (name TEXT)", nil))
	return l
}

func (l *ledger) post() *route.Block {
	return route.Do().To("sql:INSERT INTO posted VALUES (:#${body})").Process(caravan.Handle(func(_ context.Context, line string) error {
		if l.isDown && line == "bad" {
			return errDown
		}
		return nil
	}))
}

func (l *ledger) report(context.Context, *caravan.Exchange) error {
	if l.isDown {
		return errDown
	}
	return nil
}

func (l *ledger) runOnce() {
	l.Helper()
	_, err := l.RunOnce(l.Context())
	must(l.T, err)
}

func (l *ledger) replayAll(letters int) {
	l.Helper()
	l.isDown = false
	tally, err := l.Queues()["queue"].RetryAll(l.Context(), retry.Filter{Queue: "failed"})
	if must(l.T, err); tally.Changed != letters {
		l.Errorf("there were %d dead letters, want %d", tally.Changed, letters)
	}
	l.runOnce()
}

func (l *ledger) wantRows(total, bad int) {
	l.Helper()
	for condition, want := range map[string]int{"true": total, "name = 'bad'": bad} {
		ex, err := l.Request(l.Context(), "sql:SELECT count(*) FROM posted WHERE "+condition+"?outputType=SelectOne", nil)
		if must(l.T, err); fmt.Sprint(ex.Body()) != fmt.Sprint(want) {
			l.Errorf("there are %v rows where %s, want %d", ex.Body(), condition, want)
		}
	}
}

func TestReplaysOfAPartAndOfItsWholePostEachRowOnce(t *testing.T) {
	for name, c := range map[string]struct {
		from    string
		options []route.TransactedOption
	}{
		"in groups":                    {"queue:in", nil},
		"in a single commit":           {"queue:in", []route.TransactedOption{route.SingleCommit()}},
		"from a call that is not kept": {"direct:in", nil},
	} {
		t.Run(name, func(t *testing.T) {
			onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
				l := newLedger(t, newEngine(), func(l *ledger) *route.Route {
					return route.From(c.from).Transacted(route.Do().Split(route.Lines(), l.post()).Process(l.report), c.options...)
				})
				must(t, l.Send(t.Context(), c.from, "a\nbad\nc"))
				l.runOnce()
				l.replayAll(2)
				l.wantRows(3, 1)
			})
		})
	}
}

func TestALargeFileIsReplayedAfterItWasArchived(t *testing.T) {
	onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
		folder := t.TempDir()
		l := newLedger(t, newEngine(), func(l *ledger) *route.Route {
			return route.From("file:" + folder + "?delete=true&readLock=none").Transacted(route.Do().Split(route.Lines(), l.post())).Process(l.report)
		})
		must(t, os.WriteFile(filepath.Join(folder, "pay.txt"), []byte(strings.Repeat(strings.Repeat("x", 9999)+"\n", 60)+"bad\n"), 0o600))
		l.runOnce()
		l.wantRows(60, 0)
		l.replayAll(2)
		l.wantRows(61, 1)
	})
}

func TestAFileThatComesAgainIsNoRepeat(t *testing.T) {
	onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
		engine, folder := newEngine(), t.TempDir()
		engine.Add(route.From("file:" + folder + "?delete=true&readLock=none").To("queue:q"))
		for range 3 {
			name, then := filepath.Join(folder, "pay.txt"), time.Unix(1e9, 0)
			must(t, os.WriteFile(name, []byte("a"), 0o600), os.Chtimes(name, then, then))
			for range 2 {
				_, err := engine.RunOnce(t.Context())
				must(t, err)
			}
		}
		if queues, err := engine.Queues()["queue"].Queues(t.Context()); err != nil || queues[0].Waiting != 3 {
			t.Errorf("the queues are %+v, %v", queues, err)
		}
	})
}

func TestAnAllOrNothingSplitLeavesNoPartToBeReplayedAlone(t *testing.T) {
	onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
		l := newLedger(t, newEngine(), func(l *ledger) *route.Route {
			return route.From("queue:in").Transacted(route.Do().Split(route.Lines(), l.post(), route.StopOnException()), route.SingleCommit())
		})
		must(t, l.Send(t.Context(), "queue:in", "a\nbad\nc"))
		if _, err := l.RunOnce(t.Context()); !errors.Is(err, errDown) {
			t.Errorf("got %v", err)
		}
		l.wantRows(0, 0)
		l.replayAll(0)
		l.wantRows(3, 1)
	})
}

func TestReplaysOfAnInnerPartAndOfItsBatchPostEachRowOnce(t *testing.T) {
	onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
		l := newLedger(t, newEngine(), func(l *ledger) *route.Route {
			batch := route.Do().Split(route.Lines(), l.post()).Process(l.report)
			return route.From("queue:in").Transacted(route.Do().Split(route.Tokenize(";"), batch))
		})
		must(t, l.Send(t.Context(), "queue:in", "a\nbad;c"))
		l.runOnce()
		l.replayAll(3)
		l.wantRows(3, 1)
	})
}

func TestAPartThatIsParkedStaysOutOfAGroupThatIsLostAndRunsAgain(t *testing.T) {
	st, err := postgres.Open(services.PostgreSQL(t))
	must(t, err)
	defer st.Close()
	l := newLedger(t, engineOn(st), func(l *ledger) *route.Route {
		return route.From("queue:in").Transacted(route.Do().Split(route.Lines(), l.post()))
	})
	must(t, l.Send(t.Context(), "sql:CREATE TABLE known (name TEXT PRIMARY KEY)", nil),
		l.Send(t.Context(), "sql:ALTER TABLE posted ADD CONSTRAINT late FOREIGN KEY (name) REFERENCES known INITIALLY DEFERRED", nil),
		l.Send(t.Context(), "queue:in", "bad\nc"))
	if _, err := l.RunOnce(t.Context()); err == nil || !strings.Contains(err.Error(), "transaction was lost") {
		t.Fatalf("got %v", err)
	}
	must(t, l.Send(t.Context(), "sql:ALTER TABLE posted DROP CONSTRAINT late", nil))
	l.replayAll(1)
	l.wantRows(2, 1)
}

func TestACommittedGroupKeepsNoNoteOnItsParkedParts(t *testing.T) {
	onDatabases(t, func(t *testing.T, newEngine func() *route.Engine) {
		left := -1
		l := newLedger(t, newEngine(), func(l *ledger) *route.Route {
			return route.From("queue:in").Transacted(route.Do().Split(route.Lines(), l.post())).Process(func(ctx context.Context, ex *caravan.Exchange) error {
				flushErr := ex.Unit().Flush(ctx)
				notes, err := ex.Unit().Journal().List(ctx, handover.NotePrefix)
				left = len(notes)
				return errors.Join(flushErr, err)
			})
		})
		must(t, l.Send(t.Context(), "queue:in", "bad\nc\nbad"))
		if l.runOnce(); left != 0 {
			t.Errorf("%d notes are left", left)
		}
	})
}
