package filesys

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A sync writes each block of the directory that has changed, so small groups cost
	// nearly as much for each file as none. One that nobody is in a hurry for gathers
	// changes for this long.
	gatherTime = 5 * time.Millisecond

	enoughFiles = 64 // end the gathering early
)

// A Pace says whether a sync may wait for others to share it.
type Pace bool

// The paces.
const (
	AtOnce    Pace = false
	Unhurried Pace = true // more changes are coming, and nothing stands still meanwhile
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
	syncs *DirSyncs
	dir   string
	turn  chan struct{} // held by the directory's running sync, while the next gathers changes
	ended chan struct{}
	due   *time.Timer // nil unless it was made to wait

	prompted atomic.Bool // by Start

	// Guarded by syncs.mu.
	started bool
	files   []File

	// Guarded by turn until it has ended.
	filesSynced bool
	filesErr    error
	err         error
}

// Next returns a sync that covers every change made to dir so far.
func (d *DirSyncs) Next(dir string, pace Pace) *DirSync { return d.join(dir, pace, nil) }

// SyncNew makes a file in dir durable, with its name.
func (d *DirSyncs) SyncNew(ctx context.Context, dir string, pace Pace, file File) error {
	if pace == AtOnce && d.idle(dir) {
		// In this order, a file system with a journal commits it once.
		if err := file.Sync(); err != nil {
			return err
		}
		return d.Next(dir, pace).Flush(ctx)
	}
	s := d.join(dir, pace, file)
	switch err := s.Flush(ctx); {
	case err != nil:
		return err
	case s.filesSynced:
		return s.filesErr
	}
	return file.Sync()
}

func (d *DirSyncs) idle(dir string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.latest[dir] == nil
}

func (d *DirSyncs) join(dir string, pace Pace, file File) *DirSync {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.latest[dir]
	if running := s; s == nil || s.started {
		s = &DirSync{syncs: d, dir: dir, ended: make(chan struct{})}
		if running == nil {
			s.turn = make(chan struct{}, 1)
		} else {
			s.turn = running.turn
		}
		if pace == Unhurried {
			s.due = time.NewTimer(gatherTime)
		}
		d.latest[dir] = s
	}
	if file != nil {
		s.files = append(s.files, file)
	}
	if s.due != nil && (pace == AtOnce || len(s.files) == enoughFiles) {
		s.due.Reset(0)
	}
	return s
}

// Start has the sync made beside the caller, who must flush it all the same.
func (s *DirSync) Start(ctx context.Context) {
	if !s.prompted.Swap(true) {
		go func() { _ = s.Flush(ctx) }()
	}
}

// Flush makes the sync, or waits for whoever is making it.
func (s *DirSync) Flush(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-s.ended:
	}
	select {
	case <-s.ended:
		return s.err
	default:
	}

	d := s.syncs
	if files := s.begin(); len(files) > 0 {
		if bulk, ok := d.fs.(BulkSyncer); ok {
			s.filesSynced, s.filesErr = bulk.SyncFiles(files)
		}
	}
	err := d.fs.SyncDir(ctx, s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // a partner has collected the whole directory
	}
	if err == nil || ctx.Err() == nil { // one unit's interruption must not fail the others
		s.err = err
		close(s.ended)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest[s.dir] == s {
		delete(d.latest, s.dir)
	}
	return err
}

// begin needs the turn. Only its first call returns the files, whose owners are all waiting then.
func (s *DirSync) begin() (files []File) {
	if s.due != nil && !s.started {
		<-s.due.C
	}
	s.syncs.mu.Lock()
	defer s.syncs.mu.Unlock()
	files, s.files, s.started = s.files, nil, true
	return files
}
