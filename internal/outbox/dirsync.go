package outbox

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/caravan/caravan/internal/filesys"
)

// dirSyncs lets all who have changed a directory share one sync of it.
type dirSyncs struct {
	fs filesys.FS

	mu     sync.Mutex
	latest map[string]*dirSync // only those that have not ended
}

// A dirSync is one sync of one directory. All who flush it get its result.
type dirSync struct {
	syncs   *dirSyncs
	dir     string
	turn    *sync.Mutex // held by the directory's running sync, while the next gathers changes
	started bool        // guarded by syncs.mu

	// Guarded by turn.
	ended bool
	err   error
}

// next returns a sync that covers every change made to dir so far.
func (d *dirSyncs) next(dir string) *dirSync {
	d.mu.Lock()
	defer d.mu.Unlock()
	latest := d.latest[dir]
	if latest != nil && !latest.started {
		return latest
	}
	next := &dirSync{syncs: d, dir: dir, turn: new(sync.Mutex)}
	if latest != nil {
		next.turn = latest.turn
	}
	d.latest[dir] = next
	return next
}

// Flush implements [caravan.Flusher].
func (s *dirSync) Flush(ctx context.Context) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.ended {
		return s.err
	}
	d := s.syncs
	d.mu.Lock()
	s.started = true
	d.mu.Unlock()

	s.err = syncDir(ctx, d.fs, s.dir)
	s.ended = s.err == nil || ctx.Err() == nil // one unit's interruption must not fail the others

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest[s.dir] == s {
		delete(d.latest, s.dir)
	}
	return s.err
}

func syncDir(ctx context.Context, fsys filesys.FS, dir string) error {
	err := fsys.SyncDir(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a partner has collected the whole directory
	}
	return err
}
