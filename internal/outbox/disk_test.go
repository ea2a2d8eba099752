package outbox

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"path"

	"github.com/caravan/caravan/internal/filesys"
)

// A disk is a file system in memory that can lose power. It keeps only what
// POSIX promises: the content that was synced, under the names that were synced.
// All its directories exist, and it is for one goroutine.
type disk struct {
	filesys.FS
	names, durable map[string]*inode
}

type inode struct {
	bytes.Buffer
	synced int
}

func (n *inode) Sync() error {
	n.synced = n.Len()
	return nil
}

func (*inode) Close() error { return nil }

func newDisk() *disk { return &disk{names: map[string]*inode{}, durable: map[string]*inode{}} }

// cutPower loses unsynced content and, unless the system happened to write them, unsynced names.
func (d *disk) cutPower(namesSurvive bool) {
	if namesSurvive {
		d.durable = maps.Clone(d.names)
	}
	d.names = maps.Clone(d.durable)
	for _, file := range d.names {
		file.Truncate(file.synced)
	}
}

func (d *disk) Stat(_ context.Context, name string) (filesys.Entry, error) {
	if d.names[name] == nil {
		return filesys.Entry{}, fs.ErrNotExist
	}
	return filesys.Entry{Size: int64(d.names[name].Len())}, nil
}

func (d *disk) Open(_ context.Context, name string, _ int64) (io.ReadCloser, error) {
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(d.names[name].Bytes())), nil
}

func (d *disk) Create(_ context.Context, name string, mode filesys.Mode) (filesys.File, error) {
	if d.names[name] != nil && (mode == filesys.Exclusive || mode == filesys.Temporary) {
		return nil, fs.ErrExist
	}
	if d.names[name] == nil || mode == filesys.Truncate {
		d.names[name] = new(inode)
	}
	return d.names[name], nil
}

func (d *disk) Rename(ctx context.Context, from, to string) error {
	if d.names[to] != nil {
		return fs.ErrExist
	}
	return d.Replace(ctx, from, to)
}

func (d *disk) Replace(ctx context.Context, from, to string) error {
	if d.names[from] != nil {
		d.names[to] = d.names[from]
	}
	return d.Remove(ctx, from)
}

func (d *disk) Remove(_ context.Context, name string) error {
	if d.names[name] == nil {
		return fs.ErrNotExist
	}
	delete(d.names, name)
	return nil
}

func (d *disk) SyncDir(_ context.Context, dir string) error {
	dir = path.Clean(dir)
	maps.DeleteFunc(d.durable, func(name string, _ *inode) bool { return path.Dir(name) == dir })
	for name, file := range d.names {
		if path.Dir(name) == dir {
			d.durable[name] = file
		}
	}
	return nil
}
