package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caravan/caravan/idempotent"
)

const (
	largestGroup = 512

	// longestLockWait is how long a write waits for another process to finish its own.
	longestLockWait = 30 * time.Second
)

var errClosed = errors.New("the store is closed")

// An operation is one atomic write.
type operation struct {
	// run may be called again after a rollback. It returns ErrBusy or ErrLost
	// only before it has written anything.
	run func(*session) error

	// onlyLeases is true if nothing is lost with the operation but leases.
	onlyLeases bool

	ctx    context.Context
	asked  time.Time
	result chan error
}

// A writer makes all writes, on one connection. Those that arrive during one
// commit share the next, so a lone write waits for nothing and many cost one sync.
type writer struct {
	connect func() (*session, error)
	session *session // nil after its connection has failed

	queue   chan *operation // unbuffered: what has not been taken can still be withdrawn
	closing chan struct{}
	running sync.WaitGroup
}

func startWriter(connect func() (*session, error)) (*writer, error) {
	first, err := connect()
	if err != nil {
		return nil, err
	}
	w := &writer{connect: connect, session: first, queue: make(chan *operation), closing: make(chan struct{})}
	w.running.Go(w.serve)
	return w, nil
}

// do returns ctx's error only if the operation has had no effect. Once it is in
// a transaction, do waits for the outcome: a lease must not be taken unknown to its owner.
func (w *writer) do(ctx context.Context, op *operation) error {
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
	if w.session == nil {
		return nil
	}
	return w.session.close()
}

func (w *writer) serve() {
	for {
		select {
		case first := <-w.queue:
			w.write(w.joinedByWaiting(first))
		case <-w.closing:
			return
		}
	}
}

func (w *writer) joinedByWaiting(first *operation) []*operation {
	group := []*operation{first}
	for len(group) < largestGroup {
		select {
		case next := <-w.queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// write answers every operation of the group.
func (w *writer) write(group []*operation) {
	group = w.begin(group)
	if len(group) == 0 {
		return
	}
	results, err := w.runAndCommit(group)
	if err == nil {
		for i, op := range group {
			op.result <- results[i]
		}
		return
	}

	w.abandonTransaction()
	if len(group) == 1 {
		group[0].result <- err
		return
	}
	// Halving finds the culprit, and costs nothing when there is none, unlike savepoints.
	w.write(group[:len(group)/2])
	w.write(group[len(group)/2:])
}

// begin starts a transaction for the operations that it returns, if any, and
// answers the others.
func (w *writer) begin(group []*operation) []*operation {
	for err := error(nil); ; {
		group = slices.DeleteFunc(group, func(op *operation) bool {
			reason := w.reasonToGiveUp(op, err)
			if reason != nil {
				op.result <- reason
			}
			return reason != nil
		})
		if len(group) == 0 {
			return nil
		}
		if err = w.tryBegin(group); err == nil {
			return group
		}
	}
}

func (w *writer) tryBegin(group []*operation) (err error) {
	if w.session == nil {
		if w.session, err = w.connect(); err != nil {
			return err
		}
	}
	err = w.session.begin(slices.ContainsFunc(group, func(op *operation) bool { return !op.onlyLeases }))
	if err != nil && !errors.Is(err, errLocked) {
		w.abandonTransaction()
	}
	return err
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

func (w *writer) runAndCommit(group []*operation) ([]error, error) {
	results := make([]error, len(group))
	for i, op := range group {
		err := op.run(w.session)
		if err != nil && !errors.Is(err, idempotent.ErrBusy) && !errors.Is(err, idempotent.ErrLost) {
			return nil, err
		}
		results[i] = err
	}
	return results, w.session.exec(commit)
}

// abandonTransaction leaves no transaction open, by giving up the connection if need be.
func (w *writer) abandonTransaction() {
	if w.session.rollBack() != nil {
		_ = w.session.close() // the failure that led here is the one to report
		w.session = nil
	}
}
