package state

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/idempotent"
)

// confirmed is the value of a key whose work is done. The digit is the format's version.
const confirmed = "1:done"

// longestPlainKey is the length beyond which a key is stored as its hash.
const longestPlainKey = 200

// rareDuplicates is after how many new keys in a row the next is expected to be new too.
const rareDuplicates = 32

// A RepositoryOption adjusts a repository.
type RepositoryOption func(*repository)

// Retention has a key forgotten once it has been confirmed for d. By default
// keys are kept for ever, because a forgotten key lets a duplicate through.
func Retention(d time.Duration) RepositoryOption {
	return func(r *repository) { r.retention = max(d, 0) }
}

// Repository returns the idempotent repository of the given name. Its keys are
// tied to that name, not to the one that it is bound to on an engine.
func (s *State) Repository(name string, options ...RepositoryOption) idempotent.Repository {
	r := &repository{state: s, space: "keys/" + name}
	for _, option := range options {
		option(r)
	}
	return r
}

type repository struct {
	state     *State
	space     string
	retention time.Duration
	newInARow atomic.Int64
}

func (r *repository) Claim(ctx context.Context, key idempotent.Key) (idempotent.Claim, error) {
	claim, err := r.claimIfNew(ctx, r.stored(key))
	if err != nil {
		r.newInARow.Store(0)
		return nil, err
	}
	r.newInARow.Add(1)
	return keyClaim{claim, r.retention}, nil
}

// claimIfNew reads first, which is all that a duplicate then costs, unless
// duplicates have been rare. What decides is the value under the claim.
func (r *repository) claimIfNew(ctx context.Context, key Key) (*Claim, error) {
	readFirst := r.newInARow.Load() < rareDuplicates
	if readFirst {
		if err := r.refuseIfSeen(ctx, key); err != nil {
			return nil, err
		}
	}
	claim, err := r.state.Claim(ctx, key)
	switch {
	case errors.Is(err, idempotent.ErrBusy): // perhaps with another who is finding it a duplicate
		return nil, cmp.Or(r.refuseIfSeen(ctx, key), err)
	case err == nil && claim.Value() != nil:
		_ = claim.Release(ctx, Change{}) // the answer stands, and the lease lapses by itself
		return nil, seen(claim.Value())
	}
	return claim, err
}

func (r *repository) refuseIfSeen(ctx context.Context, key Key) error {
	value, err := r.state.Get(ctx, key)
	if value != nil {
		return seen(value)
	}
	return err
}

func seen(value []byte) error {
	if string(value) != confirmed {
		return errors.New("an idempotent key was stored by a newer version of Caravan")
	}
	return idempotent.ErrDuplicate
}

func (r *repository) Forget(ctx context.Context, key idempotent.Key) error {
	claim, err := r.state.Claim(ctx, r.stored(key))
	if err != nil {
		return err
	}
	return claim.Release(ctx, Change{ClearValue: true})
}

func (r *repository) stored(key idempotent.Key) Key {
	if len(key.Value) > longestPlainKey {
		sum := sha256.Sum256([]byte(key.Value))
		return Key{r.space, string(key.Kind) + "#" + hex.EncodeToString(sum[:])}
	}
	return Key{r.space, string(key.Kind) + ":" + key.Value}
}

type keyClaim struct {
	claim     *Claim
	retention time.Duration
}

func (k keyClaim) Context() context.Context { return k.claim.Context() }

func (k keyClaim) Confirm(ctx context.Context) error {
	return k.claim.Release(ctx, Change{Value: []byte(confirmed), Keep: k.retention})
}

func (k keyClaim) Release(ctx context.Context) error { return k.claim.Release(ctx, Change{}) }
