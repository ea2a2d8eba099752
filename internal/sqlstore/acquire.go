package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// mostRaces is how often a claim looks again at a key that others changed under it.
const mostRaces = 10

var errContested = errors.New("other owners keep changing the key")

// A bid asks for a key's lease.
type bid struct {
	token  string
	term   time.Duration
	owners Owners

	found storedLease // the answer
}

// A storedLease comes with what is known of its record.
type storedLease struct {
	token, owner string
	endsAt       int64
	running      bool

	value    sql.Null[[]byte] // empty if the record has expired
	hasNotes bool
}

// Acquire implements [state.Store].
func (s *Store) Acquire(ctx context.Context, lease state.Lease, d time.Duration) ([]byte, error) {
	value, _, err := s.AcquireAndLook(ctx, lease, d)
	return value, err
}

// AcquireAndLook is Acquire, and also tells whether the record has notes.
func (s *Store) AcquireAndLook(ctx context.Context, lease state.Lease, d time.Duration) (value []byte, hasNotes bool, err error) {
	asked, b := time.Now(), &bid{token: lease.Token, term: d, owners: s.owners}
	if err := s.writer.do(ctx, &operation{key: stored(lease.Key), bid: b, onlyLeases: true, ifLocked: idempotent.ErrBusy}); err != nil {
		return nil, false, err
	}
	s.terms.begin(lease, asked.Add(d))
	return b.found.value.V, b.found.hasNotes, nil
}

// takeLeases answers a set of bids. It reads back whose each lease is, so it
// can be repeated after a commit that may have worked, and does not depend on
// how a driver counts the rows of an insert.
func (s *session) takeLeases(ops set) error {
	open := slices.Clone(ops)
	for range mostRaces {
		if err := s.offer(open); err != nil {
			return err
		}
		again := open[:0]
		for _, op := range open {
			switch answered, err := s.answer(op); {
			case err != nil:
				return err
			case !answered:
				again = append(again, op)
			}
		}
		if open = again; len(open) == 0 {
			return nil
		}
	}
	return errContested
}

// offer leases the keys that have no lease, and finds out about all.
func (s *session) offer(ops set) error {
	var space, self any = ops.space(), ops[0].bid.owners.Self()
	leases := make([]any, 0, 5*len(ops))
	for _, op := range ops {
		op.bid.found = storedLease{}
		leases = append(leases, space, op.key.name, op.bid.token, self, millis(op.bid.term))
	}
	b := s.batcher()
	if err := b.insert(s.texts[addLeases], "(?, ?, ?, ?, {now} + ?)", leases); err != nil {
		return err
	}
	var name sql.RawBytes
	var l storedLease
	targets := []any{&name, &l.token, &l.owner, &l.endsAt, &l.running, &l.value, &l.hasNotes}
	return b.among(s.texts[findLeases], func(rows *sql.Rows) error {
		err := rows.Scan(targets...)
		if op := ops.named(name); op != nil {
			op.bid.found = l
		}
		return err
	}, ops.names(nil), space)
}

// answer decides a bid by what was found, or else clears its way for another offer.
func (s *session) answer(op *operation) (answered bool, _ error) {
	key, b, found := op.key, op.bid, &op.bid.found
	switch {
	case found.token == b.token && found.value.Valid && len(found.value.V) == 0:
		return false, s.removeExpired(key) // or the new lease would bring the record back
	case found.token == b.token:
		return true, nil
	case found.running && (found.owner == b.owners.Self() || !b.owners.IsDead(found.owner)):
		op.refusal = idempotent.ErrBusy
		return true, nil
	}
	// This changes nothing if the lease has just been renewed, ended or taken over.
	return false, s.exec(replaceLease, b.token, b.owners.Self(), millis(b.term), key.space, key.name, found.token, found.endsAt)
}

func (s *session) removeExpired(key storedKey) error {
	removed, err := s.changed(removeExpired, key.space, key.name)
	if !removed {
		return err
	}
	return s.batcher().among(s.texts[removeNotes], nil, []any{key.name}, key.space)
}
