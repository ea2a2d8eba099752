package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caravan/caravan/internal/sqldb"
)

const (
	largestGroup = 512

	// largestServerGroup keeps rows locked briefly although each statement is a round trip.
	largestServerGroup = 32

	// longestLockWait is how long a write waits for another process to finish its own.
	longestLockWait = 30 * time.Second
)

var errClosed = errors.New("the store is closed")

// An operation is one atomic write.
type operation struct {
	// run may be called again after a rollback, or after a commit that may have
	// worked. It returns ErrBusy or ErrLost only before it has written anything.
	run func(*session) error

	// key is the one that run locks. Without it, run may lock many, in order.
	key storedKey

	// onlyLeases is true if nothing is lost with the operation but leases.
	onlyLeases bool

	// patient is true if it is better to wait out a server's outage than to fail.
	patient bool

	// ifLocked, if set, is the answer when another transaction keeps the key locked.
	ifLocked error

	ctx     context.Context
	asked   time.Time
	result  chan error
	inDoubt bool // a commit with it went unanswered
}

// A writer makes all writes, in one or more lanes with a connection each. Those
// that arrive while all lanes are busy share the next commit, so a lone write
// waits for nothing and many cost one sync.
type writer struct {
	dialect Dialect
	connect func() (*session, error)
	gate    *sqldb.Gate // shared with the transactions of routes; nil on a server

	mu   sync.Mutex
	idle []*session // a stack, so that a second connection is made only when two are needed at once

	queue   chan *operation // unbuffered: what has not been taken can still be withdrawn
	closing chan struct{}
	running sync.WaitGroup
}

func startWriter(lanes int, connect func() (*session, error)) (*writer, error) {
	first, err := connect()
	if err != nil {
		return nil, err
	}
	w := &writer{dialect: first.dialect, connect: connect, idle: []*session{first}, queue: make(chan *operation), closing: make(chan struct{})}
	if w.dialect.Server == nil {
		w.gate = sqldb.NewGate()
	}
	for range lanes {
		w.running.Go(w.serve)
	}
	return w, nil
}

// submit tries an operation once. When that is in a transaction, submit waits
// for the outcome: a lease must not be taken unknown to its owner.
func (w *writer) submit(ctx context.Context, op *operation) error {
	op.ctx, op.asked, op.result = ctx, time.Now(), make(chan error, 1)
	select {
	case w.queue <- op:
		return <-op.result
	case <-ctx.Done():
		return ctx.Err()
	case <-w.closing:
		return errClosed
	}
}

func (w *writer) close() error {
	close(w.closing)
	w.running.Wait()
	return w.closeIdle()
}

func (w *writer) serve() {
	for {
		select {
		case first := <-w.queue:
			if !w.gate.EnterForState(w.closing) {
				first.result <- errClosed
				return
			}
			w.writeInLockOrder(w.joinedByWaiting(first))
			w.gate.Leave()
		case <-w.closing:
			return
		}
	}
}

func (w *writer) joinedByWaiting(first *operation) []*operation {
	group, largest := []*operation{first}, largestGroup
	if w.dialect.Server != nil {
		largest = largestServerGroup
	}
	for len(group) < largest {
		select {
		case next := <-w.queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// writeInLockOrder gives an operation on many keys a transaction of its own, where rows are locked.
func (w *writer) writeInLockOrder(group []*operation) {
	if w.dialect.Server != nil {
		slices.SortStableFunc(group, func(a, b *operation) int { return a.key.compare(b.key) })
		for ; len(group) > 0 && group[0].key.space == nil; group = group[1:] {
			w.write(group[:1])
		}
	}
	w.write(group)
}

// write answers every operation of the group.
func (w *writer) write(group []*operation) {
	tx, group := w.begin(group)
	if len(group) == 0 {
		return
	}
	results, err := runAndCommit(tx, group)
	if err == nil {
		w.giveBack(tx)
		for i, op := range group {
			op.result <- results[i]
		}
		return
	}

	w.abandon(tx, err)
	onServer, failedAt := w.dialect.Server != nil, len(results)
	switch {
	case onServer && failedAt == len(group):
		for i, op := range group {
			if results[i] == nil { // one that was refused has written nothing
				op.inDoubt, op.patient = true, true
			}
			op.result <- err
		}
	case onServer: // halving would wait for a lock, or for a silent server, again and again
		culprit := group[failedAt]
		if culprit.ifLocked != nil && !culprit.inDoubt && w.dialect.IsBusy(err) {
			err = culprit.ifLocked
		}
		culprit.result <- err
		w.write(slices.Delete(group, failedAt, failedAt+1))
	case len(group) == 1:
		group[0].result <- err
	default: // halving finds the culprit, and costs nothing when there is none, unlike savepoints
		w.write(group[:len(group)/2])
		w.write(group[len(group)/2:])
	}
}

// begin starts a transaction for the operations that it returns, if any, and
// answers the others.
func (w *writer) begin(group []*operation) (tx *session, _ []*operation) {
	for err := error(nil); ; {
		group = slices.DeleteFunc(group, func(op *operation) bool {
			reason := w.reasonToGiveUp(op, err)
			if reason != nil {
				op.result <- reason
			}
			return reason != nil
		})
		if len(group) == 0 {
			return nil, nil
		}
		if tx, err = w.tryBegin(group); err == nil {
			return tx, group
		}
	}
}

func (w *writer) tryBegin(group []*operation) (*session, error) {
	tx, err := w.take()
	if err != nil {
		return nil, err
	}
	switch err = tx.begin(slices.ContainsFunc(group, func(op *operation) bool { return !op.onlyLeases })); {
	case err == nil:
		return tx, nil
	case errors.Is(err, errLocked):
		w.giveBack(tx)
	default:
		w.abandon(tx, err)
	}
	return nil, err
}

func (w *writer) reasonToGiveUp(op *operation, lastTry error) error {
	select {
	case <-w.closing:
		return errClosed
	default:
	}
	switch {
	case lastTry == nil:
		return op.ctx.Err()
	case !errors.Is(lastTry, errLocked) || time.Since(op.asked) > longestLockWait:
		return lastTry
	case op.ctx.Err() != nil:
		return fmt.Errorf("%w: %w", errLocked, op.ctx.Err())
	}
	return nil
}

// runAndCommit returns the results of the operations before the one that failed, or of all.
func runAndCommit(tx *session, group []*operation) ([]error, error) {
	results := make([]error, 0, len(group))
	for _, op := range group {
		err := op.run(tx)
		if err != nil && !isRefusal(err) {
			return results, err
		}
		results = append(results, err)
	}
	return results, tx.exec(commit)
}
