package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/caravan/caravan/internal/broker"
)

var errCancelled = errors.New("the broker cancelled the consumer, as it does when the queue is deleted or its node is down")

func (c *Component) newConsumer(s *settings) broker.Settings {
	consumer := s.receiving.Settings("rabbitmq:queue:" + s.queueNames()[0])
	consumer.Connect = func(ctx context.Context, session broker.Session) (broker.Link, error) {
		return s.openLink(ctx, session, &c.fresh)
	}
	consumer.MaxHold = s.consumerTimeout / 3
	consumer.Server = s.server.Hosts() + s.vhost
	if s.vhost != "/" {
		consumer.Subscriber = s.vhost
	}
	return consumer
}

// A link never rejects. The broker would deliver the message again at once, or drop it.
type link struct {
	*connection
	channel    *channel
	queue      string
	prefetch   int
	deliveries <-chan amqp.Delivery
	asking     sync.Mutex // the library cannot tell whose answer is whose

	mu             sync.Mutex
	unacknowledged map[uint64]struct{}
}

func (s *settings) openLink(ctx context.Context, session broker.Session, fresh *newQueues) (broker.Link, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{connection: c, queue: s.queueNames()[0], prefetch: s.receiving.PrefetchOf(session), unacknowledged: map[uint64]struct{}{}}
	ctx, cancel := context.WithTimeout(ctx, s.server.Timeout)
	defer cancel()
	err = c.call(ctx, func() error {
		opened, err := s.openChannel(c.conn, fresh)
		if err != nil {
			return err
		}
		l.channel = watch(opened)
		if err = opened.Qos(l.prefetch, 0, false); err == nil {
			l.deliveries, err = opened.Consume(l.queue, "", false, s.exclusive, false, false, nil)
		}
		return err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return l, nil
}

func (l *link) Receive(ctx context.Context) ([]*broker.Delivery, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case received, ok := <-l.deliveries:
		if !ok {
			return nil, cmp.Or(l.channel.whyClosed(), errCancelled)
		}
		l.mu.Lock()
		l.unacknowledged[received.DeliveryTag] = struct{}{}
		l.mu.Unlock()
		return []*broker.Delivery{deliveryOf(&received)}, nil
	}
}

func (l *link) Ack(ctx context.Context, deliveries []*broker.Delivery) error {
	upTo, singly := l.groupTags(deliveries)
	return l.ask(ctx, func() (err error) {
		if upTo > 0 {
			err = l.channel.Ack(upTo, true)
		}
		for _, tag := range singly {
			err = cmp.Or(err, l.channel.Ack(tag, false))
		}
		if err != nil || !slices.ContainsFunc(deliveries, (*broker.Delivery).HasNotes) {
			return err
		}
		// The broker answers no acknowledgement, but it takes a channel's frames in order.
		return l.channel.Qos(l.prefetch, 0, false)
	})
}

// Close ends the channel first, whose answer shows that the last acknowledgements have arrived.
func (l *link) Close() {
	l.socket.HangUp(func() error { return errors.Join(l.channel.Close(), l.conn.Close()) })
}

// groupTags returns the highest tag that no unsettled message comes before, or 0, and those above it.
func (l *link) groupTags(deliveries []*broker.Delivery) (upTo uint64, singly []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tags := make([]uint64, len(deliveries))
	for i, d := range deliveries {
		tags[i] = d.Native.(*amqp.Delivery).DeliveryTag
		delete(l.unacknowledged, tags[i])
	}
	slices.Sort(tags)
	below := len(tags)
	if len(l.unacknowledged) > 0 {
		below, _ = slices.BinarySearch(tags, slices.Min(slices.Collect(maps.Keys(l.unacknowledged))))
	}
	if below == 0 {
		return 0, tags
	}
	return tags[below-1], tags[below:]
}

func (l *link) Waiting(ctx context.Context) (bool, error) {
	var queue amqp.Queue
	err := l.ask(ctx, func() (err error) {
		queue, err = l.channel.QueueDeclarePassive(l.queue, false, false, false, false, nil)
		return err
	})
	return queue.Messages > 0, err
}

func (l *link) ask(ctx context.Context, call func() error) error {
	err := l.call(ctx, func() error {
		l.asking.Lock()
		defer l.asking.Unlock()
		return call()
	})
	if err != nil {
		return cmp.Or(l.channel.whyClosed(), err)
	}
	return nil
}
