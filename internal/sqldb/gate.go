package sqldb

import (
	"context"
	"sync"
	"time"
)

// Other processes get SQLite's lock only by trying at the right moment, so routes
// leave it alone now and then, for longer than those wait between two tries.
const (
	restEvery = 250 * time.Millisecond
	restFor   = 7 * time.Millisecond
)

// A Gate has one process's writers take turns at a database that allows only
// one, and tells the holder when others wait. A nil Gate is always open.
type Gate struct {
	seat chan struct{}

	mu            sync.Mutex
	state, routes int             // how many are waiting
	holder        chan<- struct{} // may be nil
	left, rested  time.Time
}

// NewGate returns a gate that nobody holds.
func NewGate() *Gate { return &Gate{seat: make(chan struct{}, 1)} }

// EnterForState waits for the turn of a write by the state. It reports false if
// giveUp is closed first.
func (g *Gate) EnterForState(giveUp <-chan struct{}) bool {
	return g == nil || g.enter(giveUp, &g.state, nil)
}

// Enter waits for the turn of a route's statements. Until Leave, wanted gets a
// signal when somebody begins to wait.
func (g *Gate) Enter(ctx context.Context, wanted chan<- struct{}) error {
	if g == nil {
		return nil
	}
	if !g.enter(ctx.Done(), &g.routes, wanted) {
		return ctx.Err()
	}
	if time.Since(g.rested) > restEvery { // the seat guards both times
		time.Sleep(restFor - time.Since(g.left))
		g.rested = time.Now()
	}
	return nil
}

func (g *Gate) enter(giveUp <-chan struct{}, waiting *int, wanted chan<- struct{}) (entered bool) {
	g.mu.Lock()
	*waiting++
	g.signal()
	g.mu.Unlock()

	select {
	case g.seat <- struct{}{}:
		entered = true
	case <-giveUp:
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	*waiting--
	if entered {
		g.holder = wanted
		g.signal()
	}
	return entered
}

func (g *Gate) signal() {
	if g.state+g.routes > 0 {
		select {
		case g.holder <- struct{}{}:
		default:
		}
	}
}

// Waiting reports who wants the gate.
func (g *Gate) Waiting() (state, routes bool) {
	if g == nil {
		return false, false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.state > 0, g.routes > 0
}

// Leave ends a turn.
func (g *Gate) Leave() {
	if g == nil {
		return
	}
	g.mu.Lock()
	g.holder, g.left = nil, time.Now()
	g.mu.Unlock()
	<-g.seat
}
