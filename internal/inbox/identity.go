package inbox

import (
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/progress"
)

var errKnown = errors.New("a file of this name and content has been processed already")

// checkResting returns errResting if the claimed record and the listed stamp
// are enough to tell that the file is to be left alone.
func (d *delivery) checkResting() error {
	r, f := &d.record, d.file
	switch {
	case holds(r, f.stamp):
		return d.reportHold()
	case r.Phase == phaseKept && !r.Again && d.options.remembers() && r.provedBy(f.stamp):
		return errResting
	case d.backsOff(r, f.stamp):
		if !f.reported {
			f.reported = true
			d.trouble(f.name, fmt.Errorf("the file has failed (turns: %d), and is tried again at %s: %s",
				r.Attempts, r.NextTry.Format(time.RFC3339), r.Cause))
		}
		return errResting
	}
	return nil
}

// identify compares the content that was read with the record. The file is then
// running, processed already, or resting.
func (d *delivery) identify() error {
	r, found := &d.record, d.body.content
	if r.Checksum == "" && r.Outline != "" && r.Outline == found.Outline {
		r.Checksum = found.Checksum // its last turn ended before it was hashed
	}
	if r.Checksum != found.Checksum || r.Again || r.Held != nil && r.Held.Released && r.Held.Checksum == found.Checksum {
		if err := d.checkHold(found); err != nil {
			return err
		}
		return d.begin(found)
	}

	untouched := r.stamp == found.stamp
	switch r.Phase {
	case phaseRunning, phaseFailed, phaseAway:
		r.Phase, r.content, r.Held, r.Target = phaseRunning, found, nil, nil
		return d.save()
	case phaseProcessed, phaseReplaced:
		r.Phase, r.content, r.Held = phaseProcessed, found, nil
		if !untouched {
			return d.skip(errKnown)
		}
		return d.save()
	case phaseKept:
		if untouched && d.options.remembers() {
			r.content, d.dirty = found, d.dirty || !r.Unsure.Equal(found.Unsure)
			return errResting
		}
		// The route's own key may hold the file's time, and so count a touched file as new.
		if !d.options.repeats() && (untouched || d.options.idempotentKey == nil) {
			r.content = found
			return d.skip(errKnown)
		}
	case phaseSettled:
		// It was only out of sight, as on a share that was not mounted, or it is an
		// original that a crash left in the mailbox.
		if untouched && (r.Presumed || d.mailbox != nil) {
			r.Presumed = false
			return d.skip(errKnown)
		}
	}
	return d.begin(found)
}

// begin starts a new delivery.
func (d *delivery) begin(found content) error {
	previous := d.record
	d.record = previous.next(d.recordKey(d.file.name), found)
	if err := d.store(true); err != nil {
		d.record, d.dirty = previous, false // the new record must never be stored beside the old notes
		return err
	}
	d.journal.blank.Store(true)
	return nil
}

// skip makes the file one that is only to be put away.
func (d *delivery) skip(why error) error {
	r := &d.record
	r.Phase, r.Attempts, r.NextTry, r.Cause = phaseProcessed, 0, time.Time{}, ""
	r.Owed = newReceipt(component.Result{Outcome: caravan.Skipped, Err: why}, time.Now())
	return d.save()
}

// checkHold returns errResting if the content that was found must wait for an
// operator, because parts of the content before it went through.
func (d *delivery) checkHold(found content) error {
	r := &d.record
	sameAsHeld := r.Held != nil && r.Held.Checksum == found.Checksum
	if r.Phase.closed() || r.Phase == phaseProcessed && r.Verified || sameAsHeld && r.Held.Released {
		return nil
	}
	parts, err := progress.Summary(d.claim.Context(), d.claim.Journal())
	if err != nil || parts == "" {
		return err
	}
	if r.Phase == phaseProcessed {
		r.Phase = phaseReplaced
	}
	r.Held = &hold{content: found, Parts: parts}
	d.file.reported = d.file.reported && sameAsHeld
	if err := d.save(); err != nil {
		return err
	}
	return d.reportHold()
}

func (d *delivery) reportHold() error {
	if d.file.reported {
		return errResting
	}
	held := d.record.Held
	why := fmt.Errorf("%s differs from the earlier file of that name, of which %s went through. "+
		"Put that file back to go on with it, or release this one (caravan file release, or Engine.Release) to run it from its start",
		d.file.name, held.Parts)
	receipt := component.Receipt{Result: component.Result{Outcome: caravan.Held, Err: why}, Started: time.Now()}
	if err := d.report(d.claim.Context(), receipt, held.content); err != nil {
		return err
	}
	d.file.reported = true
	return errResting
}
