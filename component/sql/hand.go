package sql

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// A hand is the rows that are claimed together, and released together, so that
// those writes share their commits. It is one row unless the route is quick, as
// other instances cannot have a row that waits in it.
const (
	largestHand = 32
	quickRow    = 5 * time.Millisecond
)

// A card is one row of a hand.
type card struct {
	name string
	row  caravan.Fields

	stored   []byte       // its record, when the hand was dealt
	claim    *state.Claim // taken ahead only for a row that has no record
	begun    *record      // set if its message has been given an id ahead
	last     state.Change // to release it with
	lastTurn string       // which last has
	err      error
}

func (s *session) keyOf(c *card) state.Key {
	return state.Key{Space: "rows/" + s.address, Name: c.name}
}

// handIsFull keeps a hand within what is left of maxMessagesPerPoll.
func (s *session) handIsFull() bool {
	return len(s.hand) >= s.handSize || s.maxMessages > 0 && len(s.hand) >= s.maxMessages-s.fresh.rows
}

// play gives the rows of the hand their turns, in order. An error is trouble with the state.
func (s *session) play(ctx context.Context) (err error) {
	hand := s.hand
	s.hand = nil
	for _, c := range hand { // a row that must wait costs only this
		if c.stored, err = s.state.Get(ctx, s.keyOf(c)); err != nil {
			return err
		}
	}
	together(hand, func(c *card) { c.err = s.ready(ctx, c) })

	began := time.Now()
	for _, c := range hand {
		if err == nil && !s.stopped(ctx) {
			err = s.offer(ctx, c)
		}
	}
	if time.Since(began) < quickRow*time.Duration(len(hand)) {
		s.handSize = min(2*len(hand), largestHand)
	} else {
		s.handSize = 1
	}

	together(hand, func(c *card) {
		if c.err = nil; c.claim != nil {
			c.err = c.claim.Release(ctx, c.last) // unless its turn has; it lapses by itself otherwise
		}
	})
	for _, c := range hand {
		if c.lastTurn != "" && c.err == nil {
			s.note(c.name, c.lastTurn)
		} else if c.lastTurn != "" {
			err = cmp.Or(err, c.err)
		}
	}
	return err
}

// ready claims a row that is new, and begins its message.
func (s *session) ready(ctx context.Context, c *card) (err error) {
	if c.stored != nil {
		return nil
	}
	if c.claim, err = s.state.Claim(ctx, s.keyOf(c)); err != nil || c.claim.Value() != nil {
		return err
	}
	t := &turn{card: c}
	if err = t.begin(c.claim.Context()); err == nil {
		// If it never gets its turn, it is new again, and so keeps its place in the next poll.
		c.begun, c.last = &t.record, state.Change{ClearValue: true}
	}
	return err
}

// offer gives a row its turn, if that is due.
func (s *session) offer(ctx context.Context, c *card) (err error) {
	if c.claim == nil && c.err == nil {
		if _, due, err := s.consider(c.name, c.stored); !due {
			return err
		}
		c.claim, c.err = s.state.Claim(ctx, s.keyOf(c))
	}
	if errors.Is(c.err, idempotent.ErrBusy) || c.err == nil && s.isOver() {
		s.backlog.Waiting++
		return nil
	}
	if c.err != nil {
		return c.err
	}

	t := &turn{session: s, card: c}
	if c.begun != nil {
		t.record, c.last = *c.begun, state.Change{}
	} else {
		var due bool
		if t.record, due, err = s.consider(c.name, c.claim.Value()); !due {
			return err
		}
	}
	if s.hadTurn != nil {
		s.hadTurn[c.name] = true
	}
	spent, began := &s.fresh, time.Now()
	if t.record.Attempts > 0 {
		spent = &s.retried
	}
	err = t.take(c.claim.Context())
	spent.rows, spent.time = spent.rows+1, spent.time+time.Since(began)
	return err
}

func together(hand []*card, do func(*card)) {
	var all sync.WaitGroup
	for _, c := range hand {
		all.Go(func() { do(c) })
	}
	all.Wait()
}
