package broker

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/caravan/caravan/bench/internal/job"
)

// A rabbitClient sends and receives on a connection each, as the route does.
type rabbitClient struct {
	conns   [2]*amqp.Connection
	in, out *amqp.Channel
	returns chan amqp.Return
}

// RabbitMQ connects with amqp091-go, and publishes as mandatory.
func RabbitMQ(_ context.Context, j job.Job) (_ Client, err error) {
	c := new(rabbitClient)
	for i, channel := range []**amqp.Channel{&c.in, &c.out} {
		if c.conns[i], err = amqp.Dial("amqp://" + j.User + ":" + j.Password + "@" + j.Addr); err != nil {
			return nil, err
		}
		if *channel, err = c.conns[i].Channel(); err != nil {
			return nil, err
		}
	}
	c.returns = c.out.NotifyReturn(make(chan amqp.Return, Prefetch))
	return c, errors.Join(c.in.Qos(Prefetch, 0, false), c.out.Confirm(false))
}

func (c *rabbitClient) Close() error {
	return errors.Join(c.in.Close(), c.conns[0].Close(), c.conns[1].Close())
}

func (c *rabbitClient) Fill(ctx context.Context, queue string, bodies [][]byte) error {
	if _, err := c.out.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		return err
	}
	return pipeline(ctx, len(bodies), Prefetch, func(ctx context.Context, i int) (func() error, error) {
		return c.send(ctx, queue, amqp.Publishing{Body: bodies[i]}, func() error { return nil })
	})
}

func (c *rabbitClient) Copy(ctx context.Context, from, to string, count, ahead int) error {
	deliveries, err := c.in.Consume(from, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	return pipeline(ctx, count, ahead, func(ctx context.Context, _ int) (func() error, error) {
		d, err := receive(ctx, deliveries)
		if err != nil {
			return nil, err
		}
		return c.send(ctx, to, amqp.Publishing{Body: d.Body, Headers: d.Headers, MessageId: d.MessageId}, func() error { return d.Ack(false) })
	})
}

// send returns what waits for the confirmation, and then calls then.
func (c *rabbitClient) send(ctx context.Context, queue string, m amqp.Publishing, then func() error) (func() error, error) {
	m.DeliveryMode = amqp.Persistent
	confirmation, err := c.out.PublishWithDeferredConfirm("", queue, true, false, m)
	return func() error {
		if acked, err := confirmation.WaitContext(ctx); !acked || len(c.returns) > 0 {
			return errors.Join(errors.New("a message was refused or returned"), err)
		}
		return then()
	}, err
}

func (c *rabbitClient) Take(ctx context.Context, queue string, more func([]byte) bool) error {
	deliveries, err := c.in.Consume(queue, "", true, false, false, false, nil)
	for err == nil {
		var d amqp.Delivery
		if d, err = receive(ctx, deliveries); err == nil && !more(d.Body) {
			_, err = c.in.QueueDelete(queue, false, false, false)
			break
		}
	}
	return err
}

func receive(ctx context.Context, deliveries <-chan amqp.Delivery) (amqp.Delivery, error) {
	select {
	case d, ok := <-deliveries:
		if !ok {
			return d, amqp.ErrClosed
		}
		return d, nil
	case <-ctx.Done():
		return amqp.Delivery{}, ctx.Err()
	}
}
