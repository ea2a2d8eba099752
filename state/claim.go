package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caravan/caravan/idempotent"
)

var (
	errClosed     = fmt.Errorf("%w: the state was closed", idempotent.ErrLost)
	errNotRenewed = fmt.Errorf("%w: its lease could not be renewed in time", idempotent.ErrLost)
	errReleased   = fmt.Errorf("%w: it has been released", idempotent.ErrLost)
)

// A Claim is the sole right to change one record. Its lease is renewed until
// Release. It is safe for concurrent use.
type Claim struct {
	state *State
	lease Lease
	value []byte

	work       context.Context
	cancelWork context.CancelCauseFunc

	// Guarded by state.mu.
	giveUp *time.Timer
	ended  error
}

// Claim takes a record, whether or not it exists. It fails with
// [idempotent.ErrBusy] while a live owner has it. The caller must release it.
func (s *State) Claim(ctx context.Context, key Key) (*Claim, error) {
	s.pruneIfDue()
	claim := &Claim{state: s, lease: Lease{key, rand.Text()}}
	asked := time.Now()
	value, err := s.store.Acquire(ctx, claim.lease, s.lease)
	if err != nil {
		return nil, wrap("claim in", err)
	}
	claim.value = value
	claim.work, claim.cancelWork = context.WithCancelCause(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	claim.giveUp = time.AfterFunc(s.trustLeft(asked), func() { claim.end(errNotRenewed) })
	s.claims[claim.lease] = claim
	if s.renewal == nil {
		s.renewal = time.AfterFunc(s.renewEvery(), s.startRenewal)
	}
	return claim, nil
}

// Context is for the claimed work. It derives from the one given to
// [State.Claim], and is cancelled with the cause [idempotent.ErrLost] before
// the lease can run out.
func (c *Claim) Context() context.Context { return c.work }

// Value returns the record's value as it was when claimed, or nil.
func (c *Claim) Value() []byte { return c.value }

// Save applies a change and keeps the claim. It works even after ctx has
// ended, since what was done should be recorded also during a stop.
func (c *Claim) Save(ctx context.Context, change Change) error {
	return c.write(ctx, change, c.state.store.Update)
}

// Release is Save, and ends the claim. If it fails, the lease lapses by itself.
// On a claim that has ended it changes nothing.
func (c *Claim) Release(ctx context.Context, change Change) error {
	defer c.end(errReleased)
	return c.write(ctx, change, c.state.store.Release)
}

func (c *Claim) write(ctx context.Context, change Change, apply func(context.Context, Lease, Change) error) error {
	c.state.mu.Lock()
	err := c.ended
	c.state.mu.Unlock()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.state.lease)
	defer cancel()
	err = apply(ctx, c.lease, change)
	if errors.Is(err, idempotent.ErrLost) {
		c.end(err)
	}
	return wrap("write", err)
}

func (c *Claim) end(cause error) {
	s := c.state
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ended != nil {
		return
	}
	c.ended = cause
	c.giveUp.Stop()
	c.cancelWork(cause)
	delete(s.claims, c.lease)
	if len(s.claims) == 0 {
		s.renewal.Stop()
		s.renewal = nil
	}
}

// renewEvery leaves room for two renewals to fail before a claim is given up.
func (s *State) renewEvery() time.Duration { return s.lease / 5 }

// trustLeft is how much longer a lease that was asked for at the given time can
// be relied on. The last fifth is left for the running step to notice.
func (s *State) trustLeft(asked time.Time) time.Duration {
	return s.lease*4/5 - time.Since(asked)
}

func (s *State) heldClaims() []*Claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.claims))
}

func (s *State) startRenewal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.renewal != nil {
		s.renewal.Reset(s.renewEvery())
		leases := slices.Collect(maps.Keys(s.claims))
		s.inBackground(func(ctx context.Context) { s.renew(ctx, leases) })
	}
}

// renew extends all leases in one call to the store.
func (s *State) renew(ctx context.Context, leases []Lease) {
	ctx, cancel := context.WithTimeout(ctx, s.lease)
	defer cancel()
	asked := time.Now()
	lost, err := s.store.Renew(ctx, leases, s.lease)
	if err != nil {
		return // the next renewal may succeed; if none does, each claim's timer ends it
	}
	for _, claim := range s.heldClaims() {
		if slices.Contains(lost, claim.lease) {
			claim.end(idempotent.ErrLost)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range leases {
		if claim, held := s.claims[lease]; held {
			claim.giveUp.Reset(s.trustLeft(asked))
		}
	}
}
