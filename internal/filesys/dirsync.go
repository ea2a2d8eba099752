package filesys

import (
	"context"
	"errors"
	"io/fs"
	"sync"
)

// DirSyncs lets all who have changed a directory share one sync of it.
type DirSyncs struct {
	fs FS

	mu     sync.Mutex
	latest map[string]*DirSync // only those that have not ended
}

// NewDirSyncs returns the shared syncs of fsys.
func NewDirSyncs(fsys FS) *DirSyncs { return &DirSyncs{fs: fsys, latest: map[string]*DirSync{}} }

// A DirSync is one sync of one directory. All who flush it get its result.
type DirSync struct {
	syncs   *DirSyncs
	dir     string
	turn    chan struct{} // held by the directory's running sync, while the next gathers changes
	started bool          // guarded by syncs.mu

	// Guarded by turn.
	ended bool
	err   error
}

// Next returns a sync that covers every change made to dir so far.
func (d *DirSyncs) Next(dir string) *DirSync {
	d.mu.Lock()
	defer d.mu.Unlock()
	latest := d.latest[dir]
	if latest != nil && !latest.started {
		return latest
	}
	next := &DirSync{syncs: d, dir: dir, turn: make(chan struct{}, 1)}
	if latest != nil {
		next.turn = latest.turn
	}
	d.latest[dir] = next
	return next
}

// Flush makes the sync, or waits for whoever is making it.
func (s *DirSync) Flush(ctx context.Context) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.ended {
		return s.err
	}
	d := s.syncs
	d.mu.Lock()
	s.started = true
	d.mu.Unlock()

	if s.err = d.fs.SyncDir(ctx, s.dir); errors.Is(s.err, fs.ErrNotExist) {
		s.err = nil // a partner has collected the whole directory
	}
	s.ended = s.err == nil || ctx.Err() == nil // one unit's interruption must not fail the others

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest[s.dir] == s {
		delete(d.latest, s.dir)
	}
	return s.err
}
