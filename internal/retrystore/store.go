// Package retrystore is the one implementation of [retry.Store]. It has all the
// rules, over [Tables] that only hold and find records: in memory, where a
// [Keeper] can make them durable, or in SQL.
//
// Writes are made one at a time, so the rules need no locks of their own, and
// speed comes from doing many entries in each.
package retrystore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caravan/caravan/retry"
)

// A Store implements [retry.Store].
type Store struct {
	tables Tables
	owners Owners
	rounds *rounds // nil for tables that cannot roll back, where each call is a write of its own

	mu       sync.Mutex
	watchers map[string]chan struct{}
}

var _ retry.Store = (*Store)(nil)

// New returns a store on tables whose writes are transactions, which concurrent calls then share.
func New(tables Tables, owners Owners) *Store {
	s := &Store{tables: tables, owners: owners, watchers: map[string]chan struct{}{}}
	s.rounds = &rounds{write: s.write}
	return s
}

// A call is one caller's part in a write. It has one of add, settle and run.
type call struct {
	add    *addition
	settle *settlement

	// run may be called again. It refuses only before it has changed what it was asked to.
	run func(*transaction) error

	onlyLeases bool // it need not outlast the machine

	refusal error
	dropped []string // blobs that the write has freed, which one of its callers discards

	ctx    context.Context
	result chan error
}

func settles(c *call) bool { return c.settle != nil }

// do returns the context's error only if the call has had no effect.
func (s *Store) do(ctx context.Context, c *call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var err error
	if s.rounds == nil {
		err = s.write(ctx, &round{calls: []*call{c}})
	} else {
		err = s.rounds.join(ctx, c)
	}
	for _, blob := range c.dropped {
		s.tables.Discard(ctx, blob)
	}
	return cmp.Or(err, c.refusal)
}

// write makes a round in one transaction, and all their additions and settlements in one step each.
func (s *Store) write(ctx context.Context, r *round) error {
	var tx *transaction
	synced := slices.ContainsFunc(r.calls, func(c *call) bool { return !c.onlyLeases })
	err := s.tables.Write(ctx, synced, func(w Writer) error {
		tx = &transaction{Writer: w, owners: s.owners, now: w.Now(), touched: map[string]bool{}}
		return r.each(tx.run)
	})
	if tx != nil {
		s.wake(tx.touched) // also after a failure, as the commit may have worked
	}
	if err == nil { // by preference a worker, and not a sender
		r.calls[max(slices.IndexFunc(r.calls, settles), 0)].dropped = tx.dropped
	}
	return err
}

// A transaction applies the rules within one write.
type transaction struct {
	Writer
	owners  Owners
	now     time.Time
	touched map[string]bool // queues whose watchers are to be woken
	dropped []string        // blobs
}

func (tx *transaction) run(calls []*call) error {
	var adds []*call
	var settlements []*settlement
	for _, c := range calls {
		switch c.refusal = nil; {
		case c.add != nil:
			adds = append(adds, c)
		case c.settle != nil:
			settlements = append(settlements, c.settle)
		}
	}
	if err := tx.settle(settlements); err != nil {
		return err
	}
	if err := tx.add(adds); err != nil {
		return err
	}
	for _, c := range calls {
		if c.run == nil {
			continue
		}
		if err := c.run(tx); isRefusal(err) || errors.Is(err, ErrDamaged) {
			c.refusal = err
		} else if err != nil {
			return err
		}
	}
	return nil
}

func isRefusal(err error) bool {
	return slices.Contains([]error{retry.ErrNotFound, retry.ErrRunning, retry.ErrDone, retry.ErrExists, retry.ErrRevised}, err)
}

func (tx *transaction) save(changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	for _, c := range changes {
		if c.New != nil && c.New.Shelf != Flying {
			tx.touched[c.New.Queue] = true
		}
		if c.Old != nil && (c.New == nil || c.New.Queue != c.Old.Queue) {
			tx.touched[c.Old.Queue] = true
		}
		if c.Old != nil && c.Old.Blob != "" && (c.New == nil || c.New.Blob != c.Old.Blob) {
			tx.dropped = append(tx.dropped, c.Old.Blob)
		}
	}
	return tx.Save(changes)
}

// Changed implements [retry.Store].
func (s *Store) Changed(queue string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers[queue] == nil {
		s.watchers[queue] = make(chan struct{})
	}
	return s.watchers[queue]
}

func (s *Store) wake(queues map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for queue := range queues {
		if watcher := s.watchers[queue]; watcher != nil {
			close(watcher)
			delete(s.watchers, queue)
		}
	}
}

// load returns records in the order of their sequences.
func load(from Reader, sequences []int64) ([]*Record, error) {
	if len(sequences) == 0 {
		return nil, nil
	}
	records, err := from.Load(sequences)
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return records, err
}

func shelved(from Reader, queue string, shelf Shelf, span Span) ([]*Record, error) {
	sequences, err := from.Shelved(queue, []Shelf{shelf}, span)
	if err != nil {
		return nil, err
	}
	return load(from, sequences)
}

func timed(from Reader, queue string, timer Timer, until time.Time, limit int) ([]*Record, error) {
	sequences, err := from.Timed(queue, timer, until, limit)
	if err != nil {
		return nil, err
	}
	return load(from, sequences)
}

func find(from Reader, key retry.Key) (*Record, error) {
	if checkKey(key) != nil {
		return nil, retry.ErrNotFound
	}
	found, err := from.Find([]retry.Key{key})
	if len(found) == 0 {
		return nil, cmp.Or(err, retry.ErrNotFound)
	}
	return found[0], err
}

func findAll(from Reader, keys []retry.Key) (map[retry.Key]*Record, error) {
	found, err := from.Find(keys)
	byKey := make(map[retry.Key]*Record, len(keys))
	for _, r := range found {
		byKey[r.Key] = r
	}
	return byKey, err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", retry.ErrInvalid, fmt.Sprintf(format, args...))
}

func checkSize(what string, size, least, most int) error {
	if size < least || size > most {
		return invalid("%s must have %d to %d bytes, and has %d", what, least, most, size)
	}
	return nil
}

func checkQueue(name string) error {
	return checkSize("a queue's name", len(name), 1, retry.MaxQueueName)
}

func checkKey(key retry.Key) error {
	return cmp.Or(checkQueue(key.Queue), checkSize("an id", len(key.ID), 1, retry.MaxID))
}

func checkLimit(limit int) error {
	if limit < 1 || limit > retry.MaxBatch {
		return invalid("a limit must be from 1 to %d, and is %d", retry.MaxBatch, limit)
	}
	return nil
}
