package kafka

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/stop"
)

// usualTexts is room for a key, an id and its seal.
const usualTexts = 128

// A parcel is a record and all that its confirmation needs behind the steps.
type parcel struct {
	kgo.Record
	texts   []byte // of the record's key and headers
	promise func(*kgo.Record, error)

	sender *sender
	unit   *caravan.Unit
	id     string
	record *trackRecord
	weight int64

	mu       sync.Mutex
	answered bool
	err      error
	awaited  chan struct{} // made only if the flush comes before the answer
}

// parcels has those that were confirmed and flushed, which neither the client nor a unit uses any more.
var parcels sync.Pool

func newParcel() *parcel {
	if p, ok := parcels.Get().(*parcel); ok {
		return p
	}
	p := new(parcel)
	p.promise = p.answer
	return p
}

func (p *parcel) recycle() {
	clear(p.Headers)
	*p = parcel{Record: kgo.Record{Headers: p.Headers[:0]}, texts: p.texts[:0], promise: p.promise}
	parcels.Put(p)
}

// keep copies a text into the parcel.
func (p *parcel) keep(text string) []byte {
	start := len(p.texts)
	if p.texts == nil {
		p.texts = make([]byte, 0, usualTexts)
	}
	p.texts = append(p.texts, text...)
	return p.texts[start:]
}

// sendBehind queues the record, and has the unit wait for its confirmation.
func (p *parcel) sendBehind(ctx context.Context) (err error) {
	if p.weight, err = p.sender.reserve(ctx, &p.Record); err != nil {
		return err
	}
	p.sender.client.Produce(p.Context, &p.Record, p.promise)
	p.unit.Await(p)
	return nil
}

func (p *parcel) answer(r *kgo.Record, err error) {
	p.sender.buffer.Release(p.weight)
	if err != nil {
		p.record.noteLateFailure(p.id)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answered, p.err = true, p.sender.explain(r.Topic, err); p.awaited != nil {
		close(p.awaited)
	}
}

// Flush is called once.
func (p *parcel) Flush(ctx context.Context) error {
	err := p.await(ctx)
	if err == nil {
		p.recycle()
	}
	return err
}

func (p *parcel) await(ctx context.Context) error {
	p.mu.Lock()
	if p.answered {
		defer p.mu.Unlock()
		return p.err
	}
	p.awaited = make(chan struct{})
	p.mu.Unlock()

	p.sender.hurryIfQuiet()
	ctx = p.unit.Context(ctx)
	select {
	case <-p.awaited:
		return p.await(ctx) // by way of the lock, which the answer may still have
	case <-ctx.Done():
		return stop.Interruption(ctx)
	}
}
