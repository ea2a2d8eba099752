package transaction

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/sqldb"
)

// firstStride is how many parts are sent together at first, and where many are refused.
const firstStride = 8

var errHalted = errors.New("the split has stopped at an earlier part")

// A Binder is a step that is one update. It changes nothing in the exchange.
type Binder struct {
	Database *sqldb.Database
	Step     string // for [caravan.Exchange.Visit]
	Bind     func(*caravan.Exchange) (sqldb.Update, error)

	// MayReadCount says that its values may depend on the update count of a step before it.
	MayReadCount bool
}

// A Planner is the scope of an endpoint, which a producer tells that it is a Binder.
type Planner interface {
	Offer(endpoint string, binder Binder)
}

// A Tail is the last steps of a split's part, all of them updates. As nothing after
// them can see what they do, they may run later, together with those of other parts.
type Tail struct {
	Binders []Binder
	Resume  caravan.Processor // runs the steps as any others, with their error handling
	Passed  func()            // counts a part that has gone through them without that
}

// A Line holds the parts of a split that have run but for their tails, and sends
// those while the next parts run. It keeps the order of the parts.
//
// A line never decides that a part has failed. When the database refuses something,
// all that was sent with it is rolled back, the parts ahead of it are sent again, and
// the split resumes that one at its tail. So only an ordinary step is ever blamed.
type Line struct {
	tx     *Transaction
	ctx    context.Context
	split  Split
	visits bool // whether statements can be visited again, and so need their ids

	// Of the goroutine that runs the block.
	running *caravan.Exchange // a part that has had nothing to do with the transaction so far
	next    held
	resumed []sqldb.Update
	halted  bool // the running part came after the one at which the split stopped
	busy    bool // whether any part may be waiting or queued
	room    []sqldb.Update

	mu           sync.Mutex
	waiting      []held
	waitingBytes int

	stride atomic.Int64
	stuck  atomic.Bool // the first of the queue needs the split, or the one before it has it

	sender // under the transaction's lock
}

// A Split is what a Line needs of one.
type Split struct {
	// Passed is told of each part whose updates have gone through, in order, on any goroutine.
	Passed func(part *caravan.Exchange)

	// Settle empties the line with [Line.Next], and reports whether the split goes on.
	Settle func() bool
}

type held struct {
	ex      *caravan.Exchange
	tail    *Tail // nil if it has ended without one
	updates []sqldb.Update
	visits  []string
	body    any // a copy, if the part's own could change
	size    int // about how much memory it keeps
}

// BeginLine returns nil if the split of ex cannot have one. The caller must Close it.
func (t *Transaction) BeginLine(ctx context.Context, ex *caravan.Exchange, split Split) *Line {
	t.lock()
	defer t.unlock()
	if t.line != nil || ex.Failure() != nil {
		return nil
	}
	t.line = &Line{tx: t, ctx: ctx, split: split, visits: t.progress == nil || t.inPart()}
	t.line.stride.Store(firstStride)
	return t.line
}

// Close ends a line that is empty.
func (l *Line) Close() {
	l.tx.lock()
	defer l.tx.unlock()
	l.tx.line = nil
}

// Stuck reports whether the split should settle before it starts another part.
func (l *Line) Stuck() bool { return l.stuck.Load() }

// Run runs a part. Unless the line then holds it, the part is as after
// [Transaction.BeginPart], or else the split has halted and it is left unfinished.
func (l *Line) Run(ex *caravan.Exchange, steps caravan.Processor) (isHeld, halted bool, err error) {
	l.running, l.next = ex, held{ex: ex, size: sizeOf(ex.Body())}
	err = steps(l.ctx, ex)
	if l.running == nil || err != nil || ex.Failure() != nil {
		halted = l.tx.join() != nil
		l.halted = false
		return false, halted, err
	}
	l.running = nil
	if l.next.tail == nil { // no step will see its values again, but they stay in memory
		body, rest := surveyOf(ex)
		l.next.size += body.size + rest.size
	}
	for _, u := range l.next.updates {
		l.next.size += sqldb.Size(u.Values...)
	}
	l.hold()
	return true, false, nil
}

func (l *Line) hold() {
	l.busy = true
	l.mu.Lock()
	l.waiting, l.waitingBytes = append(l.waiting, l.next), l.waitingBytes+l.next.size
	full := int64(len(l.waiting)) >= l.stride.Load() || l.waitingBytes >= sqldb.MostBytesTogether
	l.mu.Unlock()
	if full {
		l.tx.lock() // which waits for those before them
		l.takeWaiting()
		l.filled = true
		l.tx.tending.Go(func() {
			defer l.tx.unlock()
			l.send()
		})
	}
}

func (l *Line) takeWaiting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, l.waiting...)
	clear(l.waiting)
	l.waiting, l.waitingBytes = l.waiting[:0], 0
}

// Hold reports whether the line of ex's split takes the tail, whose steps must then not run.
func (tail *Tail) Hold(ctx context.Context, ex *caravan.Exchange) bool {
	t := Of(ctx, ex)
	if t == nil || t.line == nil || t.line.running != ex || !t.line.next.setAside() {
		return false
	}
	l, n := t.line, len(tail.Binders)
	if len(l.room) < n {
		l.room = make([]sqldb.Update, 64*n)
	}
	updates := l.room[:n:n]
	for i, binder := range tail.Binders {
		var err error
		if updates[i], err = binder.Bind(ex); err != nil {
			return false // the step itself will say so
		}
	}
	l.room, l.next.tail, l.next.updates = l.room[n:], tail, updates
	if l.visits {
		before := ex.Snapshot()
		for _, binder := range tail.Binders {
			l.next.visits = append(l.next.visits, ex.Visit(binder.Step))
		}
		ex.Restore(before)
	}
	return true
}

// Next returns the first part that the split must finish itself, by running rest
// after [Transaction.BeginPart], or nil once the line is empty. Only with send may
// parts ahead of that one go through first.
func (l *Line) Next(send bool) (part *caravan.Exchange, rest caravan.Processor) {
	if l.resumed = nil; !l.busy {
		return nil, nil
	}
	l.tx.lock()
	defer l.tx.unlock()
	l.takeWaiting()
	if l.lent {
		l.lent = false
		l.stuck.Store(false)
	}
	if send && len(l.queue) > 2 { // fewer do not repay their savepoint
		l.send()
	}
	if l.busy = len(l.queue) > 0; !l.busy {
		return nil, nil
	}
	first := l.queue[0]
	l.advanceBy(1)
	l.lent, l.resumed = true, first.updates
	l.stuck.Store(true)
	if first.tail == nil {
		return first.ex, func(context.Context, *caravan.Exchange) error { return nil }
	}
	first.takeUp()
	return first.ex, first.tail.Resume
}

// Bound returns the values that a step had when its part was held, if that part is
// being resumed. What they were taken from may have moved on with later parts.
func (t *Transaction) Bound(form *sqldb.Form) (values []any, found bool) {
	if t != nil && t.line != nil {
		for _, u := range t.line.resumed {
			if u.Form == form {
				return u.Values, true
			}
		}
	}
	return nil, false
}

// join finishes the parts ahead of the running one, and opens its scope.
func (t *Transaction) join() error {
	l := t.line
	if l == nil {
		return nil
	}
	if ex := l.running; ex != nil {
		l.running = nil
		if l.halted = !l.split.Settle(); !l.halted {
			t.BeginPart(ex)
		}
	}
	if l.halted {
		return errHalted
	}
	return nil
}

// AwaitTurn is called when a step has failed. It finishes the parts ahead of ex, so
// that failures are dealt with in order. After an error, this one must not be.
func AwaitTurn(ctx context.Context, ex *caravan.Exchange) error {
	t := Of(ctx, ex)
	if t == nil || t.line == nil {
		return nil
	}
	t.line.resumed = nil // a redelivery binds afresh
	return t.join()
}
