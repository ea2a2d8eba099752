package sqlstore

import (
	"context"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// Acquire implements [state.Store].
func (s *Store) Acquire(ctx context.Context, lease state.Lease, d time.Duration) ([]byte, error) {
	key := stored(lease.Key)
	var value []byte
	err := s.writer.do(ctx, &operation{onlyLeases: true, run: func(tx *session) error {
		if err := s.takeLease(tx, key, lease.Token, d); err != nil {
			return err
		}
		value = nil
		var expired bool
		if err := tx.find(findRecord, key, &value, &expired); err != nil || !expired {
			return err
		}
		value = nil // or the new lease would bring the record back
		return tx.apply(key, state.Change{ClearValue: true, ClearNotes: true})
	}})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (s *Store) takeLease(tx *session, key storedKey, token string, d time.Duration) error {
	self := s.owners.Self()
	if added, err := tx.changed(addLease, key.space, key.name, token, self, millis(d)); added || err != nil {
		return err
	}
	holder, err := tx.leaseOn(key)
	if err != nil {
		return err
	}
	if holder.running && (holder.owner == self || !s.owners.IsDead(holder.owner)) {
		return idempotent.ErrBusy
	}
	return tx.exec(replaceLease, token, self, millis(d), key.space, key.name)
}

type storedLease struct {
	token, owner string
	running      bool
}

func (s *session) leaseOn(key storedKey) (storedLease, error) {
	var lease storedLease
	err := s.find(findLease, key, &lease.token, &lease.owner, &lease.running)
	return lease, err
}

// Renew implements [state.Store].
func (s *Store) Renew(ctx context.Context, leases []state.Lease, d time.Duration) ([]state.Lease, error) {
	var lost []state.Lease
	err := s.writer.do(ctx, &operation{onlyLeases: true, run: func(tx *session) error {
		lost = nil
		for _, lease := range leases {
			key := stored(lease.Key)
			renewed, err := tx.changed(renewLease, millis(d), key.space, key.name, lease.Token)
			if err != nil {
				return err
			}
			if !renewed {
				lost = append(lost, lease)
			}
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	return lost, nil
}

// Update implements [state.Store].
func (s *Store) Update(ctx context.Context, lease state.Lease, change state.Change) error {
	key := stored(lease.Key)
	return s.writer.do(ctx, &operation{run: func(tx *session) error {
		holder, err := tx.leaseOn(key)
		if err != nil {
			return err
		}
		if !holder.running || holder.token != lease.Token {
			return idempotent.ErrLost
		}
		return tx.apply(key, change)
	}})
}

// Release implements [state.Store].
func (s *Store) Release(ctx context.Context, lease state.Lease, change state.Change) error {
	key := stored(lease.Key)
	changesNothing := !change.ClearValue && !change.ClearNotes && len(change.Value) == 0 && len(change.Notes) == 0
	return s.writer.do(ctx, &operation{onlyLeases: changesNothing, run: func(tx *session) error {
		ended, err := tx.changed(endLease, key.space, key.name, lease.Token)
		if err != nil {
			return err
		}
		if !ended {
			return idempotent.ErrLost
		}
		return tx.apply(key, change)
	}})
}

// EndLeasesOf durably ends all of an owner's leases, after which the proof of
// its death is no longer needed.
func (s *Store) EndLeasesOf(ctx context.Context, owner string) error {
	return s.writer.do(ctx, &operation{run: func(tx *session) error { return tx.exec(endLeasesOfOwner, owner) }})
}
