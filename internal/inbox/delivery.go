package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/state"
)

const (
	recheckEvery = 250 * time.Millisecond // how stale a remote file that waits in line can be
	patience     = 2 * time.Second        // how long a file that waits in line is kept from other instances
	lingering    = time.Minute            // how long a file may be blocked before that is trouble
)

// Ways for a delivery to end that are no fault.
var (
	errResting = errors.New("there is nothing to do for the file")
	errGone    = errors.New("the file has gone")
	errUnready = errors.New("the file is not ready")
	errChanged = fmt.Errorf("%w: it is no longer as it was listed", errUnready)
)

// A delivery is one attempt to deal with one file.
type delivery struct {
	*session
	file             *file
	index, batchSize int

	claim  *state.Claim
	record record
	dirty  bool // whether record is yet to be saved
	marked bool // whether our marker file is known to exist

	body        *body
	key         *heldKey
	journal     journal
	delivered   bool // whether the route has had the file
	historyDown bool
	targetErr   error
}

// deliverAll deals with files in order, and returns how many reached the route.
func (s *session) deliverAll(ctx context.Context, files []*file) int {
	return s.deliverPart(ctx, files, 0, len(files))
}

func (s *session) deliverPart(ctx context.Context, batch []*file, from, to int) int {
	var running sync.WaitGroup
	var delivered atomic.Int64
	for i, f := range batch[from:to] {
		size := f.stamp.Size
		if !s.options.checkSize {
			size = max(size, smallFile) // all that it can take of the memory
		}
		t, err := s.line.join(s.stopping, size)
		if err != nil {
			break
		}
		running.Go(func() {
			defer t.end()
			d := &delivery{session: s, file: f, index: from + i, batchSize: len(batch)}
			err := d.attempt(ctx, t)
			t.Leave()
			d.conclude(ctx, err)
			if d.delivered {
				delivered.Add(1)
			}
		})
	}
	running.Wait()
	return int(delivered.Load())
}

func (d *delivery) attempt(ctx context.Context, t *ticket) error {
	if !d.listed(d.file) {
		t.Leave()
		return d.tidy(ctx)
	}
	d.awaitCollection(t)
	err := d.prepare(ctx)
	if err == nil && d.record.Phase == phaseRunning {
		err = d.awaitTurn(ctx, t)
	}
	if err == nil && d.record.Phase == phaseRunning && d.options.idempotentKey != nil {
		err = d.claimKey() // only now, so that of two files with one key the earlier wins
	}
	if err == nil && d.record.Phase == phaseRunning {
		err = d.run(t)
	}
	t.Leave()
	switch {
	case errors.Is(err, errGone) && d.claim != nil && (d.record.Phase == phaseSettled || d.record.Phase == phaseAway):
		// Another instance was quicker, and may have left a shared done file to us.
		return cmp.Or(d.clearDoneFile(d.claim.Context()), err)
	case err != nil:
		return err
	case d.record.Phase == phaseFailed:
		return d.park()
	}
	return d.settle()
}

// prepare does all that can be done ahead of the file's turn. Unless it fails,
// it leaves the record claimed and stored, as running or as processed.
func (d *delivery) prepare(ctx context.Context) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	if err := d.checkResting(); err != nil {
		return err
	}
	if d.file.uncollected {
		if err := d.collect(ctx); err != nil {
			return err
		}
	}
	if err := d.lock(); err != nil {
		return err
	}
	if d.record.Phase == phaseProcessed && d.record.provedBy(d.file.stamp) && d.file.hashed {
		return nil // a move that keeps failing costs no download
	}
	if err := d.read(); err != nil {
		return err
	}
	if err := d.identify(); err != nil {
		return err
	}
	d.file.hashed = true
	if d.record.Phase == phaseRunning && d.keys != nil && d.options.idempotentKey == nil {
		return d.claimKey()
	}
	return nil
}

// awaitTurn waits in line. A file that waits long is let go, and prepared again
// when its turn has come.
func (d *delivery) awaitTurn(ctx context.Context, t *ticket) error {
	began := time.Now()
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	for {
		select {
		case <-d.stopping.Done():
			return errStopped
		case <-t.Called():
			t.sit(began)
			switch {
			case d.claim == nil:
				return d.prepare(ctx)
			case d.folder.Remote: // a round trip here would hold up the whole line
				return nil
			}
			return d.checkStamp(d.claim.Context())
		case <-recheck.C:
		}

		var err error
		if time.Since(began) >= patience {
			recheck.Stop()
			err = d.release(ctx)
		} else if d.folder.Remote {
			err = d.checkStamp(d.claim.Context())
		}
		if err != nil {
			return err
		}
	}
}

// run takes the file through the route, and records how that went.
func (d *delivery) run(t *ticket) error {
	ctx := d.claim.Context()
	if d.key != nil {
		ctx = d.key.Context()
	}
	if t.Begin(d.stopping) != nil || d.stopped() {
		return errStopped
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := d.preMove(); err != nil {
		return err
	}

	started := time.Now()
	endHashing := d.body.hashBeside(ctx)
	ex := d.newExchange()
	finish := d.resultOfEmpty
	if !d.refusesEmpty() {
		d.delivered = true
		finish = d.intake.Deliver(t.With(ctx, ex), ex)
	}
	t.Leave()
	result := finish()

	endHashing(result.Outcome != caravan.Interrupted)

	r := &d.record
	r.Checksum, r.Owed, d.dirty = d.body.Checksum(), newReceipt(result, started), true
	switch {
	case result.Settles() || result.Outcome == caravan.Skipped:
		r.Phase, r.Attempts, r.NextTry, r.Cause = phaseProcessed, 0, time.Time{}, ""
		if d.key != nil {
			r.Key = []byte(d.key.value)
		}
		r.Spare = result.Outcome == caravan.MarkedDone
		d.aim(d.layout.archive, ex)
	case result.Outcome == caravan.Interrupted:
		return errStopped
	default:
		r.Phase, r.Cause = phaseFailed, r.Owed.Error
		r.Attempts++
		r.Stuck = errors.Is(result.Err, progress.ErrCannotResume)
		r.NextTry = time.Now().Add(failureBackoff.Wait(r.Attempts))
		d.file.reported = true
		d.aim(d.layout.errors, ex)
	}
	return d.saveResult()
}

// saveResult tries harder than other writes, since losing it means running the file again.
func (d *delivery) saveResult() error {
	err := d.save()
	for wait := 100 * time.Millisecond; err != nil && !errors.Is(err, idempotent.ErrLost) && wait < time.Second; wait *= 2 {
		_ = stop.Sleep(d.stopping, wait) // a stop leaves the tries, without the waits
		err = d.save()
	}
	if err != nil {
		return fmt.Errorf("record that the file has had its turn: %w", err)
	}
	return nil
}

// conclude ends the claim, and decides when the file is looked at again.
func (d *delivery) conclude(ctx context.Context, err error) {
	f := d.file
	fault := d.release(ctx)
	if isFault(err) && (!d.stopped() || !errors.Is(err, context.Canceled)) {
		fault = errors.Join(err, fault)
	}
	unready := errors.Is(err, errUnready)
	f.hadTurn = d.intake.Once() && (!unready && !f.madeWay() || fault != nil)
	f.passed = d.record.Phase == phaseKept && (err == nil || errors.Is(err, errResting))
	if f.claimedElsewhere = errors.Is(err, idempotent.ErrBusy); f.claimedElsewhere && d.intake.Once() && d.listed(f) {
		d.logger.InfoContext(ctx, "A file is claimed by another instance, and is left to it", "folder", d.folder.Address, "name", f.name)
	}
	if !unready {
		f.blocked, f.blocker = time.Time{}, nil
	}

	switch {
	case fault != nil:
		f.troubles++
		f.notBefore, f.reported = time.Now().Add(troubleBackoff.Wait(f.troubles)), false
		d.trouble(f.name, fault)
	case unready:
		d.block(err)
	case errors.Is(err, idempotent.ErrBusy), errors.Is(err, errStopped), errors.Is(err, context.Canceled):
	default:
		f.troubles = 0
		if errors.Is(err, errGone) {
			f.seen = time.Time{}
		}
		if d.record.Phase.closed() || !d.listed(f) {
			d.recovered(f.name)
		}
	}
}

func isFault(err error) bool {
	for _, harmless := range []error{nil, errResting, errGone, errUnready, errStopped, idempotent.ErrBusy} {
		if errors.Is(err, harmless) {
			return false
		}
	}
	return true
}

// block gives the file another quiet period. A new stamp starts it afresh, so
// only a cause that listings do not show can linger.
func (d *delivery) block(cause error) {
	f, now := d.file, time.Now()
	f.readyAt, f.blocker = now.Add(d.options.quiet()), cause
	if f.blocked.IsZero() {
		f.blocked = now
	} else if now.Sub(f.blocked) >= lingering {
		f.blocked = now
		d.trouble(f.name, cause)
	}
}
