package remote

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sync/semaphore"

	"github.com/caravan/caravan/component/sftp/internal/link"
)

// A channel carries one window, 2 MiB, in each round trip. So a large transfer
// over a long link is spread over further channels, its lanes. Only OpenSSH gets
// them: it is known to refuse a channel politely, and to keep handles apart.
const (
	window           = 2 << 20
	roundTripPerLane = 4 * time.Millisecond // one window in this time is about what a core can decrypt and store
	lanesPatience    = time.Second          // how long they may take to start, beyond their round trips
	narrowFor        = time.Hour            // after a server has shown that it does not bear them
)

// A lane is a further channel, shared by the large transfers of its connection.
type lane struct {
	*link.Channel
	readAhead *semaphore.Weighted
}

// A laneSet holds the lanes of a connection.
type laneSet struct {
	mu       sync.Mutex
	most     int
	open     []*lane
	starting chan struct{} // nil, or closed when those that are being opened have been
}

// width returns how many lanes a transfer could use, which is never just one.
// That leaves the first channel to other work, and one for [upload.WriteBack].
func (s *session) width() int {
	width := min(int(s.RoundTrip()/roundTripPerLane)+1, s.fs.limits.Channels-2)
	if width < 2 || !s.bearsLanes() {
		return 0
	}
	return width
}

func (s *session) bearsLanes() bool {
	return s.IsOpenSSH && time.Now().UnixNano() >= s.fs.narrowUntil.Load()
}

// distrustLanes keeps the next tries, also on later connections, to one channel.
func (s *session) distrustLanes(cause error) {
	s.fs.narrowUntil.Store(time.Now().Add(narrowFor).UnixNano())
	s.fs.logger.Warn("A transfer over several channels went wrong, so one is used for the next hour; maxChannels=1 never uses more", "error", cause)
}

// lanes returns as many as are wanted, or as the server gives in good time.
func (s *session) lanes(ctx context.Context, wanted int) []*lane {
	if starting := s.startLanes(wanted); starting != nil {
		select {
		case <-starting:
		case <-ctx.Done():
		case <-time.After(lanesPatience + 4*s.RoundTrip()):
			s.laneSet.mu.Lock()
			s.laneSet.most, s.laneSet.starting = 0, nil
			s.laneSet.mu.Unlock()
		}
	}
	s.laneSet.mu.Lock()
	defer s.laneSet.mu.Unlock()
	return slices.Clone(s.laneSet.open[:min(wanted, len(s.laneSet.open))])
}

// startLanes returns what to wait for, or nil if there will be no more lanes than there are.
func (s *session) startLanes(wanted int) <-chan struct{} {
	set := &s.laneSet
	set.mu.Lock()
	defer set.mu.Unlock()
	set.open = slices.DeleteFunc(set.open, (*lane).Lost)
	missing := min(wanted, set.most) - len(set.open)
	if missing <= 0 {
		return nil
	}
	if set.starting == nil {
		set.starting = make(chan struct{})
		go s.addLanes(missing, set.starting)
	}
	return set.starting
}

func (s *session) addLanes(count int, done chan<- struct{}) {
	defer close(done)
	set := &s.laneSet
	errs := inParallel(count, func(int) error {
		channel, err := s.OpenChannel()
		if err == nil {
			set.mu.Lock()
			defer set.mu.Unlock()
			set.open = append(set.open, &lane{channel, semaphore.NewWeighted(window)})
		}
		return err
	})
	if errs != nil {
		_, _ = s.Client.Getwd() // shows whether that was a refusal, or the end of the connection
		if s.Broke() {
			s.distrustLanes(s.Err())
		}
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.starting = nil; errs != nil {
		set.most = len(set.open)
	}
}

// inParallel makes calls that only wait for the server, and joins their errors.
func inParallel(count int, call func(i int) error) error {
	errs := make([]error, count)
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return errors.Join(errs...)
}

// A laneFile is one more handle of a file, on a lane.
type laneFile struct {
	*sftp.File
	lane *lane
}

// openOn opens a file on each lane that lets it. It takes only handles that
// are to spare, and they must be closed with [session.closeAll].
func (s *session) openOn(lanes []*lane, name string, flags int) []laneFile {
	files := make([]laneFile, len(lanes))
	_ = inParallel(len(lanes), func(i int) error {
		if !s.takeSpare() {
			return nil
		}
		file, err := lanes[i].Client.OpenFile(name, flags)
		if err != nil {
			s.freeSpare()
			return err
		}
		files[i] = laneFile{file, lanes[i]}
		return nil
	})
	return slices.DeleteFunc(files, func(f laneFile) bool { return f.File == nil })
}

func (s *session) takeSpare() bool {
	select {
	case s.downloads <- struct{}{}:
	default:
		return false
	}
	select {
	case s.handles <- struct{}{}:
		return true
	default:
		<-s.downloads
		return false
	}
}

func (s *session) freeSpare() {
	<-s.handles
	<-s.downloads
}

func (s *session) closeAll(files []laneFile) error {
	return inParallel(len(files), func(i int) error {
		defer s.freeSpare()
		return unlessLost(files[i].Close())
	})
}

// isLost says whether the error of a call on a lane is the end of that lane.
// Such an error must go no further, where it would pass for the connection's.
func isLost(err error) bool { return errors.Is(err, sftp.ErrSSHFxConnectionLost) }

func unlessLost(err error) error {
	if isLost(err) {
		return nil
	}
	return err
}
