//go:build unix

package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/caravan/caravan/idempotent"
)

var pathsOnThisSystem = []string{"what?mode=ro.db", "file:x.db", `back\slash.db`}

// freeze stops the child between two of its writes. Stopped inside one, it would keep all others from writing.
func (c *child) freeze(path string) {
	db := outsider(c.t, path)
	execute(c.t, db, "BEGIN IMMEDIATE")
	check(c.t, c.command.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(c.command.Process.Pid, &status, syscall.WUNTRACED, nil)
	check(c.t, err)
	execute(c.t, db, "ROLLBACK")
}

func TestAFrozenOwnerKeepsItsLeaseToTheEndAndThenChangesNothing(t *testing.T) {
	const lease = 2 * time.Second
	path := newPath(t)
	s := open(t, path)
	owner := startChild(t, path, lease)
	owner.ask("open", fine)
	claimed := time.Now()
	owner.ask("claim", fine)
	owner.ask("note 600", fine)
	owner.freeze(path)
	open(t, path) // clears away only the dead

	claim, err := s.Claim(t.Context(), fileKey)
	for errors.Is(err, idempotent.ErrBusy) && time.Since(claimed) < 10*lease {
		time.Sleep(lease / 50)
		claim, err = s.Claim(t.Context(), fileKey)
	}
	check(t, err)
	if waited := time.Since(claimed); waited < lease-5*time.Millisecond { // the database counts whole milliseconds
		t.Fatalf("taken over after %v, within the lease of %v", waited, lease)
	}

	check(t, owner.command.Process.Signal(syscall.SIGCONT))
	owner.ask("note 601", "lost")
	owner.ask("release done", "lost")
	owner.ask("cause", "lost")
	wantProgress(t, claim, "600")
	wantBusy(t, s)
	if value, err := s.Get(t.Context(), fileKey); value != nil || err != nil {
		t.Errorf("the record holds %q, with error %v", value, err)
	}
}

func TestAnOwnerWhoseLockFileIsGoneIsNotTakenForDead(t *testing.T) {
	path := newPath(t)
	owner, rival := open(t, path), open(t, path)
	claim := hold(t, owner, "a")
	check(t, os.RemoveAll(path+ownersSuffix))
	for range 2 { // nor does asking make a file that looks free
		wantConfirm(t, rival, "a", idempotent.ErrBusy)
		wantConfirm(t, open(t, path), "a", idempotent.ErrBusy)
	}
	check(t, claim.Confirm(t.Context()))
}

func TestSymbolicLinksLeadToTheSameOwners(t *testing.T) {
	path, links := newPath(t), t.TempDir()
	check(t, os.Symlink(path, filepath.Join(links, "file.db"))) // before the file exists
	check(t, os.Symlink(filepath.Dir(path), filepath.Join(links, "folder")))
	check(t, os.Mkdir(filepath.Join(filepath.Dir(path), "sub"), 0o700))
	check(t, os.Symlink(filepath.Join(filepath.Dir(path), "sub"), filepath.Join(links, "sub")))

	for _, other := range []string{links + "/file.db", links + "/folder/caravan.db", links + "/sub/../caravan.db"} {
		owner := open(t, other)
		rival := open(t, path)
		hold(t, owner, other)
		wantConfirm(t, rival, other, idempotent.ErrBusy)
		check(t, owner.Close())
		wantConfirm(t, rival, other, nil)
	}
}

func TestEverythingIsPrivateToItsUser(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	wantConfirm(t, open(t, filepath.Join(folder, "caravan.db")), "a", nil)
	check(t, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}
