package inbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// open claims the file's record, and does what an earlier delivery left undone.
func (d *delivery) open(ctx context.Context) error {
	if d.stopped() {
		return errStopped
	}
	d.file.untidy = true // until the record has been read
	claim, err := d.state.Claim(ctx, d.recordKey(d.file.name))
	if err != nil {
		return err
	}
	if d.record, err = decodeRecord(claim.Value()); err != nil {
		d.file.untidy = false // nothing can be done with it
		return errors.Join(err, claim.Release(ctx, state.Change{}))
	}
	d.claim, d.dirty = claim, false
	d.journal.blank.Store(false) // another instance may have had the file since an earlier claim

	if value, found := d.unrecorded.LoadAndDelete(d.file.name); found {
		if finished, _ := value.(record); d.record.Phase == phaseRunning && d.record.ID == finished.ID {
			finished.Marker = d.record.Marker
			d.record = finished
			if err := d.save(); err != nil {
				return err
			}
		}
	}
	if err := d.confirmKey(); err != nil {
		return err
	}
	return d.payHistory(ctx)
}

// lost reports whether the file may have a new owner.
func (d *delivery) lost() bool {
	return errors.Is(context.Cause(d.claim.Context()), idempotent.ErrLost)
}

func (d *delivery) save() error { return d.store(false) }

func (d *delivery) store(clearNotes bool) error {
	change, err := d.record.change()
	if err == nil {
		change.ClearNotes = change.ClearNotes || clearNotes
		err = d.claim.Save(d.claim.Context(), change)
	}
	d.dirty = err != nil
	return err
}

// payHistory writes the entry that the record owes. The debt is stored with the
// result and struck out afterwards, so a crash can repeat an entry but not lose it.
func (d *delivery) payHistory(ctx context.Context) error {
	r := &d.record
	if r.Owed == nil || d.historyDown {
		return nil
	}
	err := d.report(ctx, component.Receipt{Result: r.Owed.result(), ID: r.ID, Started: r.Owed.Started}, r.content)
	if d.historyDown = err != nil; err == nil {
		r.Owed, d.dirty = nil, true
	}
	return err
}

func (d *delivery) report(ctx context.Context, receipt component.Receipt, c content) error {
	receipt.Name, receipt.Size, receipt.Checksum = d.file.name, c.length(), c.Checksum
	if receipt.Outcome == caravan.Failed || receipt.Outcome == caravan.Held {
		d.ailing.Store(d.file.name, nil)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), state.DefaultLease)
	defer cancel()
	if err := d.intake.Record(ctx, receipt); err != nil {
		return fmt.Errorf("write the history: %w", err)
	}
	return nil
}

// release gives back all that the delivery holds, and stores the record as it stands.
func (d *delivery) release(ctx context.Context) error {
	if d.claim == nil {
		return nil
	}
	tidyErr := errors.Join(d.releaseKey(), d.unmark(), d.payHistory(ctx))

	var change state.Change
	var err error
	if d.dirty {
		change, err = d.record.change()
	}
	if err = errors.Join(err, d.claim.Release(ctx, change)); err == nil {
		d.learn(d.file, d.record)
	} else if d.record.Phase == phaseProcessed {
		d.unrecorded.Store(d.file.name, d.record)
	}
	d.claim = nil
	return errors.Join(tidyErr, err)
}
