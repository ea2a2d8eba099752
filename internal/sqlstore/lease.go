package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/caravan/caravan/state"
)

// Renew implements [state.Store].
func (s *Store) Renew(ctx context.Context, leases []state.Lease, d time.Duration) ([]state.Lease, error) {
	asked := time.Now()
	ordered := slices.SortedFunc(slices.Values(leases), func(a, b state.Lease) int { return stored(a.Key).compare(stored(b.Key)) })
	var renewed, lost []state.Lease
	err := s.writer.do(ctx, &operation{onlyLeases: true, patient: true, run: func(tx *session) error {
		renewed, lost = nil, nil
		for _, lease := range ordered {
			switch live, err := tx.renew(lease, d); {
			case err != nil:
				return err
			case live:
				renewed = append(renewed, lease)
			default:
				lost = append(lost, lease)
			}
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	s.terms.extend(renewed, asked.Add(d))
	return lost, nil
}

func (s *session) renew(lease state.Lease, d time.Duration) (live bool, err error) {
	key := stored(lease.Key)
	if changed, err := s.changed(renewLease, millis(d), key.space, key.name, lease.Token); changed || err != nil {
		return changed, err
	}
	// MySQL does not count a row that was given the end that it had.
	op := editing(edit{lease: lease})
	err = s.lockLeases(set{op})
	return op.refusal == nil, err
}

// EndLeasesOf durably ends all of an owner's leases, after which the proof of
// its death is no longer needed.
func (s *Store) EndLeasesOf(ctx context.Context, owner string) error {
	if err := s.writer.do(ctx, &operation{run: func(tx *session) error { return tx.exec(endLeasesOfOwner, owner) }}); err != nil {
		return err
	}
	return newEntryTables(s).endLeasesOf(ctx, owner)
}
