package sql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

const (
	// longestShare is how long a poll goes on with new rows, and with rows that failed before.
	longestShare = time.Minute

	// staleAfter ends a poll while the record of each row that was consumed since it began is still there.
	staleAfter = keepConsumed / 2

	// mostSeen bounds the rows that one poll tells the next about.
	mostSeen = 100_000
)

// A session is one call of Consume.
//
// A poll's rows may be older than another instance's turn on one of them, whose
// onConsume has taken it out of the query since. So a row that has had a turn runs
// again only if that turn was known to be over before the query began.
type session struct {
	*consumer
	intake component.Intake

	known, seen    map[string]string // the latest turn of each row: before this poll, and during it
	troubled       map[string]bool   // the rows that show in the route's health
	hadTurn        map[string]bool   // in a RunOnce
	began          time.Time         // this poll
	fresh, retried share             // of this poll
	unsure         bool              // whether this poll has left a row to the next
	backlog        component.Backlog

	hand     []*card
	handSize int
}

// A share is what a poll has spent on one kind of row. Rows that keep failing have
// their own, so that they cannot starve the others.
type share struct {
	rows int
	time time.Duration
}

func (s share) usedUp(mostRows int) bool {
	return mostRows > 0 && s.rows >= mostRows || s.time > longestShare
}

func (s *session) stopped(ctx context.Context) bool {
	select {
	case <-s.intake.Stopping():
		return true
	default:
		return ctx.Err() != nil
	}
}

// isOver reports whether the rows that are left must wait for the next poll.
func (s *session) isOver() bool {
	return s.fresh.usedUp(s.maxMessages) || time.Since(s.began) > staleAfter
}

// poll reports whether another one could have more to do at once.
func (s *session) poll(ctx context.Context) (more bool, err error) {
	s.began = time.Now()
	found, err := s.read(ctx)
	if err != nil {
		return false, err
	}
	gone := s.troubled
	s.known, s.seen, s.troubled = s.seen, map[string]string{}, map[string]bool{}
	s.fresh, s.retried, s.unsure, s.backlog = share{}, share{}, false, component.Backlog{}

	var fault error
	err = found.each(ctx, func(row caravan.Fields) bool {
		var name string
		if name, fault = s.nameOf(row); fault != nil {
			return false
		}
		if gone[name] {
			delete(gone, name)
			s.troubled[name] = true
		}
		if s.isOver() {
			s.backlog.Waiting++
		} else if !s.hadTurn[name] {
			if s.hand = append(s.hand, &card{name: name, row: row}); s.handIsFull() {
				fault = s.play(ctx)
			}
		}
		return fault == nil && !s.stopped(ctx)
	})
	if err = cmp.Or(fault, err); err == nil && len(s.hand) > 0 && !s.stopped(ctx) {
		err = s.play(ctx)
	}
	if s.hand = nil; err != nil || s.stopped(ctx) {
		for name := range gone {
			s.troubled[name] = true
		}
		return false, err
	}
	for name := range gone {
		s.intake.Recovered(name) // somebody has mended or removed it
	}
	s.intake.Polled(s.began, s.backlog)
	return s.fresh.rows+s.retried.rows > 0 || s.unsure, nil
}

// nameOf is a hash, as a row's values must appear in no log.
func (c *consumer) nameOf(row caravan.Fields) (string, error) {
	var values []any
	for _, column := range c.keys {
		value, found := row.Lookup(column)
		if !found {
			return "", fmt.Errorf("keyColumns names %q, which the query does not return", column)
		}
		values = append(values, value)
	}
	for i := 0; len(c.keys) == 0 && i < row.Len(); i++ {
		values = append(values, row.ValueAt(i))
	}
	for i, value := range values {
		if moment, ok := value.(time.Time); ok {
			values[i] = moment.UTC() // instances may be in different zones
		}
	}
	encoded, err := appendTuple(nil, values)
	sum := sha256.Sum256(encoded)
	return "row " + hex.EncodeToString(sum[:16]), err
}

func (s *session) consider(name string, stored []byte) (r record, due bool, err error) {
	if r, err = parseRecord(stored); err != nil {
		return r, false, err
	}
	s.note(name, r.Turn)
	switch {
	case r.Attempts > 0 && (s.retried.usedUp(s.maxMessages) || !s.intake.Once() && time.Now().Before(r.NextTry)):
		s.backlog.Retrying++
	case r.Turn != "" && r.Turn != s.known[name]:
		s.backlog.Waiting++
		s.unsure = s.unsure || s.seen[name] == r.Turn
	default:
		due = true
	}
	return r, due, nil
}

func (s *session) note(name, turn string) {
	if _, has := s.seen[name]; turn != "" && (has || len(s.seen) < mostSeen) {
		s.seen[name] = turn
	}
}
