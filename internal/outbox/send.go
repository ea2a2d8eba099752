package outbox

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
	"github.com/caravan/caravan/internal/turn"
)

// cleanUpTime bounds each call that is made even after the context has ended.
const cleanUpTime = 5 * time.Second

// A sender writes each message as a whole file.
type sender struct {
	*outbox
	fs        filesys.FS
	step      string
	last      bool // no step follows
	tempPath  sidePath
	asidePath sidePath
	syncs     *filesys.DirSyncs

	answersStat atomic.Bool // the server has been seen to
}

func newSender(o *outbox, endpoint *component.Endpoint) *sender {
	// With the template in the key, a new step that writes another name to the
	// same folder cannot take over this one's notes.
	template, _ := endpoint.Parameter("fileName")
	return &sender{
		outbox:    o,
		fs:        o.folder.FS,
		step:      markOf(endpoint.Step + "\x00" + template),
		last:      endpoint.Last,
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
	turn   *turn.Turn // nil unless the input waited in a line
	pace   filesys.Pace
	id     string
	repeat bool // an earlier try wrote the note
}

func (s *sender) process(ctx context.Context, ex *caravan.Exchange) error {
	try := &send{sender: s, ex: ex, turn: turn.Of(ctx, ex), id: ex.Visit(s.step)}
	failed := true // also by a panic
	defer func() {
		if failed {
			try.turn.ComeBack(ctx, ex)
		}
	}()
	if err := try.run(ctx); err != nil {
		return fmt.Errorf("write %s: %w", strings.TrimSuffix(s.address(try.final), "/"), err)
	}
	failed = false
	return nil
}

func (s *send) run(ctx context.Context) error {
	stored, err := s.ex.Unit().Journal().Read(ctx, notePrefix+s.id)
	if err == nil && (stored != nil || s.writeDirectly) { // a new file that is staged waits only for its rename
		err = s.turn.AwaitEarlier(ctx)
	}
	if err != nil {
		return err
	}
	var sent bool
	if stored != nil {
		sent, err = s.resume(ctx, stored)
	} else if err = s.chooseNames(); err == nil {
		sent, err = s.write(ctx)
	}
	if err != nil || !sent {
		return err
	}
	if s.isDirect() {
		err = s.finishDirectly(ctx)
	} else {
		err = s.finish(ctx)
	}
	if err == nil {
		s.ex.SetHeader(caravan.HeaderFileNameProduced, s.path(s.final))
	}
	return err
}

// write sends the file from its first byte. With fileExist=Ignore it can end
// with no error and nothing sent.
func (s *send) write(ctx context.Context) (sent bool, err error) {
	if s.writeDirectly {
		return s.writeFinal(ctx, false)
	}
	if err := s.stage(ctx); err != nil {
		return false, err
	}
	if err := s.turn.AwaitEarlier(ctx); err != nil {
		return false, err
	}
	return s.place(ctx)
}

// resume takes up a send that an earlier try noted. The names are the note's,
// since one with a date in it may have changed since.
func (s *send) resume(ctx context.Context, stored []byte) (sent bool, err error) {
	s.repeat = true
	s.ex.SetHeader(caravan.HeaderOverruleFileName, nil)
	if s.note, err = parseNote(stored); err != nil {
		return false, err
	}
	switch s.phase {
	case staged:
		if gone, err := s.tempIsGone(ctx); err != nil {
			return false, err
		} else if !gone {
			return s.place(ctx)
		}
	case vanished:
		return s.resolveDoubt(ctx, errVanished)
	case opening, writing, partial:
		return s.resumeDirectly(ctx)
	case closed, finished:
	}
	s.log.InfoContext(ctx, "The file was sent before, so it is not written again", "file", s.address(s.final), "id", s.ex.ID())
	return true, nil
}

// resolveDoubt applies inDoubt to a send that may or may not have been made.
func (s *send) resolveDoubt(ctx context.Context, cause error) (sent bool, err error) {
	if s.inDoubt == resend && !s.repeat {
		return false, cause // what took this file would take the next at once
	} else if s.inDoubt == failInDoubt {
		return false, errorhandler.Permanent(fmt.Errorf("%w. Ask whether the target has the file, and then set inDoubt to AssumeSent or Resend", cause))
	}
	s.log.WarnContext(ctx, "It is unknown whether the file was sent, so inDoubt decides", "file", s.address(s.final), "id", s.ex.ID(), "inDoubt", s.inDoubt)
	if s.inDoubt == resend {
		return s.write(ctx)
	}
	s.repeat = true // its done file may have gone the same way
	return true, nil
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
	return s.setFinal(name)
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

func (s *send) saveNote(ctx context.Context) error {
	return s.ex.Unit().Journal().Write(ctx, caravan.Note{Name: notePrefix + s.id, Value: s.noteValue()})
}

// advance notes a phase, also while the route is stopping: what has happened
// would otherwise be in doubt.
func (s *send) advance(ctx context.Context, reached phase) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	s.phase = reached
	return s.saveNote(ctx)
}

func (s *send) dropNote(ctx context.Context) error {
	return s.ex.Unit().Journal().Write(ctx, caravan.Note{Name: notePrefix + s.id})
}

// discard removes a file that this send has made.
func (s *send) discard(ctx context.Context, name string) error {
	if ctx.Err() != nil && s.ex.Unit().Durable() {
		return ctx.Err() // the input may have a new owner by now, and these names with it
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return s.fs.Remove(ctx, s.path(name))
}

func (s *send) syncLater(name string) {
	s.ex.Unit().FlushLater(s.syncs.Next(s.dirOf(name), s.pace))
}
