package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
)

// Get implements [state.Store].
func (s *Store) Get(ctx context.Context, key state.Key) ([]byte, error) {
	var value []byte
	k := stored(key)
	err := s.writer.persist(ctx, new(false), func() error {
		value = nil
		return s.reads.read(ctx, getValue, into(&value), k.space, k.name)
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

// List implements [state.Store].
func (s *Store) List(ctx context.Context, space, after string, limit int) (records []state.Record, err error) {
	err = s.writer.persist(ctx, new(false), func() (err error) {
		records, err = s.inOrder(ctx, nameRange{from: after + "\x00", limit: limit}, listRecords, indexed(space))
		return err
	})
	return records, err
}

// Notes implements [state.Store]. Work under a claim reads them, so it waits out an outage.
func (s *Store) Notes(ctx context.Context, key state.Key, prefix string, limit int) (notes []caravan.Note, err error) {
	k := stored(key)
	err = s.writer.persist(ctx, new(true), func() error {
		wanted := nameRange{from: prefix, prefix: prefix, limit: limit}
		found, err := s.inOrder(ctx, wanted, listNotes, k.space, k.name, k.space, k.name, pastPrefix(prefix))
		for _, note := range found {
			notes = append(notes, caravan.Note(note))
		}
		return err
	})
	return notes, err
}

// A nameRange is the first limit names that start with prefix and are not before from.
type nameRange struct {
	from, prefix string
	limit        int
}

// inOrder runs a query that takes args, a key to start at and a limit. Long
// names with one head come in the order of their hashes, so it may take more
// than one page to be sure of having the first.
func (s *Store) inOrder(ctx context.Context, wanted nameRange, which statement, args ...any) ([]state.Record, error) {
	const fewestAfterFirstPage = 100
	var found []state.Record
	for start, size := head(wanted.from), wanted.limit; size > 0; size = max(size, fewestAfterFirstPage) {
		var last string
		var count int
		err := s.reads.read(ctx, which, func(rows *sql.Rows) error {
			var long, value []byte
			if err := rows.Scan(&last, &long, &value); err != nil {
				return err
			}
			count++
			name := last
			if long != nil {
				name = string(long)
			}
			if name >= wanted.from && strings.HasPrefix(name, wanted.prefix) {
				found = append(found, state.Record{Name: name, Value: value})
			}
			return nil
		}, append(slices.Clip(args), []byte(start), size)...)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(found, func(a, b state.Record) int { return strings.Compare(a.Name, b.Name) })
		found = found[:min(len(found), wanted.limit)]
		if count < size || len(found) == wanted.limit && found[len(found)-1].Name <= head(last) {
			break
		}
		start = last + "\x00"
	}
	return found, nil
}
