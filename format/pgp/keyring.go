package pgp

import (
	"errors"
	"fmt"
	"sync"
	"time"

	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
)

// A keyring is the keys of one step. Either list may be empty.
type keyring struct{ ours, theirs openpgp.EntityList }

func loadKeyring(ours *Keys, ourRole string, theirs *Keys, theirRole string) (*keyring, error) {
	secret, ourFault := ours.load(ourRole, secretHalf)
	public, theirFault := theirs.load(theirRole, publicHalf)
	return &keyring{secret, public}, errors.Join(ourFault, theirFault)
}

// A lender gives each message at work a keyring to itself, because the library
// writes to a key when it uses it. Keyrings are reused, as unlocking is slow.
type lender struct {
	load func() (*keyring, error)

	mu   sync.Mutex
	idle []*keyring
}

func (l *lender) lend(use func(*keyring) error) error {
	ring, err := l.take()
	if err != nil {
		return err
	}
	err = use(ring)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, ring)
	return err
}

func (l *lender) take() (*keyring, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.idle) == 0 {
		return l.load()
	}
	ring := l.idle[len(l.idle)-1]
	l.idle = l.idle[:len(l.idle)-1]
	return ring, nil
}

// signingKey returns the part of key that can sign now: the one with the given
// id, or any if that is 0.
func signingKey(key *openpgp.Entity, id uint64) (openpgp.Key, error) {
	now := time.Now()
	if _, err := key.VerifyPrimaryKey(now, nil); err != nil {
		return openpgp.Key{}, fmt.Errorf("the key %s is not valid: %w", idOf(key), err)
	}
	part, ok := key.SigningKeyById(now, id, nil)
	if !ok {
		return part, fmt.Errorf("the key %s is not valid: its signing key is expired, revoked, missing or too weak", idOf(key))
	}
	return part, nil
}

func hasSecret(part openpgp.Key) bool { return part.PrivateKey != nil && !part.PrivateKey.Dummy() }
