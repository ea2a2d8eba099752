package split

import (
	"sync"
	"sync/atomic"

	"github.com/caravan/caravan"
)

// A streak counts the parts that have failed in a row. Splits within splits share
// one, or an outage would go unnoticed in a file of many small batches.
type streak struct {
	running atomic.Bool // all that a part that completes has to read

	mu        sync.Mutex
	failed    int
	exhausted int
	counted   map[*caravan.Exchange]bool // parts whose own parts are in the streak
}

// end is for a part that did not fail. The part may be nil.
func (s *streak) end(part *caravan.Exchange) {
	if !s.running.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.takeCounted(part) {
		s.failed, s.exhausted, s.counted = 0, 0, nil
		s.running.Store(false)
	}
}

// extend adds a failed part, and returns the lengths that the limits apply to.
func (s *streak) extend(part *caravan.Exchange, usedUpRedeliveries bool) (failed, exhausted int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running.Store(true)
	if !s.takeCounted(part) {
		s.failed++
		if s.exhausted++; !usedUpRedeliveries {
			s.exhausted = 0
		}
	}
	return s.failed, s.exhausted
}

// countedFor says that the parts of part have had their say, so that it has none itself.
func (s *streak) countedFor(part *caravan.Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed > 0 {
		if s.counted == nil {
			s.counted = map[*caravan.Exchange]bool{}
		}
		s.counted[part] = true
	}
}

func (s *streak) takeCounted(part *caravan.Exchange) bool {
	defer delete(s.counted, part)
	return s.counted[part]
}

// A sharedStreak is how a split inside a part finds the streak of the one around it.
type sharedStreak struct {
	*streak
	unit *caravan.Unit
}

type streakKey struct{}
