package filesys

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// copyStep is how much is copied between two looks at the context.
const copyStep = 8 << 20

var errChangedWhileCopied = errors.New("it changed while it was copied to another file system")

// renameAcross is Rename between file systems. A crash can leave both names, never neither.
func renameAcross(ctx context.Context, from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return renameError(from, to, fs.ErrExist) // spares the copy; the rename checks again
	}
	if err := copyAcross(ctx, from, to, renameExclusive); err != nil {
		return err
	}
	err := os.Remove(from)
	if _, stillThere := os.Lstat(from); err != nil && stillThere == nil {
		// Otherwise each further try would leave one more copy.
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

func replaceAcross(ctx context.Context, from, to string) error {
	if err := copyAcross(ctx, from, to, renameOver); err != nil {
		return err
	}
	return os.Remove(from)
}

// copyAcross copies to a hidden name beside to, and gives the copy its name with place.
func copyAcross(ctx context.Context, from, to string, place func(from, to string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(to), ".caravan-move-*.tmp")
	if err != nil {
		return renameError(from, to, err)
	}
	if err = errors.Join(copyInto(ctx, temp, from), temp.Close()); err == nil {
		err = place(temp.Name(), to)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return renameError(from, to, err)
	}
	return syncDir(filepath.Dir(to))
}

func copyInto(ctx context.Context, target *os.File, from string) error {
	source, err := openShared(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	before, err := source.Stat()
	if err != nil {
		return err
	}

	for err == nil {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(target, source, copyStep)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	// Not every file system keeps these, and the content matters more.
	_ = target.Chmod(before.Mode().Perm())
	_ = os.Chtimes(target.Name(), time.Time{}, before.ModTime())
	if err := target.Sync(); err != nil {
		return err
	}

	// The original is about to be removed, so it must still be what was copied.
	after, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !os.SameFile(before, after) || after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
		return errChangedWhileCopied
	}
	return nil
}
