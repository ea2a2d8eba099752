package caravan

import (
	"context"
	"strconv"
)

// family is what never differs between the parts of one split, or between the
// copies that they send down one branch. Any other exchange has a family to itself.
type family struct {
	unit     *Unit
	ctx      context.Context // see Parts.RunIn
	idPrefix string
	depth    int
	first    int       // the index that its members count from
	branch   *branch   // nil unless its members are branches
	passages *passages // nil if it has one member
}

// A place is what makes an exchange's id. It never changes, so a handler may keep it.
type place struct {
	family *family
	index  int // among the parts of a split
}

func (ex *Exchange) place() place { return place{ex.family, ex.Index()} }

func (p place) id() string {
	if b := p.family.branch; b != nil {
		if p.family.depth == 0 {
			return b.forkID(p.index) + "-" + b.name
		}
		return b.forkID(p.index) + "-" + b.name + "-" + strconv.Itoa(p.index) // as a part's ends, so that a replay can be one
	}
	if p.family.depth == 0 {
		return p.family.unit.id()
	}
	return p.family.idPrefix + strconv.Itoa(p.index)
}

// heritableProperties are those that the exchange's parts and branches start with.
func (ex *Exchange) heritableProperties() *values {
	if b := ex.family.branch; b != nil && b.index >= 0 {
		return ex.properties.with(PropertyMulticastIndex, b.index, 0, exactCase).with(PropertyMulticastComplete, b.last, 0, exactCase)
	}
	return ex.properties
}

// heritableRest is the rest that the exchange's parts and branches share.
func (ex *Exchange) heritableRest() *rest {
	if !ex.owns && ex.rest.original.headers == ex.headers && ex.rest.late == nil {
		return ex.rest
	}
	return &rest{failure: ex.rest.failure, original: Message{headers: ex.headers}}
}
