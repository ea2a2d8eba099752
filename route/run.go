package route

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/caravan/caravan/internal/lull"
	"github.com/caravan/caravan/internal/stop"
)

// abandonAfter is how long cancelled work gets to return before a run ends without it.
const abandonAfter = 5 * time.Second

var errAbandoned = errors.New("the engine stopped with work still running that ignores its context")

// A session is one Run or RunOnce.
type session struct {
	program *program
	once    *failureList    // nil in a Run
	run     context.Context // ends at the stop
	work    context.Context // outlives run by the grace period
	lull    *lull.Lull      // lets a queue's consumer in a RunOnce wait for what the others may send it

	// Guarded by Engine.mu.
	pending int // the consumers, as one, and the sends
	drained chan struct{}
}

// Run compiles the routes and runs them until ctx ends. Then intake stops, waits
// end at once, and running work gets the grace period. Work that is cut off has
// not failed: it runs again at the next start.
//
// Run returns nil after a clean stop, and a [*CompileError] if it cannot start.
// Failures along the way go to the log, the listeners and [Engine.Health].
func (e *Engine) Run(ctx context.Context) error {
	_, err := e.run(ctx, nil)
	return err
}

// RunOnce gives every waiting input one turn, also one that failed in an earlier
// run, and returns the counts of this run. It waits out a read lock's quiet
// period. Its error tells of whatever failed unhandled, is held, or was cut off.
func (e *Engine) RunOnce(ctx context.Context) (Report, error) {
	if err := e.Check(); err != nil {
		return nil, err
	}
	before := e.Counts()
	s, err := e.run(ctx, &failureList{})
	if s == nil {
		return nil, err
	}
	if ctx.Err() != nil {
		err = errors.Join(err, stop.Interruption(ctx))
	}
	return e.Counts().since(before), errors.Join(s.once.err(), err)
}

func (e *Engine) run(ctx context.Context, once *failureList) (*session, error) {
	work, cancelWork := context.WithCancelCause(stop.WithSignal(context.WithoutCancel(ctx), ctx.Done()))
	defer cancelWork(stop.ErrStopping)
	s := &session{once: once, run: ctx, work: work, pending: 1, drained: make(chan struct{})}
	if err := e.begin(s); err != nil {
		return nil, err
	}
	e.emit(Event{Kind: EngineStarted})
	defer e.emit(Event{Kind: EngineStopped})

	go func() {
		var consumers sync.WaitGroup
		s.lull = lull.New(len(s.program.routes) + len(s.program.holders))
		finishHolders := s.serveHolders()
		for _, r := range s.program.routes {
			consumers.Go(func() {
				defer s.lull.Leave()
				s.consume(r)
			})
		}
		consumers.Wait()
		finishHolders()
		e.leave(s)
	}()

	select {
	case <-s.drained:
		if once != nil {
			return s, nil
		}
	case <-ctx.Done():
	}
	e.emit(Event{Kind: EngineStopping})
	if !s.drainsWithin(e.grace) {
		e.logger.Warn("The grace period is over; cancelling the work that is still running")
		cancelWork(stop.ErrStopping)
		if !s.drainsWithin(abandonAfter) {
			return s, errAbandoned
		}
	}
	return s, nil
}

func (s *session) drainsWithin(d time.Duration) bool {
	select {
	case <-s.drained:
		return true
	case <-time.After(d):
		return false
	}
}

func (e *Engine) begin(s *session) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.session != nil {
		return errors.New("the engine is already running")
	}
	if s.program, err = e.program(); err != nil {
		return err
	}
	if len(s.program.routes) == 0 {
		return errors.New("the engine has no routes; give it some with Add")
	}
	e.session = s
	e.users++
	return nil
}

// An outsideCall is a piece of work that a caller brings.
type outsideCall struct {
	program *program
	session *session     // nil unless the engine is running
	joined  *stop.Joined // nil unless the call's context had to be tied to the session
}

// enter starts a call, which the caller must leave. During a run it is part of
// that run, and stops with it.
func (e *Engine) enter(ctx context.Context) (_ context.Context, call outsideCall, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if call.program, err = e.program(); err != nil {
		return nil, call, err
	}
	if s := e.session; s != nil {
		if stop.Signal(ctx) != s.run.Done() { // else a step of this run is the caller, and may finish its work
			if err := stop.Err(s.work); err != nil {
				return nil, call, err
			}
			call.joined = stop.Join(ctx, s.work)
			ctx = call.joined
		}
		call.session = s
		s.pending++
	}
	e.users++
	return ctx, call, nil
}

func (c outsideCall) leave() {
	if c.joined != nil {
		c.joined.Cancel()
	}
	c.program.leave(c.session)
}

// leave ends a piece of work. The last one lets the components drop their connections.
func (e *Engine) leave(s *session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.users--; e.users == 0 {
		for _, c := range e.given {
			if closer, ok := c.(io.Closer); ok {
				_ = closer.Close() // all that was written has been flushed and checked
			}
		}
	}
	if s != nil {
		if s.pending--; s.pending == 0 {
			e.session = nil
			close(s.drained)
		}
	}
}

// A failureList keeps the first failures of a RunOnce, and counts the rest.
type failureList struct {
	mu    sync.Mutex
	first []error
	more  int
}

func (l *failureList) add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.first) < 20 {
		l.first = append(l.first, err)
	} else {
		l.more++
	}
}

func (l *failureList) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := errors.Join(l.first...)
	if l.more > 0 {
		return fmt.Errorf("%w\nand %d more", err, l.more)
	}
	return err
}
