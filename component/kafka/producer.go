package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/broker"
)

const sizeOption = "maxRequestSize"

var steering = [...]string{HeaderPartitionKey, HeaderOverrideTopic, HeaderOverrideTimestamp}

// A producer is one To.
type producer struct {
	connection
	writing
	component *Component
	topic     string
	step      string
	last      bool // no step follows
	steerable bool // by headers

	current atomic.Pointer[sender]
	record  trackRecord
}

func (p *producer) sender() (*sender, error) {
	if s := p.current.Load(); s != nil && !s.closed.Load() {
		return s, nil
	}
	s, err := p.component.sender(senderSettings{p.connection, p.batching})
	p.current.Store(s)
	return s, err
}

func (p *producer) send(ctx context.Context, ex *caravan.Exchange) error {
	m, err := broker.Outgoing(ex, p.step, p.maxBytes, sizeOption)
	if err != nil {
		return err
	}
	parcel := newParcel()
	r := &parcel.Record
	steered, err := p.address(parcel, ex, m)
	if err != nil {
		return errorhandler.Permanent(err)
	}
	shape := shape{size: sizeOf(r), keyless: r.Key == nil}
	if shape.size > p.maxBytes {
		return broker.TooLarge(p.maxBytes, sizeOption)
	}
	s, err := p.sender()
	if err != nil {
		return err
	}

	if !steered && p.mayConfirmLater(ex) && p.record.vouchesFor(m.ID, shape) {
		parcel.sender, parcel.unit, parcel.id, parcel.record = s, ex.Unit(), m.ID, &p.record
		return parcel.sendBehind(ctx)
	}
	if err = p.sendNow(ctx, s, r); !steered {
		p.record.noteSend(m.ID, shape, err)
	} else if err == nil {
		for _, name := range steering {
			ex.SetHeader(name, nil)
		}
	}
	return err
}

// sendNow tries once more if the sender was given up meanwhile, perhaps for another topic's sake.
func (p *producer) sendNow(ctx context.Context, s *sender, r *kgo.Record) error {
	again := *r // the client writes to the one that it is given
	err := s.sendNow(ctx, r)
	if err == nil || !s.closed.Load() || ctx.Err() != nil {
		return err
	}
	first := err
	if s, err = p.sender(); err != nil {
		return err
	}
	return outcomeOfTwo(first, s.sendNow(ctx, new(again)))
}

// outcomeOfTwo does not let a second try's refusal say that the record was not sent, as the first may have arrived.
func outcomeOfTwo(first, second error) error {
	if errors.Is(second, broker.ErrTooLarge) {
		return first
	}
	return second
}

// mayConfirmLater holds where a late failure costs only a repeat: the input will
// come again, and no step or error handler goes on as if the send had worked.
func (p *producer) mayConfirmLater(ex *caravan.Exchange) bool {
	return (p.confirm == later || p.confirm == whenSafe && p.last) && ex.Unit().Durable() && ex.Failure() == nil
}

// address fills in the record, and reports whether headers have steered it.
func (p *producer) address(parcel *parcel, ex *caravan.Exchange, m broker.Message) (steered bool, err error) {
	r, key := &parcel.Record, parcel.keep(p.key)
	if p.key == "" {
		if key, err = parcel.bytesOf(ex.Header(HeaderKey)); err != nil {
			return false, fmt.Errorf("header %s: %w", HeaderKey, err)
		}
	}
	if err = parcel.fill(p.topic, key, m); err != nil {
		return false, err
	}
	for _, name := range steering {
		if value := ex.Header(name); value != nil && p.steerable && ex.Failure() == nil {
			if err := steer(r, name, value); err != nil {
				return false, fmt.Errorf("header %s: %w", name, err)
			}
			steered = true
		}
	}
	if p.partition != anyPartition {
		choosePartition(r, p.partition)
	}
	return steered, nil
}

func steer(r *kgo.Record, name string, value any) (err error) {
	if name == HeaderOverrideTopic {
		if r.Topic, err = caravan.As[string](value); err == nil && !topicPattern().MatchString(r.Topic) {
			err = errors.New(topicRule)
		}
		return err
	}
	n, err := caravan.As[int64](value)
	switch {
	case err != nil:
		return err
	case n < 0:
		return errors.New("it is negative")
	case name == HeaderPartitionKey:
		choosePartition(r, int(n))
	default:
		r.Timestamp = time.UnixMilli(n)
	}
	return nil
}

func choosePartition(r *kgo.Record, partition int) {
	r.Context = context.WithValue(r.Context, chosenPartition{}, partition)
}

// sendRound keeps each message in its partition, whose consumer is known to be at work.
func (p *producer) sendRound(ctx context.Context, deliveries []*broker.Delivery) error {
	s, err := p.sender()
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(deliveries))
	for i, d := range deliveries {
		was, parcel := d.Native.(*kgo.Record), newParcel()
		records[i] = &parcel.Record
		if err := parcel.fill(was.Topic, was.Key, d.Message); err != nil {
			return err
		}
		choosePartition(records[i], int(was.Partition))
	}
	return s.sendNow(ctx, records...)
}
