package inbox

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
)

// A layout knows the directories that files are moved to. It deals in places: a
// place is a path that is absolute, or else relative to the folder.
type layout struct {
	folder  filesys.Folder
	work    string       // the place of preMove, or ""
	archive *destination // of move
	errors  *destination // of moveFailed, or nil

	// Directories that hold moved files, and so no input.
	reservedPaths   []string // absolute
	reservedEndings []string // of relative names, for those that lie beside each file
}

// A destination is the value of move or moveFailed.
type destination struct {
	option   string
	text     string
	template caravan.Expression // nil if text is a directory
}

func newLayout(folder filesys.Folder, o *Options, scope component.Scope) (*layout, error) {
	l := &layout{folder: folder}
	var workErr, archiveErr, errorsErr error
	if o.preMove != "" {
		workErr = l.setWork(o.preMove)
	}
	if o.move != "" {
		l.archive, archiveErr = l.newDestination("move", o.move, scope)
	}
	if o.moveFailed != "" {
		l.errors, errorsErr = l.newDestination("moveFailed", o.moveFailed, scope)
	}
	return l, errors.Join(workErr, archiveErr, errorsErr)
}

// setWork takes only a fixed directory, so that listing it finds every stranded
// file, even when the state did not survive.
func (l *layout) setWork(text string) error {
	dir := l.slashed(text)
	for _, ending := range []string{"/${file:name}", "/${file:onlyname}"} {
		dir = strings.TrimSuffix(dir, ending)
	}
	if strings.Contains(dir, "${") {
		return fmt.Errorf("option preMove=%s: it must be a fixed directory, or a file could not be found there after a crash", text)
	}
	dir = join(dir, "")
	if _, holdsFolder := within(l.absolute(dir), l.absolute(".")); holdsFolder || path.Base(dir) == ".." {
		return fmt.Errorf("option preMove=%s: it is the directory that is being read, or holds it", text)
	}
	l.work = dir
	l.reservedPaths = append(l.reservedPaths, l.absolute(dir))
	return nil
}

func (l *layout) newDestination(option, text string, scope component.Scope) (*destination, error) {
	d := &destination{option: option, text: l.slashed(text)}
	if !strings.Contains(text, "${") {
		d.text = join(d.text, "")
		at := l.absolute(l.beside(join(l.workOrHome(), "file"), d.text))
		if at == l.absolute(".") || at == l.absolute(l.workOrHome()) {
			return nil, fmt.Errorf("option %s=%s: files would be taken again from there", option, text)
		}
		l.reservedPaths = append(l.reservedPaths, at)
		l.reserveBeside(d.text)
		return d, nil
	}

	var err error
	if d.template, err = scope.Simple(d.text); err != nil {
		return nil, fmt.Errorf("option %s=%s: %w", option, text, err)
	}
	rest, isBeside := strings.CutPrefix(d.text, "${file:parent}/")
	literal, _, _ := strings.Cut(rest, "${")
	if dir, _ := path.Split(literal); dir != "" && isBeside {
		l.reserveBeside(path.Clean(dir))
	} else if dir != "" {
		l.reservedPaths = append(l.reservedPaths, l.absolute(dir))
	}
	return d, nil
}

func (l *layout) reserveBeside(dir string) {
	if !l.isAbs(dir) {
		l.reservedEndings = append(l.reservedEndings, path.Join("/", dir)) // which drops any leading ..
	}
}

func (l *layout) workOrHome() string {
	if l.work != "" {
		return l.work
	}
	return "."
}

// reserved reports whether the directory of the given relative name, under the
// place root, is one that files are moved to.
func (l *layout) reserved(root, dir string) bool {
	return slices.Contains(l.reservedPaths, l.absolute(join(root, dir))) ||
		slices.ContainsFunc(l.reservedEndings, func(ending string) bool { return strings.HasSuffix("/"+dir, ending) })
}

// beside returns the place of dir as seen from a file.
func (l *layout) beside(file, dir string) string {
	if l.isAbs(dir) {
		return dir
	}
	return join(parent(file), dir)
}

// resolve evaluates a destination's template. What a name or a header holds
// cannot make the result climb or start at the root.
func (l *layout) resolve(d *destination, ex *caravan.Exchange) (string, error) {
	place, err := evaluate(d.option, d.template, ex)
	if err != nil {
		return "", err
	}
	place = l.slashed(place)
	if climbs(place) > climbs(d.text) || l.isAbs(place) && !l.isAbs(d.text) {
		return "", fmt.Errorf("%s gives %q, which leaves the directory that the option names", d.option, place)
	}
	return place, nil
}

func climbs(p string) int {
	return len(slices.DeleteFunc(strings.Split(p, "/"), func(element string) bool { return element != ".." }))
}

func (l *layout) slashed(p string) string {
	if l.folder.Remote {
		return p
	}
	return filepath.ToSlash(p)
}

func (l *layout) isAbs(p string) bool { return path.IsAbs(p) || !l.folder.Remote && filepath.IsAbs(p) }

// onFS returns the path that the file system takes for a place.
func (l *layout) onFS(place string) string { return l.under(l.folder.Dir, place) }

func (l *layout) absolute(place string) string { return l.under(l.folder.AbsoluteDir, place) }

func (l *layout) under(dir, place string) string {
	switch {
	case place == ".":
		return dir
	case l.isAbs(place):
		return join(place, "")
	}
	return join(dir, place)
}

// join is path.Join, but keeps the two slashes that start a Windows share.
func join(dir, name string) string {
	if strings.HasPrefix(dir, "//") {
		return "/" + path.Join(dir, name)
	}
	return path.Join(dir, name)
}

func parent(p string) string { return join(p, "..") }

// within returns p relative to dir, if it is dir or lies below it.
func within(dir, p string) (string, bool) {
	switch {
	case p == dir:
		return ".", true
	case dir == ".": // a server's login directory
		return p, !path.IsAbs(p) && climbs(p) == 0
	}
	rest, found := strings.CutPrefix(p, strings.TrimSuffix(dir, "/")+"/")
	return rest, found && climbs(rest) == 0
}
