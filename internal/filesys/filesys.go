// Package filesys is the small file-system contract on which picking up and
// writing files are built once, for the local disk and for SFTP alike.
package filesys

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrConnection means that a remote system could not be reached or did not answer.
var ErrConnection = errors.New("no connection")

// An FS is a tree of files. It is safe for concurrent use, and calls made at
// once overlap their round trips.
//
// Paths use "/" and are never read as patterns. A relative one starts at the
// working or login directory. Errors name the path, and match fs.ErrNotExist,
// fs.ErrExist or fs.ErrPermission where that is the cause. After any other
// error, a change may or may not have been made.
type FS interface {
	// List returns all of a directory's entries or an error, never some of them.
	// A link is described by its target; a broken one is left out.
	List(ctx context.Context, dir string) ([]Entry, error)

	Stat(ctx context.Context, path string) (Entry, error)

	// Open reads a file from its start to its real end. The size that the
	// caller expects, or -1, only tells a remote system how far to read ahead.
	// See also [ReadOnce].
	Open(ctx context.Context, path string, expectedSize int64) (io.ReadCloser, error)

	// Create opens a file for writing only. Its directory must exist. The file
	// stays usable after ctx has ended.
	Create(ctx context.Context, path string, mode Mode) (File, error)

	// Rename moves a file in one step. It never replaces one: that is fs.ErrExist.
	Rename(ctx context.Context, from, to string) error

	// Replace moves a file over whatever is at to, in one step where the system can.
	Replace(ctx context.Context, from, to string) error

	Remove(ctx context.Context, path string) error

	MkdirAll(ctx context.Context, dir string) error

	// SyncDir makes a directory's new, renamed and removed entries durable,
	// where the system has a way to.
	SyncDir(ctx context.Context, dir string) error
}

// A BulkSyncer is an [FS] that may have a quicker way to sync many files.
type BulkSyncer interface {
	// SyncFiles is given open files of one directory, as Create returned them. It does
	// what the Sync of each would, with one result for all, or else returns false.
	SyncFiles(files []File) (synced bool, err error)
}

// ReadOnce is the expected size to give Open on a server that allows one
// download. The file is opened by one request that is never repeated, read by
// one request at a time up to the first "end of file", and not asked about.
const ReadOnce int64 = -2

// An Entry describes a file or a directory. Devices, pipes and sockets are not
// listed. An entry of no type is a file, whatever size and time it is given.
type Entry struct {
	Name     string // without its directory
	Size     int64
	Modified time.Time
	IsDir    bool

	// Aged says, in a remote listing, that Modified is past by the server's own
	// clock, so that any later write changes it.
	Aged bool
}

// A Mode says what Create does when the file exists.
type Mode int

// The modes.
const (
	Exclusive Mode = iota // fail with fs.ErrExist
	Truncate
	Append

	// Temporary is Exclusive for a file that nobody reads before it is renamed,
	// so that it may be opened more than once and written in any order.
	Temporary
)

// A File is open for writing, by one goroutine at a time. A failed write may be
// reported as late as Sync or Close, so their errors count.
type File interface {
	io.WriteCloser

	// Sync makes what was written durable, where the system has a way to.
	Sync() error
}
