package caravan

import (
	"slices"
	"sync/atomic"
)

// A Stamp sets the same properties on many exchanges. The parts of a split all
// start with one list, so it makes their new list once. It is safe for concurrent use.
type Stamp struct {
	name  string
	value any
	next  *Stamp

	last atomic.Pointer[stamped]
}

type stamped struct{ from, to *values }

// With returns a stamp that also sets this property. A nil Stamp sets none.
func (s *Stamp) With(name string, value any) *Stamp { return &Stamp{name: name, value: value, next: s} }

// Stamp sets the stamp's properties.
func (ex *Exchange) Stamp(s *Stamp) {
	from := ex.properties
	if last := s.last.Load(); last != nil && (last.from == from || last.to == from) {
		ex.properties = last.to
		return
	}

	var room [4]*Stamp
	all := room[:0]
	for each := s; each != nil; each = each.next {
		ex.properties, all = ex.properties.with(each.name, nil, 0, exactCase), append(all, each)
	}
	for _, each := range slices.Backward(all) {
		ex.properties = ex.properties.with(each.name, each.value, 0, exactCase)
	}
	// What an exchange has set for itself makes a list that no other will come with.
	if from == nil || ex.IsPart() && int(from.depth) < ex.family.depth {
		s.last.Store(&stamped{from, ex.properties})
	}
}
