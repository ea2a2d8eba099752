package retry

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// A Store's refusals. A call that returns one has changed nothing.
var (
	ErrNotFound = errors.New("there is no such entry")
	ErrFull     = errors.New("the queue is full")
	ErrRunning  = errors.New("the entry is in flight")
	ErrDone     = errors.New("the entry is done")
	ErrExists   = errors.New("the queue has an entry with that id already")
	ErrRevised  = errors.New("the entry has been edited since it was read")
	ErrInvalid  = errors.New("the store cannot take that") // wrapped with what is wrong
)

// A Store keeps entries in named queues, which need not be declared. Every
// method is safe for concurrent use, also by several processes where the store
// can be shared, and returns once its change is durable. Each change of an entry
// is atomic. Times are compared with the store's own clock.
//
// If a database server leaves a commit unanswered, the call is made again. It may
// then find its own work done: Settle reports the entries as lost, and Delete finds none.
//
// Nothing runs in the background: whoever works a queue calls Expire and Prune
// from time to time. Package retrytest checks a Store against this contract.
type Store interface {
	// Add stores a message. It drops it and returns false if the queue has an entry
	// with its id, even one that is done, and even if the queue is full. A message
	// whose acknowledgement has come already is stored as done. Concurrent calls
	// share a commit.
	Add(ctx context.Context, m Message) (added bool, err error)

	// Take puts entries that are due in flight, under one new lease, those due
	// longest first. It does not wait: the batch may be empty. It may hold fewer
	// than are due, as its bodies and headers add up to a few megabytes at most.
	//
	// It first takes over from the queue's owners that are proved dead or whose
	// leases have run out, which counts a crash on each of their entries. An entry
	// with a crash always comes alone in its batch; it is for the worker to run it
	// alone, or to park it as Blocked. An entry past its expiry is parked, not taken.
	Take(ctx context.Context, d Demand) (Batch, error)

	// NextDue says how long it is until Take may find something, 0 if it may now.
	// It returns false if nothing is scheduled or in flight. It only reads, and is
	// cheap enough to poll for the work of other processes.
	NextDue(ctx context.Context, d Demand) (wait time.Duration, ok bool, err error)

	// Changed returns a channel that is closed when a call on this Store value next
	// changes the queue, other than by taking from it. Get it before Take or NextDue.
	Changed(queue string) <-chan struct{}

	// Renew makes leases last for d from now. It returns those that have ended:
	// they were taken over, or all of their entries are settled.
	Renew(ctx context.Context, tokens []string, d time.Duration) (ended []string, err error)

	// Settle ends the flight of entries, of any batches and queues, in one commit. It
	// leaves alone, and returns, those that are not in flight under their token.
	// An entry that was acknowledged in flight is done, whatever its outcome says.
	Settle(ctx context.Context, outcomes []Outcome) (lost []Key, err error)

	// Acknowledge makes the entries with an acknowledgement id done, parked ones too,
	// in any queue. One in flight is done when that flight ends. If there is no such
	// entry it returns false, and keeps the acknowledgement for keep, for the first to be added.
	Acknowledge(ctx context.Context, ackID string, keep time.Duration) (found bool, err error)

	// Expire parks as Expired, and returns, up to limit unsettled entries that are
	// past their expiry and not in flight.
	Expire(ctx context.Context, queue string, limit int) ([]Entry, error)

	// Prune removes the queue's entries that have been done for keep or longer, after
	// which their ids are new again, and counts them. With reasons, it removes only
	// those. It also frees what crashes left behind. It works in short steps.
	Prune(ctx context.Context, queue string, keep time.Duration, reasons ...Reason) (int, error)

	// Get returns an entry. It and the calls below fail with ErrNotFound for an unknown key.
	Get(ctx context.Context, key Key) (Entry, error)

	// Headers returns an entry's headers, or fails with ErrDone.
	Headers(ctx context.Context, key Key) ([]byte, error)

	// Body opens an entry's body, or fails with ErrDone. Reading uses ctx, and holds no
	// lock or connection. If the body is removed meanwhile, it may fail, but never ends early.
	Body(ctx context.Context, key Key) (io.ReadCloser, error)

	// Edit changes an entry. It, Retry, Move and Resolve fail with ErrRunning or ErrDone.
	Edit(ctx context.Context, key Key, e Edit) error

	// Retry makes an entry Waiting and due now. It keeps its attempts and history, and
	// loses its crashes, and its expiry if that has passed.
	Retry(ctx context.Context, key Key) error

	// Move puts an entry in another queue, as it is, or fails with ErrExists.
	Move(ctx context.Context, key Key, queue string) error

	// Resolve makes an entry done, with the reason Resolved.
	Resolve(ctx context.Context, key Key) error

	// Delete removes an entry, done or not, so that its id is new again. It fails with ErrRunning.
	Delete(ctx context.Context, key Key) error

	// List returns a page of entries, in order of sequence. It misses none that matches
	// all along, even if that goes from one of the filter's statuses to another.
	List(ctx context.Context, f Filter) (Page, error)

	// Queues describes each queue that has entries, in bytewise order of name.
	Queues(ctx context.Context) ([]Queue, error)
}

// A Demand says what a worker wants to take.
type Demand struct {
	Queue string
	Limit int           // from 1 to [MaxBatch]; NextDue ignores it
	Lease time.Duration // likewise

	// Exclusive takes nothing while an entry of the queue is in flight anywhere.
	// Otherwise it takes the unsettled entries in order of sequence, up to the first
	// that is not due. So one that has failed holds up the rest, and a parked one does not.
	Exclusive bool

	// Expired takes, in place of those that are due, entries that are parked as
	// Expired, so that they can be sent on. Exclusive then plays no part.
	Expired bool

	// NoCrashed takes nothing if the next entry has a crash, and says so in the batch.
	// The worker can then make room for it before it is in flight.
	NoCrashed bool
}

// A Batch is the entries under one lease, which lasts until all are settled. An
// owner whose lease has run out can still renew and settle until it is taken over.
type Batch struct {
	Token      string // never used twice
	Deliveries []Delivery

	CrashedIsNext bool // which is why a demand with NoCrashed got nothing
}

// A Delivery is an entry in flight. Its bytes are the caller's own.
type Delivery struct {
	Entry
	Was     Status // before it was taken
	Headers []byte
	Body    []byte // only if Size is at most [MaxSmallBody]; otherwise use [Store.Body]
}

// An Outcome ends an entry's flight.
type Outcome struct {
	Key
	Token string

	// Status is Done, Failed, AwaitingAck or Parked, and counts an attempt. Without
	// one, the entry is handed back as it was, and neither an attempt nor a crash is counted.
	Status Status
	Reason Reason    // Completed or GivenUp, unless it is set
	Due    time.Time // for Failed and AwaitingAck; zero for at once

	Error, By string // an Error is recorded as a failure, with who met it

	Untried      bool // counts no attempt, as for an entry that is blocked without being run
	ClearCrashes bool // it has run without bringing the process down
}

// An Edit changes what is not nil in it. New headers or a new body count one revision.
type Edit struct {
	Headers  *[]byte
	Body     io.Reader
	BodyType string // goes with Body
	Attempts *int

	IfRevision *int // makes it fail with [ErrRevised] if the entry has another
}

// A Filter selects the entries that match all of its fields that are set.
type Filter struct {
	Queue     string
	Statuses  []Status // any of these, which may include Overdue
	Reason    Reason   // such as Blocked
	Route     string
	IDPrefix  string
	ErrorText string    // a part of LastError, in any case
	From, To  time.Time // created at From or later, and before To

	NewestFirst bool
	After       int64 // the Next of the page before
	Limit       int   // 100 if it is 0, and at most [MaxBatch]
}

// TakesStatus reports whether an entry matches the filter's Statuses and Reason.
func (f *Filter) TakesStatus(e *Entry, now time.Time) bool {
	return (f.Reason == "" || f.Reason == e.Reason) &&
		(len(f.Statuses) == 0 || slices.Contains(f.Statuses, e.Status) || slices.Contains(f.Statuses, Overdue) && e.IsOverdue(now))
}

// A Page is a part of a listing. One call reads a bounded number of entries,
// so a page may be short, even empty, and not be the last.
type Page struct {
	Entries []Entry
	Next    int64 // 0 after the last page
}

// A Queue has the counts of a queue's entries.
type Queue struct {
	Name string

	Waiting, InFlight, Failed, AwaitingAck, Parked, Done int

	Blocked int // of the parked
	Expired int // of the parked
	Overdue int // of the unsettled; at most [MaxOverdue]

	Oldest time.Time // when the oldest unsettled entry was created
}
