// Package rabbitmq sends to the exchanges of RabbitMQ and receives from its queues,
// over AMQP 0-9-1. See docs/rabbitmq.md.
package rabbitmq

import (
	"context"
	"errors"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/uplink"
)

// Headers that are received, and sent on. Their names are those of Camel's spring-rabbitmq.
const (
	HeaderContentType     = "CamelSpringRabbitmqContentType"
	HeaderContentEncoding = "CamelSpringRabbitmqContentEncoding"
	HeaderCorrelationID   = "CamelSpringRabbitmqCorrelationId"
	HeaderReplyTo         = "CamelSpringRabbitmqReplyTo"
	HeaderType            = "CamelSpringRabbitmqType"
	HeaderAppID           = "CamelSpringRabbitmqAppId"
	HeaderPriority        = "CamelSpringRabbitmqPriority"  // int from 0 to 255
	HeaderTimestamp       = "CamelSpringRabbitmqTimestamp" // time.Time, in whole seconds
)

// Headers that describe one delivery, and are not sent on.
const (
	HeaderExchangeName = "CamelSpringRabbitmqExchangeName"
	HeaderRoutingKey   = "CamelSpringRabbitmqRoutingKey"
	HeaderMessageID    = "CamelSpringRabbitmqMessageId"
	HeaderUserID       = "CamelSpringRabbitmqUserId"
	HeaderRedelivered  = "CamelSpringRabbitmqRedelivered" // bool
)

// Headers that steer one send, which removes them.
const (
	HeaderExchangeOverride   = "CamelSpringRabbitmqExchangeOverrideName"
	HeaderRoutingKeyOverride = "CamelSpringRabbitmqRoutingOverrideKey"
	HeaderExpiration         = "CamelSpringRabbitmqExpiration" // milliseconds after which the broker may drop the message
)

// ErrUnroutable is the cause when a message reached no queue.
var ErrUnroutable = errors.New("the message reached no queue")

type ends = uplink.Ends[settings]

// A Component serves rabbitmq: endpoints. Its producers share one connection to each
// virtual host. Each consumer has its own, which the broker does not block with theirs.
type Component struct {
	ends
	connections uplink.Pool[virtualHost, *connection]
	publishers  uplink.Pool[topology, uplink.Publisher[*outgoing]]
	fresh       newQueues
}

// New returns the component for rabbitmq:EXCHANGE and rabbitmq:queue:NAME.
func New() *Component {
	c := new(Component)
	c.ends = uplink.NewEnds(uplink.Driver[settings]{
		Scheme: "rabbitmq", Syntax: syntax, Options: (*settings).options, Decode: decode,
		Consumer: c.newConsumer, Producer: c.newProducer, CheckRetryChannel: (*settings).checkRetryChannel,
	})
	return c
}

// Close hangs up on the brokers that were sent to.
func (c *Component) Close() error {
	c.publishers.Close()
	c.connections.Close()
	return nil
}

func (c *Component) newProducer(endpoint *component.Endpoint, s *settings) uplink.Producer {
	t := s.topology
	t.declare = s.declareProducer
	open := func(ctx context.Context) (uplink.Publisher[*outgoing], error) {
		shared, err := c.connections.Use(ctx, t.virtualHost, t.connect)
		if err != nil {
			return nil, err
		}
		return openPublisher(ctx, shared, t, &c.fresh)
	}
	sender := uplink.NewSender(endpoint.String(), s.sending, func(ctx context.Context) (uplink.Lease[uplink.Publisher[*outgoing]], error) {
		return c.publishers.Use(ctx, t, open)
	})
	return &producer{settings: s, step: endpoint.Step, sender: sender}
}
