// Package remote is the file system of an SFTP server.
package remote

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/filesys"
)

// An FS is a [filesys.FS] whose calls overlap on one link.
type FS struct {
	link   *link.Link
	limits Limits
	logger *slog.Logger
	names  nameQueue

	mu      sync.Mutex
	current *session
}

var _ filesys.FS = (*FS)(nil)

// Limits bound the use of a connection.
type Limits struct {
	OpenFiles int // 0 lets the kind of server decide
	Resumes   int // of one download
}

// New returns the file system behind a link.
func New(l *link.Link, limits Limits, logger *slog.Logger) *FS {
	return &FS{link: l, limits: limits, logger: logger}
}

// Close drops the connection. The next call makes another.
func (f *FS) Close() { f.link.Close() }

// linksAtOnce is how many links of one listing are followed at a time.
const linksAtOnce = 64

// List implements [filesys.FS].
func (f *FS) List(ctx context.Context, dir string) ([]filesys.Entry, error) {
	entries, err := look(ctx, f, func(s *session) ([]filesys.Entry, error) {
		if err := s.take(ctx, s.handles); err != nil {
			return nil, err
		}
		infos, err := s.Client.ReadDirContext(ctx, dir)
		<-s.handles
		if err == nil {
			err = s.followLinks(ctx, dir, infos)
		}
		if err != nil {
			return nil, err
		}
		entries := make([]filesys.Entry, 0, len(infos))
		for _, info := range infos {
			if info != nil && isListed(info) {
				entries = append(entries, entryOf(info))
			}
		}
		return entries, nil
	}, nil)
	return entries, pathError("list", dir, err)
}

// followLinks replaces each link by its target, or by nil if it is broken. A
// link whose target is out of reach stays, so that opening it fails by name.
func (s *session) followLinks(ctx context.Context, dir string, infos []fs.FileInfo) error {
	var stats errgroup.Group
	stats.SetLimit(linksAtOnce)
	for i, info := range infos {
		if info.Mode()&fs.ModeSymlink == 0 || ctx.Err() != nil {
			continue
		}
		stats.Go(func() error {
			switch target, err := s.Client.Stat(path.Join(dir, info.Name())); {
			case err == nil:
				infos[i] = target
			case errors.Is(err, fs.ErrNotExist):
				infos[i] = nil
			case !isRefusal(err):
				return err
			}
			return nil
		})
	}
	return errors.Join(stats.Wait(), ctx.Err())
}

// isListed takes an entry with no type for a file, as mainframes send those.
// The client cuts a name down to its last element, which may still lead elsewhere.
func isListed(info fs.FileInfo) bool {
	name := info.Name()
	return !isSpecial(info) && name != "." && name != ".." && name != "/"
}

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
	return pathError("mkdir", dir, f.repeatable(ctx, func(s *session) error { return s.Client.MkdirAll(dir) }))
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
