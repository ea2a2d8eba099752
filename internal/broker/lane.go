package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan/state"
)

var errRevoked = errors.New("the broker gave the partition to another consumer")

// tracking is what the consumer knows of a delivery.
type tracking struct {
	lane       *lane
	older      *Delivery // in the lane's list of the unacknowledged
	newer      *Delivery
	number     int // in order of receipt
	received   time.Time
	journal    *state.LazyJournal
	failures   int
	due        time.Time    // while it waits
	keptID     *state.Claim // see keepID
	madeUpID   bool
	hasSettled bool
	sentRound  bool
}

// A lane holds the unacknowledged messages of a partition, or of a whole link.
// Each is ready, running, waiting for its time, or settled.
type lane struct {
	*session
	name string

	work    context.Context
	cancel  context.CancelCauseFunc
	open    context.Context
	shut    context.CancelFunc
	lost    atomic.Bool
	workers sync.WaitGroup
	drained sync.Once
	more    bell // there may be a ready message
	crowded bell // the window may be full of messages that wait

	mu             sync.Mutex
	oldest, newest *Delivery
	unsettled      *Delivery // the oldest that is not yet with the acknowledger, if they go in order
	count, bytes   int
	numbered       int
	lastSettled    int // the highest number
	ready          []*Delivery
	running        int
	waiting        map[*Delivery]*time.Timer
	held           bool // the link has been told to stop the flow
	heldBack       bool // its steps wait for writes to catch up
	stuck          bool // in a RunOnce, behind a message that has failed
}

func newLane(s *session, name string) *lane {
	l := &lane{session: s, name: name, more: newBell(), crowded: newBell(), waiting: map[*Delivery]*time.Timer{}}
	l.work, l.cancel = context.WithCancelCause(s.work)
	l.open, l.shut = context.WithCancel(s.open)
	if s.Ordered {
		l.workers.Go(l.runInOrder)
		return l
	}
	for range s.Concurrency {
		l.workers.Go(l.runAny)
	}
	if s.isRetryChannel() {
		l.workers.Go(l.keepFlowing)
	}
	return l
}

func (l *lane) add(deliveries []*Delivery) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range deliveries {
		l.numbered++
		d.tracking = tracking{lane: l, older: l.newest, number: l.numbered, received: now}
		if !l.Ordered && !d.Filler {
			l.unpack(d)
		}
		if l.newest == nil {
			l.oldest = d
		} else {
			l.newest.newer = d
		}
		if l.newest = d; l.unsettled == nil && l.Cumulative {
			l.unsettled = d
		}
		l.count, l.bytes = l.count+1, l.bytes+len(d.Body)
		switch {
		case d.Filler:
			d.hasSettled = true
			l.passSettledLocked()
		case l.isRetryChannel():
			l.scheduleLocked(d, d.dueTime())
		default:
			l.ready = append(l.ready, d)
		}
	}
	l.more.ring()
	l.crowded.ring()
}

func (l *lane) unpack(d *Delivery) {
	if d.Unpack != nil {
		d.Unpack(d)
	}
	if d.ID, d.madeUpID = shortID(d.ID), d.ID == "" || l.Fleeting; d.madeUpID {
		d.ID = uuid.NewString()
	}
	if d.Source == "" {
		d.Source = l.Settings.Address + "/" + d.ID
	}
}

// next waits for a message to run. It returns nil once ctx has ended.
func (l *lane) next(ctx context.Context) *Delivery {
	for ctx.Err() == nil && l.work.Err() == nil && !l.isStopping() {
		if d := l.take(); d != nil {
			return d
		}
		select {
		case <-l.more:
		case <-ctx.Done():
		}
	}
	return nil
}

// isStopping knows a moment before the lane's context does.
func (l *lane) isStopping() bool {
	select {
	case <-l.intake.Stopping():
		return true
	default:
		return false
	}
}

func (l *lane) take() *Delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.ready) == 0 {
		return nil
	}
	if l.heldBack = l.isFarAheadLocked(); l.heldBack {
		return nil
	}
	d := l.ready[0]
	l.ready[0], l.ready = nil, l.ready[1:]
	l.running++
	if len(l.ready) == stock-1 {
		l.hasRoom.ring()
	}
	if len(l.ready) == 0 {
		l.crowded.ring()
	} else if !l.Ordered {
		l.more.ring() // for the next worker
	}
	return d
}

// settle ends the run of a message that needs no other.
func (l *lane) settle(d *Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running--; l.heldBack {
		l.heldBack = false
		l.more.ring()
	}
	d.hasSettled, l.lastSettled = true, max(l.lastSettled, d.number)
	if !l.Cumulative {
		l.acks.add(d)
	}
	l.passSettledLocked()
}

func (l *lane) passSettledLocked() {
	for ; l.unsettled != nil && l.unsettled.hasSettled; l.unsettled = l.unsettled.newer {
		l.acks.add(l.unsettled)
	}
}

// release forgets the first of some messages that have been acknowledged, as far as they are its own, and returns the rest.
func (l *lane) release(deliveries []*Delivery) []*Delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; len(deliveries) > 0 && deliveries[0].lane == l; deliveries = deliveries[1:] {
		l.unlinkLocked(deliveries[0])
	}
	if !l.isFullLocked() {
		l.holdLocked(false)
	}
	return deliveries
}

func (l *lane) unlinkLocked(d *Delivery) {
	if d.older == nil {
		l.oldest = d.newer
	} else {
		d.older.newer = d.newer
	}
	if d.newer == nil {
		l.newest = d.older
	} else {
		d.newer.older = d.older
	}
	d.older, d.newer = nil, nil
	l.count, l.bytes = l.count-1, l.bytes-len(d.Body)
}

func (l *lane) isRunningLow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.ready) < stock
}

func (l *lane) isFull() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.isFullLocked()
}

func (l *lane) isFullLocked() bool {
	return l.count >= l.Window || l.WindowBytes > 0 && l.bytes >= l.WindowBytes
}

func (l *lane) holdIfFull() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holdLocked(l.isFullLocked())
}

func (l *lane) holdLocked(held bool) {
	if held != l.held {
		l.held = held
		l.link.(Throttle).Hold(l.name, held)
	}
}

// hasWork reports whether a message runs, or is about to run or to be sent round.
func (l *lane) hasWork() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.stuck && (len(l.ready) > 0 || l.running > 0 || len(l.inTheWayLocked(false)) > 0)
}

// drain starts nothing more, and waits for what runs.
func (l *lane) drain() {
	l.drained.Do(func() {
		l.shut()
		l.workers.Wait()
		if l.isRetryChannel() && l.work.Err() == nil {
			l.sendRound(true)
		}
	})
}

// abandon forgets all that is unacknowledged, which the broker will deliver again.
func (l *lane) abandon() {
	l.lost.Store(true)
	l.acks.flush() // waits for a call that is under way
	l.cancel(nil)

	l.mu.Lock()
	var left []*Delivery
	for d := l.oldest; d != nil; d = d.newer {
		left = append(left, d)
	}
	for _, timer := range l.waiting {
		timer.Stop()
	}
	clear(l.waiting)
	l.oldest, l.newest, l.unsettled, l.ready = nil, nil, nil, nil
	l.holdLocked(false)
	l.mu.Unlock()

	l.closeJournals(left, false)
	for _, d := range left {
		if d.failures > 0 && !l.Once() {
			l.intake.Recovered(d.Source) // it may go to another consumer, and never be heard of here again
		}
	}
}
