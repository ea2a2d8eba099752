package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/pkg/sftp"
)

// Rename implements [filesys.FS].
func (f *FS) Rename(ctx context.Context, from, to string) error {
	return f.move(ctx, from, to, func(s *session) error {
		// OpenSSH refuses to replace. Others may do so without a word.
		if !s.IsOpenSSH {
			if err := s.checkVacant(from, to); err != nil {
				return err
			}
		}
		return s.claim(ctx, to, func() error { return s.Client.Rename(from, to) })
	})
}

// Replace implements [filesys.FS].
func (f *FS) Replace(ctx context.Context, from, to string) error {
	return f.move(ctx, from, to, func(s *session) error {
		if s.has(posixRenameExtension) {
			if err := s.Client.PosixRename(from, to); !hasStatus(err, sftp.ErrSSHFxOpUnsupported) {
				return err
			}
		}
		err := s.claim(ctx, to, func() error { return s.Client.Rename(from, to) })
		if errors.Is(err, fs.ErrExist) {
			return s.replaceInSteps(from, to)
		}
		return err
	})
}

// Remove implements [filesys.FS].
func (f *FS) Remove(ctx context.Context, name string) error {
	return pathError("remove", name, f.once(ctx, func(s *session) error {
		f.names.drain(name)
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.Client.Remove(name)
	}))
}

func (f *FS) move(ctx context.Context, from, to string, rename func(*session) error) error {
	err := f.once(ctx, func(s *session) error {
		f.names.drain(from)
		place := f.names.join(to)
		defer place.leave()
		place.wait()
		if err := ctx.Err(); err != nil {
			return err
		}
		return rename(s)
	})
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// checkVacant returns nil only if it is sure that nothing is at to.
func (s *session) checkVacant(from, to string) error {
	_, err := s.Client.Stat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case isRefusal(err):
		return fmt.Errorf("the server does not say whether the name is free (fileExist=Override does not ask): %w", err)
	case err != nil:
		return err
	}
	if _, err := s.Client.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fs.ErrExist
}

// claim runs a request that needs name to be free, and returns fs.ErrExist if
// that is why it was refused. Version 3 of the protocol has no code for it:
// OpenSSH says "failure", and others "permission denied" or a code of their own.
func (s *session) claim(ctx context.Context, name string, request func() error) (err error) {
	// The name may be freed between the refusal and the look. A refused request is safe to repeat.
	for range 3 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err = request(); !isRefusal(err) || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		switch _, statErr := s.Client.Lstat(name); {
		case statErr == nil:
			return fs.ErrExist
		case !isRefusal(statErr):
			return statErr
		case errors.Is(err, fs.ErrPermission):
			return err
		}
	}
	return err
}

// replaceInSteps keeps the old file until the new one has its name.
func (s *session) replaceInSteps(from, to string) error {
	if info, err := s.Client.Stat(to); err == nil && info.IsDir() {
		return errors.New("a directory has that name")
	}
	aside := path.Join(path.Dir(to), ".replaced-"+rand.Text())
	if err := s.Client.Rename(to, aside); err != nil {
		return err
	}
	if err := s.Client.Rename(from, to); err != nil {
		if !isRefusal(err) || s.Client.Rename(aside, to) != nil {
			return fmt.Errorf("the former file is now %s: %w", aside, s.explain(err))
		}
		return err
	}
	_ = s.Client.Remove(aside) // the move has been made, and must not be reported as failed
	return nil
}

// A nameQueue orders our own work on each path. It keeps two renames from both
// finding a name free, and a move from overtaking the close of a download, which
// servers on Windows would refuse.
type nameQueue struct {
	mu   sync.Mutex
	last map[string]*place
}

type place struct {
	queue *nameQueue
	name  string
	ahead <-chan struct{} // nil for the first
	left  chan struct{}
}

func (q *nameQueue) join(name string) *place {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := &place{queue: q, name: name, left: make(chan struct{})}
	if last := q.last[name]; last != nil {
		p.ahead = last.left
	} else if q.last == nil {
		q.last = map[string]*place{}
	}
	q.last[name] = p
	return p
}

// drain waits for the work that has been begun on name.
func (q *nameQueue) drain(name string) { q.join(name).leave() }

func (p *place) wait() {
	if p.ahead != nil {
		<-p.ahead
	}
}

func (p *place) leave() {
	p.wait()
	p.queue.mu.Lock()
	defer p.queue.mu.Unlock()
	if p.queue.last[p.name] == p {
		delete(p.queue.last, p.name)
	}
	close(p.left)
}
