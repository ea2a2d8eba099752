package sqlstore

import (
	"runtime"
	"slices"
	"sync"
)

// A queue holds the operations that no lane has taken, which can still be withdrawn.
// Unlike a channel, it hands them over without waking each of their goroutines.
type queue struct {
	filled chan struct{} // has a signal whenever some wait

	mu      sync.Mutex
	waiting []*operation
	closed  bool
}

// add reports false if the queue is closed.
func (q *queue) add(op *operation) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	if q.waiting = append(q.waiting, op); len(q.waiting) == 1 {
		q.signal()
	}
	return true
}

func (q *queue) signal() {
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// withdraw reports false if the operation has been taken.
func (q *queue) withdraw(op *operation) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, op)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// takeGroup is for the lane that got the signal. It lets the goroutines that can run go first, for
// as long as that brings more: when the processors are busy, fewer commits save more than that costs.
func (q *queue) takeGroup() []*operation {
	for before, now := 1, q.length(); now > before && now < largestGroup; before, now = now, q.length() {
		runtime.Gosched()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting), largestGroup)
	group := slices.Clone(q.waiting[:n])
	if q.waiting = slices.Delete(q.waiting, 0, n); len(q.waiting) > 0 {
		q.signal()
	}
	return group
}

// close returns those that were waiting.
func (q *queue) close() (waiting []*operation) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, q.waiting, q.closed = q.waiting, nil, true
	return waiting
}
