package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sync/semaphore"

	"github.com/caravan/caravan/component/sftp/internal/link"
)

const (
	fsyncExtension       = "fsync@openssh.com"
	posixRenameExtension = "posix-rename@openssh.com"
)

// How many files are open at once, unless the endpoint says.
const (
	openSSHHandles = 400 // it is bound only by its descriptors, usually 1,024
	otherHandles   = 64
)

// A session is a connection and the shares of it that calls compete for.
type session struct {
	*link.Conn
	fs        *FS
	laneSet   laneSet
	handles   chan struct{}
	downloads chan struct{} // fewer than handles, so reading ahead cannot starve the work that it waits for
	readAhead *semaphore.Weighted
}

func (f *FS) session(ctx context.Context) (*session, error) {
	conn, err := f.link.Conn(ctx)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil || f.current.Conn != conn {
		s := f.newSession(conn)
		if conn.Err() != nil { // it may have a successor already
			return s, nil
		}
		f.current = s
	}
	return f.current, nil
}

func (f *FS) newSession(conn *link.Conn) *session {
	handles := f.limits.OpenFiles
	if handles == 0 {
		handles = otherHandles
		if conn.IsOpenSSH {
			handles = openSSHHandles
		}
	}
	return &session{
		Conn:      conn,
		fs:        f,
		laneSet:   laneSet{most: f.limits.Channels - 1},
		handles:   make(chan struct{}, handles),
		downloads: make(chan struct{}, max(1, handles*3/4)),
		readAhead: semaphore.NewWeighted(sharedReadAhead),
	}
}

// take waits for one of the slots, which receiving from the channel frees. It
// fails if those who hold them all do nothing, as they may be waiting for the caller.
func (s *session) take(ctx context.Context, slots chan<- struct{}) error {
	select {
	case slots <- struct{}{}: // with no timer to set
		return nil
	default:
	}
	for {
		received := s.Received()
		select {
		case slots <- struct{}{}:
			return nil
		case <-s.Done():
			return s.Err()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.SilenceTimeout):
		}
		if s.Received() == received && s.Stalled() == 0 {
			return fmt.Errorf("all the files that maxOpenFiles allows have been open and idle for %v", s.SilenceTimeout)
		}
	}
}

// open returns a file that must be closed with [session.close].
func (s *session) open(ctx context.Context, name string, flags int) (*sftp.File, error) {
	if err := s.take(ctx, s.handles); err != nil {
		return nil, err
	}
	return s.openTaken(name, flags)
}

// openTaken is open for a caller that has taken one of the handles.
func (s *session) openTaken(name string, flags int) (*sftp.File, error) {
	others := len(s.handles) - 1
	file, err := s.Client.OpenFile(name, flags)
	if err == nil {
		return file, nil
	}
	<-s.handles
	if others > 0 && hasStatus(err, sftp.ErrSSHFxFailure) {
		err = fmt.Errorf("%w, with %d other files open: if the server limits those, set maxOpenFiles", err, others)
	}
	return nil, err
}

func (s *session) close(file *sftp.File) error {
	defer func() { <-s.handles }()
	return file.Close()
}

func (s *session) has(extension string) bool {
	version, _ := s.Client.HasExtension(extension)
	return version == "1"
}

// sync does nothing where the server cannot, or forbids it.
func (s *session) sync(file *sftp.File) error {
	if !s.has(fsyncExtension) {
		return nil
	}
	if err := file.Sync(); !hasStatus(err, sftp.ErrSSHFxOpUnsupported) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// explain makes an error of the client fit to return. None matches io.EOF, which
// a reader's caller would take for the end of a whole file.
func (s *session) explain(err error) error {
	if err = s.Explain(err); errors.Is(err, io.EOF) {
		return errors.New(`the server answered "end of file" out of place`)
	}
	if hasStatus(err, sftp.ErrSSHFxOpUnsupported) {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

// isRefusal says whether err is the server's answer, so that nothing was changed.
func isRefusal(err error) bool {
	_, isStatus := errors.AsType[*sftp.StatusError](err)
	return isStatus || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

func hasStatus(err, code error) bool {
	status, ok := errors.AsType[*sftp.StatusError](err)
	return ok && errors.Is(status.FxCode(), code)
}
