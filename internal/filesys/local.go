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

// Local is the [FS] of this machine. System calls cannot be cancelled, so only
// a move to another file system heeds its context.
type Local struct{}

var _ FS = Local{}

var errSpecialFile = errors.New("it is neither a file nor a directory")

// List implements [FS].
func (Local) List(_ context.Context, dir string) ([]Entry, error) {
	opened, err := os.OpenFile(dir, os.O_RDONLY|onlyDirectory, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()

	var entries []Entry
	for {
		// Unlike os.ReadDir, this sorts nothing and resolves no path for each entry.
		batch, err := opened.Readdir(1024)
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		for _, info := range batch {
			if entry, listed := describe(dir, info); listed {
				entries = append(entries, entry)
			}
		}
	}
}

func describe(dir string, info fs.FileInfo) (Entry, bool) {
	// Windows calls junctions and cloud placeholders irregular.
	if info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
		return entryOf(info)
	}
	target, err := os.Stat(dir + string(filepath.Separator) + info.Name())
	switch {
	case err == nil:
		return entryOf(target)
	case errors.Is(err, fs.ErrNotExist) || isBrokenLink(err):
		return Entry{}, false
	}
	// A target out of reach is listed, so that opening it fails loudly and by name.
	return entryOf(info)
}

func entryOf(info fs.FileInfo) (entry Entry, listed bool) {
	const special = fs.ModeDevice | fs.ModeCharDevice | fs.ModeNamedPipe | fs.ModeSocket
	return Entry{Name: info.Name(), Size: info.Size(), Modified: info.ModTime(), IsDir: info.IsDir()}, info.Mode()&special == 0
}

// Stat implements [FS].
func (Local) Stat(_ context.Context, path string) (Entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Entry{}, err
	}
	entry, listed := entryOf(info)
	if !listed {
		return Entry{}, &fs.PathError{Op: "stat", Path: path, Err: errSpecialFile}
	}
	return entry, nil
}

// Open implements [FS]. The reader is an *os.File, and the file can be renamed
// or removed while it is open, also on Windows.
func (Local) Open(_ context.Context, path string, _ int64) (io.ReadCloser, error) {
	file, err := openShared(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Create implements [FS].
func (Local) Create(_ context.Context, path string, mode Mode) (File, error) {
	flags := [...]int{Exclusive: os.O_EXCL, Temporary: os.O_EXCL, Truncate: os.O_TRUNC, Append: os.O_APPEND}
	file, err := openFile(path, os.O_WRONLY|os.O_CREATE|flags[mode])
	if err != nil {
		return nil, err
	}
	return localFile{file, time.Now()}, nil
}

type localFile struct {
	*os.File
	opened time.Time // before its first write
}

// Rename implements [FS]. To another file system it copies, and removes the
// original once the copy is whole and durable.
func (Local) Rename(ctx context.Context, from, to string) error {
	err := renameExclusive(from, to)
	if isCrossDevice(err) {
		return renameAcross(ctx, from, to)
	}
	return err
}

// Replace implements [FS], also to another file system.
func (Local) Replace(ctx context.Context, from, to string) error {
	err := renameOver(from, to)
	if isCrossDevice(err) {
		return replaceAcross(ctx, from, to)
	}
	return err
}

// Remove implements [FS].
func (Local) Remove(_ context.Context, path string) error { return os.Remove(path) }

// MkdirAll implements [FS]. The directories that it makes are durable, or a
// power cut could take one away with the files that were synced inside it.
func (l Local) MkdirAll(ctx context.Context, dir string) error {
	dir = filepath.Clean(dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := l.MkdirAll(ctx, parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return syncDir(parent)
}

// SyncDir implements [FS].
func (Local) SyncDir(_ context.Context, dir string) error { return syncDir(dir) }

func renameError(from, to string, err error) error {
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
}
