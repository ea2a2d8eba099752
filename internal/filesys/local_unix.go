//go:build unix

package filesys

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// onlyDirectory keeps an open from waiting for ever on a pipe.
const onlyDirectory = syscall.O_DIRECTORY

// openFile is os.OpenFile without the four calls that find out that a file cannot be polled.
func openFile(path string, flags int) (*os.File, error) {
	for {
		fd, err := syscall.Open(path, flags|syscall.O_CLOEXEC, 0o666)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func openFilesLimit() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // 0 is the safe answer
	return uint64(limit.Cur)                             //nolint:unconvert // it is signed on some BSDs
}

func openShared(path string) (*os.File, error) { return openFile(path, os.O_RDONLY) }

func isCrossDevice(err error) bool { return errors.Is(err, syscall.EXDEV) }

func isBrokenLink(err error) bool {
	return errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR)
}

func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
}

func renameOver(from, to string) error { return os.Rename(from, to) }

func renameExclusive(from, to string) error {
	err := renameNoReplace(from, to)
	for errors.Is(err, syscall.EINTR) {
		err = renameNoReplace(from, to)
	}
	if isUnsupported(err) {
		return renameByLink(from, to)
	}
	return renameError(from, to, err)
}

// renameByLink serves file systems such as NFS, whose rename always replaces
// but whose link never does. A crash can leave the file under both names.
func renameByLink(from, to string) error {
	err := os.Link(from, to)
	if isUnsupported(err) || errors.Is(err, syscall.EPERM) {
		return renameIfAbsent(from, to)
	} else if err != nil {
		return err
	}

	if err = os.Remove(from); err == nil || isOnlyName(to) {
		return nil
	}
	// The old name cannot be removed, or a rival has moved the file elsewhere.
	return errors.Join(renameError(from, to, err), os.Remove(to))
}

func isOnlyName(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && stat.Nlink <= 1
}

var renamingIfAbsent sync.Mutex

// renameIfAbsent is the last resort, where there are no hard links or the file
// is another user's. Only another process can slip in between its two calls.
func renameIfAbsent(from, to string) error {
	renamingIfAbsent.Lock()
	defer renamingIfAbsent.Unlock()
	if _, err := os.Lstat(to); err == nil {
		return renameError(from, to, fs.ErrExist)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(from, to)
}

func syncDir(dir string) error {
	opened, err := openFile(dir, os.O_RDONLY|onlyDirectory)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a drop box, which may be written but not read, has no way to be synced
	} else if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	if err := opened.Sync(); !isUnsupported(err) {
		return err
	}
	return nil
}
