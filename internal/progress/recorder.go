package progress

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
)

// A crash repeats at most 100 ms of finished work. That is the pause between two
// writes, plus the time that each of them may take before parts wait for it.
const (
	recordEvery = 30 * time.Millisecond
	patience    = 30 * time.Millisecond
)

// A Recorder writes the progress of an outermost split, and of all splits
// within it, to the input's journal while the parts run.
type Recorder struct {
	*Split
	unit    *caravan.Unit
	origin  Origin
	name    string
	written []byte
	crashed bool // in an earlier turn, when parts may have passed unrecorded

	overdue atomic.Pointer[chan struct{}] // set while a write is late; closed when it ends
	quit    chan struct{}
	ended   chan error

	watchers watchers
}

// Resume returns the progress of the split with the given id, and
// notes that it is running. The caller writes all later notes.
func Resume(ctx context.Context, unit *caravan.Unit, origin Origin, id string, subject Subject) (*Recorder, error) {
	r := &Recorder{unit: unit, origin: origin, name: NotePrefix + id}
	note, err := unit.Journal().Read(ctx, r.name)
	if err != nil {
		return nil, fmt.Errorf("read split progress: %w", err)
	}
	doc, err := decode(note)
	if note == nil && unit.Durable() && origin.Exists != nil {
		err = refuseIfMoved(ctx, unit.Journal(), origin, subject.Content)
	}
	if err != nil {
		return nil, err
	}
	r.Split, r.written, r.crashed = restore(doc.storedSplit), note, doc.Running
	if err = r.begin(subject); err == nil && unit.Durable() {
		err = r.write(context.WithoutCancel(ctx), r.NextNote)
	}
	return r, err
}

// Record is [Resume], and writes the notes until Close. If a write fails, it
// calls abort, as no part may then start.
func Record(ctx context.Context, unit *caravan.Unit, origin Origin, id string, subject Subject, abort func(error)) (*Recorder, error) {
	r, err := Resume(ctx, unit, origin, id, subject)
	if err != nil {
		return nil, err
	}
	r.quit, r.ended = make(chan struct{}), make(chan error, 1)
	ctx = context.WithoutCancel(ctx) // what is finished must be recorded also when the work is being cancelled
	go func() {
		err := r.keepWriting(ctx, abort)
		if err == nil {
			err = r.write(ctx, r.LastNote)
		}
		r.ended <- err
	}()
	return r, nil
}

// Unrecorded returns the progress of a split that starts from its beginning each time.
func Unrecorded(subject Subject) *Recorder { return &Recorder{Split: &Split{subject: subject}} }

// Throttle blocks while a write is late, so that no more work piles up unrecorded.
func (r *Recorder) Throttle() {
	if overdue := r.overdue.Load(); overdue != nil {
		<-*overdue
	}
}

// Close records what is left, once no part is running. An error means that some
// finished parts may not be durable.
func (r *Recorder) Close() error {
	close(r.quit)
	return <-r.ended
}

func (r *Recorder) keepWriting(ctx context.Context, abort func(error)) error {
	ticker := time.NewTicker(recordEvery)
	defer ticker.Stop()
	for {
		select {
		case <-r.quit:
			return nil
		case <-ticker.C:
		}
		written := make(chan struct{})
		late := time.AfterFunc(patience, func() { r.overdue.Store(&written) })
		err := r.write(ctx, r.NextNote)
		if err != nil {
			abort(err)
		}
		late.Stop()
		r.overdue.Store(nil)
		close(written)
		if err != nil {
			return err
		}
	}
}

// NextNote returns the progress so far, with no value if that is as it last was.
// After a failure to write it, no other may be written.
func (r *Recorder) NextNote() (caravan.Note, error) { return r.note(true) }

// LastNote is NextNote for when no part is running.
func (r *Recorder) LastNote() (caravan.Note, error) { return r.note(r.crashed && !r.passed.Load()) }

func (r *Recorder) note(running bool) (caravan.Note, error) {
	value, err := json.Marshal(document{formatVersion, running, r.origin, r.snapshot()})
	if err != nil || bytes.Equal(value, r.written) {
		return caravan.Note{}, err
	}
	r.written = value
	return caravan.Note{Name: r.name, Value: value}, nil
}

// write takes its snapshot before the flush, so every part in it has its output durable.
func (r *Recorder) write(ctx context.Context, take func() (caravan.Note, error)) (err error) {
	finished := r.watchers.takeFinished()
	defer func() {
		for _, w := range finished {
			w.recorded(err == nil)
		}
	}()
	note, err := take()
	if err != nil || note.Value == nil {
		return err
	}
	if err := r.unit.Flush(ctx); err != nil {
		return fmt.Errorf("make the parts' output durable: %w", err)
	}
	if err := r.unit.Journal().Write(ctx, note); err != nil {
		return fmt.Errorf("record split progress: %w", err)
	}
	return nil
}
