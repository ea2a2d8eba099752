package retrystore

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/caravan/caravan/retry"
)

// ErrDamaged is for a record that cannot be read. It fails only the call that needs the record.
var ErrDamaged = errors.New("an entry is damaged")

// Tables hold records and find them. They know none of the rules.
type Tables interface {
	// Read runs work, perhaps again after a failure. Its reads need not be of one moment.
	Read(ctx context.Context, work func(Reader) error) error

	// Write runs work while no other Write does, in any process, and perhaps again
	// after a failure. Unless it is synced, it may be lost with the machine.
	Write(ctx context.Context, synced bool, work func(Writer) error) error

	// Tidy frees acknowledgements past their time, and blobs that belong to no record.
	Tidy(ctx context.Context) error

	Blobs
}

// Blobs hold large bodies.
type Blobs interface {
	// Stage stores a body under a new name, for a record that is about to be saved.
	Stage(ctx context.Context, body io.Reader) (blob string, size int64, err error)

	// Open reads the blob of a record.
	Open(ctx context.Context, r *Record) (io.ReadCloser, error)

	// Discard frees, if it can, a blob that was staged in vain or that its record has given up.
	Discard(ctx context.Context, blob string)
}

// A Reader finds records. What is not there is left out of its answers.
type Reader interface {
	// Now is to the millisecond, and stands still.
	Now() time.Time

	Counts(queue string) (Counts, error)
	Queues() (map[string]Counts, error)

	// Find, Load and WithAck answer in any order.
	Find(keys []retry.Key) ([]*Record, error)
	Load(sequences []int64) ([]*Record, error)
	WithAck(ackID string) ([]*Record, error)

	// Contents answers by sequence.
	Contents(records []*Record) (map[int64]Content, error)

	// Shelved returns the span of each shelf, in any order. It sees them all at one
	// moment, so it misses no record that goes from one to another.
	Shelved(queue string, shelves []Shelf, span Span) ([]int64, error)

	// Timed and Prefixed return sequences: by [Record.Alarm] and then sequence,
	// and in any order. Prefixed may return too many.
	Timed(queue string, timer Timer, until time.Time, limit int) ([]int64, error)
	Prefixed(queue, idPrefix string, limit int) ([]int64, error)

	Leases(queue string) ([]Lease, error)
}

// A Writer reads its own writes.
type Writer interface {
	Reader

	// NextSequence returns a number greater than all before, and no less than least.
	NextSequence(least int64) int64

	// Save applies changes, of which no two are to one record.
	Save(changes []Change) error

	// Lease returns the zero Lease if there is none. SetLease removes one that holds nothing.
	Lease(token string) (Lease, error)
	SetLease(l Lease) error

	// KeepAck notes an acknowledgement that came early. UseAck removes it, and reports whether it was in time.
	KeepAck(ackID string, until time.Time) error
	UseAck(ackID string) (bool, error)
}

// A Change adds a record (Old is nil), removes one (New is nil), or replaces one
// with another of the same sequence and id, and perhaps of another queue.
type Change struct {
	Old, New *Record

	// Content is set if the record is new or edited, unless it is done. A record
	// that becomes done loses its content. It is the caller's: copy what is kept.
	Content *Content

	// Overwritten marks a removal after which the same write adds a record with that
	// key. What cannot roll back can keep the old one until then.
	Overwritten bool
}

// Content is the headers and the body, unless that is in a blob.
type Content struct{ Headers, Body []byte }

// A Lease is an owner's hold on a batch.
type Lease struct {
	Token, Queue, Owner string
	Ends                time.Time
	Held                int // how many of its entries are in flight
}

// A Span is the first Limit sequences from Least to Most, or the last, from Most down.
type Span struct {
	Least, Most int64
	Descending  bool
	Limit       int

	// Tables may leave out the records of other routes, and with Failed those that have no error.
	Route  string
	Failed bool
}

func first(limit int) Span { return Span{Most: math.MaxInt64, Limit: limit} }

// Owners tells apart the stores that share tables.
type Owners interface {
	// Self names this store. No other has had, or will have, the name.
	Self() string

	// IsDead reports whether there is proof that a store has ended.
	IsDead(owner string) bool
}
