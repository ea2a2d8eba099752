package caravan

import "context"

// A Splitter cuts a message into parts, one at a time. The same body must always
// give the same parts in the same order, because a split that resumes knows its
// finished parts by position. One Splitter serves many messages at once.
type Splitter interface {
	// Name goes into the ids of the parts, so it must never change.
	Name() string

	// Split calls yield for each part until yield returns false. An error means
	// that the rest of the message cannot be read; a fault in a single part
	// belongs in that part's Err. A body that was yielded must stay valid.
	Split(ctx context.Context, ex *Exchange, yield func(Part) bool) error
}

// A Part is one piece of a split message.
type Part struct {
	Body any

	// Record is where a person would look for the part, such as its line
	// number. Zero means its position among the parts, counted from 1.
	Record int

	// Err fails this part alone, without redelivery. Body then holds the raw text.
	Err error
}

// Parts makes the exchanges for the parts of one split, on one goroutine.
type Parts struct {
	parent *Exchange
	family *family
	spare  []Exchange
	made   int
}

// slab is how many exchanges come from one allocation. It is small because an
// exchange that is kept holds on to its neighbours.
const slab = 16

// Parts starts a split of the exchange. The id comes from [Exchange.Visit].
func (ex *Exchange) Parts(id string) *Parts {
	return &Parts{parent: ex, family: &family{
		unit:     ex.family.unit,
		headers:  ex.message.headers,
		idPrefix: id + "-",
		depth:    ex.family.depth + 1,
	}}
}

// Exchange returns the exchange for the part at index, counted from 0. It starts
// with the parent's headers and properties.
func (p *Parts) Exchange(part Part, index int, last bool) *Exchange {
	if len(p.spare) == 0 {
		p.spare = make([]Exchange, min(p.made+1, slab))
	}
	ex := &p.spare[0]
	p.spare = p.spare[1:]
	p.made++

	body := rereadable(part.Body)
	ex.message = Message{body, p.family.headers}
	ex.originalBody = body
	ex.properties = p.parent.properties
	ex.failure = p.parent.failure
	ex.family = p.family
	ex.index, ex.record, ex.last = index, part.Record, last
	return ex
}

// IsPart reports whether a split made the exchange.
func (ex *Exchange) IsPart() bool { return ex.family.depth > 0 }

// Record returns where a part stands in its message, counted from 1; see
// [Part]. It is 0 for an exchange that is not a part.
func (ex *Exchange) Record() int {
	if ex.record == 0 && ex.IsPart() {
		return ex.index + 1
	}
	return ex.record
}

// Inherits reports whether a part has the named header from its parent, as all
// its siblings do, rather than from a step that ran for this part.
func (ex *Exchange) Inherits(header string) bool {
	found := ex.message.headers.find(header, anyCase)
	return found != nil && found.depth < ex.family.depth
}

// splitProperty works out Camel's split properties on demand, which spares
// three allocations for every part.
func (ex *Exchange) splitProperty(name string) (value any, ok bool) {
	switch name {
	case PropertySplitIndex:
		return ex.index, true
	case PropertySplitComplete:
		return ex.last, true
	case PropertySplitSize:
		if ex.last {
			return ex.index + 1, true
		}
		return nil, true
	}
	return nil, false
}
