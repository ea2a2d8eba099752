package progress

import (
	"slices"
	"sort"
)

// A span holds the indexes from its first number up to, not including, its second.
type span [2]int

// spans is a set of indexes, as spans in order that neither overlap nor touch.
type spans []span

// from returns the place of the first span that ends after index.
func (s spans) from(index int) int {
	return sort.Search(len(s), func(i int) bool { return s[i][1] > index })
}

func (s spans) has(index int) bool {
	i := s.from(index)
	return i < len(s) && s[i][0] <= index
}

// with returns the set with added in it, and may reuse the memory of s.
func (s spans) with(added span) spans {
	if added[0] >= added[1] {
		return s
	}
	first := s.from(added[0] - 1)
	last := first
	for ; last < len(s) && s[last][0] <= added[1]; last++ {
		added = span{min(added[0], s[last][0]), max(added[1], s[last][1])}
	}
	return slices.Replace(s, first, last, added)
}
