package origin

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/state"
)

// SecretProperty names the engine's property that takes the place of the state's secret.
const SecretProperty = "caravan.sealSecret"

const whyUnopened = "sealed for another message, or with a secret that this engine lacks; share one durable state, or set the property " + SecretProperty

const (
	shortestSecret = 16
	secretVersion  = "1:"
	lookAgain      = 20 * time.Millisecond
)

var secretKey = state.Key{Space: "secrets", Name: "origin"}

// A Seal encrypts the properties and results that travel with a failed message, since
// routes keep tokens in them and others can read a channel. It is safe for concurrent use.
type Seal struct {
	state  *state.State
	given  cipher.AEAD // may be nil
	stored atomic.Pointer[cipher.AEAD]

	holdsResults func(caravan.Note) bool
}

// NewSeal returns a seal that uses the given secret or, if that is empty, one that it keeps in the state.
func NewSeal(st *state.State, secret string, holdsResults func(caravan.Note) bool) (s *Seal, err error) {
	if s = (&Seal{state: st, holdsResults: holdsResults}); secret == "" {
		return s, nil
	} else if len(secret) < shortestSecret {
		return s, fmt.Errorf("the property %s must have %d random characters or more", SecretProperty, shortestSecret)
	}
	s.given, err = cipherOf(secret)
	return s, err
}

func cipherOf(secret string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "caravan origin 1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (s *Seal) close(ctx context.Context, plain, binding []byte) (_ []byte, err error) {
	aead := s.given
	if aead == nil {
		if aead, err = s.fromState(ctx); err != nil {
			return nil, err
		}
	}
	return aead.Seal(nil, nil, plain, binding), nil
}

// open returns nil for what was sealed with another secret or binding. It tries the state's
// secret too, which has sealed the letters from before a secret was given.
func (s *Seal) open(ctx context.Context, sealed, binding []byte) ([]byte, error) {
	if s.given != nil {
		if plain, err := s.given.Open(nil, nil, sealed, binding); err == nil {
			return plain, nil
		}
	}
	aead, err := s.fromState(ctx)
	if err != nil {
		return nil, err
	}
	plain, _ := aead.Open(nil, nil, sealed, binding)
	return plain, nil
}

func (s *Seal) fromState(ctx context.Context) (cipher.AEAD, error) {
	if known := s.stored.Load(); known != nil {
		return *known, nil
	}
	value, err := s.state.Get(ctx, secretKey)
	for value == nil && err == nil {
		if value, err = s.makeSecret(ctx); errors.Is(err, idempotent.ErrBusy) {
			err = stop.Sleep(ctx, lookAgain)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("get the secret that seals letters: %w", err)
	}
	secret, known := strings.CutPrefix(string(value), secretVersion)
	if !known {
		return nil, errors.New("the secret that seals letters is from a newer version of Caravan")
	}
	aead, err := cipherOf(secret)
	if err == nil {
		s.stored.Store(&aead)
	}
	return aead, err
}

// makeSecret returns that of another instance, if one was first.
func (s *Seal) makeSecret(ctx context.Context) ([]byte, error) {
	claim, err := s.state.Claim(ctx, secretKey)
	if err != nil {
		return nil, err
	}
	value := claim.Value()
	if value == nil {
		value = []byte(secretVersion + rand.Text() + rand.Text())
	}
	return value, claim.Release(context.WithoutCancel(ctx), state.Change{Value: value})
}
