package inbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/state"
)

// Release approves the content that is held under name, and no other: the
// progress of the earlier content is kept until the approved one starts.
func (c *consumer) Release(ctx context.Context, name string) error {
	defer c.amended.Store(name, nil)
	return c.amend(ctx, "release", name, func(r *record) error {
		if r.Held == nil && r.Stuck && (r.Phase == phaseFailed || r.Phase == phaseAway) {
			r.Held, r.NextTry = &hold{content: r.content}, time.Time{}
		}
		if r.Held == nil {
			return errors.New("no file of that name is held")
		}
		r.Held.Released = true
		return nil
	})
}

// Rerun marks the record before it brings the file back, so that no poll can
// find the file first and take it for a duplicate.
func (c *consumer) Rerun(ctx context.Context, name string) error {
	var movedTo string
	err := c.amend(ctx, "rerun", name, func(r *record) (err error) {
		switch {
		case r.Held != nil && !r.Held.Released:
			return errors.New("it is held; release it")
		case r.Phase == "":
			return errors.New("no file of that name is on record")
		case r.Phase == phaseFailed || r.Phase == phaseAway:
			r.NextTry = time.Time{}
		case r.Phase.closed():
			r.Again = true
		default:
			return errors.New("its last turn has not ended")
		}
		movedTo, err = c.locate(ctx, name, r)
		return err
	})
	if err != nil {
		return err
	}
	defer c.amended.Store(name, nil)
	if err := c.bringBack(ctx, name, movedTo); err != nil {
		return fmt.Errorf("bring %q back to %s: %w", name, c.folder.Address, err)
	}
	return nil
}

// locate returns the place that the file was moved to, or "" if it is still input.
func (c *consumer) locate(ctx context.Context, name string, r *record) (string, error) {
	for i, place := range []string{name, join(c.layout.workOrHome(), name), string(r.MovedTo)} {
		if place == "" {
			break
		}
		switch entry, err := c.folder.FS.Stat(ctx, c.layout.onFS(place)); {
		case err == nil && i < 2:
			return "", c.checkSame(ctx, place, stampOf(entry), r.content)
		case err == nil:
			return place, nil
		case !errors.Is(err, fs.ErrNotExist):
			return "", err
		}
	}
	return "", errors.New("it is neither in the folder nor where it was moved; put it back first")
}

// checkSame fails unless the file at a place has the recorded content.
func (c *consumer) checkSame(ctx context.Context, place string, listed stamp, recorded content) error {
	if listed == recorded.stamp {
		return nil
	}
	if listed.Size == recorded.Size && !c.options.readOnce {
		file, err := c.folder.FS.Open(ctx, c.layout.onFS(place), listed.Size)
		if err != nil {
			return err
		}
		defer file.Close()
		hash := newHashingReader(ctx, file)
		if _, err := io.Copy(io.Discard, hash); hash.finish() == recorded.Checksum || err != nil {
			return err
		}
	}
	return errors.New("another file of that name is waiting")
}

func (c *consumer) bringBack(ctx context.Context, name, movedTo string) error {
	fsys, home := c.folder.FS, c.layout.onFS(name)
	if movedTo == "" {
		return nil
	}
	if err := fsys.MkdirAll(ctx, parent(home)); err != nil {
		return err
	}
	if err := fsys.Rename(ctx, c.layout.onFS(movedTo), home); err != nil || c.filter.done == nil {
		return err
	}
	done, err := fsys.Create(ctx, c.layout.onFS(c.filter.done.of(name)), filesys.Append)
	if err != nil {
		return err
	}
	return filesys.Fill(done, strings.NewReader(""))
}

// amend changes a file's record for an operator.
func (c *consumer) amend(ctx context.Context, action, name string, edit func(*record) error) error {
	if name == "" {
		return fmt.Errorf("%s: the name is empty", action)
	}
	claim, err := c.state.Claim(ctx, c.recordKey(name))
	// A poll may be looking at the file just now.
	for wait := 50 * time.Millisecond; errors.Is(err, idempotent.ErrBusy) && wait < 2*time.Second; wait *= 2 {
		if err = stop.Sleep(ctx, wait); err == nil {
			claim, err = c.state.Claim(ctx, c.recordKey(name))
		}
	}
	if err == nil {
		var change state.Change
		var r record
		if r, err = decodeRecord(claim.Value()); err == nil {
			err = edit(&r)
		}
		if err == nil {
			change, err = r.change()
		}
		err = errors.Join(err, claim.Release(ctx, change))
	}
	if err != nil {
		return fmt.Errorf("%s %q in %s: %w", action, name, c.folder.Address, err)
	}
	return nil
}

// heedAmendments drops what the session knows of files whose records an operator has changed.
func (s *session) heedAmendments() {
	for name := range s.amended.Range {
		s.amended.Delete(name)
		if f := s.files[name.(string)]; f != nil {
			f.kept, f.known, f.notBefore = false, nil, time.Time{}
		}
	}
}
