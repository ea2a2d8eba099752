package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/caravan/caravan/idempotent"
)

// confirmed is the value of a key whose work is done. The digit is the format's version.
const confirmed = "1:done"

// longestPlainKey is the length beyond which a key is stored as its hash.
const longestPlainKey = 200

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
}

func (r *repository) Claim(ctx context.Context, key idempotent.Key) (idempotent.Claim, error) {
	stored := r.stored(key)

	// A duplicate costs only this read. The value is checked again under the claim.
	value, err := r.state.Get(ctx, stored)
	if err != nil {
		return nil, err
	}
	if value != nil {
		return nil, seen(value)
	}
	claim, err := r.state.Claim(ctx, stored)
	if err != nil {
		return nil, err
	}
	if claim.Value() != nil {
		_ = claim.Release(ctx, Change{}) // the answer stands, and the lease lapses by itself
		return nil, seen(claim.Value())
	}
	return keyClaim{claim, r.retention}, nil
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
