package caravan

import (
	"context"
	"math"
)

// A Splitter cuts a message into parts, one at a time. The same body must always
// give the same parts in the same order, because a split that resumes knows its
// finished parts by position. One Splitter serves many messages at once.
type Splitter interface {
	// Name goes into the ids of the parts, so it must never change.
	Name() string

	// Split calls yield for each part until yield returns false. An error means
	// that the rest of the message cannot be read; a fault in a single part
	// belongs in that part's Err. A body that was yielded must stay valid.
	// For a [Stream] it may run beside the parts' steps, and ahead of them.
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

	// FileName, if set, is the part's own [HeaderFileName], as for a file in an archive.
	FileName string
}

// Parts makes the exchanges for the parts of one split, on one goroutine.
type Parts struct {
	start Exchange // what each part starts with
	slab  []Exchange
	taken int // from slab
}

// largestSlab is how many exchanges come from one allocation. It is small because
// an exchange that is kept holds on to its neighbours. With 47 it fills a size of
// which Go's allocator sets aside several pages at a time.
const largestSlab = 47

// Parts starts a split of the exchange. The id comes from [Exchange.Visit]. Each
// part starts with the headers and properties that the exchange has now.
func (ex *Exchange) Parts(id string) *Parts {
	parts := &family{unit: ex.family.unit, idPrefix: id + "-", depth: ex.family.depth + 1, passages: &passages{}}
	return &Parts{start: Exchange{headers: ex.headers, properties: ex.heritableProperties(), rest: ex.heritableRest(), family: parts, trying: ex.trying}}
}

// RunIn names the context that the parts' steps will get, before any part is made.
// It must be comparable. Typed handlers that are called with it allocate nothing.
func (p *Parts) RunIn(ctx context.Context) { p.start.family.ctx = ctx }

// Exchange returns the exchange for the part at index, counted from 0.
func (p *Parts) Exchange(part Part, index int, last bool) *Exchange {
	if p.taken == len(p.slab) {
		p.slab, p.taken = make([]Exchange, min(2*len(p.slab)+2, largestSlab)), 0
	}
	ex := &p.slab[p.taken]
	p.taken++
	offset := uint64(index - p.start.family.first) //nolint:gosec // a negative one is out of range too
	if offset > math.MaxUint32 {
		p.startFamilyAt(index)
		offset = 0
	}
	*ex = p.start
	ex.body, ex.offset, ex.last = rereadable(part.Body), uint32(offset), last
	if part.Record > 0 && int64(part.Record) <= math.MaxUint32 {
		ex.record = uint32(part.Record)
	}
	if part.FileName != "" {
		ex.SetHeader(HeaderFileName, part.FileName)
		ex.own().original.headers = ex.headers
	}
	return ex
}

func (p *Parts) startFamilyAt(index int) {
	next := *p.start.family
	next.first, next.passages = index, &passages{}
	p.start.family = &next
}

// IsPart reports whether a split made the exchange.
func (ex *Exchange) IsPart() bool { return ex.family.depth > 0 }

// Index returns a part's position among the parts, counted from 0.
func (ex *Exchange) Index() int { return ex.family.first + int(ex.offset) }

// Record returns where a part stands in its message, counted from 1; see
// [Part]. It is 0 for an exchange that is not a part.
func (ex *Exchange) Record() int {
	if ex.record == 0 && ex.IsPart() {
		return ex.Index() + 1
	}
	return int(ex.record)
}

// Inherits reports whether a part has the named header from its parent, as all
// its siblings do, rather than from a step that ran for this part.
func (ex *Exchange) Inherits(header string) bool {
	found := ex.headers.find(header, anyCase)
	return found != nil && int(found.depth) < ex.family.depth
}

// AmendHeader is [Exchange.SetHeader], except that a header that was inherited
// still counts as such. It is for a change that all of a part's siblings may make
// alike, such as a new ending for the file name, which must not make them collide.
func (ex *Exchange) AmendHeader(name string, value any) {
	depth := ex.family.depth
	if found := ex.headers.find(name, anyCase); found != nil {
		depth = int(found.depth)
	}
	ex.headers = ex.headers.with(name, value, depth, anyCase)
}

// splitProperty works out Camel's split properties on demand, which spares
// three allocations for every part.
func (ex *Exchange) splitProperty(name string) (value any, ok bool) {
	switch name {
	case PropertySplitIndex:
		return ex.Index(), true
	case PropertySplitComplete:
		return ex.last, true
	case PropertySplitSize:
		if ex.last {
			return ex.Index() + 1, true
		}
		return nil, true
	}
	return nil, false
}
