package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/caravan/caravan/internal/leasetime"
)

func (s *State) renewEvery() time.Duration { return leasetime.RenewEvery(s.lease) }

// keepRenewed adds a claim to those that one timer renews. The caller holds s.mu.
func (s *State) keepRenewed(claim *Claim) {
	s.claims[claim.lease] = claim
	if s.renewal == nil {
		s.renewal = time.AfterFunc(s.renewEvery(), s.startRenewal)
	}
	if time.Since(claim.asked) > s.renewEvery() {
		s.renewal.Reset(0) // the store was slow to grant it, so it is due already
	}
}

// stopRenewing is for a claim that has ended. The caller holds s.mu.
func (s *State) stopRenewing(claim *Claim) {
	delete(s.claims, claim.lease)
	if len(s.claims) == 0 {
		s.renewal.Stop()
		s.renewal = nil
	}
}

// startRenewal does not wait for the renewal before it, which may be stuck on a dead connection.
func (s *State) startRenewal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.renewal != nil {
		s.renewal.Reset(s.renewEvery())
		leases := slices.Collect(maps.Keys(s.claims))
		s.inBackground(func(ctx context.Context) { s.renew(ctx, leases) })
	}
}

// renew extends all leases in one call to the store. If it fails, the next may
// succeed; if none does, each claim's own timer ends it.
func (s *State) renew(ctx context.Context, leases []Lease) {
	ctx, cancel := context.WithTimeout(ctx, s.lease)
	defer cancel()
	asked := time.Now()
	lost, err := s.store.Renew(ctx, leases, s.lease)

	s.mu.Lock()
	defer s.mu.Unlock()
	gone := make(map[Lease]bool, len(lost))
	for _, lease := range lost {
		gone[lease] = true
	}
	for _, lease := range leases {
		switch claim := s.claims[lease]; {
		case claim == nil:
		case err != nil:
			claim.renewErr = err
		case gone[lease]:
			claim.refusedLocked()
		case asked.After(claim.asked): // answers can overtake each other
			claim.asked, claim.renewErr = asked, nil
			claim.giveUp.Reset(claim.trustLeft())
		}
	}
}
