package state

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/idempotent"
)

// A scriptedStore grants everything, after its hooks have had their say.
type scriptedStore struct {
	Store
	onAcquire, onRelease func()
	onRenew              func(call int32, leases []Lease) ([]Lease, error)

	renewals, updates, releases, prunes, closes atomic.Int32
}

func (s *scriptedStore) Acquire(context.Context, Lease, time.Duration) ([]byte, error) {
	if s.onAcquire != nil {
		s.onAcquire()
	}
	return nil, nil
}

func (s *scriptedStore) Renew(_ context.Context, leases []Lease, _ time.Duration) ([]Lease, error) {
	if call := s.renewals.Add(1); s.onRenew != nil {
		return s.onRenew(call, leases)
	}
	return nil, nil
}

func (s *scriptedStore) Release(context.Context, Lease, Change) error {
	if s.releases.Add(1); s.onRelease != nil {
		s.onRelease()
	}
	return nil
}

func (s *scriptedStore) Update(context.Context, Lease, Change) error { s.updates.Add(1); return nil }
func (s *scriptedStore) Prune(context.Context) error                 { s.prunes.Add(1); return nil }
func (s *scriptedStore) Close() error                                { s.closes.Add(1); return nil }

var (
	someKey = Key{"files", "pay.ach"}
	errDown = errors.New("the database is down")
)

func inBubble(t *testing.T, store *scriptedStore, test func(*testing.T, *State)) {
	synctest.Test(t, func(t *testing.T) {
		s := New(store)
		test(t, s)
		if err := s.Close(); err != nil || store.closes.Load() != 1 {
			t.Errorf("the store was closed %d times, with error %v", store.closes.Load(), err)
		}
	})
}

func mustClaim(t *testing.T, s *State, key Key) *Claim {
	t.Helper()
	claim, err := s.Claim(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	return claim
}

func wantCause(t *testing.T, claim *Claim, want error) {
	t.Helper()
	if cause := context.Cause(claim.Context()); !errors.Is(cause, want) {
		t.Errorf("the claim's context has the cause %v, want %v", cause, want)
	}
}

func TestAnOwnerThatCannotRenewStopsBeforeItsLeaseEndsAndSaysWhy(t *testing.T) {
	store := &scriptedStore{onRenew: func(int32, []Lease) ([]Lease, error) { return nil, errDown }}
	inBubble(t, store, func(t *testing.T, s *State) {
		start := time.Now()
		claim := mustClaim(t, s, someKey)
		<-claim.Context().Done()
		if held := time.Since(start); held != DefaultLease*4/5 {
			t.Errorf("it stopped after %v", held)
		}
		wantCause(t, claim, idempotent.ErrLost)

		saved, released := claim.Save(t.Context(), Change{}), claim.Release(t.Context(), Change{})
		if !errors.Is(saved, idempotent.ErrLost) || !errors.Is(released, idempotent.ErrLost) || !strings.Contains(saved.Error(), errDown.Error()) {
			t.Errorf("got %v and %v", saved, released)
		}
		if store.updates.Load()+store.releases.Load() > 0 {
			t.Error("a write reached the store")
		}
	})
}

func TestAClaimOutlastsTwoFailedRenewals(t *testing.T) {
	inBubble(t, &scriptedStore{onRenew: func(call int32, _ []Lease) ([]Lease, error) {
		if call%3 != 0 {
			return nil, errDown
		}
		return nil, nil
	}}, func(t *testing.T, s *State) {
		claim := mustClaim(t, s, someKey)
		time.Sleep(10 * DefaultLease)
		wantCause(t, claim, nil)
	})
}

func TestTrustCountsFromWhenTheLatestRenewalWasAskedFor(t *testing.T) {
	const step = DefaultLease / 5
	inBubble(t, &scriptedStore{onRenew: func(call int32, _ []Lease) ([]Lease, error) {
		switch call {
		case 1:
			time.Sleep(2 * step) // is answered after the second
		case 2:
			time.Sleep(step / 2)
		default:
			return nil, errDown
		}
		return nil, nil
	}}, func(t *testing.T, s *State) {
		start := time.Now()
		<-mustClaim(t, s, someKey).Context().Done()
		if held := time.Since(start); held != 2*step+4*step {
			t.Errorf("it stopped after %v", held)
		}
	})
}

func TestOneRenewalServesAllClaimsAndEndsOnlyTheLost(t *testing.T) {
	store := &scriptedStore{onRenew: func(_ int32, leases []Lease) (lost []Lease, _ error) {
		for _, lease := range leases {
			if lease.Key == someKey {
				lost = append(lost, lease)
			}
		}
		return lost, nil
	}}
	inBubble(t, store, func(t *testing.T, s *State) {
		lost, kept := mustClaim(t, s, someKey), mustClaim(t, s, Key{"files", "other"})
		time.Sleep(DefaultLease/5 + time.Second)
		wantCause(t, lost, idempotent.ErrLost)
		wantCause(t, kept, nil)

		if err := kept.Release(t.Context(), Change{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if calls := store.renewals.Load(); calls != 1 {
			t.Errorf("there were %d renewals", calls)
		}
	})
}

func TestAReleasedClaimDoesNotLookLostEvenIfARenewalMissesIt(t *testing.T) {
	inBubble(t, &scriptedStore{
		onRelease: func() { time.Sleep(DefaultLease / 4) },
		onRenew:   func(_ int32, leases []Lease) ([]Lease, error) { return leases, nil },
	}, func(t *testing.T, s *State) {
		claim := mustClaim(t, s, someKey)
		if err := claim.Release(t.Context(), Change{}); err != nil {
			t.Fatal(err)
		}
		wantCause(t, claim, context.Canceled)
	})
}

func TestASlowlyGrantedLeaseIsRenewedAtOnce(t *testing.T) {
	inBubble(t, &scriptedStore{onAcquire: func() { time.Sleep(DefaultLease * 7 / 10) }}, func(t *testing.T, s *State) {
		claim := mustClaim(t, s, someKey)
		time.Sleep(DefaultLease)
		wantCause(t, claim, nil)
	})
}

func TestALeaseThatIsSpentOnArrivalIsGivenBack(t *testing.T) {
	store := &scriptedStore{onAcquire: func() { time.Sleep(DefaultLease) }}
	inBubble(t, store, func(t *testing.T, s *State) {
		if _, err := s.Claim(t.Context(), someKey); !errors.Is(err, errTooSlow) || store.releases.Load() != 1 {
			t.Errorf("got %v, and %d releases", err, store.releases.Load())
		}
	})
}

func TestNoClaimOutlivesClose(t *testing.T) {
	inBubble(t, &scriptedStore{onAcquire: func() { time.Sleep(time.Second) }}, func(t *testing.T, s *State) {
		var claimers sync.WaitGroup
		for i := range 30 { // granted before, at and after the moment of Close
			claimers.Go(func() {
				time.Sleep(time.Duration(i%3) * time.Second)
				claim, err := s.Claim(t.Context(), someKey)
				if err == nil {
					<-claim.Context().Done()
					wantCause(t, claim, errLostAtClose)
				} else if !errors.Is(err, errClosed) {
					t.Error(err)
				}
			})
		}
		time.Sleep(2 * time.Second)
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		claimers.Wait()
	})
}

func TestPruningRidesOnWritesOnceAnHour(t *testing.T) {
	store := &scriptedStore{}
	inBubble(t, store, func(t *testing.T, s *State) {
		for range 150 {
			if err := mustClaim(t, s, someKey).Release(t.Context(), Change{}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
		}
		time.Sleep(24 * time.Hour)
		if prunes := store.prunes.Load(); prunes != 3 {
			t.Errorf("it pruned %d times in 150 busy minutes and an idle day", prunes)
		}
	})
}
