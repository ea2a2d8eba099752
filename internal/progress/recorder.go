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
	name    string
	written []byte
	crashed bool // in an earlier turn, when parts may have passed unrecorded

	overdue atomic.Pointer[chan struct{}] // set while a write is late; closed when it ends
	quit    chan struct{}
	ended   chan error
}

// Record starts recording the split with the given id and content. If a write
// fails, it calls abort, as no part may then start.
func Record(ctx context.Context, unit *caravan.Unit, id, content string, abort func(error)) (*Recorder, error) {
	r := &Recorder{unit: unit, name: notePrefix + id, quit: make(chan struct{}), ended: make(chan error, 1)}
	note, err := unit.Journal().Read(ctx, r.name)
	if err != nil {
		return nil, fmt.Errorf("read split progress: %w", err)
	}
	doc, err := decode(note)
	if err != nil {
		return nil, err
	}
	r.Split, r.written, r.crashed = restore(doc.storedSplit), note, doc.Running
	if err := r.begin(content); err != nil {
		return nil, err
	}

	// What is finished must be recorded also when the work is being cancelled.
	ctx = context.WithoutCancel(ctx)
	if unit.Durable() {
		if err := r.write(ctx, true); err != nil {
			return nil, err
		}
	}
	go func() {
		err := r.keepWriting(ctx, abort)
		if err == nil {
			err = r.write(ctx, r.crashed && !r.passed.Load())
		}
		r.ended <- err
	}()
	return r, nil
}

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
		err := r.write(ctx, true)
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

// write takes its snapshot before the flush, so every part in it has its output durable.
func (r *Recorder) write(ctx context.Context, running bool) error {
	note, err := json.Marshal(document{formatVersion, running, r.snapshot()})
	if err != nil || bytes.Equal(note, r.written) {
		return err
	}
	if err := r.unit.Flush(ctx); err != nil {
		return fmt.Errorf("make the parts' output durable: %w", err)
	}
	if err := r.unit.Journal().Write(ctx, caravan.Note{Name: r.name, Value: note}); err != nil {
		return fmt.Errorf("record split progress: %w", err)
	}
	r.written = note
	return nil
}
