// Package activemq sends to and receives from the queues and topics of Apache
// ActiveMQ, over AMQP 1.0. See docs/activemq.md.
package activemq

import (
	"context"

	"github.com/Azure/go-amqp"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/uplink"
)

// Headers that are received, and sent on.
const (
	HeaderCorrelationID = "JMSCorrelationID"
	HeaderType          = "JMSType"
	HeaderReplyTo       = "JMSReplyTo"  // queue://NAME or topic://NAME
	HeaderPriority      = "JMSPriority" // int from 0 to 9; not set for the default, 4
	HeaderGroupID       = "JMSXGroupID"
	HeaderGroupSequence = "JMSXGroupSeq"        // int
	HeaderMessageType   = "CamelJmsMessageType" // Text, Bytes, Map, Stream or Object; received only for the last three
)

// Headers that describe one delivery, and are not sent on.
const (
	HeaderMessageID     = "JMSMessageID"
	HeaderDestination   = "JMSDestination"
	HeaderTimestamp     = "JMSTimestamp"      // int64: milliseconds since 1970
	HeaderExpiration    = "JMSExpiration"     // the same
	HeaderDeliveryMode  = "JMSDeliveryMode"   // int: 2 if persistent, or else 1
	HeaderRedelivered   = "JMSRedelivered"    // bool
	HeaderDeliveryCount = "JMSXDeliveryCount" // int, from 1
)

// HeaderDestinationName stands in for the endpoint's queue or topic, for one send.
const HeaderDestinationName = "CamelJmsDestinationName"

type ends = uplink.Ends[settings]

// A Component serves activemq: endpoints. Its producers share one connection to
// each broker, and each consumer has its own.
type Component struct {
	ends
	publishers uplink.Pool[uplink.Server, uplink.Publisher[*amqp.Message]]
}

// New returns the component for activemq:[queue:|topic:]NAME.
func New() *Component {
	c := new(Component)
	c.ends = uplink.NewEnds(uplink.Driver[settings]{
		Scheme: "activemq", Syntax: syntax, Options: (*settings).options, Decode: decode,
		Consumer: (*settings).consumer, Producer: c.newProducer, CheckRetryChannel: (*settings).checkRetryChannel,
	})
	return c
}

// Close hangs up on the brokers that were sent to.
func (c *Component) Close() error {
	c.publishers.Close()
	return nil
}

func (c *Component) newProducer(endpoint *component.Endpoint, s *settings) uplink.Producer {
	open := func(ctx context.Context) (uplink.Publisher[*amqp.Message], error) {
		return openPublisher(ctx, s.server)
	}
	sender := uplink.NewSender(s.destination.String(), s.sending, func(ctx context.Context) (uplink.Lease[uplink.Publisher[*amqp.Message]], error) {
		return c.publishers.Use(ctx, s.server, open)
	})
	return &producer{settings: s, step: endpoint.Step, sender: sender}
}
