package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	ownersSuffix = "-owners"
	ownerSuffix  = ".owner"
	setUpLock    = "open.lock"
)

// owners proves deaths. Each open store holds an OS lock on a file of its own,
// which the system frees when the process ends, and not when it is only frozen.
type owners struct {
	folder string
	self   string
	lock   *flock.Flock
}

// lockForSetUp keeps other Opens out. Without it, two would create the tables,
// or one would find another's file before it is locked, and clear it away.
func lockForSetUp(ctx context.Context, folder string) (*flock.Flock, error) {
	if err := os.MkdirAll(folder, privateFolder); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(folder, setUpLock))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for others that are opening it: %w", err)
	}
	return lock, nil
}

// joinOwners needs the set-up lock.
func joinOwners(folder string) (*owners, error) {
	o := &owners{folder: folder, self: rand.Text()}
	o.lock = flock.New(o.file(o.self))
	return o, o.lock.Lock()
}

func (o *owners) file(owner string) string { return filepath.Join(o.folder, owner+ownerSuffix) }

func (o *owners) Self() string { return o.self }

// IsDead takes a missing or unreadable file as no proof. The lock is shared, so
// that two who ask at once do not take each other for the owner.
func (o *owners) IsDead(owner string) bool {
	probe := flock.New(o.file(owner), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	return errors.Join(err, probe.Unlock()) == nil && free
}

// clearDead needs the set-up lock. It removes a file only when the leases that
// it could prove dead are gone. What it fails to clear does no harm, and the
// next Open tries again.
func (o *owners) clearDead(endLeases func(owner string) error) {
	files, _ := os.ReadDir(o.folder)
	for _, file := range files {
		if owner, ok := strings.CutSuffix(file.Name(), ownerSuffix); ok && owner != o.self && o.IsDead(owner) && endLeases(owner) == nil {
			_ = os.Remove(o.file(owner))
		}
	}
}

// leave makes a closed store look like a dead one. Its file stays as the proof.
func (o *owners) leave() error { return o.lock.Unlock() }
