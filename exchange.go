package caravan

import (
	"context"
	"iter"
	"strconv"
)

// A Processor is one step of a route. An error that it returns, or a panic,
// goes to the route's error handling. It should return promptly once ctx ends.
type Processor func(ctx context.Context, ex *Exchange) error

// An Exchange carries one message down a route. Exchanges are never reused, so
// code may keep one, or its body. It is for one goroutine at a time.
type Exchange struct {
	message      Message
	properties   *values
	visits       *values // for each step that asked, how often it has run
	failure      *Failure
	originalBody any
	family       *family
	index        int // among the parts of a split
	record       int
	last         bool
	stopped      bool
}

// family is what all parts of one split have in common, so that each part need
// not carry it. An exchange that is not a part has a family to itself.
type family struct {
	unit     *Unit
	headers  *values // the headers that each member starts with
	idPrefix string
	depth    int
}

// NewExchange returns an exchange that belongs to no durable input and has a
// random id. It is the way to call a [Processor] in a test.
func NewExchange(body any) *Exchange {
	return NewUnit(Input{}).NewExchange(NewMessage(body))
}

// ID identifies the message. For a message from a durable input such as a file,
// and for each of its parts, it is the same after a restart, so a destination
// can use it to drop a repeat.
func (ex *Exchange) ID() string {
	if !ex.IsPart() {
		return ex.family.unit.id()
	}
	return ex.family.idPrefix + strconv.Itoa(ex.index)
}

// Body returns the body as it is. A file's body is a [Stream]; see [BodyAs].
func (ex *Exchange) Body() any { return ex.message.body }

// SetBody replaces the body. An [io.Reader] can be read only once, which would
// leave a redelivery with half a message, so it is wrapped in a [Stream].
func (ex *Exchange) SetBody(body any) { ex.message.body = rereadable(body) }

// Header returns a header's value, or nil. Header names ignore case.
func (ex *Exchange) Header(name string) any { return ex.message.headers.get(name, anyCase) }

// SetHeader sets a header. A nil value removes it.
func (ex *Exchange) SetHeader(name string, value any) {
	ex.message.headers = ex.message.headers.with(name, value, ex.family.depth, anyCase)
}

// Headers yields every header.
func (ex *Exchange) Headers() iter.Seq2[string, any] { return ex.message.headers.all() }

// Property returns a property's value, or nil. Unlike headers, properties are
// not sent anywhere, survive a redelivery, and have case-sensitive names.
func (ex *Exchange) Property(name string) any {
	if ex.IsPart() {
		if value, ok := ex.splitProperty(name); ok {
			return value
		}
	}
	return ex.properties.get(name, exactCase)
}

// SetProperty sets a property. A nil value removes it.
func (ex *Exchange) SetProperty(name string, value any) {
	ex.properties = ex.properties.with(name, value, ex.family.depth, exactCase)
}

// Properties yields every property that was set with [Exchange.SetProperty].
func (ex *Exchange) Properties() iter.Seq2[string, any] { return ex.properties.all() }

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
	return &copied
}

// Visit returns an id for this run of the given step on this message. A
// redelivery, or the same input after a restart, gets the same id again; a
// route that passes the step twice gets two. Destinations use it to tell a
// repeat from a second send.
func (ex *Exchange) Visit(step string) string {
	if ex.failure != nil {
		step += "e" // what is sent about a failure is never a repeat of what is sent without one
	}
	earlier, _ := ex.visits.get(step, exactCase).(int)
	ex.visits = ex.visits.with(step, earlier+1, 0, exactCase)
	if earlier == 0 {
		return ex.ID() + "-" + step
	}
	return ex.ID() + "-" + step + "x" + strconv.Itoa(earlier)
}

// A Snapshot is an exchange as a step received it.
type Snapshot struct {
	message Message
	visits  *values
}

// Snapshot notes what [Exchange.Restore] needs. It copies no data, so a body
// that a step changes in place stays changed.
func (ex *Exchange) Snapshot() Snapshot { return Snapshot{ex.message, ex.visits} }

// Restore readies the exchange to run a step again. Properties are kept.
func (ex *Exchange) Restore(s Snapshot) {
	ex.message, ex.visits, ex.stopped = s.message, s.visits, false
}

// RestoreOriginal puts back the body and headers that the exchange began with:
// those of the input or, in a split, those of the part.
func (ex *Exchange) RestoreOriginal() {
	ex.message, ex.stopped = Message{ex.originalBody, ex.family.headers}, false
}
