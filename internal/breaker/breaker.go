// Package breaker is a circuit breaker that opens at a rate of failures, over the
// latest calls or over the latest stretch of time.
package breaker

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

// Settings are named as Resilience4j's are.
type Settings struct {
	FailureRateThreshold float64 // percent
	MinimumCalls         int
	WindowCalls          int
	WindowTime           time.Duration // replaces WindowCalls
	WaitInOpenState      time.Duration
	CallsInHalfOpenState int
}

// What a call that did not work says about the service behind the breaker.
var (
	ErrFailed    = errors.New("the service has failed")
	ErrNoVerdict = errors.New("it says nothing")
)

// A Breaker is safe for concurrent use.
type Breaker struct {
	Settings
	circuit *gobreaker.TwoStepCircuitBreaker[struct{}]

	// The latest calls, true for a failure. The circuit's lock guards them.
	ring            []bool
	calls, failures int

	// While the circuit is closed and the ring is full of successes, one more changes
	// nothing. Such a call is spared the circuit's lock and its clock.
	closed, calm atomic.Bool
	afterwards   func(error)
}

// New returns a closed breaker. It calls changed with CLOSED, OPEN or HALF_OPEN.
func New(settings Settings, changed func(state string)) *Breaker {
	b := &Breaker{Settings: settings, ring: make([]bool, settings.WindowCalls)}
	b.afterwards = b.tellAfterwards
	b.closed.Store(true)
	names := map[gobreaker.State]string{gobreaker.StateClosed: "CLOSED", gobreaker.StateOpen: "OPEN", gobreaker.StateHalfOpen: "HALF_OPEN"}
	b.circuit = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests:  uint32(settings.CallsInHalfOpenState), //nolint:gosec // the verb checks its range
		Interval:     settings.WindowTime,
		BucketPeriod: settings.WindowTime / 10,
		Timeout:      settings.WaitInOpenState,
		IsExcluded:   func(verdict error) bool { return errors.Is(verdict, ErrNoVerdict) },
		IsSuccessful: b.note,
		ReadyToTrip:  b.trips,
		OnStateChange: func(_ string, _, to gobreaker.State) {
			clear(b.ring)
			b.calls, b.failures = 0, 0
			b.calm.Store(false)
			b.closed.Store(to == gobreaker.StateClosed)
			changed(names[to])
		},
	})
	return b
}

// Allow returns nil if no call may be made now, and otherwise what must be told nil or one of the errors above.
func (b *Breaker) Allow() (done func(error)) {
	if b.calm.Load() {
		return b.afterwards
	}
	done, _ = b.circuit.Allow()
	return done
}

// tellAfterwards ends a call that began while the breaker was calm.
func (b *Breaker) tellAfterwards(verdict error) {
	if verdict == nil && b.calm.Load() || !b.closed.Load() {
		return
	}
	if done, err := b.circuit.Allow(); err == nil {
		done(verdict)
	}
}

func (b *Breaker) note(verdict error) (worked bool) {
	slot := &b.ring[b.calls%len(b.ring)]
	if *slot {
		b.failures--
	}
	if *slot = verdict != nil; *slot {
		b.failures++
	}
	b.calls++
	b.calm.Store(b.WindowTime == 0 && b.closed.Load() && b.failures == 0 && b.calls >= len(b.ring))
	return verdict == nil
}

func (b *Breaker) trips(counts gobreaker.Counts) bool {
	calls, failures, least := min(b.calls, len(b.ring)), b.failures, min(b.MinimumCalls, len(b.ring))
	if b.WindowTime > 0 {
		calls, failures, least = int(counts.TotalSuccesses+counts.TotalFailures), int(counts.TotalFailures), b.MinimumCalls
	}
	return calls >= least && float64(failures)*100 >= b.FailureRateThreshold*float64(calls)
}
