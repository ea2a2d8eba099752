package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// A session serves a route's requests from its start to a pause or a stop.
type session struct {
	*consumer
	work   context.Context // not a request's: a client that hangs up must not cut a payment in half
	intake component.Intake
	slots  chan struct{}

	mu        sync.Mutex
	draining  bool
	inFlight  sync.WaitGroup
	deadlines map[*deadline]bool
}

func newSession(work context.Context, c *consumer, intake component.Intake) *session {
	return &session{consumer: c, work: work, intake: intake, slots: make(chan struct{}, c.maxConcurrency), deadlines: map[*deadline]bool{}}
}

func (s *session) enter() bool {
	select {
	case <-s.intake.Stopping():
		return false
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.draining {
		s.inFlight.Add(1)
	}
	return !s.draining
}

func (s *session) drain() {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	s.inFlight.Wait()
	s.door.open.CompareAndSwap(s, nil)
}

func (s *session) takeSlot(client context.Context) bool {
	select {
	case s.slots <- struct{}{}:
		return true
	default:
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-time.After(s.waitTimeout):
	case <-s.intake.Stopping():
	case <-client.Done():
	}
	return false
}

func (s *session) serve(w http.ResponseWriter, r *http.Request) {
	if !s.takeSlot(r.Context()) {
		unavailable().write(w)
		return
	}
	defer func() { <-s.slots }()

	answer := s.answer(w, r)
	defer s.endLimit(s.limit(w, (*http.ResponseController).SetWriteDeadline, s.writeTimeout))
	answer.write(w)
}

// limit gives a client some time, and less once the grace period is over. Its
// result must go to endLimit before the handler ends.
func (s *session) limit(w http.ResponseWriter, set deadlineSetter, d time.Duration) *deadline {
	limit := &deadline{*http.NewResponseController(w), set}
	limit.setIn(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadlines[limit] = true; s.work.Err() != nil {
		limit.setIn(lastWrites)
	}
	return limit
}

func (s *session) endLimit(limit *deadline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.deadlines, limit)
}

func (s *session) shortenLimits() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for limit := range s.deadlines {
		limit.setIn(lastWrites)
	}
}

type deadlineSetter func(*http.ResponseController, time.Time) error

// A deadline is that of one request's reading or writing.
type deadline struct {
	of  http.ResponseController
	set deadlineSetter
}

func (d *deadline) setIn(wait time.Duration) {
	_ = d.set(&d.of, time.Now().Add(wait)) // behind middleware that hides deadlines, the server's own apply
}

func (s *session) answer(w http.ResponseWriter, r *http.Request) reply {
	key, err := s.idempotencyKey(r)
	if err != nil {
		return problem(http.StatusBadRequest, err.Error())
	}
	c := &call{request: r}
	if c.body, err = s.read(w, r); err != nil {
		return s.unreadable(err)
	}
	if c.message, err = s.messageOf(r, c.body); err != nil {
		return problem(http.StatusBadRequest, err.Error())
	}
	if key != "" {
		return s.runOnce(c, key)
	}
	answer, _ := s.run(s.work, c, caravan.Input{ID: uuid.NewString()})
	return answer
}

func (s *session) read(w http.ResponseWriter, r *http.Request) (*payload, error) {
	if r.ContentLength != 0 {
		defer s.endLimit(s.limit(w, (*http.ResponseController).SetReadDeadline, s.readTimeout))
	}
	return readPayload(r.Body, r.Header, r.ContentLength, s.maxBodySize)
}

func (s *session) unreadable(err error) reply {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problem(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d bytes", s.maxBodySize))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return problem(http.StatusRequestTimeout, "the body came too slowly")
	}
	if _, ofOurDisk := errors.AsType[*os.PathError](err); ofOurDisk {
		return s.troubled(err)
	}
	return problem(http.StatusBadRequest, "the body is cut short or malformed")
}

func (s *session) troubled(err error) reply {
	s.intake.Trouble(s.address, err)
	return unavailable()
}

var errRequestTimeout = errors.New("the request has passed its requestTimeout")

// run returns only once all that the route wrote is durable.
func (s *session) run(ctx context.Context, c *call, input caravan.Input) (reply, component.Result) {
	input.Source = s.address
	ex := caravan.NewUnit(input).NewExchange(c.message)
	ex.SetProperty(propertyCall, c)

	started := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, s.requestTimeout, errRequestTimeout)
	defer cancel()
	result := s.intake.Deliver(ctx, ex)()
	if result.Outcome == caravan.Interrupted && errors.Is(context.Cause(ctx), errRequestTimeout) {
		result.Outcome, result.Err = caravan.Failed, errRequestTimeout
	}

	answer, err := s.replyTo(ctx, c, ex, result)
	_, refused := errors.AsType[*Refusal](result.Err)
	if refused && result.Outcome == caravan.Failed {
		result.Outcome = caravan.Handled // the fault is the client's, and the route is healthy
	}
	// The name is the same for all, so that health holds one problem, which the next success clears.
	recordErr := s.intake.Record(ctx, component.Receipt{
		Result: result, Name: s.address, ID: input.ID, Size: c.body.Size(), Started: started,
		Routine: true, Kept: refused && result.Outcome == caravan.Handled,
	})
	if err != nil {
		answer = failure(ex, "the request was carried out, but its reply could not be made")
		err = fmt.Errorf("make the reply: %w", err)
	}
	if err = errors.Join(err, recordErr); err != nil {
		s.intake.Trouble(s.address, err)
	}
	return answer, result
}
