package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"
)

// A doneName says what the done file of a data file is called.
type doneName struct {
	before, after string
	stem          func(base string) string // nil if all files share one done file
}

func parseDoneName(text string) (*doneName, error) {
	if text == "" || strings.ContainsAny(literalParts(text), `/\`) {
		return nil, errors.New("it must be a name with no directory, as a done file lies beside its data")
	}
	before, rest, dynamic := strings.Cut(text, "${")
	if !dynamic {
		return &doneName{before: text}, nil
	}
	function, after, closed := strings.Cut(rest, "}")
	name := &doneName{before: before, after: after}
	switch strings.Replace(function, ":onlyname", ":name", 1) {
	case "file:name":
		name.stem = func(base string) string { return base }
	case "file:name.noext", "file:name.noext.single": // Camel cuts only the last extension here
		name.stem = func(base string) string { return strings.TrimSuffix(base, path.Ext(base)) }
	}
	switch {
	case name.stem == nil || !closed || strings.Contains(after, "${"):
		return nil, errors.New("it can hold one ${file:name} or ${file:name.noext}, and no other function")
	case before == "" && after == "":
		return nil, errors.New("it must add something to the data file's name, as in ${file:name}.done")
	}
	return name, nil
}

// of returns the relative name of a file's done file.
func (n *doneName) of(name string) string {
	dir, base := path.Split(name)
	if n.stem == nil {
		return dir + n.before
	}
	return dir + n.before + n.stem(base) + n.after
}

// matches reports whether base is the name of a done file.
func (n *doneName) matches(base string) bool {
	if n.stem == nil {
		return base == n.before
	}
	stem, found := strings.CutPrefix(base, n.before)
	return found && len(stem) > len(n.after) && strings.HasSuffix(stem, n.after)
}

// A doneFile is one that a poll listed.
type doneFile struct {
	name   string
	stamp  stamp
	covers atomic.Int64 // listed files that still need it
}

// clearDoneFile removes the done file of a file that has left the folder, unless
// another file needs it or the sender has written it anew.
func (d *delivery) clearDoneFile(ctx context.Context) error {
	done := d.file.done
	if done == nil || d.options.noop {
		return nil
	}
	if d.listed(d.file) {
		done.covers.Add(-1)
	}
	if done.covers.Load() > 0 {
		return nil
	}
	at := d.layout.onFS(done.name)
	entry, err := d.folder.FS.Stat(ctx, at)
	if err == nil && stampOf(entry) == done.stamp {
		err = d.folder.FS.Remove(ctx, at)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove the done file: %w", err)
	}
	return nil
}
