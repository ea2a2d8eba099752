package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/leasetime"
)

var (
	errLostAtClose = fmt.Errorf("%w: the state was closed", idempotent.ErrLost)
	errNotRenewed  = fmt.Errorf("%w: its lease could not be renewed in time", idempotent.ErrLost)
	errReleased    = fmt.Errorf("%w: it has been released", idempotent.ErrLost)
	errTooSlow     = errors.New("the store took most of a lease to answer")
)

// A Claim is the sole right to change one record. Its lease is renewed until
// Release. It is safe for concurrent use.
type Claim struct {
	state *State
	lease Lease
	value []byte

	// noNotes spares the journal its reads: the record had none, and only this claim can write any.
	noNotes atomic.Bool

	work       context.Context
	cancelWork context.CancelCauseFunc

	// Guarded by state.mu.
	asked     time.Time // when the lease, or its latest renewal, was asked for
	giveUp    *time.Timer
	renewErr  error // of the latest renewal
	releasing bool
	ended     error
}

// Claim takes a record, whether or not it exists. It fails with
// [idempotent.ErrBusy] while a live owner has it. The caller must release it.
func (s *State) Claim(ctx context.Context, key Key) (*Claim, error) {
	if err := s.check(key); err != nil {
		return nil, wrap("claim in", err)
	}
	s.pruneIfDue()
	claim := &Claim{state: s, lease: Lease{key, rand.Text()}, asked: time.Now()}
	if err := claim.acquire(ctx); err != nil {
		return nil, wrap("claim in", err)
	}
	if err := claim.start(ctx); err != nil {
		_ = claim.apply(ctx, Change{}, s.store.Release) // or else it lapses
		return nil, wrap("claim in", err)
	}
	return claim, nil
}

// A lookingStore is a [Store] for which a read of its own costs more than a look during Acquire.
type lookingStore interface {
	AcquireAndLook(ctx context.Context, lease Lease, d time.Duration) (value []byte, hasNotes bool, err error)
}

func (c *Claim) acquire(ctx context.Context) (err error) {
	hasNotes := true
	if looking, ok := c.state.store.(lookingStore); ok {
		c.value, hasNotes, err = looking.AcquireAndLook(ctx, c.lease, c.state.lease)
	} else {
		c.value, err = c.state.store.Acquire(ctx, c.lease, c.state.lease)
	}
	c.noNotes.Store(!hasNotes)
	return err
}

// start fails if work must not begin on a lease that has just been granted.
func (c *Claim) start(ctx context.Context) error {
	s := c.state
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed():
		return errClosed
	case c.trustLeft() <= 0:
		return errTooSlow
	}
	c.work, c.cancelWork = context.WithCancelCause(ctx)
	c.giveUp = time.AfterFunc(c.trustLeft(), c.giveUpIfDue)
	s.keepRenewed(c)
	return nil
}

// Context is for the claimed work. It derives from the one given to
// [State.Claim], and is cancelled with the cause [idempotent.ErrLost] before
// the lease can run out. Release cancels it too, without that cause.
func (c *Claim) Context() context.Context { return c.work }

// Value returns the record's value as it was when claimed, or nil.
func (c *Claim) Value() []byte { return c.value }

// Save applies a change and keeps the claim. It works even after ctx has
// ended, since what was done should be recorded also during a stop.
func (c *Claim) Save(ctx context.Context, change Change) error {
	if err := c.beginWrite(change, false); err != nil {
		return err
	}
	err := c.apply(ctx, change, c.state.store.Update)
	if errors.Is(err, idempotent.ErrLost) {
		c.state.mu.Lock()
		defer c.state.mu.Unlock()
		c.refusedLocked()
	}
	return wrap("write", err)
}

// Release is Save, and ends the claim. If it fails, the lease lapses by itself.
// On a claim that has ended it changes nothing.
func (c *Claim) Release(ctx context.Context, change Change) error {
	if err := c.beginWrite(change, true); err != nil {
		return err
	}
	err := c.apply(ctx, change, c.state.store.Release)

	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	if errors.Is(err, idempotent.ErrLost) {
		c.endLocked(err)
	} else {
		c.cancelWork(context.Canceled)
		c.endLocked(errReleased)
	}
	return wrap("write", err)
}

func (c *Claim) beginWrite(change Change, release bool) error {
	if len(change.Notes) > 0 {
		c.noNotes.Store(false)
	}
	c.giveUpIfDue() // a process that wakes from a freeze may get here before its timers fire
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	switch {
	case c.ended != nil:
		return c.ended
	case c.releasing:
		return errReleased
	}
	c.releasing = release
	return nil
}

func (c *Claim) apply(ctx context.Context, change Change, write func(context.Context, Lease, Change) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.state.lease)
	defer cancel()
	return write(ctx, c.lease, change)
}

func (c *Claim) trustLeft() time.Duration { return leasetime.TrustLeft(c.state.lease, c.asked) }

func (c *Claim) giveUpIfDue() {
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	switch {
	case c.trustLeft() > 0:
	case c.renewErr != nil:
		c.endLocked(fmt.Errorf("%w: %s", errNotRenewed, c.renewErr.Error())) // not wrapped: it may be a context's error
	default:
		c.endLocked(errNotRenewed)
	}
}

// refusedLocked notes that the store no longer knows the lease. During a
// Release that is as it should be, and the Release has the last word.
func (c *Claim) refusedLocked() {
	if !c.releasing {
		c.endLocked(idempotent.ErrLost)
	}
}

func (c *Claim) endLocked(cause error) {
	if c.ended != nil {
		return
	}
	c.ended = cause
	c.noNotes.Store(false)
	c.giveUp.Stop()
	c.cancelWork(cause)
	c.state.stopRenewing(c)
}
