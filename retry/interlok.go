package retry

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/caravan/caravan"
)

// This file has the operations of Interlok's RetryStore, but for getMetadata and
// delete, which are [Operator.Headers] and [Operator.Delete].

// KeepEarlyAck is how long an acknowledgement waits for a message that it has overtaken.
const KeepEarlyAck = time.Hour

// Write parks the exchange's message under its id, with the failure that it has. It
// replaces an entry with that id, unless that is in flight.
func (o *Operator) Write(ctx context.Context, queue string, ex *caravan.Exchange) error {
	err := CheckQueueName(queue)
	if err != nil {
		return err
	}
	m := Message{Key: Key{queue, ex.ID()}, Status: Parked, Overwrite: true}
	m.DescribeFailure(ex)
	if m.Headers, err = o.host.Codec().EncodeHeaders(ex.Headers()); err != nil {
		return err
	}
	bodyType, body, err := o.open(ex.Body())
	if err != nil {
		return err
	}
	defer body.Close()
	m.BodyType, m.Stream = bodyType, body
	_, err = o.store.Add(ctx, m)
	return err
}

// DescribeFailure takes what is known of the exchange's failure from the headers of a
// dead letter, or else from the exchange itself.
func (m *Message) DescribeFailure(ex *caravan.Exchange) {
	text := func(name string) string {
		value, _ := ex.Header(name).(string)
		return value
	}
	m.Origin, m.Route, m.Step, m.Error = text(caravan.HeaderOrigin), text(caravan.HeaderFailedRoute), text(caravan.HeaderFailedStep), text(caravan.HeaderCause)
	m.Attempts, _ = caravan.HeaderAs[int](ex, caravan.HeaderAttempts)
	if failure := ex.Failure(); failure != nil && m.Error == "" {
		m.Route, m.Step, m.Error, m.Attempts = failure.RouteID, failure.Step, failure.Cause.Error(), failure.Attempts
	}
	if len(m.Origin) > MaxOrigin {
		m.Origin = "" // the header has it
	}
	m.Route, m.Attempts = m.Route[:min(len(m.Route), MaxID)], max(m.Attempts, 0)
}

// BuildForRetry returns an entry's message with its id, for code that sends it on by
// itself. The headers replace the stored ones, unless they are nil. The entry stays as it is.
func (o *Operator) BuildForRetry(ctx context.Context, key Key, headers map[string]any) (*caravan.Exchange, error) {
	entry, err := o.store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	body, err := o.body(ctx, &entry)
	if err != nil {
		return nil, err
	}
	chosen := changed(nil, headers)
	if headers == nil {
		if chosen, err = o.headers(ctx, key); err != nil {
			return nil, err
		}
	}
	id, err := o.host.EntryMessageID(ctx, &entry)
	if err != nil {
		return nil, err
	}
	return caravan.NewUnit(caravan.Input{ID: id}).NewExchange(chosen.Message(body)), nil
}

// Report yields the queue's entries that are not done, oldest first.
func (o *Operator) Report(ctx context.Context, queue string) iter.Seq2[Entry, error] {
	return o.Entries(ctx, Filter{Queue: queue})
}

// Acknowledge ends the resending of the entries with an acknowledgement id, and reports
// whether there are any. If not, one that is added within [KeepEarlyAck] is done at once.
func (o *Operator) Acknowledge(ctx context.Context, ackID string) (found bool, err error) {
	return o.store.Acknowledge(ctx, ackID, KeepEarlyAck)
}

// AckID returns a value as an acknowledgement id, or says why it cannot be one.
func AckID(value any) (string, error) {
	id, err := caravan.As[string](value)
	if err != nil {
		return "", fmt.Errorf("the acknowledgement id: %w", err)
	} else if id == "" || len(id) > MaxID {
		return "", fmt.Errorf("the acknowledgement id has %d bytes, and must have 1 to %d", len(id), MaxID)
	}
	return id, nil
}

// DeleteAcknowledged removes the queue's acknowledged entries now, and counts them.
func (o *Operator) DeleteAcknowledged(ctx context.Context, queue string) (int, error) {
	return o.store.Prune(ctx, queue, 0, Acknowledged)
}

// Due yields the entries whose next try is due by this machine's clock. It takes none.
func (o *Operator) Due(ctx context.Context, queue string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		now := time.Now()
		for entry, err := range o.Entries(ctx, Filter{Queue: queue, Statuses: []Status{Waiting, Failed, AwaitingAck}}) {
			isDue := !entry.Due.After(now) && (entry.Expires.IsZero() || entry.Expires.After(now))
			if isDue && !yield(entry, err) {
				return
			}
		}
	}
}

// Expired parks the entries that are past their expiry, and yields all that are parked
// for that, or for want of an acknowledgement.
func (o *Operator) Expired(ctx context.Context, queue string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for more := true; more; {
			parked, err := o.store.Expire(ctx, queue, MaxBatch)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			more = len(parked) == MaxBatch
		}
		o.Entries(ctx, Filter{Queue: queue, Statuses: []Status{Parked}, Reason: Expired})(yield)
	}
}

// UpdateRetryCount sets how many attempts an entry has had. Its due time and its revision stay.
func (o *Operator) UpdateRetryCount(ctx context.Context, key Key, attempts int) error {
	return o.store.Edit(ctx, key, Edit{Attempts: &attempts})
}
