package caravan

import (
	"context"
	"slices"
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
	volatile volatileJournal
	lifetime context.Context
	main     *Unit // nil unless this one runs beside it
	shared   atomic.Value

	mu        sync.Mutex
	unflushed []Flusher
	parts     PartCounts
	whenEnded []*func(Outcome)

	// A Flush must not return while another is still writing. That may take long, so
	// this is no mutex, which would keep time from passing in a test.
	flushing bool
	flushed  chan struct{} // made by the first that has to wait
	flushErr error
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
	return &u.Main().volatile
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

// A Flusher is a destination that holds back writes to make them in groups.
type Flusher interface {
	// Flush makes durable all that was handed over before the call. It runs
	// beside the steps, so it must be safe for concurrent use.
	Flush(ctx context.Context) error
}

// FlushLater has f flushed before any further progress is recorded and before
// the source is settled. Call it after each write that is held back; one
// Flusher, which must be comparable, is flushed once for all of them.
func (u *Unit) FlushLater(f Flusher) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Contains(u.unflushed, f) {
		u.unflushed = append(u.unflushed, f)
	}
}

// Flush makes durable all that the unit's steps have written so far. After one
// failure it always fails, since nobody knows which writes were lost.
func (u *Unit) Flush(ctx context.Context) (err error) {
	u.mu.Lock()
	for u.flushing {
		if u.flushed == nil {
			u.flushed = make(chan struct{})
		}
		other := u.flushed
		u.mu.Unlock()
		<-other
		u.mu.Lock()
	}
	due, err := u.unflushed, u.flushErr
	if len(due) == 0 {
		u.mu.Unlock()
		return err
	}
	u.unflushed, u.flushing = nil, true
	u.mu.Unlock()

	defer func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.flushed != nil {
			close(u.flushed)
		}
		u.flushing, u.flushed, u.flushErr = false, nil, err
	}()
	for _, f := range due {
		if failed := f.Flush(ctx); err == nil {
			err = failed
		}
	}
	return err
}

// Await is [Unit.FlushLater] for one of many pieces of work that run beside the
// steps, each of which is given once.
func (u *Unit) Await(f Flusher) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unflushed = append(u.unflushed, f)
}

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

// WhenEnded has f called with the unit's outcome, after its last flush and before
// its source is settled.
func (u *Unit) WhenEnded(f func(Outcome)) (cancel func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.whenEnded = append(u.whenEnded, &f)
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.whenEnded = slices.DeleteFunc(u.whenEnded, func(other *func(Outcome)) bool { return other == &f })
	}
}

// HoldsOthers reports whether anything waits for the unit's end; see [Unit.WhenEnded].
func (u *Unit) HoldsOthers() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.whenEnded) > 0
}

// End is for the engine. It calls what [Unit.WhenEnded] was given.
func (u *Unit) End(outcome Outcome) {
	u.mu.Lock()
	due := u.whenEnded
	u.whenEnded = nil
	u.mu.Unlock()
	for _, f := range due {
		(*f)(outcome)
	}
}

// PartCounts says what became of the parts of a split.
type PartCounts struct {
	Completed    int64 `json:"completed,omitempty"`
	Handled      int64 `json:"handled,omitempty"`
	DeadLettered int64 `json:"deadLettered,omitempty"`
	Retrying     int64 `json:"retrying,omitempty"`
	Failed       int64 `json:"failed,omitempty"`
	Resumed      int64 `json:"resumed,omitempty"` // finished in an earlier turn, and so passed over
}

// Plus returns the sum of two counts.
func (c PartCounts) Plus(more PartCounts) PartCounts {
	return PartCounts{
		Completed:    c.Completed + more.Completed,
		Handled:      c.Handled + more.Handled,
		DeadLettered: c.DeadLettered + more.DeadLettered,
		Retrying:     c.Retrying + more.Retrying,
		Failed:       c.Failed + more.Failed,
		Resumed:      c.Resumed + more.Resumed,
	}
}

// CountParts adds the result of one split to [Unit.Parts].
func (u *Unit) CountParts(counts PartCounts) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parts = u.parts.Plus(counts)
}

// Parts returns the counts of all the unit's splits that have ended.
func (u *Unit) Parts() PartCounts {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.parts
}
