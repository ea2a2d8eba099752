// Package turn lets inputs into a route's steps in order, a few at a time, and
// lets one that only waits for its last send make room for the next.
//
// Such an input steps aside. The next ones then run their steps and share its
// syncs and commits. If its send fails it comes back, so that redelivery and
// clauses run in a turn like any other step.
package turn

import (
	"slices"
	"sync"
	"time"
)

// No input is let in while those that stand aside reach one of these. Each may
// hold a descriptor and a body, and a crash repeats its steps.
const (
	mostAside    = 128
	bytesAside   = 32 << 20
	longestAside = 100 * time.Millisecond // after which it counts as seated again
)

// A Line gives out turns. It is safe for concurrent use.
type Line struct {
	seats   int
	running chan struct{} // has a token for each turn whose steps may be running
	moved   chan struct{}

	mu      sync.Mutex
	waiting []*Turn
	seated  int       // more than seats while turns are coming back
	aside   []*Turn   // in order, until they leave, also if they have come back
	bytes   int64     // of those
	heldUp  time.Time // when a turn last had to wait for them in its seat
}

// NewLine returns a line that has the given number of inputs in the steps at once.
// With one seat, what they send also keeps their order.
func NewLine(seats int) *Line {
	return &Line{seats: seats, running: make(chan struct{}, seats), moved: make(chan struct{}, 1)}
}

// Join puts a turn at the end of the line. It must leave again.
func (l *Line) Join() *Turn {
	t := &Turn{line: l, called: make(chan struct{}), lock: make(chan struct{}, 1)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, t)
	l.advance()
	return t
}

// Waiting returns how many turns have yet to be called.
func (l *Line) Waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting)
}

// Moved is ready when fewer turns may be waiting. It is for one goroutine.
func (l *Line) Moved() <-chan struct{} { return l.moved }

// advance needs l.mu.
func (l *Line) advance() {
	for len(l.waiting) > 0 && l.hasRoom() {
		next := l.waiting[0]
		l.waiting = without(l.waiting, next)
		l.seat(next, true)
		close(next.called)
	}
	select {
	case l.moved <- struct{}{}:
	default:
	}
}

func (l *Line) hasRoom() bool {
	free := l.seats - l.seated
	if free <= 0 || len(l.aside) >= max(mostAside, l.seats) || l.bytes >= bytesAside {
		return false
	}
	return len(l.aside) < free || time.Since(l.aside[free-1].since) < longestAside
}

// seat needs l.mu.
func (l *Line) seat(t *Turn, seated bool) {
	if seated && !t.seated {
		l.seated++
	} else if !seated && t.seated {
		l.seated--
	}
	t.seated = seated
}

// ahead returns the nearest turn that t has to wait for, or nil.
func (l *Line) ahead(t *Turn) *Turn {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.Index(l.aside, t)
	if at < 0 && t.seated {
		at = len(l.aside)
	}
	if at <= 0 || l.seats > 1 {
		return nil
	}
	if t.seated {
		l.heldUp = time.Now()
	}
	return l.aside[at-1]
}

func without(turns []*Turn, t *Turn) []*Turn {
	if len(turns) > 0 && turns[0] == t { // the usual case moves nothing
		turns[0] = nil
		return turns[1:]
	}
	return slices.DeleteFunc(turns, func(other *Turn) bool { return other == t })
}
