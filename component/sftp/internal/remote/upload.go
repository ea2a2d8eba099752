package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/stop"
)

// lastPatience is how long a stalled server is waited for by an upload whose context has ended.
const lastPatience = time.Second

// Create implements [filesys.FS].
func (f *FS) Create(ctx context.Context, name string, mode filesys.Mode) (filesys.File, error) {
	u, err := change(ctx, f, func(s *session) (*upload, error) {
		file, err := s.create(ctx, name, mode)
		if err != nil {
			return nil, err
		}
		u := &upload{session: s, file: file, temporary: mode == filesys.Temporary, inSequence: mode == filesys.Append && !s.IsOpenSSH}
		u.patience, u.giveUp = context.WithCancelCause(context.Background())
		u.unwatch = func() bool { return false }
		if mode != filesys.Append { // a file for appending may serve many messages after the one that opened it
			u.unwatch = context.AfterFunc(ctx, func() { u.giveUpOnStall(stop.Interruption(ctx)) })
		}
		return u, nil
	}, func(u *upload) { _ = u.Close() })
	if err != nil {
		return nil, pathError("create", name, err)
	}
	return u, nil
}

func (s *session) create(ctx context.Context, name string, mode filesys.Mode) (file *sftp.File, err error) {
	flags := [...]int{filesys.Exclusive: os.O_EXCL, filesys.Temporary: os.O_EXCL, filesys.Truncate: os.O_TRUNC, filesys.Append: os.O_APPEND}
	open := func() error {
		file, err = s.open(ctx, name, os.O_WRONLY|os.O_CREATE|flags[mode])
		return err
	}
	if flags[mode] == os.O_EXCL {
		err = s.claim(ctx, name, open)
	} else {
		err = open()
	}
	if mode == filesys.Append && errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w (a server may ban appending, as ProFTPD does without AllowStoreRestart)", err)
	}
	// Some servers ignore the flag for appending, and write where they are told to.
	if err == nil && mode == filesys.Append && !s.IsOpenSSH {
		if _, err = file.Seek(0, io.SeekEnd); err != nil {
			_ = s.close(file)
		}
	}
	return file, err
}

// An upload feeds what is written to a sender, which does not wait for each answer.
type upload struct {
	session *session
	file    *sftp.File

	// A server that appends takes no notice of offsets, and one that works on
	// several requests at once could then swap them.
	inSequence bool

	temporary   bool // so it may be opened again, and written in any order
	noWriteBack atomic.Bool

	patience context.Context
	giveUp   context.CancelCauseFunc
	unwatch  func() bool

	sender *sender // nil when all writes have been answered
	err    error
}

type sender struct {
	feed    *io.PipeWriter
	done    chan struct{}
	err     error
	unwatch func() bool
}

func (u *upload) Write(p []byte) (int, error) {
	if u.err != nil || len(p) == 0 {
		return 0, u.err
	}
	if u.sender == nil {
		u.sender = u.startSender()
	}
	n, err := u.sender.feed.Write(p)
	if err != nil {
		u.flush()
	}
	return n, u.err
}

func (u *upload) startSender() *sender {
	content, feed := io.Pipe()
	s := &sender{feed: feed, done: make(chan struct{})}
	s.unwatch = context.AfterFunc(u.patience, func() { _ = content.Close() })
	go func() {
		s.err = u.send(content)
		close(s.done)
		_ = content.Close()
	}()
	return s
}

func (u *upload) send(content io.Reader) error {
	// What fits one request is not worth the buffer and the goroutines of the client's ways.
	buffer := buffers.Get().(*chunkBuffer)
	first := buffer[:u.session.ChunkSize()]
	n, err := readChunk(content, first)
	if err == nil && n < len(first) {
		_, err = u.file.Write(first[:n])
	}
	if err != nil || n < len(first) {
		buffers.Put(buffer)
		return err
	}
	content = io.MultiReader(bytes.NewReader(first), content)
	if u.temporary && u.session.width() > 0 {
		return u.sendWide(content)
	}
	return u.sendInOrder(content)
}

// readChunk fills p, unless the content ends first.
func readChunk(content io.Reader, p []byte) (int, error) {
	n, err := io.ReadFull(content, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, nil
	}
	return n, err
}

func (u *upload) sendInOrder(content io.Reader) error {
	chunkSize := u.session.ChunkSize()
	if !u.inSequence {
		_, err := u.file.ReadFromWithConcurrency(content, window/chunkSize)
		return err
	}
	// The file's own ReadFrom is hidden: it takes a write answered with "end of file" for success.
	chunks := bufio.NewWriterSize(struct{ io.Writer }{u.file}, chunkSize)
	if _, err := chunks.ReadFrom(content); err != nil {
		return err
	}
	return chunks.Flush()
}

// flush waits until every write has been answered.
func (u *upload) flush() {
	if s := u.sender; s != nil {
		u.sender = nil
		s.unwatch()
		_ = s.feed.Close()
		u.step("write", func(*session) error {
			<-s.done
			return s.err
		})
	}
}

// step makes a call and keeps the upload's first error: after one, the file may have holes.
func (u *upload) step(op string, call func(*session) error) {
	_, err := await(u.patience, u.session, withoutResult(call), nil)
	if u.err == nil {
		u.err = pathError(op, u.file.Name(), err)
	}
}

func (u *upload) Sync() error {
	if u.flush(); u.err == nil {
		u.step("sync", func(s *session) error { return s.sync(u.file) })
	}
	return u.err
}

func (u *upload) Close() error {
	if errors.Is(u.err, fs.ErrClosed) {
		return u.err
	}
	u.flush()
	u.step("close", func(s *session) error { return s.close(u.file) })
	u.unwatch()
	u.giveUp(nil)
	err := u.err
	u.err = pathError("write", u.file.Name(), fs.ErrClosed)
	return err
}

// giveUpOnStall lets the file outlive its context only while the server keeps
// answering, so that a dead link does not hold up a stop.
func (u *upload) giveUpOnStall(cause error) {
	for u.session.Stalled() < lastPatience && u.session.Err() == nil {
		if stop.Sleep(u.patience, lastPatience/4) != nil {
			return
		}
	}
	u.giveUp(cause)
}
