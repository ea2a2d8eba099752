package outbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
)

var errBrokenOff = errors.New("an earlier try was broken off, and the target does not show whether it got the whole file")

// writeFinal writes under the final name. No temporary file can tell a repeat
// what happened, so each phase is noted. A file that is ours is written over.
func (s *send) writeFinal(ctx context.Context, isOurs bool) (sent bool, err error) {
	content, err := s.open(ctx, s.ex.Body())
	if err != nil {
		return false, err
	}
	defer content.Close()
	s.temp, s.doneTemp, s.phase = "", "", opening
	if isOurs {
		s.phase = partial
	}
	if err := s.saveNote(ctx); err != nil {
		return false, err
	}

	s.Appends.letGo(ctx, s.address(s.final))
	mode := filesys.Exclusive
	if isOurs || s.replaces() {
		mode = filesys.Truncate
	}
	for range maxRenames {
		file, err := s.create(ctx, s.final, mode)
		if err == nil {
			err = s.fillFinal(ctx, file, content)
			return err == nil, err
		} else if !errors.Is(err, fs.ErrExist) {
			return false, err
		}
		switch result, err := s.finalExists(ctx); result {
		case placed:
			return true, s.advance(ctx, closed)
		case refused, unknown, taken:
			return false, errors.Join(err, s.dropNote(ctx))
		case again:
		}
	}
	return false, errors.Join(errContested, s.dropNote(ctx))
}

// finalExists applies fileExist.
func (s *send) finalExists(ctx context.Context) (progress, error) {
	if s.fileExist == failIfDifferent {
		switch likeness, err := s.compareFinal(ctx); {
		case errors.Is(err, fs.ErrNotExist):
			return again, nil // it has just been collected
		case err != nil && !errors.Is(err, fs.ErrPermission):
			return s.cannotCompare(err)
		case likeness == identical:
			return placed, nil
		}
	}
	return s.makeRoom(ctx)
}

func (s *send) compareFinal(ctx context.Context) (likeness, error) {
	content, err := s.open(ctx, s.ex.Body())
	if err != nil {
		return different, err
	}
	defer content.Close()
	found, err := s.fs.Open(ctx, s.path(s.final), -1)
	if err != nil {
		return different, err
	}
	defer found.Close()
	return compare(ctx, content, found)
}

func (s *send) fillFinal(ctx context.Context, file filesys.File, content io.Reader) error {
	// The name is synced first, so that nothing can fail between the close and its note.
	err := s.syncs.Next(s.dirOf(s.final), filesys.AtOnce).Flush(ctx)
	if err == nil {
		err = s.advance(ctx, writing)
	}
	body := &lookahead{source: bufio.NewReader(content)}
	if err != nil {
		_ = file.Close()
	} else if err = filesys.Fill(file, inChunks{body}); err == nil {
		return s.advance(ctx, closed)
	}
	return errors.Join(err, s.abandonFinal(ctx, err, body.ended))
}

// abandonFinal removes a file that failed. If the target may have taken all of
// it, the note stays as it is, and a repeat looks.
func (s *send) abandonFinal(ctx context.Context, cause error, mayBeWhole bool) error {
	if unanswered := errors.Is(cause, filesys.ErrConnection) || ctx.Err() != nil; unanswered && mayBeWhole {
		return nil
	}
	err := s.discard(ctx, s.final)
	switch {
	case err != nil && mayBeWhole:
		return nil
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return s.advance(ctx, opening)
	}
	return s.advance(ctx, partial)
}

func (s *send) resumeDirectly(ctx context.Context) (sent bool, err error) {
	if s.phase == partial {
		return s.writeFinal(ctx, true)
	}
	if s.phase == opening {
		entry, err := s.fs.Stat(ctx, s.path(s.final))
		if err != nil && !isAnswer(err) {
			return false, err
		}
		return s.writeFinal(ctx, err == nil && !entry.IsDir && entry.Size == 0)
	}

	switch likeness, err := s.compareFinal(ctx); {
	case err != nil && !isAnswer(err):
		return false, fmt.Errorf("the file may have been sent; a redelivery will find out: %w", err)
	case likeness == identical:
		return true, s.advance(ctx, closed)
	case likeness == shorter:
		return s.writeFinal(ctx, true)
	case err == nil && s.inDoubt == resend:
		return s.writeFinal(ctx, true) // writes that overlap can leave holes
	}
	return s.resolveDoubt(ctx, errBrokenOff)
}

// isAnswer says whether the target has said that a file is not there, or not to be seen.
func isAnswer(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
}

// finishDirectly adds what follows the file.
func (s *send) finishDirectly(ctx context.Context) error {
	if s.phase == finished || s.ex.Failure() == nil && s.done == "" {
		return nil
	}
	if s.ex.Failure() != nil {
		if err := s.put(ctx, s.final+reason.Suffix, reason.FromExchange(s.ex).Text()); err != nil {
			return err
		}
	}
	if s.done != "" {
		if err := s.put(ctx, s.done, ""); err != nil {
			return err
		}
	}
	if err := s.syncs.Next(s.dirOf(s.final), filesys.AtOnce).Flush(ctx); err != nil {
		return err
	}
	return s.advance(ctx, finished)
}

// put writes a small file in place.
func (o *outbox) put(ctx context.Context, name, text string) error {
	file, err := o.create(ctx, name, filesys.Truncate)
	if err != nil {
		return err
	}
	return filesys.Fill(file, strings.NewReader(text))
}
