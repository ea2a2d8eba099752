package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/broker"
	"github.com/caravan/caravan/internal/uplink"
)

type outgoing struct {
	exchange, key string
	amqp.Publishing
}

type producer struct {
	*settings
	step   string
	sender *uplink.Sender[*outgoing]
}

func (p *producer) Send(ctx context.Context, ex *caravan.Exchange) error {
	m, err := p.sending.Outgoing(ex, p.step)
	if err != nil {
		return err
	}
	out, err := p.compose(ex, m)
	if err != nil {
		return errorhandler.Permanent(err)
	}
	if err := p.sender.Send(ctx, ex, out); err != nil {
		return err
	}
	for _, name := range []string{HeaderExchangeOverride, HeaderRoutingKeyOverride, HeaderExpiration} {
		if ex.Header(name) != nil {
			ex.SetHeader(name, nil)
		}
	}
	return nil
}

func (p *producer) compose(ex *caravan.Exchange, m broker.Message) (*outgoing, error) {
	out := &outgoing{exchange: p.exchange, key: p.routingKey}
	out.DeliveryMode = amqp.Transient
	if p.persistent {
		out.DeliveryMode = amqp.Persistent
	}
	if m.Text {
		out.ContentType = "text/plain"
	}
	// A letter is sent without the properties and headers that do not fit, and goes only where its endpoint says.
	if err := setProperties(&out.Publishing, ex); !uplink.IsLetter(ex) {
		if err = errors.Join(err, steer(out, ex)); err != nil {
			return nil, err
		}
	} else {
		m.Headers = slices.DeleteFunc(m.Headers, func(h broker.Header) bool { return len(h.Name) > maxName }) // its envelope has them
	}
	return out, setContent(&out.Publishing, m)
}

func setProperties(out *amqp.Publishing, ex *caravan.Exchange) error {
	err := errors.Join(readHeader(ex, HeaderPriority, &out.Priority), readHeader(ex, HeaderTimestamp, &out.Timestamp))
	for _, p := range textProperties(out) {
		err = errors.Join(err, readHeader(ex, p.header, p.value))
	}
	return err
}

func steer(out *outgoing, ex *caravan.Exchange) error {
	var milliseconds uint32
	err := errors.Join(readHeader(ex, HeaderExchangeOverride, &out.exchange), readHeader(ex, HeaderRoutingKeyOverride, &out.key))
	if out.exchange == defaultExchange {
		out.exchange = ""
	}
	switch lifetime := ex.Header(HeaderExpiration).(type) {
	case nil:
	case time.Duration:
		out.Expiration = strconv.FormatInt(max(lifetime.Milliseconds(), 0), 10)
	default:
		err = errors.Join(err, readHeader(ex, HeaderExpiration, &milliseconds))
		out.Expiration = fmt.Sprint(milliseconds)
	}
	return err
}

// readHeader leaves target as it is unless the header is set, and fits.
func readHeader[T any](ex *caravan.Exchange, name string, target *T) error {
	if ex.Header(name) == nil {
		return nil
	}
	value, err := caravan.HeaderAs[T](ex, name)
	if text, ok := any(value).(string); ok && len(text) > maxName {
		err = fmt.Errorf("header %s has %d bytes, and can have %d", name, len(text), maxName)
	}
	if err == nil {
		*target = value
	}
	return err
}

func (p *producer) SendRound(ctx context.Context, deliveries []*broker.Delivery) error {
	messages := make([]*outgoing, len(deliveries))
	for i, d := range deliveries {
		messages[i] = &outgoing{key: p.routingKey, Publishing: propertiesOf(d.Native.(*amqp.Delivery))}
		if err := setContent(&messages[i].Publishing, d.Message); err != nil {
			return err
		}
	}
	return p.sender.SendAll(ctx, messages)
}
