package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/internal/handover"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/state"
)

// A turn is one flight of an entry. Its outcome hands the entry back, until something says otherwise.
type turn struct {
	*retry.Delivery
	lease   *lease
	outcome retry.Outcome
	result  component.Result // with no Outcome if there is nothing to record
	started time.Time
	journal *state.LazyJournal // nil unless it has run
	lost    bool               // the store did not take the outcome

	messageID string // "" unless it has run
}

// self names this process in an entry's history.
var self = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return host + "/" + strconv.Itoa(os.Getpid())
})

// run gives an entry its try, if it is to have one, and decides the outcome.
func (w *worker) run(t *turn) {
	switch {
	case w.isStopping() || !t.lease.isTrusted():
	case w.isKiller(&t.Entry):
		t.block()
	case t.AckID != "" && t.Was != retry.Waiting && w.isSpent(t.Attempts): // an operator's retry makes it Waiting
		t.park(retry.Expired, fmt.Errorf("no acknowledgement has come after %d sends", t.Attempts))
	case w.hasHadItsTurn(t):
		// Putting it off by as long as the run has lasted makes sure that the run gets past all such.
		t.outcome.Status, t.outcome.Untried = t.Was, true
		t.outcome.Due = time.Now().Add(max(time.Since(w.started), time.Second))
	default:
		w.try(t, func(ctx context.Context, ex *caravan.Exchange) component.Result { return w.intake.Deliver(ctx, ex)() })
		w.judge(t)
	}
}

func (c *consumer) isKiller(entry *retry.Entry) bool {
	return c.maximumCrashes > 0 && entry.Crashes >= c.maximumCrashes
}

func (c *consumer) isSpent(attempts int) bool {
	return c.maximumAttempts > 0 && attempts >= c.maximumAttempts
}

// hasHadItsTurn knows by the due time, since a RunOnce begins by making Waiting all that had failed before.
func (w *worker) hasHadItsTurn(t *turn) bool {
	return w.lull != nil && t.Was != retry.Waiting && t.Attempts > 0 && t.Due.After(w.started)
}

func (t *turn) block() {
	t.park(retry.Blocked, fmt.Errorf("it is blocked, having been in flight in %d crashes", t.Crashes))
}

func (t *turn) park(reason retry.Reason, why error) {
	t.started, t.result = time.Now(), component.Result{Outcome: caravan.Held, Err: why}
	o := &t.outcome
	o.Status, o.Reason, o.Untried, o.Error, o.By = retry.Parked, reason, true, why.Error(), self()
}

func (w *worker) try(t *turn, deliver func(context.Context, *caravan.Exchange) component.Result) {
	ctx := t.lease.work
	t.started = time.Now()
	message, err := w.message(ctx, t.Delivery)
	if t.Headers, t.Body = nil, nil; err != nil {
		t.result = resultOf(ctx, err)
		return
	}
	t.journal = w.state.EntryJournal(&t.Entry)
	t.journal.Fresh = w.isFirstTurn(t)
	if t.messageID, err = w.state.EntryMessageID(ctx, &t.Entry); err != nil {
		t.result = resultOf(ctx, err)
		return
	}
	unit := caravan.NewUnit(caravan.Input{ID: t.messageID, Source: w.address + ", entry " + t.ID, Journal: t.journal})
	t.result = deliver(ctx, unit.NewExchange(message))
}

// isFirstTurn allows for the failure that a dead letter or a retry is added with.
func (c *consumer) isFirstTurn(t *turn) bool {
	return t.Attempts == 0 && t.Crashes == 0 && (len(t.History) == 0 || c.role == retryChannel && len(t.History) == 1)
}

func resultOf(ctx context.Context, err error) component.Result {
	if err == nil {
		return component.Result{Outcome: caravan.Completed}
	} else if interruption := stop.Explains(ctx, err); interruption != nil {
		return component.Result{Outcome: caravan.Interrupted, Err: interruption}
	}
	return component.Result{Outcome: caravan.Failed, Err: err}
}

// message fails permanently for an entry that cannot be decoded, which is then parked with its bytes as they are.
func (w *worker) message(ctx context.Context, d *retry.Delivery) (_ caravan.Message, err error) {
	stored := codec.Body{Type: d.BodyType, Bytes: d.Body}
	if d.Size > retry.MaxSmallBody {
		if stored.Stream = retry.Content(ctx, w.store, &d.Entry); !stored.IsStream() {
			if stored.Bytes, err = stored.Load(); err != nil {
				return caravan.Message{}, fmt.Errorf("read the entry's body: %w", err)
			}
			stored.Stream = nil
		}
	}
	headers, headersErr := w.state.Codec().DecodeHeaders(d.Headers)
	body, err := w.state.Codec().DecodeBody(stored)
	if err := errors.Join(headersErr, err); err != nil {
		return caravan.Message{}, errorhandler.Permanent(err)
	}
	return w.stamped(headers.Message(body), &d.Entry), nil
}

func (c *consumer) stamped(m caravan.Message, entry *retry.Entry) caravan.Message {
	if entry.Revision > 0 {
		m = m.WithHeader(caravan.HeaderRevision, entry.Revision)
	}
	if entry.Origin != "" {
		m = m.WithHeader(caravan.HeaderOrigin, entry.Origin)
	}
	if c.role != plain {
		return m
	}
	m = m.WithHeader(HeaderRetries, entry.Attempts)
	if entry.Attempts > 0 && !entry.Due.IsZero() {
		m = m.WithHeader(HeaderRetryAt, entry.Due.UnixMilli())
	}
	if !entry.Overdue.IsZero() {
		m = m.WithHeader(HeaderAlertTime, entry.Overdue.UnixMilli())
	}
	if entry.AckID != "" {
		m = m.WithHeader(HeaderAckID, entry.AckID)
	}
	return m
}

// judge turns the result of a try into an outcome.
func (c *consumer) judge(t *turn) {
	o, err := &t.outcome, t.result.Err
	switch {
	case t.result.Outcome == caravan.Interrupted:
		if t.journal == nil || !c.isFirstTurn(t) || !t.hasLetters() {
			return
		}
		o.Status, o.Untried = retry.Failed, true // handed back without a trace, it would not look for them
	case t.AckID != "" && c.role == plain && t.result.Settles():
		o.Status, o.Due = retry.AwaitingAck, time.Now().Add(c.resendInterval)
	case t.result.Settles():
		o.Status = retry.Done
	case c.role == parking || errorhandler.IsPermanent(err) || t.AckID == "" && c.isSpent(t.Attempts+1):
		o.Status = retry.Parked
	default:
		o.Status, o.Due = retry.Failed, time.Now().Add(c.waitAfter(t.Attempts+1, err))
	}
	if o.ClearCrashes = true; err != nil {
		o.Error, o.By = err.Error(), self()
	}
}

// hasLetters reports whether the turn may have left a note on a dead letter or a retry.
func (t *turn) hasLetters() bool {
	if !t.journal.Used() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.lease.work), lastChance)
	defer cancel()
	notes, err := t.journal.List(ctx, handover.NotePrefix)
	return err != nil || len(notes) > 0
}

func (c *consumer) waitAfter(failures int, err error) time.Duration {
	waits := backoff.Policy{First: c.retryInterval, Max: cmp.Or(c.maximumInterval, max(longestInterval, c.retryInterval))}
	if c.exponential {
		waits.Multiplier = 2
	}
	asked, _ := errorhandler.RetryAfter(err)
	return max(waits.Wait(failures), asked)
}
