package inbox_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/caravan/caravan/internal/filesys"
)

// A call is one use of the disk or the store.
type call struct{ op, path string }

// A gate stands in front of each call, and may delay it, fail it or make it.
type gate func(c call, do func() error) error

// A disk is a file system in memory whose times are whole seconds, as on SFTP.
// Directories are listed in no order.
type disk struct {
	mu    sync.Mutex
	nodes map[string]node
}

type node struct {
	data     string
	modified time.Time
	isDir    bool
}

func (n node) entry(p string) filesys.Entry {
	return filesys.Entry{Name: path.Base(p), Size: int64(len(n.data)), Modified: n.modified, IsDir: n.isDir}
}

func (d *disk) mkdirs(dir string) {
	for ; !d.nodes[dir].isDir; dir = path.Dir(dir) {
		d.nodes[dir] = node{isDir: true}
	}
}

func (d *disk) write(p, data string, modified time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.mkdirs(path.Dir(p))
	d.nodes[p] = node{data: data, modified: modified.Truncate(time.Second)}
}

// A mount is a disk as one process sees it.
type mount struct {
	*disk
	gate gate
}

func (m mount) do(op, p string, work func() error) error {
	err := m.gate(call{op, p}, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		return work()
	})
	if err != nil {
		return &fs.PathError{Op: op, Path: p, Err: err}
	}
	return nil
}

func (m mount) withNode(op, p string, work func(node) error) error {
	return m.do(op, p, func() error {
		if n, exists := m.nodes[p]; exists {
			return work(n)
		}
		return fs.ErrNotExist
	})
}

func (m mount) List(_ context.Context, dir string) (entries []filesys.Entry, err error) {
	err = m.withNode("list", dir, func(node) error {
		for p, n := range m.nodes {
			if name, below := strings.CutPrefix(p, dir+"/"); below && !strings.Contains(name, "/") {
				entries = append(entries, n.entry(p))
			}
		}
		return nil
	})
	return entries, err
}

func (m mount) Stat(_ context.Context, p string) (entry filesys.Entry, err error) {
	err = m.withNode("stat", p, func(n node) error {
		entry = n.entry(p)
		return nil
	})
	return entry, err
}

func (m mount) Open(_ context.Context, p string, _ int64) (io.ReadCloser, error) {
	var data string
	err := m.withNode("open", p, func(n node) error {
		data = n.data
		return nil
	})
	if m.gate(call{"read", p}, func() error { return nil }) != nil {
		data = data[:len(data)/2] // as a server does that ends a transfer early and says nothing
	}
	return io.NopCloser(strings.NewReader(data)), err
}

func (m mount) Create(_ context.Context, p string, mode filesys.Mode) (filesys.File, error) {
	file := &draft{mount: m, path: p}
	return file, m.do("create", p, func() error {
		if n, exists := m.nodes[p]; exists && mode == filesys.Append {
			file.WriteString(n.data)
			return nil
		}
		return m.place(p, node{modified: time.Now()}, mode != filesys.Exclusive && mode != filesys.Temporary)
	})
}

func (m mount) place(p string, n node, replace bool) error {
	if _, taken := m.nodes[p]; taken && !replace {
		return fs.ErrExist
	}
	if !m.nodes[path.Dir(p)].isDir {
		return fs.ErrNotExist
	}
	m.nodes[p] = n
	return nil
}

func (m mount) move(op, from, to string) error {
	return m.withNode(op, from, func(n node) error {
		err := m.place(to, n, op == "replace")
		if err == nil {
			delete(m.nodes, from)
		}
		return err
	})
}

func (m mount) Rename(_ context.Context, from, to string) error { return m.move("rename", from, to) }

func (m mount) Replace(_ context.Context, from, to string) error { return m.move("replace", from, to) }

func (m mount) Remove(_ context.Context, p string) error {
	return m.withNode("remove", p, func(node) error {
		delete(m.nodes, p)
		return nil
	})
}

func (m mount) MkdirAll(_ context.Context, dir string) error {
	return m.do("mkdir", dir, func() error {
		for p := dir; p != "/" && p != "."; p = path.Dir(p) {
			if n, exists := m.nodes[p]; exists && !n.isDir {
				return syscall.ENOTDIR
			}
		}
		m.mkdirs(dir)
		return nil
	})
}

func (m mount) SyncDir(_ context.Context, dir string) error {
	return m.do("sync", dir, func() error { return nil })
}

type draft struct {
	bytes.Buffer
	mount mount
	path  string
}

func (*draft) Sync() error { return nil }

func (f *draft) Close() error {
	return f.mount.do("close", f.path, func() error {
		return f.mount.place(f.path, node{data: f.String(), modified: time.Now()}, true)
	})
}
