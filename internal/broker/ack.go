package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/state"
)

// brokerTimeout bounds a wait for the broker to take acknowledgements, or messages that are sent round.
const brokerTimeout = time.Minute

// An acknowledger tells the broker of settled messages, in groups.
type acknowledger struct {
	session    *session
	some, many bell
	turn       chan struct{} // a lock that is held across the call

	mu      sync.Mutex
	pending []*Delivery
	bytes   int
}

func (a *acknowledger) add(deliveries ...*Delivery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pending) == 0 {
		a.some.ring()
	}
	a.pending = append(a.pending, deliveries...)
	for _, d := range deliveries {
		a.bytes += len(d.Body)
	}
	if s := a.session; 2*len(a.pending) >= s.Window || s.WindowBytes > 0 && 2*a.bytes >= s.WindowBytes {
		a.many.ring()
	}
}

func (a *acknowledger) run(ctx context.Context) {
	for {
		select {
		case <-a.some:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(a.session.AckDelay):
		case <-a.many:
		case <-ctx.Done():
		}
		a.flush()
	}
}

// flush returns when all that was added before has been acknowledged, or never will be.
func (a *acknowledger) flush() {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	a.mu.Lock()
	due := a.pending
	a.pending, a.bytes = make([]*Delivery, 0, len(due)), 0
	select {
	case <-a.many:
	default:
	}
	a.mu.Unlock()

	s := a.session
	due = slices.DeleteFunc(due, func(d *Delivery) bool { return d.lane.lost.Load() })
	if len(due) == 0 || s.work.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.work, brokerTimeout)
	defer cancel()
	if err := sideBySide(due, hasKeptID, func(d *Delivery) error { return d.forgetID(s.work) }); err != nil {
		s.fail(fmt.Errorf("forget the ids of settled messages: %w", err))
		return
	}
	if err := s.link.Ack(ctx, due); err != nil {
		s.fail(fmt.Errorf("acknowledge: %w", err))
		return
	}
	s.closeJournals(due, true)
	for len(due) > 0 {
		due = due[0].lane.release(due)
	}
	s.hasRoom.ring()
}

// closeJournals drops the notes of messages that cannot come again under their id.
func (s *session) closeJournals(deliveries []*Delivery, acknowledged bool) {
	inState := func(d *Delivery) bool { return d.HasNotes() || hasKeptID(d) }
	err := sideBySide(deliveries, inState, func(d *Delivery) (err error) {
		if d.journal != nil {
			drop := d.madeUpID && !hasKeptID(d) || acknowledged && !d.sentRound && !d.lane.lost.Load()
			err = d.journal.Close(s.work, drop)
		}
		if hasKeptID(d) {
			err = errors.Join(err, d.keptID.Release(s.work, state.Change{}))
		}
		return err
	})
	if err != nil {
		s.logger.Warn("The notes on a message could not be released", "error", err)
	}
}

func hasKeptID(d *Delivery) bool { return d.keptID != nil }

// sideBySide runs do for each delivery: at once for those that write to the state, so that they share its commits.
func sideBySide(deliveries []*Delivery, writes func(*Delivery) bool, do func(*Delivery) error) error {
	var group errgroup.Group
	group.SetLimit(64)
	for _, d := range deliveries {
		if writes(d) {
			group.Go(func() error { return do(d) })
		} else {
			_ = do(d) // it has nothing to write
		}
	}
	return group.Wait()
}
