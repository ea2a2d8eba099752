// Package remote is the file system of an SFTP server.
package remote

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/filesys"
)

// An FS is a [filesys.FS] whose calls overlap on one link.
type FS struct {
	link   *link.Link
	limits Limits
	logger *slog.Logger
	names  nameQueue

	narrowUntil atomic.Int64 // in Unix nanoseconds: no lanes are used before

	mu      sync.Mutex
	current *session
}

var _ filesys.FS = (*FS)(nil)

// Limits bound the use of a connection.
type Limits struct {
	OpenFiles int // 0 lets the kind of server decide
	Channels  int
	Resumes   int // of one download
}

// New returns the file system behind a link.
func New(l *link.Link, limits Limits, logger *slog.Logger) *FS {
	return &FS{link: l, limits: limits, logger: logger}
}

// Close drops the connection. The next call makes another.
func (f *FS) Close() { f.link.Close() }

func isSpecial(info fs.FileInfo) bool {
	return info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func entryOf(info fs.FileInfo) filesys.Entry {
	return filesys.Entry{Name: info.Name(), Size: info.Size(), Modified: info.ModTime(), IsDir: info.IsDir()}
}

// Stat implements [filesys.FS].
func (f *FS) Stat(ctx context.Context, name string) (filesys.Entry, error) {
	info, err := look(ctx, f, func(s *session) (fs.FileInfo, error) { return s.Client.Stat(name) }, nil)
	if err == nil && isSpecial(info) {
		err = errors.New("it is neither a file nor a directory")
	}
	if err != nil {
		return filesys.Entry{}, pathError("stat", name, err)
	}
	return entryOf(info), nil
}

// MkdirAll implements [filesys.FS].
func (f *FS) MkdirAll(ctx context.Context, dir string) error {
	return pathError("mkdir", dir, f.repeatable(ctx, func(s *session) error {
		// The client would first ask about the parent, which is seldom missing.
		info, err := s.Client.Stat(dir)
		if err == nil && info.IsDir() || errors.Is(err, fs.ErrNotExist) && s.Client.Mkdir(dir) == nil {
			return nil
		}
		return s.Client.MkdirAll(dir)
	}))
}

// SyncDir implements [filesys.FS]. The protocol has no such request, but OpenSSH
// opens a directory as it does a file, and then syncs it.
func (f *FS) SyncDir(ctx context.Context, dir string) error {
	return pathError("sync", dir, f.repeatable(ctx, func(s *session) error {
		if !s.IsOpenSSH || !s.has(fsyncExtension) {
			return nil
		}
		opened, err := s.open(ctx, dir, os.O_RDONLY)
		if err == nil {
			err = s.sync(opened)
			go func() { _ = s.close(opened) }()
		}
		// A drop folder may not be readable, and some file systems answer EINVAL.
		if errors.Is(err, fs.ErrPermission) || hasStatus(err, sftp.ErrSSHFxBadMessage) {
			return nil
		}
		return err
	}))
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok && named.Path == name {
		err = named.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
