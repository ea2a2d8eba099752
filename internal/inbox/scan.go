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
	drafts    map[string]bool // downloads from a mailbox that have not ended well
	gaps      []error         // subdirectories that could not be listed
}

// A sighting is an input file and where it lies, which differs from its name if
// it was left in the preMove directory or under the rename lock's name.
type sighting struct {
	name, place string
	stamp       stamp
	aged        bool // any write after the listing changes its stamp
	uncollected bool // it lies in the mailbox
}

type scanner struct {
	*session
	listing
	layout *layout // of the folder that is being scanned
	wanted string
}

// scan lists the folder. It makes one call for each directory and none for a file.
func (s *session) scan(ctx context.Context) (*listing, error) {
	found, err := s.scanFolder(ctx, s.layout)
	if err == nil && s.mailbox != nil {
		s.addUncollected(ctx, found)
	}
	return found, err
}

func (s *session) scanFolder(ctx context.Context, l *layout) (*listing, error) {
	wanted, err := s.filter.wantedNow()
	if err != nil {
		return nil, err
	}
	sc := scanner{s, listing{doneFiles: map[string]*doneFile{}, markers: map[string]bool{}, drafts: map[string]bool{}}, l, wanted}

	entries, err := sc.listTop(ctx)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", s.folder.Address, err)
	}
	if err := sc.take(ctx, ".", ".", entries); err != nil {
		return nil, err
	}
	if l.work == "" {
		return &sc.listing, nil
	}

	// This comes second so that a file which moves in between is not missed. A gap
	// here could hide the older file of a name, so it fails the poll.
	gaps := len(sc.gaps)
	if err := sc.descend(ctx, l.work, "."); err != nil {
		return nil, err
	}
	return &sc.listing, errors.Join(sc.gaps[gaps:]...)
}

// inCopies reports whether it is the copies of a mailbox's files that are being scanned.
func (sc *scanner) inCopies() bool { return sc.mailbox != nil && sc.layout != sc.mailbox.layout }

// listTop lists the folder itself. One that has been there before is never made
// again: it may be a share that is not mounted, and would then read as "no files".
func (sc *scanner) listTop(ctx context.Context) ([]filesys.Entry, error) {
	folder := sc.layout.folder
	entries, err := sc.list(ctx, ".")
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case sc.inCopies() || sc.options.allowMissing:
		return entries, ignoreMissing(err)
	case !missing || !sc.options.autoCreate || sc.loading.Wait() != nil: // the records say whether it has been seen
	case sc.folderSeen.Load():
		err = fmt.Errorf("%w; it has been there before, so autoCreate does not make it again: mount it, or make it yourself", err)
	default:
		if err = folder.FS.MkdirAll(ctx, folder.Dir); err == nil {
			sc.logger.WarnContext(ctx, "The directory to read was missing and has been created; check its name if files were expected", "directory", folder.AbsoluteDir)
			entries, err = sc.list(ctx, ".")
		}
	}
	if err == nil {
		sc.folderSeen.Store(true)
	}
	return entries, err
}

func (sc *scanner) list(ctx context.Context, place string) ([]filesys.Entry, error) {
	dir := sc.layout.onFS(place)
	if sc.watcher != nil {
		sc.watcher.Watch(dir) // first, so that no change falls in between
	}
	return sc.layout.folder.FS.List(ctx, dir)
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
	} else if sc.inCopies() && isDraft(name) {
		sc.drafts[name] = true
	} else if marked, isMarker := strings.CutSuffix(name, markerSuffix); isMarker {
		sc.markers[marked] = true
	} else if done := sc.filter.done; done != nil && done.matches(entry.Name) {
		sc.doneFiles[name] = &doneFile{name: name, stamp: stampOf(entry)}
	} else if !isHidden(entry.Name) {
		name = strings.TrimSuffix(name, asideSuffix)
	}
	// A stranded file was wanted once, even if fileName has moved on since.
	isWanted := sc.wanted == "" || place != name || sc.inCopies() || name == sc.wanted || path.Base(name) == sc.wanted
	if isWanted && sc.filter.accepts(name) {
		sc.inputs = append(sc.inputs, sighting{name: name, place: place, stamp: stampOf(entry), aged: entry.Aged})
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
