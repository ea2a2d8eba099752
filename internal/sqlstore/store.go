// Package sqlstore is the one SQL implementation of [state.Store]. A driver
// supplies connections and a [Dialect].
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
)

// pruneBatch bounds how long pruning holds up other writes.
const pruneBatch = 200

// Config says where a Store is kept. The tables exist: see [Create].
type Config struct {
	Writer  *sql.DB // one of its connections is taken for good; they sync each commit
	Readers *sql.DB
	Dialect Dialect
	Owners  Owners
}

// A Store implements [state.Store].
type Store struct {
	reads  *prepared
	writer *writer
	owners Owners
}

// Open returns a Store. Closing it leaves the pools open.
func Open(ctx context.Context, c Config) (*Store, error) {
	reads, err := prepare(ctx, c.Readers, c.Dialect, 0, firstWrite)
	if err != nil {
		return nil, err
	}
	writer, err := startWriter(func() (*session, error) { return newSession(c.Writer, c.Dialect) })
	if err != nil {
		return nil, errors.Join(err, reads.close())
	}
	return &Store{reads: reads, writer: writer, owners: c.Owners}, nil
}

// Close waits for a commit that is under way, and fails the writes that are waiting.
func (s *Store) Close() error { return errors.Join(s.writer.close(), s.reads.close()) }

// Durable implements [state.Store].
func (s *Store) Durable() bool { return true }

// A storedKey is bound as bytes, to which no collation or character set applies.
type storedKey struct{ space, name any }

func stored(key state.Key) storedKey { return storedKey{[]byte(key.Space), []byte(key.Name)} }

// millis rounds up, so that nothing ends before its time.
func millis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

// Put implements [state.Store].
func (s *Store) Put(ctx context.Context, key state.Key, value []byte, keep time.Duration) error {
	change := state.Change{ClearValue: len(value) == 0, Value: value, Keep: keep}
	return s.writer.do(ctx, &operation{run: func(tx *session) error { return tx.apply(stored(key), change) }})
}

// Get implements [state.Store].
func (s *Store) Get(ctx context.Context, key state.Key) ([]byte, error) {
	var value []byte
	k := stored(key)
	err := s.reads[getValue].QueryRowContext(ctx, k.space, k.name).Scan(&value)
	return value, noRowIsFine(err)
}

// List implements [state.Store].
func (s *Store) List(ctx context.Context, space, after string, limit int) ([]state.Record, error) {
	record := func(name string, value []byte) state.Record { return state.Record{Name: name, Value: value} }
	return readPairs(ctx, s.reads[listRecords], record, []byte(space), []byte(after), limit)
}

// Notes implements [state.Store].
func (s *Store) Notes(ctx context.Context, key state.Key, prefix string, limit int) ([]caravan.Note, error) {
	note := func(name string, value []byte) caravan.Note { return caravan.Note{Name: name, Value: value} }
	k := stored(key)
	if end := pastPrefix(prefix); end != nil {
		return readPairs(ctx, s.reads[listNotesBetween], note, k.space, k.name, k.space, k.name, []byte(prefix), end, limit)
	}
	return readPairs(ctx, s.reads[listNotesFrom], note, k.space, k.name, k.space, k.name, []byte(prefix), limit)
}

// pastPrefix returns the first name after all that start with prefix, or nil if there is none.
func pastPrefix(prefix string) []byte {
	for end := []byte(prefix); len(end) > 0; end = end[:len(end)-1] {
		if end[len(end)-1]++; end[len(end)-1] != 0 {
			return end
		}
	}
	return nil
}

func readPairs[T any](ctx context.Context, query *sql.Stmt, pair func(string, []byte) T, args ...any) ([]T, error) {
	rows, err := query.QueryContext(ctx, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports what matters
	var pairs []T
	for rows.Next() {
		var first string
		var second []byte
		if err := rows.Scan(&first, &second); err != nil {
			return nil, err
		}
		pairs = append(pairs, pair(first, second))
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return pairs, nil
}

// Prune implements [state.Store].
func (s *Store) Prune(ctx context.Context) error {
	key := func(space string, name []byte) storedKey { return storedKey{[]byte(space), name} }
	for {
		keys, err := readPairs(ctx, s.reads[listExpired], key, pruneBatch)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return s.writer.do(ctx, &operation{onlyLeases: true, run: func(tx *session) error { return tx.exec(endLapsedLeases) }})
		}
		if err := s.writer.do(ctx, &operation{run: func(tx *session) error { return tx.removeExpired(keys) }}); err != nil {
			return err
		}
	}
}

// removeExpired spares a record that has been leased or written since it was listed.
func (s *session) removeExpired(keys []storedKey) error {
	for _, key := range keys {
		removed, err := s.changed(removeExpired, key.space, key.name)
		if removed {
			err = s.exec(removeNotes, key.space, key.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) apply(key storedKey, change state.Change) (err error) {
	switch {
	case len(change.Value) > 0:
		keep := sql.NullInt64{Int64: millis(change.Keep), Valid: change.Keep > 0}
		err = s.exec(setValue, key.space, key.name, change.Value, keep)
	case change.ClearValue:
		err = s.exec(removeValue, key.space, key.name)
	}
	if err == nil && change.ClearNotes {
		err = s.exec(removeNotes, key.space, key.name)
	}
	for _, note := range change.Notes {
		switch {
		case err != nil:
			return err
		case len(note.Value) == 0:
			err = s.exec(removeNote, key.space, key.name, []byte(note.Name))
		default:
			err = s.exec(setNote, key.space, key.name, []byte(note.Name), note.Value)
		}
	}
	return err
}
