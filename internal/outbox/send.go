package outbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
)

// cleanUpTime bounds the removal of temporary files after a failure.
const cleanUpTime = 5 * time.Second

// A sender writes each message as a whole file.
type sender struct {
	*outbox
	fs        filesys.FS
	step      string
	tempPath  sidePath
	asidePath sidePath
	syncs     *filesys.DirSyncs
}

func newSender(o *outbox, endpoint *component.Endpoint) *sender {
	// With the template in the key, a new step that writes another name to the
	// same folder cannot take over this one's notes.
	template, _ := endpoint.Parameter("fileName")
	return &sender{
		outbox:    o,
		fs:        o.folder.FS,
		step:      markOf(endpoint.Step + "\x00" + template),
		tempPath:  newSidePath(endpoint, "tempFileName", o.tempFileName),
		asidePath: newSidePath(endpoint, "moveExisting", o.moveExisting),
		syncs:     filesys.NewDirSyncs(o.folder.FS),
	}
}

// A send is one try at writing one message.
type send struct {
	*sender
	note
	ex     *caravan.Exchange
	id     string
	repeat bool // an earlier try wrote the note
}

func (s *sender) process(ctx context.Context, ex *caravan.Exchange) error {
	try := &send{sender: s, ex: ex, id: ex.Visit(s.step)}
	err := try.run(ctx)
	if err != nil {
		return fmt.Errorf("write %s: %w", strings.TrimSuffix(s.address(try.final), "/"), err)
	}
	return nil
}

func (s *send) run(ctx context.Context) error {
	stored, err := s.ex.Unit().Journal().Read(ctx, notePrefix+s.id)
	if err != nil {
		return err
	}
	sent := false
	if stored == nil {
		err = s.stage(ctx)
	} else {
		sent, err = s.resume(ctx, stored)
	}
	if err == nil && !sent {
		sent, err = s.place(ctx)
	}
	if err != nil || !sent {
		return err
	}
	return s.finish(ctx)
}

// stage brings the send to where only renames are left, and notes that.
func (s *send) stage(ctx context.Context) error {
	if err := s.chooseNames(); err != nil {
		return err
	}
	content, err := s.open(ctx, s.ex.Body())
	if err != nil {
		return err
	}
	defer content.Close()

	if err := s.writeTemps(ctx, content); err != nil {
		s.removeTemps(ctx)
		return err
	}
	if err := s.saveNote(ctx); err != nil {
		return errors.Join(err, s.withdraw(ctx)) // the note may have been stored all the same
	}
	return nil
}

func (s *send) chooseNames() error {
	wanted, inherited, err := s.wanted(s.ex)
	if err != nil {
		return err
	}
	name, err := s.checked(wanted)
	if err != nil {
		return err
	}
	if inherited {
		name = marked(name, fmt.Sprintf("%08d-%s", s.ex.Record(), markOf(s.ex.ID())), s.nameLimit())
	} else if len(path.Base(name)) > s.nameLimit() && s.ex.Failure() != nil {
		name = marked(name, markOf(s.id), s.nameLimit())
	}
	if err := s.setFinal(name); err != nil {
		return err
	}
	if s.temp, err = s.tempName(s.ex, name, markOf(s.id)); err != nil {
		return err
	}
	if s.done != "" {
		s.doneTemp = strings.ReplaceAll(s.temp, markOf(s.id), markOf(s.id+"/done"))
	}
	return nil
}

// nameLimit leaves room for the names that are made from the final one.
func (s *send) nameLimit() int {
	room := len(fillDoneFileName(s.doneFileName, ""))
	if s.ex.Failure() != nil {
		room = max(room, len(reason.Suffix))
	}
	return maxName - room
}

func (s *send) setFinal(name string) (err error) {
	s.final = name
	s.done, err = s.doneName(name)
	return err
}

func (s *send) writeTemps(ctx context.Context, content io.Reader) error {
	if s.done != "" {
		done, err := s.createTemp(ctx, s.doneTemp)
		if err == nil {
			err = filesys.Fill(done, strings.NewReader(""))
		}
		if err != nil {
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
	names := s.syncs.Next(s.dirOf(s.temp))
	if s.folder.Remote {
		go func() { _ = names.Flush(ctx) }() // its round trips overlap the upload's
	}
	if err := filesys.Fill(file, inChunks{content}); err != nil {
		return err
	}
	return names.Flush(ctx)
}

func (s *send) createTemp(ctx context.Context, name string) (filesys.File, error) {
	file, err := s.create(ctx, name, filesys.Exclusive)
	if !errors.Is(err, fs.ErrExist) {
		return file, err
	}
	// An earlier try's leftover. Truncating it would be unsafe: after half a
	// rename by link, it is the same file as the final one.
	if err := s.fs.Remove(ctx, s.path(name)); err != nil {
		return nil, err
	}
	return s.create(ctx, name, filesys.Exclusive)
}

func (s *send) saveNote(ctx context.Context) error {
	return s.ex.Unit().Journal().Write(ctx, caravan.Note{Name: notePrefix + s.id, Value: s.noteValue()})
}

// withdraw undoes a send that surely was not made. The note goes first, or the
// missing temporary file would read as sent.
func (s *send) withdraw(ctx context.Context) error {
	if err := s.ex.Unit().Journal().Write(ctx, caravan.Note{Name: notePrefix + s.id}); err != nil {
		return err
	}
	s.removeTemps(ctx)
	return nil
}

// removeTemps may fail: the next try removes what is left.
func (s *send) removeTemps(ctx context.Context) {
	if ctx.Err() != nil && s.ex.Unit().Durable() {
		return // the input may have a new owner by now, and these names with it
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	_ = s.fs.Remove(ctx, s.path(s.temp))
	if s.doneTemp != "" {
		_ = s.fs.Remove(ctx, s.path(s.doneTemp))
	}
}

// resume takes up a send that an earlier try noted. The names are the note's,
// since one with a date in it may have changed since.
func (s *send) resume(ctx context.Context, stored []byte) (sent bool, err error) {
	s.repeat = true
	s.ex.SetHeader(caravan.HeaderOverruleFileName, nil)
	if s.note, err = parseNote(stored); err != nil {
		return false, err
	}
	if sent, err = s.tempIsGone(ctx); sent {
		s.log.InfoContext(ctx, "The file was sent before, so it is not written again", "file", s.address(s.final), "id", s.ex.ID())
	}
	return sent, err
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
		if err := reason.Place(ctx, s.fs, s.path(s.final), reason.FromExchange(s.ex)); err != nil {
			return err
		}
	}
	if s.done != "" {
		// After a power cut, the done file must not be there without the file.
		if err := s.syncs.Next(s.dirOf(s.final)).Flush(ctx); err != nil {
			return err
		}
		err := s.fs.Replace(ctx, s.path(s.doneTemp), s.path(s.done))
		if madeBefore := s.repeat && errors.Is(err, fs.ErrNotExist); err != nil && !madeBefore {
			return err
		}
	}
	s.syncLater(s.final)
	s.syncLater(s.temp)
	s.ex.SetHeader(caravan.HeaderFileNameProduced, s.path(s.final))
	return nil
}

func (s *send) syncLater(name string) { s.ex.Unit().FlushLater(s.syncs.Next(s.dirOf(name))) }
