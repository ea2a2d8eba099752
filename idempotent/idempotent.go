// Package idempotent is the contract for remembering which work is done.
//
// A key is first claimed, then confirmed if the work succeeded or released if it
// did not. "In progress" and "done" are thus different things, and a crash in
// between loses nothing: the claim lapses, and the work is done again.
//
// Every state has repositories: see state.State.Repository.
package idempotent

import (
	"context"
	"errors"
)

// What a claim can run into. Any other error says nothing about the key.
var (
	ErrDuplicate = errors.New("the key is already confirmed")
	ErrBusy      = errors.New("another owner has claimed the key")
	ErrLost      = errors.New("the claim was lost")
)

// A Kind keeps apart the keys of different users of one repository.
type Kind string

// The kinds.
const (
	File    Kind = "file"    // of a read lock or an idempotent endpoint
	Message Kind = "message" // of an IdempotentConsumer step
)

// A Key names one piece of work. Values are compared byte for byte.
type Key struct {
	Kind  Kind
	Value string
}

// A Repository remembers keys. It is safe for concurrent use.
type Repository interface {
	// Claim takes a key in one atomic step, or fails with [ErrDuplicate] or [ErrBusy].
	Claim(ctx context.Context, key Key) (Claim, error)

	// Forget makes a confirmed key new again. It fails with [ErrBusy] for one
	// that is claimed.
	Forget(ctx context.Context, key Key) error
}

// A Claim is a lease on a key, renewed until Confirm or Release ends it. They
// work even after ctx has ended, and fail with [ErrLost] once the lease has.
type Claim interface {
	// Context is for the claimed work. It derives from the one given to Claim,
	// and is cancelled, with the cause [ErrLost], before the lease can run out.
	Context() context.Context

	// Confirm records durably that the work is done.
	Confirm(ctx context.Context) error

	// Release gives the key back, so that the work can be tried again.
	Release(ctx context.Context) error
}
