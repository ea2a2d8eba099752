package sqlstore

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/retry"
)

const (
	selectEntries = "SELECT seq, name, shelf, attempts, updated_at, flight, details FROM caravan_entries WHERE "
	selectLeases  = "SELECT token, queue, owner, ends_at, held FROM caravan_batches WHERE "

	// countList has the columns of caravan_queues, one for each shelf and in their order.
	countList = "n_ready, n_delayed, n_in_flight, n_failed, n_awaiting_ack, n_given_up, n_blocked, n_expired, n_completed, n_acknowledged, n_resolved"
)

// timerColumns are those of caravan_entries, one for each timer. The index on each is caravan_entries_by_COLUMN.
var timerColumns = [retrystore.Timers]string{"due_at", "overdue_at", "expires_at"}

// An entryReader implements [retrystore.Reader], for one piece of work.
type entryReader struct {
	batcher
	now    time.Time
	counts map[string]*retrystore.Counts // those that have been read
}

func newEntryReader(b batcher) *entryReader {
	return &entryReader{batcher: b, now: time.UnixMilli(time.Now().UnixMilli()), counts: map[string]*retrystore.Counts{}}
}

func (r *entryReader) Now() time.Time { return r.now }

func (r *entryReader) Counts(queue string) (retrystore.Counts, error) {
	counts, err := r.countsOf(queue)
	return *counts, err
}

func (r *entryReader) countsOf(queue string) (*retrystore.Counts, error) {
	if known := r.counts[queue]; known != nil {
		return known, nil
	}
	counts := new(retrystore.Counts)
	r.counts[queue] = counts
	return counts, r.query("SELECT "+countList+" FROM caravan_queues WHERE queue = ?", into(countTargets(counts)...), []byte(queue))
}

func countTargets(counts *retrystore.Counts) []any {
	targets := make([]any, len(counts), len(counts)+1)
	for shelf := range counts {
		targets[shelf] = &counts[shelf]
	}
	return targets
}

func (r *entryReader) Queues() (map[string]retrystore.Counts, error) {
	all := map[string]retrystore.Counts{}
	var name string
	var counts retrystore.Counts
	targets := append(countTargets(&counts), &name)
	return all, r.query("SELECT "+countList+", queue FROM caravan_queues", func(rows *sql.Rows) error {
		err := rows.Scan(targets...)
		all[name] = counts
		return err
	})
}

// scanEntries appends to records.
func scanEntries(records *[]*retrystore.Record) func(*sql.Rows) error {
	var sequence, shelf, attempts, updated int64
	var name, flight, details sql.RawBytes
	targets := []any{&sequence, &name, &shelf, &attempts, &updated, &flight, &details}
	return func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		r := &retrystore.Record{}
		if shelf < 0 || shelf >= int64(retrystore.Shelves) || readEntryName(name, r) != nil || readFlight(flight, r) != nil || readDetails(details, r) != nil {
			return fmt.Errorf("%w: the row of caravan_entries with seq %d", retrystore.ErrDamaged, sequence)
		}
		r.Sequence, r.Attempts, r.Created, r.Updated = sequence, int(attempts), retrystore.CreationOf(sequence), time.UnixMilli(updated)
		r.Put(retrystore.Shelf(shelf))
		*records = append(*records, r)
		return nil
	}
}

func each[T any](items []T, value func(T) any) []any {
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}

func (r *entryReader) Find(keys []retry.Key) (records []*retrystore.Record, err error) {
	err = r.among(selectEntries+"name IN ({rows})", scanEntries(&records), each(keys, func(k retry.Key) any { return entryName(k) }))
	return records, err
}

func (r *entryReader) Load(sequences []int64) (records []*retrystore.Record, err error) {
	err = r.among(selectEntries+"seq IN ({rows})", scanEntries(&records), each(sequences, func(n int64) any { return n }))
	return records, err
}

func (r *entryReader) WithAck(ackID string) (records []*retrystore.Record, err error) {
	err = r.query(selectEntries+"ack_id = ?", scanEntries(&records), []byte(ackID))
	return records, err
}

func (r *entryReader) Contents(records []*retrystore.Record) (map[int64]retrystore.Content, error) {
	contents := make(map[int64]retrystore.Content, len(records))
	return contents, r.readContents(records, contents)
}

func (r *entryReader) readContents(records []*retrystore.Record, contents map[int64]retrystore.Content) error {
	var sequence int64
	var content retrystore.Content
	targets := []any{&sequence, &content.Headers, &content.Body}
	return r.among("SELECT seq, headers, body FROM caravan_contents WHERE seq IN ({rows})", func(rows *sql.Rows) error {
		err := rows.Scan(targets...)
		contents[sequence] = content
		return err
	}, each(records, func(r *retrystore.Record) any { return r.Sequence }))
}

// byIndex asks an index, of which a planner could otherwise prefer another that reads the whole table.
func (r *entryReader) byIndex(index, condition string) string {
	text := "SELECT seq FROM caravan_entries "
	if r.dialect.UseIndex != nil {
		text += r.dialect.UseIndex("caravan_entries_by_" + index)
	}
	return text + " WHERE " + condition + " LIMIT ?"
}

func (r *entryReader) sequences(text string, args ...any) (found []int64, err error) {
	var sequence int64
	err = r.query(text, func(rows *sql.Rows) error {
		err := rows.Scan(&sequence)
		found = append(found, sequence)
		return err
	}, args...)
	return found, err
}

// Shelved is one statement, which is what makes it of one moment.
func (r *entryReader) Shelved(queue string, shelves []retrystore.Shelf, span retrystore.Span) ([]int64, error) {
	from, order, start := "seq >= ?", "", span.Least
	if span.Descending {
		from, order, start = "seq <= ?", " DESC", span.Most
	}
	index := "shelf"
	if span.Route != "" {
		index, from = "trouble", "trouble = ? AND "+from
	} else if span.Failed {
		index, from = "trouble", "trouble IS NOT NULL AND "+from
	}
	condition := "queue = ? AND shelf = ? AND " + from + " ORDER BY seq" + order
	if r.dialect.UseIndex == nil { // a range of shelves has an order that only the right index can give
		condition = "queue = ? AND shelf BETWEEN ? AND ? AND " + from + " ORDER BY shelf" + order + ", seq" + order
	}
	var args []any
	for _, shelf := range shelves {
		if args = append(args, []byte(queue), int64(shelf)); r.dialect.UseIndex == nil {
			args = append(args, int64(shelf))
		}
		if span.Route != "" {
			args = append(args, troubleIn(span.Route))
		}
		args = append(args, start, span.Limit)
	}
	text := r.byIndex(index, condition)
	if len(shelves) > 1 {
		text = strings.Join(slices.Repeat([]string{"SELECT seq FROM (" + text + ") AS found"}, len(shelves)), " UNION ALL ")
	}
	found, err := r.sequences(text, args...)
	return slices.DeleteFunc(found, func(sequence int64) bool { return sequence < span.Least || sequence > span.Most }), err
}

func (r *entryReader) Timed(queue string, timer retrystore.Timer, until time.Time, limit int) ([]int64, error) {
	column := timerColumns[timer]
	return r.sequences(r.byIndex(column, "queue = ? AND "+column+" <= ? ORDER BY "+column+", seq"), []byte(queue), until.UnixMilli(), limit)
}

func (r *entryReader) Prefixed(queue, idPrefix string, limit int) ([]int64, error) {
	start := entryName(retry.Key{Queue: queue, ID: idPrefix})
	return r.sequences(r.byIndex("name", "name >= ? AND name < ? ORDER BY name"), start, pastPrefix(string(start)), limit)
}

func (r *entryReader) Leases(queue string) ([]retrystore.Lease, error) {
	return r.leases("queue = ?", []byte(queue))
}

func (r *entryReader) leases(condition string, value []byte) (found []retrystore.Lease, err error) {
	err = r.query(selectLeases+condition, func(rows *sql.Rows) error {
		var l retrystore.Lease
		var ends int64
		err := rows.Scan(&l.Token, &l.Queue, &l.Owner, &ends, &l.Held)
		l.Ends = time.UnixMilli(ends)
		found = append(found, l)
		return err
	}, value)
	return found, err
}
