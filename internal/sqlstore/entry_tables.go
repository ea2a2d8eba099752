package sqlstore

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/retry"
)

// LongestEntryName is the size of the column by which entries are found.
const LongestEntryName = 1 + retry.MaxQueueName + retry.MaxID

// entryTables implement [retrystore.Tables]. The one row of caravan_sequence is
// the lock on them all: a write of entries takes it first, and needs no other.
type entryTables struct {
	*Store
	recent *atomic.Pointer[recent] // a write has it to itself, and puts it back unless it fails
}

func newEntryTables(s *Store) entryTables { return entryTables{s, new(atomic.Pointer[recent])} }

// Retries returns the queues in the store's database.
func (s *Store) Retries() retry.Store { return s.retries }

func (t entryTables) Read(ctx context.Context, work func(retrystore.Reader) error) error {
	select {
	case <-t.writer.closing:
		return errClosed
	default:
	}
	return t.writer.persist(ctx, new(false), func() error {
		from := newEntryReader(batcher{&t.reads, ctx})
		if t.dialect.Server != nil {
			var now int64
			if err := from.query("SELECT {now}", into(&now)); err != nil {
				return err
			}
			from.now = time.UnixMilli(now)
		}
		return work(from)
	})
}

func (t entryTables) Write(ctx context.Context, synced bool, work func(retrystore.Writer) error) error {
	return t.transact(ctx, synced, func(b batcher) error {
		w := &entryWriter{entryReader: newEntryReader(b), recounted: map[string]bool{}, leased: &t.leasedEntries, recent: t.recent.Swap(nil)}
		if err := w.lock(); err != nil {
			return err
		}
		if err := work(w); err != nil {
			return err
		}
		if err := w.finish(); err != nil {
			return err
		}
		t.recent.Store(w.recent)
		return nil
	})
}

// transact shares a commit with the store's other writes.
func (t entryTables) transact(ctx context.Context, synced bool, work func(batcher) error) error {
	return t.writer.do(ctx, &operation{onlyLeases: !synced, patient: true, run: func(tx *session) error {
		return work(tx.batcher())
	}})
}

// locked does work that only frees room or ends leases, between other writes of entries.
func (t entryTables) locked(ctx context.Context, work func(batcher) error) error {
	return t.transact(ctx, true, func(b batcher) error {
		if err := (&entryWriter{entryReader: newEntryReader(b)}).lock(); err != nil {
			return err
		}
		return work(b)
	})
}

// endLeasesOf makes an owner's leases on entries run out.
func (t entryTables) endLeasesOf(ctx context.Context, owner string) error {
	var some bool
	if err := (batcher{&t.reads, ctx}).query("SELECT 1 FROM caravan_batches WHERE owner = ? LIMIT 1", into(&some), owner); err != nil || !some {
		return err
	}
	return t.locked(ctx, func(b batcher) error { return b.exec("UPDATE caravan_batches SET ends_at = 0 WHERE owner = ?", owner) })
}
