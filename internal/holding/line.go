package holding

import (
	"context"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/stop"
)

const (
	// New members wait while more than this many are in line, in more than a few groups.
	longestLine = 50_000
	fewGroups   = 4

	// removeWithin is how long the removal of a group waits to share a write.
	removeWithin = 30 * time.Millisecond
)

var afterFailure = backoff.Policy{First: time.Second, Multiplier: 2, Max: 5 * time.Minute}

// A line is the groups that are complete.
type line struct {
	ready   *btree.BTreeG[*group]
	members int // of those that are ready
	failed  *btree.BTreeG[*group]
	blocked bool // by one that has failed
	running int
	moved   chan struct{} // made by the first that waits for room
}

func (n *line) join(g *group) {
	n.ready.Set(g)
	n.members += len(g.members)
}

func (n *line) isLong() bool {
	return n.members > longestLine && n.ready.Len() > fewGroups && !n.blocked
}

// retry puts the failed groups back in line that are due by then.
func (l *ledger) retry(by int64) {
	n := &l.line
	for g, ok := n.failed.Min(); ok && g.due <= by; g, ok = n.failed.Min() {
		n.failed.Delete(g)
		n.join(g)
		n.blocked = n.blocked && !l.blocks(g)
	}
}

func (l *ledger) blocks(g *group) bool { return l.InOrder && !strings.HasPrefix(g.by, refusedPrefix) }

// startable is how many more groups could run now.
func (l *ledger) startable() int {
	if l.line.blocked {
		return 0
	}
	return min(l.line.ready.Len(), l.Workers-l.line.running)
}

// runningKey marks the work of a group, which must not wait for others to run.
type runningKey struct{}

// awaitRoom slows a source down to the pace of the block. It does not wait for
// ever, as the block may be waiting for something that the caller has.
func (l *ledger) awaitRoom(ctx context.Context) {
	l.mu.Lock()
	if !l.line.isLong() || !l.serving.Load() || ctx.Value(runningKey{}) != nil {
		l.mu.Unlock()
		return
	}
	if l.line.moved == nil {
		l.line.moved = make(chan struct{})
	}
	moved := l.line.moved
	l.mu.Unlock()
	select {
	case <-moved:
	case <-time.After(time.Second):
	case <-stop.Signal(ctx):
	case <-ctx.Done():
	}
}

// drain runs groups until none can be started, and reports whether there was any.
func (l *ledger) drain(ctx context.Context) (worked bool) {
	work, cancel := context.WithCancelCause(context.WithValue(ctx, runningKey{}, true))
	defer cancel(nil)
	claimed := l.claim.Context()
	defer context.AfterFunc(claimed, func() { cancel(context.Cause(claimed)) })()

	for work.Err() == nil && l.broken() == nil {
		g, stored := l.take()
		if g == nil {
			break
		}
		worked = true
		if err := l.run(work, g, stored); err != nil && work.Err() == nil {
			l.Trouble(ctx, err)
		}
	}
	return worked
}

func (l *ledger) take() (_ *group, stored bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.startable() <= 0 {
		return nil, false
	}
	n := &l.line
	g, _ := n.ready.PopMin()
	n.members -= len(g.members)
	n.running++
	if g.ticket <= l.inherited { // any owner may have started it
		g.mayHaveNotes.Store(true)
	}
	if n.moved != nil {
		close(n.moved)
		n.moved = nil
	}
	return g, g.ticket <= l.writtenSerial
}

func (l *ledger) run(ctx context.Context, g *group, stored bool) error {
	if !stored {
		if err := l.Flush(ctx); err != nil {
			l.putBack(g)
			return err
		}
	}
	complete := &Group{l, g}
	if !l.Run(ctx, complete) {
		l.putBack(g)
		return nil
	}
	journal := complete.journal()
	notes, err := journal.List(context.WithoutCancel(ctx), "")

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, note := range notes {
		l.write(journal.prefix()+note.Name, nil)
	}
	l.census.remove(g.number)
	l.dropEntries(g)
	l.header.Groups--
	l.line.running--
	if l.soon == nil {
		l.soon = time.AfterFunc(removeWithin, func() { _ = l.Flush(ctx) }) // a failure stays with the ledger
	}
	return err
}

func (l *ledger) putBack(g *group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	g.failures++
	g.due = time.Now().Add(afterFailure.Wait(int(g.failures))).UnixNano()
	l.line.running--
	l.line.failed.Set(g)
	l.line.blocked = l.line.blocked || l.blocks(g)
	l.rouse()
}
