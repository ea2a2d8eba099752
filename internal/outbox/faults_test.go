package outbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
)

var errInjected = errors.New("injected fault")

// faults records the calls to a file system and a journal, and lets a test
// stand between each call and its effect.
type faults struct {
	around func(op, path string, call func() error) error

	mu  sync.Mutex
	ops []string
}

func (f *faults) do(op, path string, call func() error) error {
	f.mu.Lock()
	f.ops = append(f.ops, op)
	f.mu.Unlock()
	if f.around == nil {
		return call()
	}
	return f.around(op, path, call)
}

// taken returns the calls made since it was last called.
func (f *faults) taken() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	ops := f.ops
	f.ops = nil
	return ops
}

// failing makes every call of the given kinds fail with no effect.
func (f *faults) failing(err error, ops ...string) {
	f.around = func(op, _ string, call func() error) error {
		if slices.Contains(ops, op) {
			return err
		}
		return call()
	}
}

func result[T any](f *faults, op, path string, call func() (T, error)) (value T, err error) {
	err = f.do(op, path, func() (err error) {
		value, err = call()
		return err
	})
	return value, err
}

type faultyFS struct {
	filesys.FS
	faults *faults
}

func (f faultyFS) Stat(ctx context.Context, path string) (filesys.Entry, error) {
	return result(f.faults, "Stat", path, func() (filesys.Entry, error) { return f.FS.Stat(ctx, path) })
}

func (f faultyFS) Open(ctx context.Context, path string, size int64) (io.ReadCloser, error) {
	return result(f.faults, "Open", path, func() (io.ReadCloser, error) { return f.FS.Open(ctx, path, size) })
}

func (f faultyFS) Create(ctx context.Context, path string, mode filesys.Mode) (filesys.File, error) {
	file, err := result(f.faults, "Create", path, func() (filesys.File, error) { return f.FS.Create(ctx, path, mode) })
	return faultyFile{file, path, f.faults}, err
}

func (f faultyFS) Rename(ctx context.Context, from, to string) error {
	return f.faults.do("Rename", from, func() error { return f.FS.Rename(ctx, from, to) })
}

func (f faultyFS) Replace(ctx context.Context, from, to string) error {
	return f.faults.do("Replace", from, func() error { return f.FS.Replace(ctx, from, to) })
}

func (f faultyFS) Remove(ctx context.Context, path string) error {
	return f.faults.do("Remove", path, func() error { return f.FS.Remove(ctx, path) })
}

func (f faultyFS) MkdirAll(ctx context.Context, dir string) error {
	return f.faults.do("MkdirAll", dir, func() error { return f.FS.MkdirAll(ctx, dir) })
}

func (f faultyFS) SyncDir(ctx context.Context, dir string) error {
	return f.faults.do("SyncDir", dir, func() error { return f.FS.SyncDir(ctx, dir) })
}

type faultyFile struct {
	file   filesys.File
	path   string
	faults *faults
}

// Write writes a part of p also when it fails, as on a disk that fills up.
func (f faultyFile) Write(p []byte) (int, error) {
	head, err := f.file.Write(p[:len(p)/2])
	if err != nil {
		return head, err
	}
	rest, err := result(f.faults, "Write", f.path, func() (int, error) { return f.file.Write(p[head:]) })
	return head + rest, err
}

func (f faultyFile) Sync() error { return f.faults.do("Sync", f.path, f.file.Sync) }

func (f faultyFile) Close() error {
	err := f.file.Close()
	return f.faults.do("Close", f.path, func() error { return err })
}

type faultyJournal struct {
	caravan.Journal
	faults *faults
}

func (j faultyJournal) Read(ctx context.Context, name string) ([]byte, error) {
	return result(j.faults, "ReadNote", name, func() ([]byte, error) { return j.Journal.Read(ctx, name) })
}

func (j faultyJournal) Write(ctx context.Context, notes ...caravan.Note) error {
	return j.faults.do("WriteNote", "", func() error { return j.Journal.Write(ctx, notes...) })
}
