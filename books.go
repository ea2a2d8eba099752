package caravan

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// books hold what a unit's steps have left for its end. A message that only passes
// through steps in memory needs none, and so takes no lock.
type books struct {
	volatile volatileJournal

	mu        sync.Mutex
	unflushed []Flusher
	parts     PartCounts
	whenEnded []*func(Outcome)
	hasLetter bool // see NoteLetter
	letterErr error

	// A Flush must not return while another is still writing. That may take long, so
	// this is no mutex, which would keep time from passing in a test.
	flushing bool
	flushed  chan struct{} // made by the first that has to wait
	flushErr error
}

func (u *Unit) openBooks() *books {
	if u.books.Load() == nil {
		u.books.CompareAndSwap(nil, &books{})
	}
	return u.books.Load()
}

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
	b := u.openBooks()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.unflushed, f) {
		b.unflushed = append(b.unflushed, f)
	}
}

// Flush makes durable all that the unit's steps have written so far. After one
// failure it always fails, since nobody knows which writes were lost.
func (u *Unit) Flush(ctx context.Context) (err error) {
	b := u.books.Load()
	if b == nil {
		return nil
	}
	b.mu.Lock()
	for b.flushing {
		if b.flushed == nil {
			b.flushed = make(chan struct{})
		}
		other := b.flushed
		b.mu.Unlock()
		<-other
		b.mu.Lock()
	}
	due, err := b.unflushed, b.flushErr
	if len(due) == 0 {
		b.mu.Unlock()
		return err
	}
	b.unflushed, b.flushing = nil, true
	b.mu.Unlock()

	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.flushed != nil {
			close(b.flushed)
		}
		err = cmp.Or(err, b.flushErr) // a copy may have lost its letter meanwhile
		b.flushing, b.flushed, b.flushErr = false, nil, err
	}()
	for _, f := range due {
		if failed := f.Flush(ctx); err == nil {
			err = failed
		}
	}
	return err
}

// FlushToEnd is [Unit.Flush], but goes on when ctx has ended.
func (u *Unit) FlushToEnd(ctx context.Context) error {
	if u.books.Load() == nil {
		return nil
	}
	return u.Flush(context.WithoutCancel(ctx))
}

// Await is [Unit.FlushLater] for one of many pieces of work that run beside the
// steps, each of which is given once.
func (u *Unit) Await(f Flusher) {
	b := u.openBooks()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unflushed = append(b.unflushed, f)
}

// WhenEnded has f called with the unit's outcome, after its last flush and before
// its source is settled.
func (u *Unit) WhenEnded(f func(Outcome)) (cancel func()) {
	b := u.openBooks()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whenEnded = append(b.whenEnded, &f)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.whenEnded = slices.DeleteFunc(b.whenEnded, func(other *func(Outcome)) bool { return other == &f })
	}
}

// HoldsOthers reports whether anything waits for the unit's end; see [Unit.WhenEnded].
func (u *Unit) HoldsOthers() bool {
	b := u.books.Load()
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.whenEnded) > 0
}

// End is for the engine. It calls what [Unit.WhenEnded] was given, and passes on a lost letter; see [Unit.NoteLetter].
func (u *Unit) End(outcome Outcome) {
	b := u.books.Load()
	if b == nil {
		return
	}
	b.mu.Lock()
	due, lost := b.whenEnded, b.lostLetter()
	b.whenEnded = nil
	b.mu.Unlock()
	if lost != nil {
		u.failSenders(lost)
	}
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
	b := u.openBooks()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.parts = b.parts.Plus(counts)
}

// Parts returns the counts of all the unit's splits that have ended.
func (u *Unit) Parts() PartCounts {
	b := u.books.Load()
	if b == nil {
		return PartCounts{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.parts
}
