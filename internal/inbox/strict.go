package inbox

import (
	"context"
	"fmt"
	"time"
)

// lineSubject is what health calls a line that stands still. It is no file's name.
const lineSubject = "/strictOrder"

// A holdUp is a file that others wait behind, under strictOrder.
type holdUp struct {
	name, why string
	behind    int
	ordinary  bool // whether it is no fault unless it lasts
	since     time.Time
	reported  bool
}

// deliverInOrder gives each file its turn only once all before it are through,
// and so reads none ahead. It reports whether maxMessagesPerPoll left files waiting.
func (s *session) deliverInOrder(ctx context.Context, ready []*file) (limited bool) {
	var queue []*file
	for _, f := range s.files {
		if s.listed(f) && (!s.through(f) || f.followed) {
			queue = append(queue, f)
		}
	}
	sortFiles(queue, s.options.sortBy)

	position := map[*file]int{}
	for i, f := range ready {
		position[f] = i
	}
	delivered := 0
	for i, f := range queue {
		if limit := s.options.maxMessages; limit > 0 && delivered >= limit && !s.intake.Once() {
			limited = true
			break
		}
		if at, isReady := position[f]; isReady {
			delivered += s.deliverPart(ctx, ready, at, at+1)
		}
		if s.stopped() {
			return false
		}
		// The newer file of a name has its place in the line, but is not listed yet.
		if !s.through(f) || f.followed {
			s.noteHoldUp(f, queue[i+1:])
			return false
		}
	}
	s.noteHoldUp(nil, nil)
	return limited
}

// through reports whether a listed file is known to need no more of the route.
func (s *session) through(f *file) bool {
	switch {
	case f.kept || f.passed:
		return true
	case f.known == nil:
		return f.seen.IsZero()
	}
	return f.known.Phase == phaseProcessed && f.known.stamp == f.stamp || f.known.Phase == phaseAway && f.seen.IsZero()
}

func (s *session) noteHoldUp(f *file, behind []*file) {
	last := s.holdUp
	if s.holdUp = (holdUp{}); len(behind) > 0 {
		s.holdUp = holdUp{name: f.name, behind: len(behind), since: time.Now()}
		s.holdUp.why, s.holdUp.ordinary = s.whyNotThrough(f)
	}
	h := &s.holdUp
	if h.name != "" && h.name == last.name {
		h.since, h.reported = last.since, last.reported && h.why == last.why
	} else {
		s.intake.Recovered(lineSubject)
	}
	if !s.intake.Once() && (!h.ordinary || time.Since(h.since) >= lingering) {
		s.reportHoldUp()
	}
}

func (s *session) whyNotThrough(f *file) (why string, ordinary bool) {
	switch {
	case f.claimedElsewhere:
		return "another instance has claimed it", true
	case f.known != nil && f.known.Held != nil && !f.known.Held.Released:
		return "it is held", false
	case f.known != nil && f.known.Phase == phaseFailed:
		return "it has failed", false
	case f.troubles > 0:
		return "it cannot be picked up", false
	}
	return "it is not ready", true
}

func (s *session) reportHoldUp() {
	if h := &s.holdUp; h.name != "" && !h.reported && !s.stopped() {
		h.reported = true
		s.intake.Trouble(lineSubject, fmt.Errorf("%s holds the line, as %s (files behind it: %d)", h.name, h.why, h.behind))
	}
}
