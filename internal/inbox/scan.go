package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/caravan/caravan/internal/filesys"
)

// A listing is what one look at the folder found.
type listing struct {
	inputs    []sighting
	doneFiles map[string]*doneFile
	markers   map[string]bool // by the name of the marked file
	gaps      []error         // subdirectories that could not be listed
}

// A sighting is an input file and where it lies, which differs from its name if
// it was left in the preMove directory or under the rename lock's name.
type sighting struct {
	name, place string
	stamp       stamp
}

type scanner struct {
	*session
	listing
	wanted string
}

// scan lists the folder. It makes one call for each directory and none for a file.
func (s *session) scan(ctx context.Context) (*listing, error) {
	wanted, err := s.filter.wantedNow()
	if err != nil {
		return nil, err
	}
	sc := scanner{s, listing{doneFiles: map[string]*doneFile{}, markers: map[string]bool{}}, wanted}

	entries, err := sc.list(ctx, ".")
	if errors.Is(err, fs.ErrNotExist) && s.options.autoCreate {
		if err = s.folder.FS.MkdirAll(ctx, s.folder.Dir); err == nil {
			entries, err = sc.list(ctx, ".")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", s.folder.Address, err)
	}
	if err := sc.take(ctx, ".", ".", entries); err != nil {
		return nil, err
	}
	if s.layout.work == "" {
		return &sc.listing, nil
	}

	// This comes second so that a file which moves in between is not missed. A gap
	// here could hide the older file of a name, so it fails the poll.
	gaps := len(sc.gaps)
	if err := sc.descend(ctx, s.layout.work, "."); err != nil {
		return nil, err
	}
	return &sc.listing, errors.Join(sc.gaps[gaps:]...)
}

func (sc *scanner) list(ctx context.Context, place string) ([]filesys.Entry, error) {
	dir := sc.layout.onFS(place)
	if sc.watcher != nil {
		sc.watcher.Watch(dir) // first, so that no change falls in between
	}
	return sc.folder.FS.List(ctx, dir)
}

func (sc *scanner) descend(ctx context.Context, root, dir string) error {
	if depthOf(dir) >= deepestFolder {
		// Every file in a loop would be delivered once for each of its names.
		return fmt.Errorf("%s has directories more than %d deep, as a loop of links would make: remove the loop, or leave it out with antExclude=DIR/**: %s",
			sc.folder.Address, deepestFolder, dir)
	}
	entries, err := sc.list(ctx, join(root, dir))
	switch {
	case sc.stopped():
		return errStopped
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		sc.gaps = append(sc.gaps, fmt.Errorf("list a directory of %s: %w", sc.folder.Address, err))
		return nil
	}
	return sc.take(ctx, root, dir, entries)
}

// take goes through the entries of dir, a relative name under the place root.
func (sc *scanner) take(ctx context.Context, root, dir string, entries []filesys.Entry) error {
	sc.inputs = slices.Grow(sc.inputs, len(entries))
	for _, entry := range entries {
		if entry.Name == "" || strings.Contains(entry.Name, "/") {
			continue
		}
		name := entry.Name
		if dir != "." {
			name = dir + "/" + name
		}
		if !entry.IsDir {
			sc.takeFile(root, name, entry)
		} else if sc.filter.enters(name) && !sc.layout.reserved(root, name) {
			if err := sc.descend(ctx, root, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sc *scanner) takeFile(root, name string, entry filesys.Entry) {
	place := name
	if root != "." {
		place = join(root, name)
	} else if marked, isMarker := strings.CutSuffix(name, markerSuffix); isMarker {
		sc.markers[marked] = true
	} else if done := sc.filter.done; done != nil && done.matches(entry.Name) {
		sc.doneFiles[name] = &doneFile{name: name, stamp: stampOf(entry)}
	} else if !isHidden(entry.Name) {
		name = strings.TrimSuffix(name, asideSuffix)
	}
	// A stranded file was wanted once, even if fileName has moved on since.
	isWanted := sc.wanted == "" || place != name || name == sc.wanted || path.Base(name) == sc.wanted
	if isWanted && sc.filter.accepts(name) {
		sc.inputs = append(sc.inputs, sighting{name, place, stampOf(entry)})
	}
}

// wouldTake reports whether a scan would find a file at this place.
func (c *consumer) wouldTake(place string) bool {
	return slices.ContainsFunc([]string{".", c.layout.workOrHome()}, func(root string) bool {
		name, inside := within(c.layout.absolute(root), c.layout.absolute(place))
		if !inside {
			return false
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if !c.filter.enters(dir) || c.layout.reserved(root, dir) {
				return false
			}
		}
		return c.filter.accepts(name)
	})
}
