package activemq

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/Azure/go-amqp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/broker"
	"github.com/caravan/caravan/internal/uplink"
)

type producer struct {
	*settings
	step   string
	sender *uplink.Sender[*amqp.Message]
}

func (p *producer) Send(ctx context.Context, ex *caravan.Exchange) error {
	m, err := p.sending.Outgoing(ex, p.step)
	if err != nil {
		return err
	}
	message, err := p.compose(ex, m)
	if err != nil {
		return errorhandler.Permanent(err)
	}
	if err := p.sender.Send(ctx, ex, message); err != nil {
		return err
	}
	if ex.Header(HeaderDestinationName) != nil {
		ex.SetHeader(HeaderDestinationName, nil)
	}
	return nil
}

func (p *producer) compose(ex *caravan.Exchange, m broker.Message) (*amqp.Message, error) {
	to, isLetter := p.destination, uplink.IsLetter(ex)
	if name := ex.Header(HeaderDestinationName); name != nil && !isLetter {
		to.name, _ = caravan.As[string](name) // what is no text is no name
		if err := checkName(to.name, false); err != nil {
			return nil, fmt.Errorf("header %s: %w", HeaderDestinationName, err)
		}
	}
	message, err := p.envelope(m, to, isLetter)
	if err != nil {
		return nil, err
	}
	return message, p.setBody(message, ex, m, isLetter)
}

func (p *producer) SendRound(ctx context.Context, deliveries []*broker.Delivery) error {
	messages := make([]*amqp.Message, len(deliveries))
	for i, d := range deliveries {
		message, err := p.envelope(d.Message, p.destination, true)
		if err != nil {
			return err
		}
		came := d.Native.(*amqp.Message)
		message.Data, message.Value, message.Sequence = came.Data, came.Value, came.Sequence
		if came.Properties != nil {
			message.Properties.ContentType, message.Properties.ContentEncoding = came.Properties.ContentType, came.Properties.ContentEncoding
		}
		messages[i] = message
	}
	return p.sender.SendAll(ctx, messages)
}

// A publisher has one link with no target, so each message says where it goes.
type publisher struct {
	*connection
	link   *amqp.Sender
	failed atomic.Bool
}

func openPublisher(ctx context.Context, server uplink.Server) (uplink.Publisher[*amqp.Message], error) {
	p := new(publisher)
	var err error
	p.connection, err = connect(ctx, server, "", func(ctx context.Context, session *amqp.Session) (err error) {
		p.link, err = session.NewSender(ctx, "", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
		return err
	})
	return p, err
}

func (p *publisher) Broken() bool { return p.failed.Load() || p.connection.Broken() }

func (p *publisher) Publish(ctx context.Context, message *amqp.Message) (uplink.Confirmation, error) {
	var receipt amqp.SendReceipt
	err := p.socket.Bound(ctx, func() (err error) {
		receipt, err = p.link.SendWithReceipt(context.WithoutCancel(ctx), message, nil)
		return err
	})
	if err != nil {
		return nil, p.fail(err)
	}
	return func(ctx context.Context) error {
		outcome, err := receipt.Wait(ctx)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return p.fail(err)
		}
		switch outcome := outcome.(type) {
		case *amqp.StateAccepted:
			return nil
		case *amqp.StateRejected:
			return refusal(outcome.Error)
		}
		return refusal(nil) // it released the message, which the library's Send counts as success
	}, nil
}

func (p *publisher) fail(err error) error {
	p.failed.Store(true)
	return explain(err)
}
