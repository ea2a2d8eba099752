package outbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
)

// maxRenames bounds the tries at a name that others keep taking.
const maxRenames = 20

var (
	errTaken     = fmt.Errorf("%w, and fileExist=Fail", fs.ErrExist)
	errDifferent = fmt.Errorf("%w with other content; set fileExist to KeepBoth, Override, Move or Append, or give each file its own fileName", fs.ErrExist)
	errContested = fmt.Errorf("%w, and the name was taken again each time that fileExist made room", fs.ErrExist)
	errVanished  = errors.New("something removed or collected the temporary file. If the target takes each file when it is closed, set writeDirectly=true; " +
		"otherwise set tempPrefix or tempFileName to a name that it leaves alone")
)

// A progress is what one try at the final name came to.
type progress int

const (
	refused progress = iota // surely not sent, so the note is withdrawn
	unknown                 // perhaps sent, so the note stays for the next try
	again                   // an obstacle is out of the way
	taken                   // the temporary file is gone, though it was not renamed
	placed
)

// place gives the temporary file its final name. With fileExist=Ignore it can
// end with no error and nothing sent.
func (s *send) place(ctx context.Context) (sent bool, err error) {
	s.Appends.letGo(ctx, s.address(s.final))
	for range maxRenames {
		switch result, err := s.rename(ctx); result {
		case refused:
			return false, errors.Join(err, s.withdraw(ctx))
		case taken:
			if err := s.advance(ctx, vanished); err != nil {
				return false, errors.Join(errVanished, err)
			}
			return s.resolveDoubt(ctx, errVanished)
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
	case errors.Is(err, fs.ErrExist):
		return refused, err
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported):
		return refused, fmt.Errorf("%w; if renames are banned, set writeDirectly=true", err)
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
		return taken, nil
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

	return s.makeRoom(ctx)
}

// makeRoom applies fileExist to a name that another file has.
func (s *send) makeRoom(ctx context.Context) (progress, error) {
	switch {
	case s.fileExist == fail:
		return refused, errTaken
	case s.fileExist == ignore:
		s.log.InfoContext(ctx, "The file exists and fileExist=Ignore, so the message is not written", "file", s.address(s.final), "id", s.ex.ID())
		return refused, nil
	case s.fileExist == move:
		return againUnless(s.moveAside(ctx))
	case s.fileExist == keepBoth || s.ex.Failure() != nil: // failing a dead letter would block its source for ever
		return againUnless(s.takeMarkedName(ctx))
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

func (s *send) takeMarkedName(ctx context.Context) error {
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
	likeness, err := compare(ctx, readerA, readerB)
	return likeness == identical, err
}
