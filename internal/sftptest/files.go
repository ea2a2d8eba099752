package sftptest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"
)

// An Op is a kind of request.
type Op string

// The requests that hooks see. Login, Session and Forward reach only Config.Before.
const (
	Login       Op = "login"   // a password has arrived
	Session     Op = "session" // the SFTP subsystem is about to greet
	Forward     Op = "forward" // a jump host is asked to connect
	List        Op = "list"
	ListMore    Op = "list more" // one batch of a listing
	Stat        Op = "stat"
	Open        Op = "open"
	Create      Op = "create"
	Read        Op = "read"
	Write       Op = "write"
	Sync        Op = "sync"
	Close       Op = "close"
	Rename      Op = "rename"
	PosixRename Op = "posix-rename"
	Remove      Op = "remove"
	Mkdir       Op = "mkdir"
	SetStat     Op = "setstat"    // chmod or set-times, which is always refused
	ReadWrite   Op = "read-write" // an open for both, which is always refused
)

// A Request is what a client asked for.
type Request struct {
	Op     Op
	Path   string // from the server's root, such as "/in/a.ach"
	Target string // of a rename
	Offset int64  // of a read, a write or a batch of a listing
}

// files answers requests from a directory.
type files struct {
	root     *os.Root
	config   Config
	handles  atomic.Int64
	renaming sync.Mutex // makes one step of the check for a target and the rename

	downloads sync.Map // of a mailbox, by path
	collected atomic.Int64
}

func (f *files) before(request Request) error {
	if f.config.Before == nil {
		return nil
	}
	return f.config.Before(request)
}

// answer runs effect between the hooks. Like OpenSSH, it tells the client no
// more than "no such file", "permission denied" or "failure".
func (f *files) answer(request Request, effect func() error) error {
	err := f.before(request)
	if err == nil {
		err = f.quirk(request)
	}
	if err == nil {
		err = effect()
		if f.config.After != nil {
			f.config.After(request)
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return io.EOF
	case errors.Is(err, fs.ErrNotExist):
		return sftp.ErrSSHFxNoSuchFile
	case errors.Is(err, fs.ErrPermission):
		return sftp.ErrSSHFxPermissionDenied
	case errors.Is(err, errors.ErrUnsupported):
		return sftp.ErrSSHFxOpUnsupported
	}
	return sftp.ErrSSHFxFailure
}

// local turns a path from the server's root into a name within the directory.
func local(remote string) string { return filepath.FromSlash(path.Join(".", remote)) }

func (f *files) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	return f.open(Request{Op: Open, Path: r.Filepath}, os.O_RDONLY)
}

func (f *files) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	asked, flags := r.Pflags(), os.O_WRONLY
	if asked.Read {
		return nil, f.answer(Request{Op: ReadWrite, Path: r.Filepath}, func() error { return fs.ErrPermission })
	}
	for flag, isSet := range map[int]bool{os.O_CREATE: asked.Creat, os.O_EXCL: asked.Excl, os.O_TRUNC: asked.Trunc, os.O_APPEND: asked.Append} {
		if isSet {
			flags |= flag
		}
	}
	return f.open(Request{Op: Create, Path: r.Filepath}, flags)
}

func (f *files) open(request Request, flags int) (*handle, error) {
	h := &handle{files: f, path: request.Path, appends: flags&os.O_APPEND != 0}
	return h, f.answer(request, func() (err error) {
		if open := f.handles.Add(1); f.config.MaxHandles > 0 && open > int64(f.config.MaxHandles) {
			err = errors.New("too many open files")
		} else {
			h.file, err = f.root.OpenFile(local(request.Path), flags, 0o666)
		}
		if err != nil {
			f.handles.Add(-1)
		} else if f.config.Mailbox && request.Op == Open {
			h.download = new(download)
			f.downloads.Store(request.Path, h.download)
		}
		return err
	})
}

func (f *files) Filecmd(r *sftp.Request) error {
	name := local(r.Filepath)
	switch r.Method {
	case "Rename":
		return f.answer(Request{Op: Rename, Path: r.Filepath, Target: r.Target}, func() error {
			return f.rename(name, local(r.Target), f.config.RenameOverwrites)
		})
	case "Remove", "Rmdir":
		return f.answer(Request{Op: Remove, Path: r.Filepath}, func() error { return f.root.Remove(name) })
	case "Mkdir":
		return f.answer(Request{Op: Mkdir, Path: r.Filepath}, func() error { return f.root.Mkdir(name, 0o777) })
	case "Setstat":
		if r.Flags == 0 && f.config.OffersSync {
			return f.answer(Request{Op: Sync, Path: r.Filepath}, func() error { return nil })
		}
		return f.answer(Request{Op: SetStat, Path: r.Filepath}, func() error { return errors.ErrUnsupported })
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (f *files) PosixRename(r *sftp.Request) error {
	return f.answer(Request{Op: PosixRename, Path: r.Filepath, Target: r.Target}, func() error {
		if f.config.NoExtensions {
			return errors.ErrUnsupported
		}
		return f.rename(local(r.Filepath), local(r.Target), true)
	})
}

func (f *files) rename(from, to string, overwrite bool) error {
	f.renaming.Lock()
	defer f.renaming.Unlock()
	if _, err := f.root.Lstat(from); err != nil {
		return err
	}
	if _, err := f.root.Lstat(to); err == nil && !overwrite {
		return fs.ErrExist
	}
	return f.root.Rename(from, to)
}

func (f *files) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	switch r.Method {
	case "Stat":
		return f.stat(r.Filepath, f.root.Stat)
	case "List":
		l := &listing{files: f, path: r.Filepath}
		return l, f.answer(Request{Op: List, Path: r.Filepath}, func() error {
			dir, err := f.root.Open(local(r.Filepath))
			if err != nil {
				return err
			}
			l.infos, err = dir.Readdir(0)
			f.lieAbout(l.infos)
			if self, err := f.root.Stat(local(r.Filepath)); err == nil && f.config.AsOpenSSH {
				l.infos = append(l.infos, dot{self})
			}
			return errors.Join(err, dir.Close())
		})
	}
	return nil, sftp.ErrSSHFxOpUnsupported
}

func (f *files) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	return f.stat(r.Filepath, f.root.Lstat)
}

func (f *files) stat(remote string, stat func(string) (fs.FileInfo, error)) (sftp.ListerAt, error) {
	found := make(infos, 1)
	return found, f.answer(Request{Op: Stat, Path: remote}, func() (err error) {
		if found[0], err = stat(local(remote)); err == nil {
			f.lieAbout(found)
		}
		return err
	})
}

// A dot is a directory's entry for itself.
type dot struct{ fs.FileInfo }

func (dot) Name() string { return "." }

type infos []fs.FileInfo

func (all infos) ListAt(batch []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(all)) {
		return 0, io.EOF
	}
	return copy(batch, all[offset:]), nil
}

type listing struct {
	files *files
	path  string
	infos infos
}

func (l *listing) ListAt(batch []fs.FileInfo, offset int64) (n int, err error) {
	err = l.files.answer(Request{Op: ListMore, Path: l.path, Offset: offset}, func() (err error) {
		n, err = l.infos.ListAt(batch, offset)
		return err
	})
	return n, err
}

// A handle is an open file.
type handle struct {
	files   *files
	path    string
	file    *os.File
	appends bool

	download *download // only in a mailbox
}

func (h *handle) ReadAt(p []byte, offset int64) (n int, err error) {
	if most := h.files.config.MaxRead; most > 0 {
		p = p[:min(len(p), most)]
	}
	err = h.files.answer(Request{Op: Read, Path: h.path, Offset: offset}, func() (err error) {
		if h.download != nil && h.download.vanished.Load() {
			return fs.ErrNotExist
		}
		if n, err = h.file.ReadAt(p, offset); n == 0 && h.download != nil {
			h.files.vanish(h.path)
		}
		return err
	})
	return n, err
}

func (h *handle) WriteAt(p []byte, offset int64) (n int, err error) {
	err = h.files.answer(Request{Op: Write, Path: h.path, Offset: offset}, func() (err error) {
		if h.appends {
			n, err = h.file.Write(p)
		} else {
			n, err = h.file.WriteAt(p, offset)
		}
		return err
	})
	return n, err
}

// Close frees the handle even if a hook fails the request.
func (h *handle) Close() error {
	defer h.files.handles.Add(-1)
	closeOnce := sync.OnceValue(func() error { return errors.Join(h.file.Close(), h.afterClose()) })
	err := h.files.answer(Request{Op: Close, Path: h.path}, closeOnce)
	_ = closeOnce()
	return err
}
