package inbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	mostInFlight  = 256      // files, from their claim until they are put away
	bytesInFlight = 32 << 20 // and their bytes, each file counting for no more than its share
	firstWindow   = 32
	shortWait     = recheckEvery * 3 / 4 // so that most files need no second look
)

// A line lets files into the route's steps in order, and bounds the work that
// goes on ahead of the steps and behind them.
//
// How far it reads ahead follows the route's speed. The window grows while files
// get their turn soon after they were read. When one waits longer, the window
// shrinks to the size at which it would not have.
type line struct {
	seats int
	room  *semaphore.Weighted
	moved chan struct{} // tells join that a ticket has left

	mu      sync.Mutex
	tickets []*ticket // the first few have a seat
	window  int       // how many may wait behind those
}

// A ticket is one file's place in a line. It is for one goroutine.
type ticket struct {
	line   *line
	seated chan struct{} // closed when it is the file's turn
	weight int64
	joined time.Time
	behind int // how many had to leave before its turn
}

func newLine(seats int) *line {
	return &line{seats: seats, room: semaphore.NewWeighted(bytesInFlight), moved: make(chan struct{}, 1), window: firstWindow}
}

// join waits until there is room for a file of the given size. It is for one
// goroutine, whose order of calls is the order of the line.
func (l *line) join(ctx context.Context, size int64) (*ticket, error) {
	// The share leaves room for a large file in each seat, and for one more.
	t := &ticket{line: l, seated: make(chan struct{})}
	t.weight = min(max(size, bytesInFlight/mostInFlight), bytesInFlight/int64(l.seats+1))
	if err := l.room.Acquire(ctx, t.weight); err != nil {
		return nil, err
	}
	for !l.admit(t) {
		select {
		case <-l.moved:
		case <-ctx.Done():
			l.room.Release(t.weight)
			return nil, ctx.Err()
		}
	}
	return t, nil
}

func (l *line) admit(t *ticket) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tickets) >= l.seats+l.window {
		return false
	}
	l.tickets = append(l.tickets, t)
	if t.joined, t.behind = time.Now(), len(l.tickets)-l.seats; t.behind <= 0 {
		close(t.seated)
	}
	return true
}

// sit notes that the file, ready since the given time, has got its turn.
func (t *ticket) sit(ready time.Time) {
	l := t.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(ready) < shortWait {
		l.window = min(l.window+1, mostInFlight)
		return
	}
	inTime := time.Duration(t.behind) * (ready.Sub(t.joined) + shortWait) / time.Since(t.joined)
	l.window = max(int(inTime), 1)
}

// leave gives up the ticket's seat or its place in the line, if it still has one.
func (t *ticket) leave() {
	l := t.line
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.Index(l.tickets, t)
	if at < 0 {
		return
	}
	l.tickets = slices.Delete(l.tickets, at, at+1)
	if at < l.seats && len(l.tickets) >= l.seats {
		close(l.tickets[l.seats-1].seated)
	}
	select {
	case l.moved <- struct{}{}:
	default:
	}
}

// end frees the ticket's room, once its file has been put away.
func (t *ticket) end() {
	t.leave()
	t.line.room.Release(t.weight)
}
