package holding

import "sync"

// A lock, unlike a mutex, may be held while time passes in a test.
type lock chan struct{}

func newLock() lock    { return make(lock, 1) }
func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }

// lockFor prefers a mutex, which lets a source and a block work on two cores. A lock is
// handed to a goroutine that sleeps, and they would take turns.
func lockFor(policy Policy) sync.Locker {
	if p, ok := policy.(*correlator); ok && p.Predicate != nil { // a user's, which may take its time
		return newLock()
	}
	return new(sync.Mutex)
}
