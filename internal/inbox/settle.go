package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/reason"
)

// settle puts away a file whose record says that it is processed. If that
// fails, the record still says so, and a later poll comes straight here.
func (d *delivery) settle() error {
	ctx, r := d.claim.Context(), &d.record
	found := d.verify(ctx)
	if errors.Is(found, errChanged) && !r.Verified {
		d.noteReplaced()
	}
	if err := d.confirmKey(); err != nil {
		return err
	}
	if found != nil && !errors.Is(found, errGone) {
		return found
	}
	if d.options.noop {
		r.Phase, d.dirty = phaseKept, true
		return nil
	}

	if found == nil {
		found = d.putAway(ctx)
	}
	if found != nil && !errors.Is(found, errGone) {
		return found
	}
	return d.noteLeft(ctx, phaseSettled, found != nil)
}

// verify fails unless the file is still the one that the record describes.
func (d *delivery) verify(ctx context.Context) error {
	inPlace := d.body.inPlace()
	doubtful := !d.record.Unsure.IsZero() || inPlace != nil && inPlace.changed.Load()
	if err := d.checkContent(ctx, d.file.place, !doubtful); err != nil {
		return fmt.Errorf("check the file before it is put away: %w", err)
	}
	if d.lost() {
		return context.Cause(ctx)
	}
	return nil
}

// noteReplaced keeps the progress of a processed file whose name now has other
// content, so that this can be held.
func (d *delivery) noteReplaced() {
	r := &d.record
	r.Phase, r.Verified, d.dirty = phaseReplaced, false, true
	if !d.provesContent(string(r.Key)) {
		r.Key = nil // it would make the new content a duplicate
	}
}

func (d *delivery) putAway(ctx context.Context) error {
	r := &d.record
	// Without this, a crash just after the move would get the next file of the name held.
	mayHaveParts := r.Owed == nil || r.Owed.Parts != caravan.PartCounts{} || r.Owed.Outcome == caravan.Skipped
	if mayHaveParts && !r.Verified {
		r.Verified = true
		if err := d.save(); err != nil {
			return err
		}
	}

	if d.options.delete && !r.Spare {
		return d.delete(ctx)
	}
	err := d.moveTo(ctx, d.layout.archive, nil)
	if errors.Is(err, errChanged) {
		d.noteReplaced()
	}
	return err
}

func (d *delivery) delete(ctx context.Context) error {
	at := d.layout.onFS(d.file.place)
	err := d.body.inPlace().outliveFile(ctx)
	if err == nil {
		err = ignoreMissing(d.folder.FS.Remove(ctx, at))
	}
	if err == nil {
		err = d.dirs.sync(ctx, parent(at), d.line.pace())
	}
	if err != nil {
		return fmt.Errorf("delete the processed file: %w", err)
	}
	return nil
}

// park moves a file that has just failed to moveFailed, if that is set.
func (d *delivery) park() error {
	if d.layout.errors == nil || d.journal.failed.Load() {
		return nil
	}
	ctx, r := d.claim.Context(), &d.record
	why := reason.FromError(r.Owed.err)
	why.Source, why.MessageID = d.source(), r.ID

	var reasonErr error // no cause to keep the file in the way of the route
	err := d.verify(ctx)
	if err == nil {
		err = d.moveTo(ctx, d.layout.errors, func(to string) { reasonErr = reason.Place(ctx, d.folder.FS, to, why) })
	}
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	if counter, ok := d.intake.(component.ParkingIntake); ok && err == nil {
		counter.Parked()
	}
	return errors.Join(reasonErr, d.noteLeft(ctx, phaseAway, false))
}

// noteLeft ends the delivery of a file that is no longer in the folder.
func (d *delivery) noteLeft(ctx context.Context, end phase, presumed bool) error {
	d.file.seen = time.Time{}
	if err := d.clearDoneFile(ctx); err != nil {
		return err
	}
	r := &d.record
	if d.file.stranded() {
		r.MovedTo = []byte(d.file.place)
	}
	r.Phase, r.Presumed, r.NextTry, r.Target, d.dirty = end, presumed, time.Time{}, nil, true
	return nil
}

// tidy finishes the record of a file that is no longer listed: one that was
// moved just before a crash, taken by another instance, or removed.
func (d *delivery) tidy(ctx context.Context) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	work, r, name := d.claim.Context(), &d.record, d.file.name
	if r.Phase == "" {
		return nil
	}
	for _, place := range []string{name, name + asideSuffix, join(d.layout.workOrHome(), name)} {
		_, err := d.stat(work, place)
		if err == nil { // it has only just come, or fileName has moved on
			err = d.release(ctx)
			d.file.untidy = err != nil
		}
		if !errors.Is(err, errGone) {
			return err
		}
	}

	switch {
	case r.Phase == phaseProcessed && d.options.noop:
		return d.noteLeft(work, phaseKept, false)
	case r.Phase == phaseProcessed:
		return d.noteLeft(work, phaseSettled, true)
	case r.Phase == phaseRunning || r.Phase == phaseFailed:
		return d.noteLeft(work, phaseAway, false)
	}
	return d.clearDoneFile(work)
}
