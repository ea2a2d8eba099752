package inbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/filesys"
)

const (
	shortestPause = 10 * time.Millisecond
	eventSilence  = 50 * time.Millisecond // lets a burst of changes end before the poll that it brings forward
	longestBurst  = time.Second
	extraRounds   = 3 // quiet periods that a single run adds for a file that keeps changing
)

var (
	troubleBackoff = backoff.Policy{First: time.Second, Multiplier: 2, Max: time.Minute, Jitter: 0.1}
	failureBackoff = backoff.Policy{First: time.Second, Multiplier: 2, Max: 10 * time.Minute, Jitter: 0.1}

	errStopped = errors.New("the route is stopping")
)

// A Watcher tells of changes in directories. It may miss any of them, and deals
// with its own faults: only a listing is believed.
type Watcher interface {
	// Watch is called before each listing of a directory.
	Watch(dir string)

	// Changed is ready when something has appeared or been written.
	Changed() <-chan struct{}

	Close()
}

// A session is one call of Consume.
type session struct {
	*consumer
	intake   component.Intake
	stopping context.Context // ends when no new input may be started
	watcher  Watcher
	line     *line
	dirs     directories
	keysHeld keyLocks

	files      map[string]*file // nil until the records have been loaded
	loading    *errgroup.Group  // of those, beside the first listing
	missing    []*file          // not listed by this poll, and untidy
	holdUp     holdUp
	oldMarkers map[string]bool // listed by the first poll
	polls      int

	askedRounds  int // polls that may yet be made off schedule, one quiet period apart
	askedRoundAt time.Time
	parked       int
	parkedAt     time.Time
}

func newSession(c *consumer, intake component.Intake) *session {
	return &session{consumer: c, intake: intake, line: newLine(c.options.concurrency), dirs: directories{fsys: c.folder.FS, syncs: filesys.NewDirSyncs(c.folder.FS)}}
}

func (s *session) watchForStop(ctx context.Context) (end func()) {
	stopping, cancel := context.WithCancel(ctx)
	s.stopping = stopping
	var watching sync.WaitGroup
	watching.Go(func() {
		select {
		case <-s.intake.Stopping():
			cancel()
		case <-stopping.Done():
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (s *session) stopped() bool {
	select {
	case <-s.intake.Stopping():
		return true
	default:
		return s.stopping.Err() != nil
	}
}

func (s *session) pollUntilStopped(ctx context.Context) {
	if s.options.NewWatcher != nil && !s.options.repeats() {
		s.watcher = s.options.NewWatcher()
		defer s.watcher.Close()
	}
	s.pause(s.options.initialDelay, nil, 0)
	for failures := 0; !s.stopped(); {
		if s.awaitSchedule(); s.stopped() {
			return
		}
		outcome, err := s.poll(ctx)
		s.noteAskedRound(outcome.listedAt)
		wait := s.options.delay
		var changed <-chan struct{}
		if err != nil {
			failures++
			wait = max(wait, troubleBackoff.Wait(failures))
		} else if failures = 0; s.watcher != nil && !outcome.limited {
			changed = s.watcher.Changed()
		}

		rest := 4 * outcome.scanTook // polls that come early must not keep a processor busy
		if !outcome.listedAt.IsZero() && !outcome.limited && s.options.quiet() > 0 {
			for _, f := range s.unready(outcome.listedAt) {
				if f.readyAt.After(outcome.listedAt) {
					wait = min(wait, max(time.Until(f.readyAt), rest))
				}
			}
		}
		s.pause(max(wait, shortestPause), changed, max(rest, eventSilence))
	}
}

// drain gives each file that is waiting one turn.
func (s *session) drain(ctx context.Context) {
	for round := 0; !s.stopped(); round++ {
		outcome, _ := s.poll(ctx)
		if outcome.listedAt.IsZero() {
			return
		}
		unready := s.unready(outcome.listedAt)
		if len(unready) == 0 || round > extraRounds {
			s.giveUpOn(ctx, unready)
			s.reportHoldUp()
			return
		}
		last := slices.MaxFunc(unready, func(a, b *file) int { return a.readyAt.Compare(b.readyAt) })
		s.pause(time.Until(last.readyAt), nil, 0)
	}
}

func (s *session) giveUpOn(ctx context.Context, unready []*file) {
	for _, f := range unready {
		if f.blocker != nil && !errors.Is(f.blocker, errChanged) {
			s.trouble(f.name, f.blocker)
		} else {
			s.logger.WarnContext(ctx, "A file is still being written, and is left for the next run", "folder", s.folder.Address, "name", f.name)
		}
	}
}

// pause waits for d, the stop or an operator's call for a poll. A change ends it sooner, once no other has
// followed for the given silence.
func (s *session) pause(d time.Duration, changed <-chan struct{}, silence time.Duration) {
	if d <= 0 {
		return
	}
	end := time.Now().Add(d)
	timer := time.NewTimer(d)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			return
		case <-s.stopping.Done():
			return
		case <-s.intake.PollAsked():
			s.heedPollAsked()
			return
		case <-changed:
			left := min(time.Until(end), max(longestBurst, silence))
			end = time.Now().Add(left)
			timer.Reset(min(left, silence))
		}
	}
}

type pollOutcome struct {
	listedAt time.Time // zero if the folder could not be listed
	scanTook time.Duration
	limited  bool // by maxMessagesPerPoll
}

// poll lists the folder and returns when it has dealt with what was ready. It
// has reported the error that it returns.
func (s *session) poll(ctx context.Context) (pollOutcome, error) {
	// With many files, reading their records takes longer than listing them.
	if s.loading = new(errgroup.Group); s.files == nil {
		s.loading.Go(func() error { return s.load(s.stopping) })
	}
	began := time.Now()
	found, err := s.scan(s.stopping)
	scanTook := time.Since(began)
	if err = cmp.Or(s.loading.Wait(), err); err != nil {
		return pollOutcome{}, s.concludePoll(err)
	}
	err = s.concludePoll(errors.Join(found.gaps...))

	// A stamp is known to have lasted from the end of one listing to the start of another.
	now := time.Now()
	s.track(found, now)
	s.heedAmendments()
	s.countParked(s.stopping)
	s.reportBacklog(began)
	defer s.reportBacklog(began)
	outcome := pollOutcome{listedAt: began, scanTook: scanTook}
	if s.options.quiet() == 0 {
		outcome.listedAt = now
	}
	work := s.plan(ctx, outcome.listedAt)

	// Chores come first, as they confirm keys that make other files duplicates.
	s.deliverAll(ctx, work.chores)
	switch {
	case !s.options.strictOrder:
		outcome.limited = s.deliverWithinLimit(ctx, work.ready)
	case len(found.gaps) == 0: // a gap could hide an earlier file
		outcome.limited = s.deliverInOrder(ctx, work.ready)
	}
	return outcome, err
}

func (s *session) concludePoll(err error) error {
	if err == nil {
		s.recovered("")
	} else if !s.stopped() {
		s.trouble("", err)
	}
	return err
}

// deliverWithinLimit reports whether maxMessagesPerPoll left files waiting. A
// file that never reaches the route makes room for the next.
func (s *session) deliverWithinLimit(ctx context.Context, files []*file) bool {
	room := s.options.maxMessages
	if room == 0 {
		room = len(files)
	}
	for room > 0 && len(files) > 0 && !s.stopped() {
		batch := files[:min(room, len(files))]
		files = files[len(batch):]
		if delivered := s.deliverAll(ctx, batch); !s.intake.Once() {
			room -= delivered
		}
	}
	return len(files) > 0
}

func (s *session) trouble(subject string, err error) {
	s.ailing.Store(subject, nil)
	s.intake.Trouble(subject, err)
}

func (s *session) recovered(subject string) {
	if _, wasAiling := s.ailing.LoadAndDelete(subject); wasAiling {
		s.intake.Recovered(subject)
	}
}
