package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/component"
)

const (
	// A full lane stops all receiving for up to patience before it alone is held,
	// which makes the broker send some messages twice.
	patience = 100 * time.Millisecond

	// While every lane has a stock of ready messages, more would only take memory. Receiving
	// then rests, but briefly, as the next may be for a lane that has had none yet.
	stock       = 256
	longestRest = 20 * time.Millisecond

	onceCheck = 50 * time.Millisecond
)

// A session is the life of one link.
type session struct {
	*consumer
	intake  component.Intake
	crashes *crashGuard
	began   time.Time
	link    Link
	acks    acknowledger

	work    context.Context // of steps; ends when the link is void
	void    context.CancelCauseFunc
	open    context.Context // ends when no further message may start
	shut    context.CancelFunc
	hasRoom bell

	laneCount atomic.Int64 // for the lanes, which cannot take mu

	mu       sync.Mutex
	lanes    map[string]*lane
	receipts int
	fault    error
}

// runSession returns the fault that ended the link, if any.
func runSession(work, open context.Context, c *consumer, intake component.Intake, crashes *crashGuard) error {
	s := &session{consumer: c, intake: intake, crashes: crashes, began: time.Now(), lanes: map[string]*lane{}, hasRoom: newBell()}
	s.acks = acknowledger{session: s, some: newBell(), many: newBell(), turn: make(chan struct{}, 1)}
	s.work, s.void = context.WithCancelCause(work)
	defer s.void(nil)
	s.open, s.shut = context.WithCancel(open)
	defer s.shut()

	var err error
	if s.link, err = c.Connect(s.open, s); err != nil {
		if open.Err() != nil {
			return nil // stopping is not failing
		}
		return fmt.Errorf("connect: %w", err)
	}
	defer s.link.Close()
	intake.Recovered("")

	var helpers sync.WaitGroup
	acking, stopAcking := context.WithCancel(s.work)
	helpers.Go(func() { s.acks.run(acking) })
	if s.Once() {
		helpers.Go(s.shutWhenDrained)
	}
	s.receive()
	s.retire(s.allLanes())
	stopAcking()
	helpers.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

// fail voids the link.
func (s *session) fail(err error) {
	s.mu.Lock()
	if s.fault == nil {
		s.fault = err
	}
	s.mu.Unlock()
	s.void(err)
	s.shut()
}

func (s *session) receive() {
	for s.open.Err() == nil {
		deliveries, err := s.link.Receive(s.open)
		if err != nil && s.open.Err() == nil {
			s.fail(fmt.Errorf("receive: %w", err))
		}
		if s.open.Err() == nil {
			s.throttle(s.distribute(deliveries))
		}
	}
}

// distribute returns the lanes that got something.
func (s *session) distribute(deliveries []*Delivery) (lanes []*lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receipts += len(deliveries)
	for len(deliveries) > 0 {
		name, n := deliveries[0].Lane, 1
		for n < len(deliveries) && deliveries[n].Lane == name {
			n++
		}
		if s.lanes[name] == nil {
			s.lanes[name] = newLane(s, name)
			s.laneCount.Add(1)
		}
		s.lanes[name].add(deliveries[:n])
		lanes, deliveries = append(lanes, s.lanes[name]), deliveries[n:]
	}
	return lanes
}

func (s *session) throttle(filled []*lane) {
	if _, ok := s.link.(Throttle); !ok {
		return
	}
	s.awaitRoom(patience, func() bool { return !slices.ContainsFunc(filled, (*lane).isFull) })
	for _, l := range filled {
		l.holdIfFull()
	}
	all := s.allLanes()
	s.awaitRoom(longestRest, func() bool { return len(all) == 0 || slices.ContainsFunc(all, (*lane).isRunningLow) })
}

func (s *session) awaitRoom(longest time.Duration, found func() bool) {
	if found() {
		return
	}
	waiting, cancel := context.WithTimeout(s.open, longest)
	defer cancel()
	for waiting.Err() == nil && !found() {
		select {
		case <-s.hasRoom:
		case <-waiting.Done():
		}
	}
}

func (s *session) allLanes() []*lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.lanes))
}

// named returns those of the lanes that exist.
func (s *session) named(names []string) []*lane {
	return slices.DeleteFunc(s.allLanes(), func(l *lane) bool { return !slices.Contains(names, l.name) })
}

// retire ends lanes, acknowledges what has settled, and forgets the rest.
func (s *session) retire(lanes []*lane) {
	if len(lanes) == 0 {
		return
	}
	var draining sync.WaitGroup
	for _, l := range lanes {
		draining.Go(l.drain)
	}
	draining.Wait()
	s.acks.flush()
	for _, l := range lanes {
		l.abandon()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.lanes, func(_ string, l *lane) bool { return slices.Contains(lanes, l) })
	s.laneCount.Store(int64(len(s.lanes)))
}

func (s *session) Once() bool { return s.intake.Once() }

func (s *session) TakesOne() bool { return takesOne(s.intake) }

func (s *session) Revoke(names []string, grace time.Duration) {
	lanes := s.named(names)
	timer := time.AfterFunc(grace, func() {
		for _, l := range lanes {
			l.cancel(errRevoked)
		}
	})
	defer timer.Stop()
	s.retire(lanes)
}

func (s *session) Lose(names []string) {
	lanes := s.named(names)
	for _, l := range lanes {
		l.lost.Store(true)
		l.cancel(errRevoked)
	}
	s.retire(lanes)
}

func (s *session) Trouble(err error) {
	if err == nil {
		s.intake.Recovered("")
	} else {
		s.intake.Trouble("", fmt.Errorf("%s: %w", s.Settings.Address, err))
	}
}

// shutWhenDrained ends a RunOnce when nothing is left that could have a turn.
func (s *session) shutWhenDrained() {
	const enough = 3 // the first answer can overtake a message, and the second can come at its heels
	for refusals, counted := 0, 0; refusals < enough && sleep(s.open, onceCheck); {
		drained, err := s.isDrained()
		if err != nil && s.open.Err() == nil {
			s.fail(fmt.Errorf("ask what is waiting: %w", err))
		}
		s.mu.Lock()
		if refusals++; !drained || s.receipts != counted {
			refusals, counted = 0, s.receipts
		}
		s.mu.Unlock()
	}
	s.shut()
}

func (s *session) isDrained() (bool, error) {
	lanes := s.allLanes()
	if slices.ContainsFunc(lanes, (*lane).hasWork) {
		return false, nil
	}
	s.acks.flush()
	if _, laned := s.link.(Throttle); !laned && slices.ContainsFunc(lanes, (*lane).isFull) {
		return true, nil // of messages that have had their turn, so no other can come
	}
	waiting, err := s.link.Waiting(s.open)
	return !waiting, err
}
