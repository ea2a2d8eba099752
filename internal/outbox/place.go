package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"

	"github.com/caravan/caravan/errorhandler"
)

// maxRenames bounds the tries at a name that others keep taking.
const maxRenames = 20

var (
	errTaken     = fmt.Errorf("%w, and fileExist=Fail", fs.ErrExist)
	errDifferent = fmt.Errorf("%w with other content; set fileExist to Override, Move or Append, or give each file its own fileName", fs.ErrExist)
	errContested = fmt.Errorf("%w, and the name was taken again each time that fileExist made room", fs.ErrExist)
	errSwept     = errorhandler.Permanent(errors.New("something removed or collected the temporary file; set tempPrefix or tempFileName to a name that it leaves alone"))
)

// A progress is what one try at the final name came to.
type progress int

const (
	refused progress = iota // surely not sent, so the note is withdrawn
	unknown                 // perhaps sent, so the note stays for the next try
	again                   // an obstacle is out of the way
	placed
)

// place gives the temporary file its final name. With fileExist=Ignore it can
// end with no error and nothing sent.
func (s *send) place(ctx context.Context) (sent bool, err error) {
	for range maxRenames {
		switch result, err := s.rename(ctx); result {
		case refused:
			return false, errors.Join(err, s.withdraw(ctx))
		case unknown, placed:
			return result == placed, err
		case again:
		}
	}
	return false, errors.Join(errContested, s.withdraw(ctx))
}

func (s *send) rename(ctx context.Context) (progress, error) {
	rename := s.fs.Rename
	if s.replaces() {
		rename = s.fs.Replace
	}
	err := rename(ctx, s.path(s.temp), s.path(s.final))
	switch {
	case err == nil:
		return placed, nil
	case errors.Is(err, fs.ErrExist) && !s.replaces():
		return s.nameIsTaken(ctx)
	case errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission):
		return refused, err
	case errors.Is(err, fs.ErrNotExist):
		return s.somethingIsMissing(ctx)
	}
	// The rename may have been made and only its reply lost.
	gone, statErr := s.tempIsGone(ctx)
	if statErr != nil {
		return unknown, fmt.Errorf("the file may have been sent; a redelivery will find out: %w", err)
	} else if !gone {
		return unknown, err
	}
	return placed, nil
}

func (s *send) replaces() bool { return s.fileExist == override || s.fileExist == tryRename }

func (s *send) somethingIsMissing(ctx context.Context) (progress, error) {
	gone, err := s.tempIsGone(ctx)
	switch {
	case err != nil:
		return refused, err
	case gone:
		return refused, errSwept
	}
	return againUnless(s.makeDirOf(ctx, s.final))
}

func againUnless(err error) (progress, error) {
	if err != nil {
		return refused, err
	}
	return again, nil
}

// nameIsTaken applies fileExist.
func (s *send) nameIsTaken(ctx context.Context) (progress, error) {
	// Under any policy, a repeat may meet its own file: where a rename is a link
	// and an unlink, a crash between them leaves both names.
	if s.fileExist == failIfDifferent || s.repeat {
		same, err := s.sameBytes(ctx, s.path(s.temp), s.path(s.final))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return again, nil // it has just been collected
		case err != nil && !errors.Is(err, fs.ErrPermission):
			return s.cannotCompare(err)
		case same:
			return s.acceptExisting(ctx)
		}
	}

	switch {
	case s.fileExist == fail:
		return refused, errTaken
	case s.fileExist == ignore:
		s.log.InfoContext(ctx, "The file exists and fileExist=Ignore, so the message is not written", "file", s.address(s.final), "id", s.ex.ID())
		return refused, nil
	case s.fileExist == move:
		return againUnless(s.moveAside(ctx))
	case s.ex.Failure() != nil:
		return againUnless(s.keepBoth(ctx))
	}
	return refused, errDifferent
}

func (s *send) cannotCompare(err error) (progress, error) {
	err = fmt.Errorf("compare with the file that exists, for fileExist: %w", err)
	if s.repeat {
		return unknown, err
	}
	return refused, err
}

// acceptExisting makes the send read as sent, as its rename would have.
func (s *send) acceptExisting(ctx context.Context) (progress, error) {
	if err := s.fs.Remove(ctx, s.path(s.temp)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unknown, err
	}
	return placed, nil
}

// keepBoth gives a dead letter another name: failing would block its source for ever.
func (s *send) keepBoth(ctx context.Context) error {
	if err := s.setFinal(marked(s.final, markOf(s.id+"/"+s.final), s.nameLimit())); err != nil {
		return err
	}
	return s.saveNote(ctx)
}

func (s *send) moveAside(ctx context.Context) error {
	wanted, err := s.asideName(s.ex, s.final)
	if err != nil {
		return err
	}
	aside := wanted
	for try := range maxRenames {
		err = s.fs.Rename(ctx, s.path(s.final), s.path(aside))
		if errors.Is(err, fs.ErrNotExist) {
			if err = s.fs.MkdirAll(ctx, s.dirOf(aside)); err != nil {
				break
			}
			err = s.fs.Rename(ctx, s.path(s.final), s.path(aside))
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) { // the latter: it has just been collected
			s.syncLater(aside)
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			break
		}
		aside = marked(wanted, markOf(s.id+"/"+strconv.Itoa(try)), maxName)
	}
	return fmt.Errorf("moveExisting: %w", err)
}

func (o *outbox) sameBytes(ctx context.Context, a, b string) (bool, error) {
	fsys := o.folder.FS
	entryA, errA := fsys.Stat(ctx, a)
	entryB, errB := fsys.Stat(ctx, b)
	if err := errors.Join(errA, errB); err != nil || entryB.IsDir || entryA.Size != entryB.Size {
		return false, err
	}
	readerA, err := fsys.Open(ctx, a, entryA.Size)
	if err != nil {
		return false, err
	}
	defer readerA.Close()
	readerB, err := fsys.Open(ctx, b, entryB.Size)
	if err != nil {
		return false, err
	}
	defer readerB.Close()

	var chunkA, chunkB bytes.Buffer
	for {
		chunkA.Reset()
		chunkB.Reset()
		n, errA := chunkA.ReadFrom(io.LimitReader(readerA, chunk))
		_, errB := chunkB.ReadFrom(io.LimitReader(readerB, chunk))
		if err := errors.Join(errA, errB, ctx.Err()); err != nil || !bytes.Equal(chunkA.Bytes(), chunkB.Bytes()) {
			return false, err
		}
		if n < chunk {
			return true, nil
		}
	}
}
