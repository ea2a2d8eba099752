package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/caravan/caravan/internal/uplink"
)

const closeTimeout = 2 * time.Second

var errNacked = errors.New("the broker refused the message, as it does when a queue is full or fails")

// A publisher is a channel in confirm mode.
//
// The broker confirms even a message that reaches no queue, but returns it first. A
// return has no sequence number, so it is matched by its id, and sends with the same
// id take turns.
type publisher struct {
	*connection
	shared   uplink.Lease[*connection]
	channel  *channel
	declares bool // it has declared queues
	queues   []string
	fresh    *newQueues
	stale    atomic.Bool

	slots   chan struct{}
	returns chan amqp.Return // has room for every slot, as the library drops what it cannot hand over

	mu      sync.Mutex
	flights map[string]*flight
}

// A flight is a send that awaits its confirmation.
type flight struct {
	landed   chan struct{}
	returned string // the broker's reason
}

func openPublisher(ctx context.Context, shared uplink.Lease[*connection], t topology, fresh *newQueues) (uplink.Publisher[*outgoing], error) {
	p := &publisher{
		connection: shared.Resource(), shared: shared, declares: t.declare && t.queues != "", queues: t.queueNames(), fresh: fresh,
		slots: make(chan struct{}, uplink.MaxUnconfirmed), returns: make(chan amqp.Return, uplink.MaxUnconfirmed), flights: map[string]*flight{},
	}
	err := p.awaitUnblocked(ctx)
	if err == nil {
		err = p.call(ctx, func() error {
			opened, err := t.openChannel(p.conn, fresh)
			if err != nil {
				return err
			}
			p.channel = watch(opened)
			opened.NotifyReturn(p.returns)
			return opened.Confirm(false)
		})
	}
	if err != nil {
		shared.Release()
		return nil, err
	}
	return p, nil
}

func (p *publisher) Broken() bool { return p.stale.Load() || p.channel.IsClosed() }

func (p *publisher) Close() {
	defer p.shared.Release()
	closeChannel := func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = p.call(ctx, p.channel.Close) // every send on it has ended
	}
	if b := p.block.Load(); b != nil {
		go func() { // the broker would not answer now
			<-b.lifted
			closeChannel()
		}()
		return
	}
	closeChannel()
}

func (p *publisher) Publish(ctx context.Context, m *outgoing) (uplink.Confirmation, error) {
	targets := p.queues
	if m.exchange == "" {
		targets = []string{m.key}
	}
	if err := p.fresh.await(ctx, targets...); err != nil {
		return nil, err
	}
	f, err := p.takeOff(ctx, m.MessageId)
	if err != nil {
		return nil, err
	}
	var confirmation *amqp.DeferredConfirmation
	if err = p.awaitUnblocked(ctx); err == nil {
		err = p.call(ctx, func() (err error) {
			confirmation, err = p.channel.PublishWithDeferredConfirm(m.exchange, m.key, true, false, m.Publishing)
			return err
		})
	}
	if err != nil {
		p.land(m.MessageId, f)
		return nil, err
	}
	id, exchange := m.MessageId, m.exchange
	return func(ctx context.Context) error {
		select {
		case <-confirmation.Done():
		case <-ctx.Done():
			p.stale.Store(true) // its return may still come
			p.land(id, f)
			return p.whyLate(ctx)
		}
		return p.outcome(confirmation.Acked(), p.land(id, f), exchange)
	}, nil
}

func (p *publisher) outcome(acked bool, returned, exchange string) error {
	switch {
	case !acked:
		return cmp.Or(p.channel.whyClosed(), errNacked)
	case returned != "":
		if p.declares {
			p.stale.Store(true) // so that a queue that was deleted is declared again
		}
		return fmt.Errorf("%w: nothing on the exchange %s matches its routing key (%s)", ErrUnroutable, cmp.Or(exchange, defaultExchange), returned)
	}
	return nil
}

func (p *publisher) takeOff(ctx context.Context, id string) (*flight, error) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, p.whyLate(ctx)
	}
	f := &flight{landed: make(chan struct{})}
	for {
		p.mu.Lock()
		other := p.flights[id]
		if other == nil && !p.stale.Load() {
			p.flights[id] = f
			p.mu.Unlock()
			return f, nil
		}
		p.mu.Unlock()
		if other == nil {
			<-p.slots
			return nil, uplink.Lost(errors.New("the channel is being replaced"))
		}
		select {
		case <-other.landed:
		case <-ctx.Done():
			<-p.slots
			return nil, p.whyLate(ctx)
		}
	}
}

// land ends a flight, and gives the reason if its message was returned.
func (p *publisher) land(id string, f *flight) (returned string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.returns) > 0 {
		r := <-p.returns
		if owner := p.flights[r.MessageId]; owner != nil {
			owner.returned = fmt.Sprint(r.ReplyCode, " ", r.ReplyText)
		}
	}
	delete(p.flights, id)
	close(f.landed)
	<-p.slots
	return f.returned
}
