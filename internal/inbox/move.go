package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
)

// mostClashes bounds the search for a free name. From the second on, names hold
// the delivery's id, so only copies of one failing file can use them up.
const mostClashes = 1000

// aim evaluates a destination's template on the exchange that has been through
// the route, and keeps the result for a move that has to be repeated.
func (d *delivery) aim(to *destination, ex *caravan.Exchange) {
	if to == nil || to.template == nil {
		return
	}
	// A template that starts with the file's path means a place, whatever the endpoint's own path is.
	toPath := d.layout.onFS
	if strings.HasPrefix(to.text, "${") {
		toPath = func(place string) string { return place }
	}
	ex = ex.Copy()
	d.setHeaders(d.file.name, toPath, ex.SetHeader)
	if strings.HasPrefix(to.text, "${file:absolute.path}") {
		ex.SetHeader(caravan.HeaderFileAbsolutePath, d.file.name)
	}

	var place string
	if place, d.targetErr = d.layout.resolve(to, ex); d.targetErr == nil {
		d.record.Target = &target{to.text, []byte(place)}
	}
}

// placeIn returns where the file goes if that name is free.
func (d *delivery) placeIn(to *destination) (string, error) {
	base := path.Base(d.file.name)
	if to.template == nil {
		return join(d.layout.beside(d.file.place, to.text), base), nil
	}
	if t := d.record.Target; d.targetErr == nil && (t == nil || t.Template != to.text) {
		d.aim(to, d.describe(d.file.name, d.layout.onFS))
	}
	if d.targetErr != nil {
		return "", d.targetErr
	}
	place := string(d.record.Target.Place)
	if strings.HasSuffix(place, "/") {
		return join(place, base), nil
	}
	return join(place, ""), nil
}

// alternative returns the name to try after the given number of clashes. It
// keeps the extensions, so that whatever picks up by them still can.
func alternative(place, id string, clashes int) string {
	if clashes == 0 {
		return place
	}
	if clashes > 1 {
		id += "-" + strconv.Itoa(clashes)
	}
	ending := extensions(place)
	return strings.TrimSuffix(place, ending) + "-" + id + ending
}

// moveTo moves the file for good, under a name that is free. If announce is not
// nil, it is called with that path first.
func (d *delivery) moveTo(ctx context.Context, to *destination, announce func(path string)) error {
	wanted, err := d.placeIn(to)
	if err != nil {
		return err
	}
	for clashes := range mostClashes {
		place := alternative(wanted, d.record.ID, clashes)
		if d.wouldTake(place) {
			return fmt.Errorf("%s gives %s, where the file would be picked up again; change it, or leave such files out with antExclude", to.option, place)
		}
		if err = d.prepareName(ctx, place, announce); err == nil {
			err = d.relocate(ctx, place, d.line.pace())
		}
		if !errors.Is(err, errTaken) {
			break
		}
	}
	if isFault(err) {
		return fmt.Errorf("%s: %w", to.option, err)
	}
	return err
}

var errTaken = errors.New("the name is taken")

func (d *delivery) prepareName(ctx context.Context, place string, announce func(path string)) error {
	if announce == nil {
		return nil
	}
	at := d.layout.onFS(place)
	if err := d.dirs.make(ctx, parent(at)); err != nil {
		return err
	}
	if _, err := d.folder.FS.Stat(ctx, at); err == nil {
		return errTaken
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	announce(at)
	return nil
}

// preMove moves the file to the work directory, unless it is stranded already.
func (d *delivery) preMove() error {
	if d.layout.work == "" || d.file.stranded() {
		return nil
	}
	err := d.relocate(d.claim.Context(), join(d.layout.work, d.file.name), filesys.AtOnce)
	if isFault(err) {
		return fmt.Errorf("preMove: %w", err)
	}
	return err
}

// relocate renames the file durably. A sender can replace a file between our
// last look and the rename; what was then moved by mistake is moved back.
func (d *delivery) relocate(ctx context.Context, to string, pace filesys.Pace) error {
	from := d.file.place
	if err := d.rename(ctx, to); err != nil {
		return err
	}
	// Other errors say nothing: a destination may be unreadable, or emptied at once.
	if errors.Is(d.checkContent(ctx, to, true), errChanged) {
		if err := d.rename(ctx, from); isFault(err) {
			return fmt.Errorf("the file was replaced as it was moved, and %s has NOT been processed: %w", d.layout.onFS(to), err)
		}
		return errChanged
	}
	return d.dirs.syncBoth(ctx, parent(d.layout.onFS(from)), parent(d.layout.onFS(to)), pace)
}

func (d *delivery) rename(ctx context.Context, place string) error {
	from, to := d.layout.onFS(d.file.place), d.layout.onFS(place)
	rename := func() error {
		return d.body.inPlace().move(to, func() error { return d.folder.FS.Rename(ctx, from, to) })
	}
	err := rename()
	if errors.Is(err, fs.ErrNotExist) {
		if err := d.dirs.make(ctx, parent(to)); err != nil {
			return err
		}
		err = rename()
	}
	switch {
	case err == nil:
		d.file.place = place
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w: %w", errTaken, err)
	case errors.Is(err, fs.ErrNotExist):
		if _, statErr := d.stat(ctx, d.file.place); statErr != nil {
			return statErr
		}
	}
	return err
}
