// Package sqlstore is the one SQL implementation of [state.Store], and of the
// tables under its queues. A driver supplies connections and a [Dialect].
//
// The row of a key's lease is the lock on that key: a transaction inserts,
// changes or locks it before it touches the record or its notes.
package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/internal/sqldb"
)

// pruneBatch bounds how long pruning holds up other writes.
const pruneBatch = 50

// Config says where a Store is kept. The tables exist: see [Create].
type Config struct {
	Writer  *sql.DB // some of its connections are taken for good; they sync each commit
	Readers *sql.DB
	Routes  *sql.DB // for the statements of routes, unless the database is a server
	Dialect Dialect
	Owners  Owners
}

// A Store implements [state.Store].
type Store struct {
	db      *sql.DB // the pool that is not set aside for the writer
	dialect Dialect
	reads   runner
	writer  *writer
	owners  Owners
	shared  *sqldb.Database
	terms   *terms // nil unless the database is a server

	retries       *retrystore.Store
	leasedEntries atomic.Bool // ever
}

// Open returns a Store. Closing it leaves the pools open.
func Open(c Config) (*Store, error) {
	s := &Store{db: c.Readers, dialect: c.Dialect, owners: c.Owners}
	s.reads = runner{on: c.Readers, dialect: c.Dialect, texts: statements(c.Dialect), forms: &forms{}}
	var err error
	lanes := 1
	if c.Dialect.Server != nil {
		lanes, s.terms = lanesFor(c.Writer), &terms{ends: map[string]time.Time{}}
	}
	if s.writer, err = startWriter(lanes, func() (*session, error) { return newSession(c.Writer, c.Dialect) }); err != nil {
		return nil, errors.Join(err, s.reads.close())
	}
	s.share(c, lanes)
	s.retries = retrystore.New(newEntryTables(s), c.Owners)
	return s, nil
}

// Close waits for a commit that is under way, and fails the writes that are waiting.
func (s *Store) Close() error { return errors.Join(s.writer.close(), s.reads.close()) }

// Durable implements [state.Store].
func (s *Store) Durable() bool { return true }

// millis rounds up, so that nothing ends before its time.
func millis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

// Prune implements [state.Store].
func (s *Store) Prune(ctx context.Context) error {
	for {
		var keys []storedKey
		err := s.reads.read(ctx, listExpired, func(rows *sql.Rows) error {
			var key storedKey
			err := rows.Scan(&key.space, &key.name)
			keys = append(keys, key)
			return err
		}, pruneBatch)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return s.writer.do(ctx, &operation{onlyLeases: true, run: func(tx *session) error { return tx.exec(endLapsedLeases) }})
		}
		slices.SortFunc(keys, storedKey.compare)
		if err := s.writer.do(ctx, &operation{run: func(tx *session) error { return s.removeIfExpired(tx, keys) }}); err != nil {
			return err
		}
	}
}

// removeIfExpired leases each key for a moment, which removes an expired record
// and spares one that has been leased or written since it was listed.
func (s *Store) removeIfExpired(tx *session, keys []storedKey) error {
	token := rand.Text()
	for _, key := range keys {
		op := &operation{key: key, bid: &bid{token: token, term: time.Minute, owners: s.owners}}
		err := tx.takeLeases(set{op})
		if err == nil && op.refusal == nil {
			err = tx.batcher().among(tx.texts[endLeases], nil, []any{key.name}, key.space)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
