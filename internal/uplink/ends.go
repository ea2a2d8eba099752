package uplink

import (
	"context"
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/broker"
)

// A Driver is what one broker's endpoints have of their own. S is their settings.
type Driver[S any] struct {
	Scheme, Syntax string

	Options  func(*S, Role) []component.Option
	Decode   func(*component.Endpoint, Role) (*S, error) // returns settings also with an error
	Consumer func(*S) broker.Settings
	Producer func(*component.Endpoint, *S) Producer

	// CheckRetryChannel refuses settings with which a message might not be kept.
	CheckRetryChannel func(*S) error
}

// A Producer sends to one endpoint.
type Producer interface {
	Send(ctx context.Context, ex *caravan.Exchange) error
	SendRound(ctx context.Context, deliveries []*broker.Delivery) error
}

// Ends gives a component that embeds it its consumers, producers and retry channels.
type Ends[S any] struct{ driver Driver[S] }

// NewEnds returns those of a driver.
func NewEnds[S any](driver Driver[S]) Ends[S] { return Ends[S]{driver} }

var (
	_ component.Source      = Ends[any]{}
	_ component.Destination = Ends[any]{}
	_ component.Channel     = Ends[any]{}
)

// Reference describes the endpoints and their options.
func (e Ends[S]) Reference() component.Reference {
	d, s := e.driver, new(S)
	return component.Reference{Scheme: d.Scheme, Syntax: d.Syntax, Consumer: d.Options(s, Receives), Producer: d.Options(s, Sends)}
}

// NewConsumer returns a consumer that acknowledges each message after its route.
func (e Ends[S]) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	s, err := e.driver.Decode(endpoint, Receives)
	if err != nil {
		return nil, err
	}
	return broker.NewConsumer(endpoint, e.driver.Consumer(s)), nil
}

// NewProducer returns a step that sends a message, and fails unless the broker confirms it.
func (e Ends[S]) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	s, err := e.driver.Decode(endpoint, Sends)
	if err != nil {
		return nil, err
	}
	return e.driver.Producer(endpoint, s).Send, nil
}

// NewRetryChannel returns both ends of a queue. Messages wait unacknowledged at its
// consumer, so the broker needs no scheduler or plugin.
func (e Ends[S]) NewRetryChannel(endpoint *component.Endpoint) (caravan.Processor, component.Consumer, error) {
	s, err := e.driver.Decode(endpoint, Sends|Receives)
	if err = errors.Join(err, e.driver.CheckRetryChannel(s)); err != nil {
		return nil, nil, err
	}
	producer, consumer := e.driver.Producer(endpoint, s), e.driver.Consumer(s)
	consumer.SendRound = producer.SendRound
	return producer.Send, broker.NewConsumer(endpoint, consumer), nil
}
