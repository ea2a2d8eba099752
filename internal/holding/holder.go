// Package holding keeps messages in the state until a [Policy] lets them go, in
// groups. It is the machinery of Aggregate and Resequence.
//
// All that one step holds is the notes of one record, so a write is atomic and
// fenced. Most are a log of the groups and their members. The instance that has
// claimed the record keeps an index of that in memory, and runs the groups. Any other
// leaves its members in a mailbox for that one.
package holding

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// Space has a record for each step that holds messages.
const Space = "groups"

// pollEvery is how often the owner looks into its mailbox, and the others try to take over.
const pollEvery = 500 * time.Millisecond

// Config describes one step.
type Config struct {
	State     *state.State
	Name      string // of its record
	Policy    func() Policy
	Workers   int
	InOrder   bool // a group that fails holds up those behind it
	MaxGroups int
	Remember  time.Duration // the ids of members, and closed keys

	// Run runs a complete group, which is removed if it reports true.
	Run func(ctx context.Context, g *Group) (settled bool)

	// Trouble is told of a fault of the state, and with nil of its end.
	Trouble func(ctx context.Context, err error)
}

// A Holder is one compiled step. It is safe for concurrent use.
type Holder struct {
	Config
	owned       atomic.Pointer[ledger]
	lastHeaders atomic.Pointer[encodedHeaders]
	serving     atomic.Bool
	users       atomic.Int64
	wake        chan struct{}

	door      lock // guards the rest, and the mailbox
	dormant   *ledger
	busyUntil time.Time // before which it is no use to try for the claim
	outbox    *outbox
}

// New returns a holder that has not yet touched the state.
func New(config Config) *Holder {
	return &Holder{Config: config, wake: make(chan struct{}, 1), door: newLock()}
}

// A RefusedError says why a member cannot be taken. Any other error is a fault of the state.
type RefusedError struct{ error }

func (e RefusedError) Unwrap() error { return e.error }

// Add takes a member, or drops it if it has been taken before. It is durable once
// the unit of ex has been flushed.
func (h *Holder) Add(ctx context.Context, ex *caravan.Exchange, m *Member) error {
	m.arrived = time.Now().UnixNano()
	taker, crowded, err := h.hand(ctx, m)
	if err != nil {
		return err
	}
	ex.Unit().FlushLater(taker)
	if crowded {
		return taker.relieve(ctx)
	}
	return nil
}

// A taker is the ledger, or the outbox of an instance that does not own it.
type taker interface {
	caravan.Flusher

	// relieve writes or waits, so that no more piles up in memory.
	relieve(ctx context.Context) error
}

func (h *Holder) hand(ctx context.Context, m *Member) (_ taker, crowded bool, err error) {
	l := h.owned.Load()
	if l == nil || l.broken() != nil {
		h.door.Lock()
		defer h.door.Unlock()
		if l, err = h.open(ctx); err != nil {
			return nil, false, err
		}
		if l == nil {
			if h.outbox == nil || h.outbox.failed.Load() {
				h.outbox = &outbox{holder: h, mu: newLock()}
			}
			return h.outbox, h.outbox.add(m), nil
		}
	}
	crowded, err = l.admit(ctx, m)
	return l, crowded, err
}

// EndSplit completes the groups of a split. If that has resumed, members of an
// earlier turn may be in the mailbox yet, and go first.
func (h *Holder) EndSplit(ctx context.Context, ex *caravan.Exchange, id string, resumed bool) error {
	if resumed {
		if _, err := h.look(ctx); err != nil {
			return err
		}
	}
	return h.Add(ctx, ex, &Member{Split: id, onlyEnds: true})
}

// look returns the ledger with all that was in the mailbox, or nil if another instance owns it.
func (h *Holder) look(ctx context.Context) (*ledger, error) {
	h.door.Lock()
	defer h.door.Unlock()
	if l := h.owned.Load(); l != nil && l.broken() == nil {
		return l, l.collect(ctx)
	}
	return h.open(ctx)
}

// open needs h.door.
func (h *Holder) open(ctx context.Context) (*ledger, error) {
	if l := h.owned.Load(); l != nil {
		if l.broken() == nil {
			return l, nil
		}
		h.owned.Store(nil)
		_ = l.claim.Release(ctx, state.Change{}) // or else it lapses
	}
	if time.Now().Before(h.busyUntil) {
		return nil, nil
	}
	claim, err := h.State.Claim(context.WithoutCancel(ctx), state.Key{Space: Space, Name: h.Name})
	if errors.Is(err, idempotent.ErrBusy) {
		h.busyUntil = time.Now().Add(pollEvery)
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	l, err := h.resume(ctx, claim)
	if err == nil {
		if h.outbox != nil {
			_ = h.outbox.Flush(ctx) // its members' units learn of a failure
		}
		err = l.collect(ctx)
	}
	if err != nil {
		_ = claim.Release(ctx, state.Change{})
		return nil, fmt.Errorf("read the stored groups: %w", err)
	}
	h.owned.Store(l)
	h.rouse()
	return l, nil
}

// resume keeps the index of the last claim if nobody has written since, other than
// to a journal, so that a Send with no Run does not read all groups.
func (h *Holder) resume(ctx context.Context, claim *state.Claim) (*ledger, error) {
	l := h.dormant
	if h.dormant = nil; l == nil || string(l.storedHeader) != string(claim.Value()) {
		return load(ctx, h, claim)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.claim, l.inherited = claim, l.header.Serial
	return l, nil
}

func (h *Holder) rouse() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Enter is for a run or a send that may use the holder. It must call Leave.
func (h *Holder) Enter() { h.users.Add(1) }

// Leave gives up the claim if nobody else uses the holder, and then returns how many groups are left.
func (h *Holder) Leave(ctx context.Context) (left int) {
	if h.users.Add(-1) > 0 {
		return 0
	}
	h.door.Lock()
	defer h.door.Unlock()
	h.busyUntil = time.Time{}
	l := h.owned.Swap(nil)
	if l == nil {
		return 0
	}
	if h.users.Load() > 0 { // who may have seen the ledger just before
		h.owned.Store(l)
		return 0
	}
	err := l.Flush(ctx)
	if err = errors.Join(err, l.claim.Release(ctx, state.Change{})); err != nil {
		h.Trouble(ctx, err)
		return 0
	}
	h.dormant = l
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.header.Groups
}
