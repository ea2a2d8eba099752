package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/retry/retrytest"
)

func TestRetryStoreContract(t *testing.T) {
	retrytest.Run(t, retrytest.Driver{Durable: true, Shared: true, New: func(t *testing.T) func() (retry.Store, func() error) {
		path := newPath(t)
		return func() (retry.Store, func() error) {
			s, err := Open(path)
			check(t, err)
			return s.Retries(), s.Close
		}
	}})
}

var anyEntry = retry.Demand{Queue: "q", Limit: 10, Lease: time.Hour}

func entryKey(id string) retry.Key { return retry.Key{Queue: anyEntry.Queue, ID: id} }

func noise(size int64) io.Reader { return io.LimitReader(rand.Reader, size) }

// stalling answers the parent in place of the call that reads it.
type stalling struct{}

func (stalling) Read([]byte) (int, error) {
	fmt.Println(fine)
	time.Sleep(time.Hour)
	return 0, io.EOF
}

// serveQueue is the child's.
func serveQueue(ctx context.Context, store retry.Store, command, id string) (err error) {
	switch command {
	case "enqueue":
		_, err = store.Add(ctx, retry.Message{Key: entryKey(id), Stream: noise(1 << 20)})
	case "stall":
		_, err = store.Add(ctx, retry.Message{Key: entryKey(id), Stream: io.MultiReader(noise(5<<20), stalling{})})
	case "take":
		_, err = store.Take(ctx, anyEntry)
	}
	return err
}

func wantRows(t *testing.T, path string, want map[string]int) {
	t.Helper()
	db := outsider(t, path)
	for table, rows := range want {
		var got int
		if check(t, db.QueryRow("SELECT count(*) FROM "+table).Scan(&got)); got != rows {
			t.Errorf("%s has %d rows, want %d", table, got, rows)
		}
	}
}

func TestAKilledWorkersEntryIsTakenOverAtOnceAndItsHalfWrittenBodyIsFreed(t *testing.T) {
	path := newPath(t)
	owner := startChild(t, path, time.Hour)
	for _, line := range []string{"open", "enqueue a", "take", "stall b"} {
		owner.ask(line, fine)
	}
	store := open(t, path).Retries()
	if batch, err := store.Take(t.Context(), anyEntry); len(batch.Deliveries) > 0 || err != nil {
		t.Fatalf("took %+v from a live owner, with error %v", batch, err)
	}
	_, err := store.Prune(t.Context(), "q", 0)
	check(t, err)
	wantRows(t, path, map[string]int{"caravan_chunks": 4 + 20})

	owner.kill()
	batch, err := store.Take(t.Context(), anyEntry)
	if len(batch.Deliveries) != 1 || batch.Deliveries[0].Crashes != 1 {
		t.Fatalf("took %+v with error %v", batch, err)
	}
	execute(t, outsider(t, path), "UPDATE caravan_loose_blobs SET keep_until = keep_until - 3600000")
	_, err = store.Prune(t.Context(), "q", 0)
	check(t, err)
	wantRows(t, path, map[string]int{"caravan_chunks": 4, "caravan_loose_blobs": 0})
	_, err = store.Settle(t.Context(), []retry.Outcome{{Key: entryKey("a"), Token: batch.Token, Status: retry.Done}})
	check(t, err)
	wantRows(t, path, map[string]int{"caravan_chunks": 0, "caravan_loose_blobs": 0, "caravan_contents": 0, "caravan_batches": 0, "caravan_entries": 1})
}

// interlude runs when it is read.
type interlude func()

func (f interlude) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestABodyThatWasFreedWhileItStalledIsNotStoredInPart(t *testing.T) {
	path := newPath(t)
	store := open(t, path).Retries()
	anHourPasses := interlude(func() {
		execute(t, outsider(t, path), "UPDATE caravan_loose_blobs SET keep_until = 1")
		_, err := store.Prune(t.Context(), "q", 0)
		check(t, err)
	})
	_, err := store.Add(t.Context(), retry.Message{Key: entryKey("a"), Stream: io.MultiReader(noise(1<<20), anHourPasses)})
	if err == nil || !strings.Contains(err.Error(), "no progress") {
		t.Errorf("got error %v", err)
	}
	wantRows(t, path, map[string]int{"caravan_chunks": 0, "caravan_loose_blobs": 0, "caravan_entries": 0})
}

func TestADamagedEntryIsReportedAndFailsNoOtherCall(t *testing.T) {
	path := newPath(t)
	store := open(t, path).Retries()
	check(t, serveQueue(t.Context(), store, "enqueue", "a"))
	execute(t, outsider(t, path), "UPDATE caravan_entries SET details = x'ff'; UPDATE caravan_sequence SET stamp = 0") // so that the store reads it again
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() {
			if _, err := store.Add(t.Context(), retry.Message{Key: retry.Key{Queue: "other", ID: strconv.Itoa(i)}}); err != nil {
				t.Error(err)
			}
		})
		calls.Go(func() {
			if _, err := store.Take(t.Context(), anyEntry); !errors.Is(err, retrystore.ErrDamaged) {
				t.Errorf("got error %v", err)
			}
		})
	}
	calls.Wait()
}

func TestAStoreSeesWhatAnotherDidToTheEntriesThatItHasJustWritten(t *testing.T) {
	ctx, path := t.Context(), newPath(t)
	one, other := open(t, path).Retries(), open(t, path).Retries()
	for _, id := range []string{"edited", "deleted"} {
		_, err := one.Add(ctx, retry.Message{Key: entryKey(id), Body: []byte("old")})
		check(t, err)
	}
	check(t, other.Edit(ctx, entryKey("edited"), retry.Edit{Body: strings.NewReader("new")}))
	check(t, other.Delete(ctx, entryKey("deleted")))
	if added, err := one.Add(ctx, retry.Message{Key: entryKey("deleted")}); !added || err != nil {
		t.Fatalf("an entry that was deleted was not added again: %v", err)
	}
	batch, err := one.Take(ctx, retry.Demand{Queue: anyEntry.Queue, Limit: 1, Lease: time.Millisecond})
	if err != nil || len(batch.Deliveries) != 1 || string(batch.Deliveries[0].Body) != "new" {
		t.Fatalf("took %+v with error %v", batch, err)
	}
	time.Sleep(5 * time.Millisecond) // the lease runs out
	_, err = other.Take(ctx, anyEntry)
	check(t, err)
	if lost, err := one.Settle(ctx, []retry.Outcome{{Key: entryKey("edited"), Token: batch.Token, Status: retry.Done}}); len(lost) != 1 || err != nil {
		t.Errorf("an entry that was taken over was settled: %v, %v", lost, err)
	}
}

func TestAStoreForgetsWritesThatWereRolledBack(t *testing.T) {
	for name, fault := range map[string]string{
		"a statement fails": "CREATE TRIGGER fault BEFORE UPDATE ON caravan_sequence BEGIN SELECT RAISE(ABORT, 'no'); END",
		"half of one does":  "CREATE TRIGGER fault AFTER INSERT ON caravan_contents BEGIN SELECT RAISE(FAIL, 'no'); END",
	} {
		ctx, path := t.Context(), newPath(t)
		store, db := open(t, path).Retries(), outsider(t, path)
		check(t, serveQueue(ctx, store, "enqueue", "a"))
		execute(t, db, fault)
		if _, err := store.Add(ctx, retry.Message{Key: entryKey("b")}); err == nil {
			t.Fatalf("%s: the write worked", name)
		}
		execute(t, db, "DROP TRIGGER fault")
		if added, err := store.Add(ctx, retry.Message{Key: entryKey("b")}); !added || err != nil {
			t.Errorf("%s: the second try was dropped: %v", name, err)
		}
		wantRows(t, path, map[string]int{"caravan_entries": 2, "caravan_contents": 2, "caravan_queues WHERE n_ready = 2": 1})
	}
}
