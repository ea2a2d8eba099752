package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/Azure/go-amqp"

	"github.com/caravan/caravan/bench/internal/job"
)

// An activeClient sends and receives on a connection each, as the route does.
type activeClient struct {
	conns   [2]*amqp.Conn
	in, out *amqp.Session
}

// ActiveMQ connects with go-amqp.
func ActiveMQ(ctx context.Context, j job.Job) (_ Client, err error) {
	c := new(activeClient)
	for i, session := range []**amqp.Session{&c.in, &c.out} {
		if c.conns[i], err = amqp.Dial(ctx, "amqp://"+j.Addr, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(j.User, j.Password)}); err != nil {
			return nil, err
		}
		if *session, err = c.conns[i].NewSession(ctx, nil); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Close ends the receiving session first, whose answer shows that the acceptances have arrived.
func (c *activeClient) Close() error {
	return errors.Join(c.in.Close(context.Background()), c.conns[0].Close(), c.conns[1].Close())
}

func (c *activeClient) Fill(ctx context.Context, queue string, bodies [][]byte) error {
	sender, err := c.out.NewSender(ctx, queue, nil)
	if err != nil {
		return err
	}
	return pipeline(ctx, len(bodies), Prefetch, func(ctx context.Context, i int) (func() error, error) {
		return send(ctx, sender, amqp.NewMessage(bodies[i]), nil)
	})
}

func (c *activeClient) Copy(ctx context.Context, from, to string, count, ahead int) error {
	sender, senderErr := c.out.NewSender(ctx, to, nil)
	receiver, err := c.in.NewReceiver(ctx, from, &amqp.ReceiverOptions{Credit: Prefetch})
	if err = errors.Join(senderErr, err); err != nil {
		return err
	}
	return pipeline(ctx, count, ahead, func(ctx context.Context, _ int) (func() error, error) {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return nil, err
		}
		copied := &amqp.Message{Data: m.Data, Properties: m.Properties, ApplicationProperties: m.ApplicationProperties}
		return send(ctx, sender, copied, func() error { return receiver.AcceptMessage(ctx, m) })
	})
}

// send returns what waits for the confirmation, and then calls then, if there is one.
func send(ctx context.Context, sender *amqp.Sender, m *amqp.Message, then func() error) (func() error, error) {
	m.Header = &amqp.MessageHeader{Durable: true, Priority: 4}
	receipt, err := sender.SendWithReceipt(ctx, m, nil)
	return func() error {
		outcome, err := receipt.Wait(ctx)
		if _, accepted := outcome.(*amqp.StateAccepted); !accepted {
			return errors.Join(fmt.Errorf("the outcome is %v", outcome), err)
		}
		if then == nil {
			return nil
		}
		return then()
	}, err
}

func (c *activeClient) Take(ctx context.Context, queue string, more func([]byte) bool) error {
	receiver, err := c.in.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: Prefetch})
	for err == nil {
		var m *amqp.Message
		if m, err = receiver.Receive(ctx, nil); err != nil {
			break
		}
		if err = receiver.AcceptMessage(ctx, m); !more(m.GetData()) {
			break
		}
	}
	return err
}
