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

	// mostServerSets keeps rows locked briefly although each statement is a round trip.
	mostServerSets = 32

	// longestLockWait is how long a write waits for another process to finish its own.
	longestLockWait = 30 * time.Second
)

var errClosed = errors.New("the store is closed")

// An operation is one atomic write.
type operation struct {
	// run may be called again after a rollback, or after a commit that may have
	// worked. It returns ErrBusy or ErrLost only before it has written anything.
	run func(*session) error

	// A bid or an edit stands in place of run, and shares its statements with others: see [set].
	bid  *bid
	edit *edit

	// key is the one that the operation locks. Without it, run may lock many, in order.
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
	refusal error // of the latest try
	apart   bool  // it was in a set that failed, so it joins no other
	inDoubt bool  // a commit with it went unanswered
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

	queue   queue
	closing chan struct{}
	running sync.WaitGroup
}

func startWriter(lanes int, connect func() (*session, error)) (*writer, error) {
	first, err := connect()
	if err != nil {
		return nil, err
	}
	w := &writer{
		dialect: first.dialect, connect: connect, idle: []*session{first}, queue: queue{filled: make(chan struct{}, 1)},
		closing: make(chan struct{}),
	}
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
	if !w.queue.add(op) {
		return errClosed
	}
	select {
	case err := <-op.result:
		return err
	case <-ctx.Done():
		if w.queue.withdraw(op) {
			return ctx.Err()
		}
		return <-op.result
	}
}

func (w *writer) close() error {
	close(w.closing)
	for _, op := range w.queue.close() {
		op.result <- errClosed
	}
	w.running.Wait()
	return w.closeIdle()
}

func (w *writer) serve() {
	for {
		select {
		case <-w.queue.filled:
			if !w.gate.EnterForState(w.closing) {
				return
			}
			w.writeInLockOrder(w.queue.takeGroup())
			w.gate.Leave()
		case <-w.closing:
			return
		}
	}
}

// writeInLockOrder divides a group where rows are locked. A transaction there has
// one operation on many keys, or else sets of one kind, whose keys are in order.
func (w *writer) writeInLockOrder(group []*operation) {
	slices.SortStableFunc(group, inSetOrder)
	for w.dialect.Server != nil && len(group) > 0 {
		n := len(firstSet(group))
		for sets := 1; sets < mostServerSets && n < len(group) && group[0].key.space != nil && group[n].kind() == group[0].kind(); sets++ {
			n += len(firstSet(group[n:]))
		}
		w.write(group[:n])
		group = group[n:]
	}
	w.write(group)
}

// write answers every operation of the group.
func (w *writer) write(group []*operation) {
	tx, group := w.begin(group)
	if len(group) == 0 {
		return
	}
	failed, err := runAndCommit(tx, group)
	if err == nil {
		w.giveBack(tx)
		for _, op := range group {
			op.result <- op.refusal
		}
		return
	}

	w.abandon(tx, err)
	switch onServer := w.dialect.Server != nil; {
	case onServer && failed == nil:
		for _, op := range group {
			if op.refusal == nil { // one that was refused has written nothing
				op.inDoubt, op.patient = true, true
			}
			op.result <- err
		}
	case onServer && len(failed) > 1: // any of them may be the culprit
		for _, op := range failed {
			op.apart = true
		}
		w.writeInLockOrder(group)
	case onServer: // halving would wait for a lock, or for a silent server, again and again
		culprit := failed[0]
		if culprit.ifLocked != nil && !culprit.inDoubt && w.dialect.IsBusy(err) {
			err = culprit.ifLocked
		}
		culprit.result <- err
		w.write(slices.DeleteFunc(group, func(op *operation) bool { return op == culprit }))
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

// runAndCommit returns the set that failed, unless it was the commit.
func runAndCommit(tx *session, group []*operation) (failed set, _ error) {
	for len(group) > 0 {
		ops := firstSet(group)
		if err := ops.run(tx); err != nil {
			return ops, err
		}
		group = group[len(ops):]
	}
	return nil, tx.control(commit)
}
