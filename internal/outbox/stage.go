package outbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
)

// stage brings the send to where only renames are left, and notes that.
func (s *send) stage(ctx context.Context) (err error) {
	if s.temp, err = s.tempName(s.ex, s.final, markOf(s.id)); err != nil {
		return err
	}
	if s.done != "" {
		s.doneTemp = s.tempOf("done")
	}
	content, err := s.open(ctx, s.ex.Body())
	if err != nil {
		return err
	}
	body := &draining{ReadCloser: content, atEnd: func() {}}
	defer func() { _ = body.Close() }()
	if err := s.checkAnswersStat(ctx); err != nil {
		return err
	}

	if err = s.writeTempsAside(ctx, body); err == nil && s.verifySize {
		err = s.checkSize(ctx, body.size)
	}
	if err != nil {
		_ = s.removeTemps(ctx)
		return err
	}
	s.phase = staged
	if err := s.saveNote(ctx); err != nil {
		return errors.Join(err, s.withdraw(ctx)) // the note may have been stored all the same
	}
	return nil
}

// writeTempsAside lets the next input in where it can, once the body has been read, which may run the user's code.
func (s *send) writeTempsAside(ctx context.Context, body *draining) error {
	// The template of moveExisting may be the user's code too, and a later input's append must not come first.
	if s.last && s.turn != nil && s.fileExist != move && s.Appends.known(s.address(s.final)) == nil && filesys.ReserveDescriptor() {
		defer filesys.ReturnDescriptor()
		body.atEnd = func() { s.pace = filesys.Pace(s.turn.StepAside(s.ex, body.size)) }
	}
	return s.writeTemps(ctx, body)
}

// checkAnswersStat finds a drop box before anything is uploaded. It would take
// the temporary file at each try, and each would then fail.
func (s *send) checkAnswersStat(ctx context.Context) error {
	if !s.folder.Remote || s.replaces() || s.answersStat.Load() {
		return nil
	}
	_, err := s.tempIsGone(ctx)
	if isAnswer(err) {
		return fmt.Errorf("the server does not say whether a name is free; if it takes only uploads, set writeDirectly=true, "+
			"or fileExist=Override if it allows renames: %w", err)
	} else if errors.Is(err, filesys.ErrConnection) || ctx.Err() != nil {
		return err
	}
	s.answersStat.Store(true)
	return nil
}

// checkSize leaves a file that is gone to the rename, which notes that.
func (s *send) checkSize(ctx context.Context, written int64) error {
	entry, err := s.fs.Stat(ctx, s.path(s.temp))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("verifySize: %w", err)
	case entry.Size != written:
		return fmt.Errorf("verifySize: %d bytes were written, but the file is said to have %d", written, entry.Size)
	}
	return nil
}

// tempOf names the temporary file of what follows the file. That is staged and
// renamed as the file is, so it too is made once.
func (s *send) tempOf(follower string) string {
	return strings.ReplaceAll(s.temp, markOf(s.id), markOf(s.id+"/"+follower))
}

func (s *send) stageFollower(ctx context.Context, temp, text string) error {
	file, err := s.createTemp(ctx, temp)
	if err != nil {
		return err
	}
	return filesys.Fill(file, strings.NewReader(text))
}

func (s *send) placeFollower(ctx context.Context, temp, name string) error {
	err := s.fs.Replace(ctx, s.path(temp), s.path(name))
	if s.repeat && errors.Is(err, fs.ErrNotExist) {
		return nil // it was made before
	}
	return err
}

func (s *send) writeTemps(ctx context.Context, content io.Reader) error {
	if s.done != "" {
		if err := s.stageFollower(ctx, s.doneTemp, ""); err != nil {
			return err
		}
	}
	if s.ex.Failure() != nil {
		if err := s.stageFollower(ctx, s.tempOf("reason"), reason.FromExchange(s.ex).Text()); err != nil {
			return err
		}
	}
	file, err := s.createTemp(ctx, s.temp)
	if err != nil {
		return err
	}
	if !s.ex.Unit().Durable() {
		return filesys.Fill(file, inChunks{content})
	}

	// The names must be durable before the note, or one that a power cut took
	// away would read as sent.
	dir := s.dirOf(s.temp)
	if !s.folder.Remote {
		if _, err = io.Copy(file, inChunks{content}); err == nil {
			err = s.syncs.SyncNew(ctx, dir, s.pace, file)
		}
		return errors.Join(err, file.Close())
	}
	// Its round trips overlap the upload's. To wait for it with the file open could use up the server's handles.
	names := s.syncs.Next(dir, filesys.AtOnce)
	names.Start(ctx)
	if err := filesys.Fill(file, inChunks{content}); err != nil {
		return err
	}
	return names.Flush(ctx)
}

func (s *send) createTemp(ctx context.Context, name string) (filesys.File, error) {
	file, err := s.create(ctx, name, filesys.Temporary)
	if !errors.Is(err, fs.ErrExist) {
		return file, err
	}
	// An earlier try's leftover. Truncating it would be unsafe: after half a
	// rename by link, it is the same file as the final one.
	if err := s.fs.Remove(ctx, s.path(name)); err != nil {
		return nil, err
	}
	return s.create(ctx, name, filesys.Temporary)
}

// withdraw undoes a send that surely was not made. The note goes first, or the
// missing temporary file would read as sent.
func (s *send) withdraw(ctx context.Context) error {
	if err := s.dropNote(ctx); err != nil {
		return err
	}
	if errors.Is(s.removeTemps(ctx), fs.ErrNotExist) {
		return errors.Join(errVanished, s.advance(ctx, vanished))
	}
	return nil
}

// removeTemps may fail: the next try removes what is left.
func (s *send) removeTemps(ctx context.Context) error {
	if s.doneTemp != "" {
		_ = s.discard(ctx, s.doneTemp)
	}
	if s.ex.Failure() != nil {
		_ = s.discard(ctx, s.tempOf("reason"))
	}
	return s.discard(ctx, s.temp)
}

func (s *send) tempIsGone(ctx context.Context) (bool, error) {
	_, err := s.fs.Stat(ctx, s.path(s.temp))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}

// finish adds what follows the file. A repeat may run it any number of times.
func (s *send) finish(ctx context.Context) error {
	if s.ex.Failure() != nil {
		if err := s.placeFollower(ctx, s.tempOf("reason"), s.final+reason.Suffix); err != nil {
			return err
		}
	}
	if s.done != "" {
		// After a power cut, the done file must not be there without the file.
		if err := s.syncs.Next(s.dirOf(s.final), filesys.AtOnce).Flush(ctx); err != nil {
			return err
		}
		if err := s.placeFollower(ctx, s.doneTemp, s.done); err != nil {
			return err
		}
	}
	s.syncLater(s.final)
	s.syncLater(s.temp)
	return nil
}
