package caravan

import "sync/atomic"

// A shelf keeps a few things that the parts of a split would otherwise each make
// for themselves, all alike. It is safe for concurrent use. It may drop what it is
// given, which is then made again.
type shelf[T any] struct{ newest atomic.Pointer[shelved[T]] }

type shelved[T any] struct {
	thing T
	older *shelved[T]
	count int
}

// shelfRoom bounds the search, and the memory that a long loop can take.
const shelfRoom = 32

// put takes one that nobody else has seen yet.
func (s *shelf[T]) put(made *shelved[T]) {
	older := s.newest.Load()
	if older != nil {
		if older.count == shelfRoom-1 {
			return
		}
		made.older, made.count = older, older.count+1
	}
	s.newest.Store(made)
}
