package caravan

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
)

// An Input is what a consumer knows about one thing that it received.
type Input struct {
	// ID must be the same when the input comes again after a crash, and differ
	// for any other input. Empty means a random one.
	ID string

	// Source names the input for people, such as a file's address. It must hold no secret.
	Source string

	// Journal outlives a crash. It is nil for an input that does not.
	Journal Journal

	// Deliberate says that an operator asked for the input to run again, so it is no duplicate.
	Deliberate bool
}

// A Unit of work is everything that one input causes: its exchange, the parts
// of it and what they write. The source is settled only after the unit has been
// flushed. A Unit is safe for concurrent use.
type Unit struct {
	input    Input
	madeID   sync.Once
	lifetime context.Context
	main     *Unit // nil unless this one runs beside it
	sender   *Unit // that made this copy, and waits for it
	shared   atomic.Value
	books    atomic.Pointer[books] // nil until a step has something to enter
}

// NewUnit starts the work on an input.
func NewUnit(input Input) *Unit { return &Unit{input: input} }

// NewExchange returns the exchange that carries the input's message.
func (u *Unit) NewExchange(m Message) *Exchange {
	made := &struct {
		Exchange
		rest   rest
		family family
	}{rest: rest{original: m}, family: family{unit: u}}
	made.Exchange = Exchange{body: m.body, headers: m.headers, rest: &made.rest, family: &made.family, owns: true}
	return &made.Exchange
}

func (u *Unit) id() string {
	u.madeID.Do(func() {
		if u.input.ID == "" {
			u.input.ID = uuid.Must(uuid.NewV7()).String() // in order of time, so that a queue's index grows at one end
		}
	})
	return u.input.ID
}

// Source names the input for people. It may be empty.
func (u *Unit) Source() string { return u.input.Source }

// Deliberate reports whether an operator asked for the input to run again.
func (u *Unit) Deliberate() bool { return u.input.Deliberate }

// Durable reports whether the input can come again, and its journal with it.
func (u *Unit) Durable() bool { return u.input.Journal != nil }

// Journal returns the input's journal, which is in memory if it is not durable.
func (u *Unit) Journal() Journal {
	if u.Durable() {
		return u.input.Journal
	}
	return &u.Main().openBooks().volatile
}

// MayHaveNotes reports, at little cost, whether the journal is worth reading.
func (u *Unit) MayHaveNotes() bool {
	b := u.Main().books.Load()
	return u.Durable() || b != nil && b.volatile.used.Load()
}

// Main returns the unit of the input itself. That is u, unless u is of a copy that runs aside.
func (u *Unit) Main() *Unit {
	if u.main != nil {
		return u.main
	}
	return u
}

// Shared is for the engine, which keeps there what all units of one input must know.
func (u *Unit) Shared() *atomic.Value { return &u.Main().shared }

// Begin is for the engine, which calls it before the first step with the context that the steps get.
func (u *Unit) Begin(ctx context.Context) { u.lifetime = ctx }

// Context returns a context for work that outlasts the step which starts it. It has
// the values of the step's context, but ends only when the whole unit is cut off.
func (u *Unit) Context(step context.Context) context.Context {
	if u.lifetime == nil {
		return step
	}
	return unitContext{u.lifetime, context.WithoutCancel(step)}
}

type unitContext struct {
	context.Context
	values context.Context
}

func (c unitContext) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key) // which is how package context finds the cause
}
