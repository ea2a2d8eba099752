package inbox

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/turn"
)

const (
	mostInFlight  = 512      // files, from their claim until they are put away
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
	turns *turn.Line
	room  *semaphore.Weighted
	share int64 // of the room, for one file at most

	window   atomic.Int64 // how many may wait for their turn
	inFlight atomic.Int64
}

// A ticket is one file's place in a line. It is for one goroutine.
type ticket struct {
	*turn.Turn
	line   *line
	weight int64
	joined time.Time
	behind int // how many had to be called before it was
}

func newLine(seats int) *line {
	// The share leaves room for a large file in each seat, and for one more.
	l := &line{turns: turn.NewLine(seats), room: semaphore.NewWeighted(bytesInFlight), share: bytesInFlight / int64(seats+1)}
	l.window.Store(firstWindow)
	return l
}

// join waits until there is room for a file of the given size. It is for one
// goroutine, whose order of calls is the order of the line.
func (l *line) join(ctx context.Context, size int64) (*ticket, error) {
	weight := min(max(size, bytesInFlight/mostInFlight), l.share)
	if err := l.room.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	for int64(l.turns.Waiting()) >= l.window.Load() {
		select {
		case <-l.turns.Moved():
		case <-ctx.Done():
			l.room.Release(weight)
			return nil, ctx.Err()
		}
	}
	t := &ticket{Turn: l.turns.Join(), line: l, weight: weight, joined: time.Now()}
	t.behind = l.turns.Waiting()
	l.inFlight.Add(1)
	return t, nil
}

// pace is that of a sync behind the steps.
func (l *line) pace() filesys.Pace { return l.inFlight.Load() > 1 }

// sit notes that the file, ready since the given time, has got its turn.
func (t *ticket) sit(ready time.Time) {
	window := &t.line.window
	if time.Since(ready) < shortWait {
		window.Store(min(window.Load()+1, mostInFlight))
		return
	}
	inTime := time.Duration(t.behind) * (ready.Sub(t.joined) + shortWait) / time.Since(t.joined)
	window.Store(max(int64(inTime), 1))
}

// end frees the ticket's room, once its file has been put away.
func (t *ticket) end() {
	t.Leave()
	t.line.inFlight.Add(-1)
	t.line.room.Release(t.weight)
}
