package sqlite

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqlstore/upgradetest"
)

// upgradeAtOnce has several processes open the state and add an entry each. It wants the key "old" kept.
func upgradeAtOnce(t *testing.T, path string, entriesBefore int) {
	t.Helper()
	children := []*child{startChild(t, path, time.Hour), startChild(t, path, time.Hour), startChild(t, path, time.Hour)}
	for _, c := range children {
		c.ask("are you up", fine)
	}
	for _, c := range children {
		c.tell("open")
	}
	for i, c := range children {
		if answer := c.answer(); answer != fine {
			t.Fatal(answer)
		}
		c.ask(fmt.Sprint("enqueue ", i), fine)
	}
	wantConfirm(t, open(t, path), "old", idempotent.ErrDuplicate)
	wantRows(t, path, map[string]int{"caravan_entries": entriesBefore + len(children), "caravan_version": 1, "caravan_version WHERE version = 3": 1})
}

func TestProcessesThatOpenVersionOneAtOnceUpgradeItAndKeepItsKeys(t *testing.T) {
	path := newPath(t)
	old := open(t, path)
	check(t, errors.Join(confirm(t.Context(), old, "old"), old.Close()))
	db := outsider(t, path)
	for _, table := range []string{"entries", "contents", "chunks", "loose_blobs", "queues", "batches", "acks", "sequence"} {
		execute(t, db, "DROP TABLE caravan_"+table)
	}
	execute(t, db, "UPDATE caravan_version SET version = 1")
	upgradeAtOnce(t, path, 0)
}

func TestProcessesThatOpenVersionTwoAtOnceUpgradeItAndKeepItsEntries(t *testing.T) {
	const others = 1030 // more than an upgrade reads at once
	path := newPath(t)
	old := open(t, path)
	upgradetest.Fill(t, old.Retries(), others)
	check(t, errors.Join(confirm(t.Context(), old, "old"), old.Close()))
	db := outsider(t, path)
	execute(t, db, "DROP INDEX caravan_entries_by_trouble")
	for _, step := range upgradetest.ToVersionTwo {
		execute(t, db, step)
	}
	execute(t, db, upgradetest.OldLock)

	upgradeAtOnce(t, path, others+4)
	wantRows(t, path, map[string]int{"caravan_entries WHERE trouble IS NOT NULL": others + 3})
	upgradetest.Check(t, open(t, path).Retries())
	if _, err := db.ExecContext(t.Context(), upgradetest.OldLock); err == nil {
		t.Error("a process of version 2 could still write entries")
	}
}
