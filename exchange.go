package caravan

import (
	"context"
	"iter"
	"strings"
)

// A Processor is one step of a route. An error that it returns, or a panic,
// goes to the route's error handling. It should return promptly once ctx ends.
type Processor func(ctx context.Context, ex *Exchange) error

// An Exchange carries one message down a route. Exchanges are never reused, so
// code may keep one, or its body. It is for one goroutine at a time.
type Exchange struct {
	// A split makes one for each record, and the collector's work is the larger
	// part of a record's cost. So what few steps change is in rest, and what
	// none does is in family.
	body       any
	headers    *values
	properties *values
	visits     *visits
	rest       *rest
	family     *family
	offset     uint32 // from the family's first index
	record     uint32 // 0 if it is index+1, or too large
	path       uint32 // a hash of the calls that it is in; see Within
	last       bool
	stopped    bool
	trying     bool // see Try
	owns       bool // whether rest is this exchange's alone
}

// rest is shared by the parts of a split until one of them fails, changes its body or leaves a note of its own.
type rest struct {
	failure  *Failure
	original Message // its body is set once the rest is owned
	late     *lateNotes
}

// own returns the exchange's rest, ready to be changed.
func (ex *Exchange) own() *rest {
	if !ex.owns {
		ex.ownIn(new(rest))
	}
	return ex.rest
}

// ownIn is own, for a caller that has the memory.
func (ex *Exchange) ownIn(room *rest) {
	if !ex.owns {
		*room = rest{ex.rest.failure, Message{ex.body, ex.rest.original.headers}, ex.rest.late}
		ex.rest, ex.owns = room, true
	}
}

// NewExchange returns an exchange that belongs to no durable input and has a
// random id. It is the way to call a [Processor] in a test.
func NewExchange(body any) *Exchange {
	return NewUnit(Input{}).NewExchange(NewMessage(body))
}

// ID identifies the message. For a message from a durable input such as a file,
// and for each of its parts, it is the same after a restart, so a destination
// can use it to drop a repeat.
func (ex *Exchange) ID() string { return ex.place().id() }

// Body returns the body as it is. A file's body is a [Stream]; see [BodyAs].
func (ex *Exchange) Body() any { return ex.body }

// SetBody replaces the body. An [io.Reader] can be read only once, which would
// leave a redelivery with half a message, so it is wrapped in a [Stream].
func (ex *Exchange) SetBody(body any) {
	ex.own()
	ex.body = rereadable(body)
}

// Header returns a header's value, or nil. Header names ignore case.
func (ex *Exchange) Header(name string) any { return ex.headers.get(name, anyCase) }

// SetHeader sets a header. A nil value removes it.
func (ex *Exchange) SetHeader(name string, value any) {
	ex.headers = ex.headers.with(name, value, ex.family.depth, anyCase)
}

// RemoveHeaders removes the headers whose names match.
func (ex *Exchange) RemoveHeaders(matches func(name string) bool) {
	ex.headers = ex.headers.less(matches)
}

// Headers yields every header.
func (ex *Exchange) Headers() iter.Seq2[string, any] { return ex.headers.all() }

// Property returns a property's value, or nil. Unlike headers, properties are
// not sent anywhere, survive a redelivery, and have case-sensitive names.
func (ex *Exchange) Property(name string) any {
	if ex.IsPart() {
		if value, ok := ex.splitProperty(name); ok {
			return value
		}
	}
	if b := ex.family.branch; b != nil {
		if value, ok := b.property(name); ok {
			return value
		}
	}
	return ex.properties.get(name, exactCase)
}

// SetProperty sets a property. A nil value removes it.
func (ex *Exchange) SetProperty(name string, value any) {
	ex.properties = ex.properties.with(name, value, ex.family.depth, exactCase)
}

// RemoveProperties removes the properties whose names match, and no variable.
func (ex *Exchange) RemoveProperties(matches func(name string) bool) {
	ex.properties = ex.properties.less(func(name string) bool { return !strings.HasPrefix(name, variablePrefix) && matches(name) })
}

// Properties yields every property that was set with [Exchange.SetProperty].
func (ex *Exchange) Properties() iter.Seq2[string, any] { return ex.properties.all() }

// Values yields the headers, properties and variables in no order, but for those that
// are [Deferred]. So it never waits or fails.
func (ex *Exchange) Values() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, node := range [...]*values{ex.headers, ex.properties} {
			for ; node != nil; node = node.next {
				if _, deferred := node.value.(Deferred); !deferred && !yield(strings.TrimPrefix(node.name, variablePrefix), node.value) {
					return
				}
			}
		}
	}
}

// Stop ends the exchange after the current step, as a success.
func (ex *Exchange) Stop() { ex.stopped = true }

// Stopped reports whether no further step will run.
func (ex *Exchange) Stopped() bool { return ex.stopped }

// Unit returns the unit of work that the exchange belongs to.
func (ex *Exchange) Unit() *Unit { return ex.family.unit }

// Copy returns an exchange with the same id and content that later steps do
// not change. The body and the values themselves are shared, not cloned.
func (ex *Exchange) Copy() *Exchange {
	copied := *ex
	if ex.owns {
		copied.rest = new(*ex.rest)
	}
	return &copied
}

// Within runs process on behalf of the given step. What [Exchange.Visit] returns
// inside does not depend on whether the same steps ran for any other.
func (ex *Exchange) Within(ctx context.Context, step string, process Processor) error {
	outer := ex.path
	defer func() { ex.path = outer }()
	path := outer
	for i := range len(step) { // FNV-1a, from where the outer calls left it
		path = (path ^ uint32(step[i])) * 16777619
	}
	ex.path = path
	return process(ctx, ex)
}

// Try runs process with error handling switched off, also in the routes that it
// calls and for parts and branches, so that each failure comes back to the caller.
func (ex *Exchange) Try(ctx context.Context, process Processor) error {
	outer := ex.trying
	defer func() { ex.trying = outer }()
	ex.trying = true
	return process(ctx, ex)
}

// Quietly runs process on a copy, of which nothing stays but that its steps have been visited, and their late notes.
func (ex *Exchange) Quietly(process func(copied *Exchange) error) error {
	copied := ex.Copy()
	copied.stopped = false
	err := process(copied)
	if ex.visits = copied.visits; copied.rest.late != ex.rest.late {
		ex.own().late = copied.rest.late
	}
	return err
}

// Trying reports whether the exchange is inside [Exchange.Try].
func (ex *Exchange) Trying() bool { return ex.trying }

// A Snapshot is an exchange as a step received it.
type Snapshot struct {
	message Message
	visits  *visits
}

// Snapshot notes what [Exchange.Restore] needs. It copies no data, so a body
// that a step changes in place stays changed.
func (ex *Exchange) Snapshot() Snapshot {
	return Snapshot{Message{ex.body, ex.headers}, ex.visits}
}

// Restore readies the exchange to run a step again. Properties are kept.
func (ex *Exchange) Restore(s Snapshot) {
	ex.own()
	ex.body, ex.headers, ex.visits, ex.stopped = s.message.body, s.message.headers, s.visits, false
}

// RestoreOriginal puts back the body and headers that the exchange began with:
// those of the input or, in a split, those of the part.
func (ex *Exchange) RestoreOriginal() {
	original := ex.own().original
	ex.body, ex.headers, ex.stopped = original.body, original.headers, false
}
