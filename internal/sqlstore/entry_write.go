package sqlstore

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
)

// mostBytesInStatement is well below MariaDB's max_allowed_packet.
const mostBytesInStatement = 1 << 20

var countColumns = strings.Split(countList, ", ")

// An entryWriter implements [retrystore.Writer], for one transaction.
type entryWriter struct {
	*entryReader
	leased *atomic.Bool
	recent *recent

	latest    int64           // the greatest sequence
	recounted map[string]bool // queues
}

func (w *entryWriter) lock() (err error) {
	const text = " FROM caravan_sequence WHERE id = 1"
	var stamp int64
	w.latest = -1
	if server := w.dialect.Server; server == nil {
		err = w.query("SELECT last_seq, stamp"+text, into(&w.latest, &stamp))
	} else {
		var now int64
		err = w.query("SELECT last_seq, stamp, {now}, "+server.PlanAfresh+text+" FOR UPDATE", into(&w.latest, &stamp, &now, new(any)))
		w.now = time.UnixMilli(now)
	}
	w.recent = recentAt(stamp, w.recent)
	w.counts = w.recent.counts
	if err == nil && w.latest < 0 {
		return errors.New("the row of caravan_sequence is missing")
	}
	return err
}

// finish writes, once for the whole transaction, what has been counted in memory.
func (w *entryWriter) finish() error {
	for queue := range w.recounted {
		if err := w.saveCounts(queue, w.counts[queue]); err != nil {
			return err
		}
	}
	if len(w.recounted) == 0 {
		return nil
	}
	w.recent.stamp = rand.Int64() //nolint:gosec // it only has to differ
	return w.exec("UPDATE caravan_sequence SET last_seq = ?, stamp = ? WHERE id = 1", w.latest, w.recent.stamp)
}

func (w *entryWriter) saveCounts(queue string, counts *retrystore.Counts) error {
	if *counts == (retrystore.Counts{}) {
		return w.exec("DELETE FROM caravan_queues WHERE queue = ?", []byte(queue))
	}
	text := "INSERT INTO caravan_queues (" + countList + ", queue) VALUES (" + strings.Repeat("?, ", len(counts)) + "?) " +
		w.dialect.OnConflict([]string{"queue"}, countColumns...)
	return w.exec(text, append(each(counts[:], func(n int) any { return int64(n) }), []byte(queue))...)
}

func (w *entryWriter) NextSequence(least int64) int64 {
	w.latest = max(w.latest+1, least)
	return w.latest
}

// A move is a change that the entries of a batch have in common, so that one
// statement makes it for all. Taking an entry and completing it are moves.
type move struct {
	shelf    retrystore.Shelf
	attempts int
	flight   string
}

// A plan sorts changes into statements. A row that changes by more than a move is removed and added again.
type plan struct {
	moves                   map[move][]any
	removed, emptied        []any // sequences
	added, filled           []*retrystore.Change
	oldDetails, nextDetails []byte
}

func (p *plan) include(c *retrystore.Change) {
	if c.Old.HasContent() && (c.Content != nil || !c.New.HasContent()) {
		p.emptied = append(p.emptied, c.Old.Sequence)
	}
	if c.Content != nil {
		p.filled = append(p.filled, c)
	}
	if p.isMove(c) {
		m := move{c.New.Shelf, c.New.Attempts, flight(c.New)}
		p.moves[m] = append(p.moves[m], c.New.Sequence)
		return
	}
	if c.Old != nil {
		p.removed = append(p.removed, c.Old.Sequence)
	}
	if c.New != nil {
		p.added = append(p.added, c)
	}
}

func (p *plan) isMove(c *retrystore.Change) bool {
	if c.Old == nil || c.New == nil || c.Old.Queue != c.New.Queue || !c.Old.Status.Unsettled() ||
		c.New.Shelf != retrystore.Flying && c.New.HasContent() {
		return false
	}
	moved := *c.Old
	moved.Put(c.New.Shelf) // as it will be read
	p.oldDetails, p.nextDetails = appendDetails(p.oldDetails[:0], &moved), appendDetails(p.nextDetails[:0], c.New)
	return bytes.Equal(p.oldDetails, p.nextDetails)
}

func (w *entryWriter) Save(changes []retrystore.Change) error {
	p := plan{moves: map[move][]any{}}
	for i := range changes {
		c := &changes[i]
		if err := errors.Join(w.count(c.Old, -1), w.count(c.New, 1), w.swapBlob(c)); err != nil {
			return err
		}
		p.include(c)
		w.recent.note(c)
	}
	for m, sequences := range p.moves {
		if err := w.move(m, sequences); err != nil {
			return err
		}
	}
	if err := w.among("DELETE FROM caravan_entries WHERE seq IN ({rows})", nil, p.removed); err != nil {
		return err
	}
	if err := w.among("DELETE FROM caravan_contents WHERE seq IN ({rows})", nil, p.emptied); err != nil {
		return err
	}
	err := w.insertAll("INSERT {or fail} INTO caravan_entries (seq, name, queue, shelf, attempts, updated_at, due_at, overdue_at, expires_at, ack_id, flight, trouble, details) VALUES {rows}",
		"(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", p.added, appendEntry)
	if err != nil {
		return err
	}
	return w.insertAll("INSERT {or fail} INTO caravan_contents (seq, headers, body) VALUES {rows}", "(?, ?, ?)", p.filled, appendContent)
}

func (w *entryWriter) count(r *retrystore.Record, by int) error {
	if r == nil {
		return nil
	}
	counts, err := w.countsOf(r.Queue)
	counts[r.Shelf] += by
	w.recounted[r.Queue] = true
	return err
}

func (w *entryWriter) move(m move, sequences []any) error {
	const set = "UPDATE {or fail} caravan_entries SET shelf = ?, attempts = ?, updated_at = ?, flight = ?, due_at = NULL"
	text := set + " WHERE seq IN ({rows})"
	if m.shelf != retrystore.Flying {
		text = set + ", overdue_at = NULL, expires_at = NULL WHERE seq IN ({rows})"
	}
	return w.among(text, nil, sequences, int64(m.shelf), int64(m.attempts), w.now.UnixMilli(), bytesOrNull([]byte(m.flight)))
}

// insertAll keeps each statement small, however large the rows are.
func (w *entryWriter) insertAll(text, row string, changes []*retrystore.Change, add func([]any, *retrystore.Change) (values []any, size int)) error {
	values, total := make([]any, 0, len(changes)*strings.Count(row, "?")), 0
	for i, c := range changes {
		var size int
		values, size = add(values, c)
		if total += size; total < mostBytesInStatement && i < len(changes)-1 {
			continue
		}
		if err := w.insert(text, row, values); err != nil {
			return err
		}
		values, total = values[:0], 0
	}
	return nil
}

func appendEntry(values []any, c *retrystore.Change) (_ []any, size int) {
	const usualSize = 64
	r := c.New
	values = append(values, r.Sequence, entryName(r.Key), []byte(r.Queue), int64(r.Shelf), int64(r.Attempts), r.Updated.UnixMilli())
	for timer := range retrystore.Timers {
		var at any
		if alarm := r.Alarm(timer); !alarm.IsZero() {
			at = alarm.UnixMilli()
		}
		values = append(values, at)
	}
	details := appendDetails(make([]byte, 0, usualSize), r)
	return append(values, bytesOrNull([]byte(r.AckID)), bytesOrNull([]byte(flight(r))), troubleOf(r), details), len(details)
}

func appendContent(values []any, c *retrystore.Change) (_ []any, size int) {
	return append(values, c.New.Sequence, bytesOrNull(c.Content.Headers), bytesOrNull(c.Content.Body)), len(c.Content.Headers) + len(c.Content.Body)
}

func bytesOrNull(data []byte) any {
	if len(data) == 0 {
		return nil
	}
	return data
}

func (w *entryWriter) Lease(token string) (retrystore.Lease, error) {
	found, err := w.leases("token = ?", []byte(token))
	if len(found) == 0 {
		return retrystore.Lease{}, err
	}
	return found[0], err
}

func (w *entryWriter) SetLease(l retrystore.Lease) error {
	if l.Held <= 0 {
		return w.exec("DELETE FROM caravan_batches WHERE token = ?", []byte(l.Token))
	}
	w.leased.Store(true)
	return w.exec("INSERT INTO caravan_batches (token, queue, owner, ends_at, held) VALUES (?, ?, ?, ?, ?) "+
		w.dialect.OnConflict([]string{"token"}, "ends_at", "held"), []byte(l.Token), []byte(l.Queue), l.Owner, l.Ends.UnixMilli(), int64(l.Held))
}

func (w *entryWriter) KeepAck(ackID string, until time.Time) error {
	return w.exec("INSERT INTO caravan_acks (ack_id, keep_until) VALUES (?, ?) "+w.dialect.OnConflict([]string{"ack_id"}, "keep_until"),
		[]byte(ackID), until.UnixMilli())
}

func (w *entryWriter) UseAck(ackID string) (bool, error) {
	var until int64
	if err := w.query("SELECT keep_until FROM caravan_acks WHERE ack_id = ?", into(&until), []byte(ackID)); err != nil || until <= w.now.UnixMilli() {
		return false, err
	}
	return true, w.exec("DELETE FROM caravan_acks WHERE ack_id = ?", []byte(ackID))
}
