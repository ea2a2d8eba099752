package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/filesys"
)

const (
	linksAtOnce = 64 // how many links of one listing are followed at a time

	// How many batches of names OpenSSH is asked for at once. It gives 100 in each.
	firstBatches = 4
	mostBatches  = 64
)

// List implements [filesys.FS].
func (f *FS) List(ctx context.Context, dir string) ([]filesys.Entry, error) {
	entries, err := look(ctx, f, func(s *session) ([]filesys.Entry, error) {
		var l listing
		if err := s.readDir(ctx, dir, &l); err != nil {
			return nil, err
		}
		if s.IsOpenSSH {
			l.markAged(time.Now())
		}
		if err := s.followLinks(ctx, dir, &l); err != nil {
			return nil, err
		}
		return slices.DeleteFunc(l.entries, func(e filesys.Entry) bool { return e.Name == "" }), nil
	}, nil)
	return entries, pathError("list", dir, err)
}

// readDir makes its own requests, since the client waits for each batch before
// it asks for the next, and then for the close.
func (s *session) readDir(ctx context.Context, dir string, l *listing) error {
	if err := s.take(ctx, s.handles); err != nil {
		return err
	}
	handle, err := s.openDir(dir)
	if err != nil {
		<-s.handles
		return err
	}
	defer func() {
		closed := s.Ask(fxpClose, handle)
		go func() {
			_, _ = s.receive(closed, fxpStatus)
			<-s.handles
		}()
	}()

	// Only OpenSSH is known to answer in order, and to bear being asked past the end.
	ahead, most := 1, 1
	if s.IsOpenSSH {
		ahead, most = firstBatches, mostBatches
	}
	var asked []<-chan link.Answer
	for ; ctx.Err() == nil; asked, ahead = asked[1:], min(ahead+2, most) {
		for len(asked) < ahead {
			asked = append(asked, s.Ask(fxpReadDir, handle))
		}
		names, err := s.receive(asked[0], fxpName)
		if err == io.EOF { //nolint:errorlint // only the server's own word ends a listing
			return nil
		} else if err != nil {
			return err
		}
		if !l.add(names) {
			return errMalformed
		}
	}
	return ctx.Err()
}

func (s *session) openDir(dir string) (handle string, err error) {
	body, err := s.receive(s.Ask(fxpOpenDir, dir), fxpHandle)
	if err != nil {
		return "", err
	}
	text, ok := body.text()
	if !ok {
		return "", errMalformed
	}
	return string(text), nil
}

// markAged finds the files whose time is past by the server's clock. The
// directory's own times show how far that has come at least. As they can be set,
// our clock has to agree.
func (l *listing) markAged(now time.Time) {
	past := min(l.clock, now.Unix()-1)
	for i, entry := range l.entries {
		l.entries[i].Aged = entry.Modified.Unix() < past
	}
}

// followLinks replaces each link by its target, or blanks it if it is broken. A
// link whose target is out of reach stays, so that opening it fails by name.
func (s *session) followLinks(ctx context.Context, dir string, l *listing) error {
	var stats errgroup.Group
	stats.SetLimit(linksAtOnce)
	for _, i := range l.links {
		if ctx.Err() != nil {
			break
		}
		stats.Go(func() error {
			switch target, err := s.Client.Stat(path.Join(dir, l.entries[i].Name)); {
			case errors.Is(err, fs.ErrNotExist) || err == nil && isSpecial(target):
				l.entries[i] = filesys.Entry{}
			case err == nil:
				l.entries[i] = entryOf(target)
			case !isRefusal(err):
				return err
			}
			return nil
		})
	}
	return errors.Join(stats.Wait(), ctx.Err())
}
