package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// How far the steps of ordered lanes may run ahead of their writes. A message takes
// most memory then, so the lanes share one allowance.
const (
	sharedAhead = 4096
	minAhead    = 512
	maxAhead    = 2048
)

func (l *lane) isFarAheadLocked() bool {
	return l.Ordered && l.running >= minAhead && l.running*int(l.laneCount.Load()) >= sharedAhead
}

// A turn is a message whose steps have run, and whose writes may not yet be durable.
type turn struct {
	delivery *Delivery
	started  time.Time
	finish   func() component.Result
	doubtful bool          // it may well not settle
	ended    chan struct{} // if somebody waits for that
}

func (l *lane) start(d *Delivery) turn {
	if !l.Once() {
		l.relinkIfOverdue(d) // behind a slow route, the prefetched messages are as old
	}
	if d.journal == nil {
		if l.Ordered && d.failures == 0 {
			l.unpack(d)
		}
		if err := l.openJournal(d); err != nil {
			failed := component.Result{Outcome: caravan.Failed, Err: fmt.Errorf("look for the id of an earlier delivery: %w", err)}
			return turn{delivery: d, started: time.Now(), finish: func() component.Result { return failed }, doubtful: true}
		}
	}
	ex := caravan.NewUnit(caravan.Input{ID: d.ID, Source: d.Source, Journal: d.journal}).NewExchange(d.incoming())
	if len(d.Headers) > maxHeaders {
		d.Err = fmt.Errorf("the message has more than %d headers; the rest were left out", maxHeaders)
	}
	if d.Err != nil {
		ex.SetProperty(caravan.PropertyPoison, d.Err)
	}
	t := turn{delivery: d, started: time.Now()}
	if l.crashes.watches(d) {
		result := l.crashes.deliver(l, d, ex)
		t.finish, t.doubtful = func() component.Result { return result }, true
		return t
	}
	t.finish = l.intake.Deliver(l.work, ex)
	t.doubtful = d.failures > 0 || ex.Property(caravan.PropertyExceptionCaught) != nil
	return t
}

func (l *lane) openJournal(d *Delivery) error {
	if err := l.recallID(d); err != nil {
		return err
	}
	if d.journal = l.journals.Journal(d.ID, d.received); d.madeUpID {
		d.journal.BeforeUse = func(ctx context.Context) error { return l.keepID(ctx, d) }
	}
	return nil
}

// end reports whether the message has settled.
func (l *lane) end(t turn) bool {
	d, result := t.delivery, t.finish()
	if !result.Settles() && d.journal != nil && !l.TakesOne() {
		if err := l.keepID(l.work, d); err != nil {
			l.logger.Warn("A message will get a new id at its next delivery", "name", d.Source, "error", err)
		}
	}
	receipt := component.Receipt{Result: result, Name: d.Source, ID: d.ID, Size: int64(len(d.Body)), Started: t.started, Routine: true}
	if err := l.intake.Record(l.work, receipt); err != nil {
		l.logger.Warn("The history lacks a message", "name", d.Source, "error", err)
	}
	if !result.Settles() {
		d.failures++
	}
	return result.Settles()
}

// runAny runs whichever message is ready, and lets those behind pass one that fails.
func (l *lane) runAny() {
	for d := l.next(l.open); d != nil; d = l.next(l.open) {
		t := l.start(d)
		l.workers.Go(func() {
			if l.end(t) {
				l.settle(d)
			} else {
				l.postpone(d)
			}
		})
	}
}

func (l *lane) postpone(d *Delivery) {
	l.relinkIfOverdue(d)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	if l.Once() {
		d.due, l.waiting[d] = time.Now(), time.NewTimer(0) // which makes nothing ready: it has had its turn
		return
	}
	l.scheduleLocked(d, time.Now().Add(l.backoff().Wait(d.failures)))
	l.crowded.ring()
}

// relinkIfOverdue gives a failing message back before the broker tires of waiting for it.
func (l *lane) relinkIfOverdue(d *Delivery) {
	if l.MaxHold > 0 && !l.isRetryChannel() && time.Since(d.received) > l.MaxHold {
		l.session.shut()
	}
}

// runInOrder goes back to a message that has failed, as a restart would.
func (l *lane) runInOrder() {
	for {
		again := l.runUntilFailure()
		if len(again) == 0 {
			return
		}
		l.mu.Lock()
		l.ready, l.running, l.stuck = append(again, l.ready...), 0, l.Once()
		l.mu.Unlock()
		if l.Once() || !sleep(l.open, l.backoff().Wait(again[0].failures)) {
			return
		}
		l.relinkIfOverdue(again[0])
	}
}

// runUntilFailure runs steps ahead while writes are made durable behind them. It
// returns the first message that did not settle, and any that had started after
// it, which happens only if its steps went well and a write then failed.
func (l *lane) runUntilFailure() (again []*Delivery) {
	unbroken, breakOff := context.WithCancel(l.open)
	defer breakOff()
	behind, done := make(chan turn, min(l.Window, maxAhead)), make(chan struct{})
	go func() {
		defer close(done)
		for t := range behind {
			if l.end(t) && len(again) == 0 {
				l.settle(t.delivery)
			} else {
				breakOff()
				again = append(again, t.delivery)
			}
			if t.ended != nil {
				close(t.ended)
			}
		}
	}()

	for d := l.next(unbroken); d != nil; d = l.next(unbroken) {
		t := l.start(d)
		if t.doubtful {
			t.ended = make(chan struct{})
		}
		if behind <- t; t.doubtful {
			<-t.ended
		}
	}
	close(behind)
	<-done
	return again
}
