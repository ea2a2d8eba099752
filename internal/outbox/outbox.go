// Package outbox writes messages as files, for the local disk and SFTP alike.
//
// A whole file is staged under a temporary name, noted in the input's journal,
// and only then renamed, so it is never seen in part and never sent twice.
// A target that bans renames can be written directly, with weaker promises.
// Appends are buffered, and made durable when their unit of work is flushed.
package outbox

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
)

// An outbox is what writing whole files and appending have in common.
type outbox struct {
	Options
	folder filesys.Folder
	log    *slog.Logger
	ending []byte // appendChars, in the charset
}

// New returns the step that writes to folder, or all mistakes in the options.
// It does not touch the file system.
func New(endpoint *component.Endpoint, folder filesys.Folder, options Options) (caravan.Processor, error) {
	if !options.forceWrites {
		folder.FS = filesys.WithoutSyncs(folder.FS)
	}
	if options.Appends == nil {
		options.Appends = new(Appends)
	}
	o := &outbox{Options: options, folder: folder, log: endpoint.Logger}
	var endingErr error
	if o.ending, endingErr = o.encode(o.appendChars); endingErr != nil {
		endingErr = errors.New("appendChars holds a character that the charset lacks")
	}
	if err := errors.Join(o.contradictions(), endingErr); err != nil {
		return nil, err
	}
	if o.log == nil {
		o.log = slog.Default()
	}
	if o.fileExist == appendTo {
		return newAppender(o).process, nil
	}
	return newSender(o, endpoint).process, nil
}

// path returns a name in the folder as the file system takes it.
func (o *outbox) path(name string) string { return within(o.folder.Dir, name) }

// dirOf returns the path of the directory that holds the named file.
func (o *outbox) dirOf(name string) string {
	dir, _ := path.Split(name)
	return o.path(dir)
}

// address returns a name in the folder as people and other endpoints know it.
func (o *outbox) address(name string) string {
	return strings.TrimSuffix(o.folder.Address, "/") + "/" + name
}

// create makes the directory only once it has proved to be missing, which
// spares every other file a round trip.
func (o *outbox) create(ctx context.Context, name string, mode filesys.Mode) (filesys.File, error) {
	file, err := o.folder.FS.Create(ctx, o.path(name), mode)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := o.makeDirOf(ctx, name); err != nil {
		return nil, err
	}
	return o.folder.FS.Create(ctx, o.path(name), mode)
}

func (o *outbox) makeDirOf(ctx context.Context, name string) error {
	if !o.autoCreate {
		return &fs.PathError{Op: "with autoCreate=false, find the directory", Path: o.dirOf(name), Err: fs.ErrNotExist}
	}
	return o.folder.FS.MkdirAll(ctx, o.dirOf(name))
}
