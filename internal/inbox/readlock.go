package inbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/caravan/caravan/internal/filesys"
)

// The names are Camel's, so that each recognises the other's work.
const (
	markerSuffix = ".camelLock"
	asideSuffix  = ".camelExclusiveReadLock"
)

// markerHeader starts our marker files, and a token follows. Camel's are empty.
const markerHeader = "caravan marker 1 "

// lock makes the read lock's own check, beyond the quiet period and the claim.
func (d *delivery) lock() error {
	ctx, f := d.claim.Context(), d.file
	if d.options.readLock.renames() && !f.stranded() {
		err := d.folder.FS.Rename(ctx, d.layout.onFS(f.name), d.layout.onFS(f.name+asideSuffix))
		if errors.Is(err, fs.ErrNotExist) {
			return errGone
		} else if err != nil {
			return fmt.Errorf("%w: the rename lock cannot be taken: %w", errUnready, err)
		}
		f.place = f.name + asideSuffix
	}
	if f.place == f.name+asideSuffix {
		if err := d.renameBack(ctx); err != nil {
			return err
		}
	}
	if d.options.readLock == lockMarkerFile && !f.stranded() {
		return d.mark(ctx)
	}
	return nil
}

// renameBack leaves the file where it is if a newer one has taken its name. It
// is then delivered from there, ahead of that one.
func (d *delivery) renameBack(ctx context.Context) error {
	f := d.file
	err := d.folder.FS.Rename(ctx, d.layout.onFS(f.place), d.layout.onFS(f.name))
	switch {
	case err == nil:
		f.place = f.name
	case errors.Is(err, fs.ErrNotExist):
		return errGone
	case !errors.Is(err, fs.ErrExist) || d.options.noop:
		return fmt.Errorf("give the file its name back after the rename lock: %w", err)
	}
	return nil
}

func (d *delivery) markerPath() string { return d.layout.onFS(d.file.name + markerSuffix) }

// mark creates the marker file. Its token is recorded first, and it gets its
// name only with the token in it, so ours is known as ours after any crash.
func (d *delivery) mark(ctx context.Context) error {
	if d.record.Marker == "" {
		d.record.Marker = rand.Text()
		if err := d.save(); err != nil {
			return err
		}
	}
	err := d.createMarker(ctx)
	if errors.Is(err, fs.ErrExist) {
		err = d.takeOverMarker(ctx)
	}
	if err != nil && !errors.Is(err, errUnready) {
		return fmt.Errorf("create the marker file: %w", err)
	}
	d.marked = err == nil
	return err
}

func (d *delivery) markerDraftPath() string {
	return join(parent(d.markerPath()), "."+d.record.Marker+markerSuffix)
}

func (d *delivery) createMarker(ctx context.Context) error {
	fsys, draft := d.folder.FS, d.markerDraftPath()
	file, err := fsys.Create(ctx, draft, filesys.Truncate)
	if err == nil {
		err = filesys.Fill(file, strings.NewReader(markerHeader+d.record.Marker))
	}
	if err == nil {
		err = fsys.Rename(ctx, draft, d.markerPath())
	}
	return err
}

func (d *delivery) takeOverMarker(ctx context.Context) error {
	text, err := d.readMarker(ctx)
	if err != nil {
		return err
	}
	// A state in memory has forgotten its tokens, so age has to do, as in Camel.
	orphan := !d.state.Durable() && d.oldMarkers[d.file.name] && strings.HasPrefix(text, markerHeader)
	if text != markerHeader+d.record.Marker && !orphan {
		return fmt.Errorf("%w: another reader's marker, %s, is beside it; remove that if the reader is no longer running",
			errUnready, d.file.name+markerSuffix)
	}
	return d.folder.FS.Replace(ctx, d.markerDraftPath(), d.markerPath())
}

// readMarker returns "" if there is no marker.
func (d *delivery) readMarker(ctx context.Context) (string, error) {
	marker, err := d.folder.FS.Open(ctx, d.markerPath(), -1)
	if err != nil {
		return "", ignoreMissing(err)
	}
	defer marker.Close()
	text, err := io.ReadAll(io.LimitReader(marker, 100))
	return string(text), err
}

// unmark removes what the record says that we may have left in the folder.
func (d *delivery) unmark() error {
	ctx := d.claim.Context()
	if d.record.Marker == "" || d.lost() {
		return nil // a new owner has taken the marker over with the record
	}
	var err error
	if !d.marked {
		var text string
		text, err = d.readMarker(ctx)
		d.marked = text == markerHeader+d.record.Marker
		err = errors.Join(err, ignoreMissing(d.folder.FS.Remove(ctx, d.markerDraftPath())))
	}
	if err == nil && d.marked {
		err = ignoreMissing(d.folder.FS.Remove(ctx, d.markerPath()))
	}
	if err != nil {
		return fmt.Errorf("remove the marker file: %w", err)
	}
	d.record.Marker, d.marked, d.dirty = "", false, true
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
