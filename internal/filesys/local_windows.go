package filesys

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

const onlyDirectory = 0

func openFile(path string, flags int) (*os.File, error) { return os.OpenFile(path, flags, 0o666) }

// openFilesLimit is that of a process's handles.
func openFilesLimit() uint64 { return 1 << 24 }

// openShared adds FILE_SHARE_DELETE, without which an open file can be neither
// renamed nor removed.
func openShared(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, share, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func isCrossDevice(err error) bool { return errors.Is(err, windows.ERROR_NOT_SAME_DEVICE) }

func isBrokenLink(err error) bool { return errors.Is(err, windows.ERROR_CANT_RESOLVE_FILENAME) }

func renameExclusive(from, to string) error { return moveFile(from, to, 0) }

func renameOver(from, to string) error { return moveFile(from, to, windows.MOVEFILE_REPLACE_EXISTING) }

// moveFile leaves out MOVEFILE_COPY_ALLOWED, which would copy straight to the final name.
func moveFile(from, to string, flags uint32) error {
	fromName, fromErr := windows.UTF16PtrFromString(from)
	toName, toErr := windows.UTF16PtrFromString(to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return renameError(from, to, err)
	}
	return renameError(from, to, windows.MoveFileEx(fromName, toName, flags|windows.MOVEFILE_WRITE_THROUGH))
}

// syncDir does nothing: Windows documents no way to flush a directory.
func syncDir(string) error { return nil }
