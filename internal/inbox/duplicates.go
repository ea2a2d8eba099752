package inbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/caravan/caravan/idempotent"
)

var errDuplicate = errors.New("a file with the same idempotent key has been processed already")

// A heldKey is an idempotent key that a delivery has claimed.
type heldKey struct {
	idempotent.Claim
	value  string
	unlock func()
}

// keyLocks has a file wait for another of this session that has the same key,
// where the repository would only turn it away until a later poll.
type keyLocks struct{ held sync.Map }

func (k *keyLocks) lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := k.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				k.held.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, errStopped
		}
	}
}

func (d *delivery) keyValue() (string, error) {
	if d.options.idempotentKey == nil {
		return d.space + "/" + d.file.name + "/" + d.record.Checksum, nil
	}
	return evaluate("idempotentKey", d.options.idempotentKey, d.describe(d.file.name, d.layout.onFS))
}

// provesContent reports whether two files with this key have the same bytes.
func (d *delivery) provesContent(key string) bool { return strings.Contains(key, d.record.Checksum) }

// claimKey claims the file's idempotent key, or skips the file as a duplicate.
func (d *delivery) claimKey() error {
	value, err := d.keyValue()
	if err != nil {
		return err
	}
	err = d.takeKey(value)
	if errors.Is(err, idempotent.ErrDuplicate) {
		if d.record.Deliberate {
			return nil
		}
		d.record.Spare = !d.provesContent(value)
		return d.skip(errDuplicate)
	}
	return err
}

func (d *delivery) takeKey(value string) error {
	unlock, err := d.keysHeld.lock(d.stopping, value)
	if err != nil {
		return err
	}
	claim, err := d.keys.Claim(d.claim.Context(), idempotent.Key{Kind: idempotent.File, Value: value})
	if err != nil {
		unlock()
		return fmt.Errorf("claim the idempotent key: %w", err)
	}
	d.key = &heldKey{claim, value, unlock}
	return nil
}

// confirmKey confirms the key of a processed file, which may be left from before a crash.
func (d *delivery) confirmKey() error {
	r := &d.record
	if r.Key == nil {
		return nil
	}
	if d.key == nil && d.keys != nil {
		if err := d.takeKey(string(r.Key)); err != nil && !errors.Is(err, idempotent.ErrDuplicate) {
			return err
		}
	}
	if err := d.endKey(idempotent.Claim.Confirm); err != nil {
		return fmt.Errorf("confirm the idempotent key: %w", err)
	}
	r.Key, d.dirty = nil, true
	return nil
}

func (d *delivery) releaseKey() error { return d.endKey(idempotent.Claim.Release) }

func (d *delivery) endKey(end func(idempotent.Claim, context.Context) error) error {
	key := d.key
	if key == nil {
		return nil
	}
	d.key = nil
	defer key.unlock()
	return end(key.Claim, d.claim.Context())
}
