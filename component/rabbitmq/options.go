package rabbitmq

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/uplink"
)

const syntax = "rabbitmq:EXCHANGE or rabbitmq:queue:NAME"

// defaultExchange is Camel's name for the exchange that has none.
const defaultExchange = "default"

// maxName is the length, in bytes, of AMQP's names, keys and short properties.
const maxName = 255

type settings struct {
	topology
	isQueue bool // the endpoint is rabbitmq:queue:NAME

	receiving       uplink.Receiving
	exclusive       bool
	consumerTimeout time.Duration

	sending         uplink.Sending
	persistent      bool
	declareProducer bool
}

func (s *settings) options(r uplink.Role) []component.Option {
	options := slices.Concat(s.server.Options("The login. Without one it is RabbitMQ's `guest`, which works only on the broker's own host."), []component.Option{
		component.Text(&s.vhost, "vhost", "/", "The virtual host."),
		component.Text(&s.queues, "queues", "", "Queues to bind to the exchange, separated by commas. `From` needs exactly one, and reads it."),
		component.Text(&s.routingKey, "routingKey", "", "The key that `To` sends with, and that queues are bound by. `From` takes several, separated by commas."),
		component.Choice(&s.exchangeType, "exchangeType", "", "A new exchange is `direct` unless this says otherwise.", "direct", "fanout", "headers", "topic"),
		component.Bool(&s.durableExchange, "arg.exchange.durable", "true", "Whether a new exchange outlives a restart of the broker."),
		component.Bool(&s.durableQueue, "arg.queue.durable", "true", "Whether a new queue and its messages do."),
		component.Choice(&s.queueType, "arg.queue.x-queue-type", "", "A new queue has the broker's default type unless this says otherwise.", "classic", "quorum"),
		component.Ref(&s.queueArguments, "queueArguments", "A `*rabbitmq.Arguments` for declaring the queues, such as `x-max-priority`."),
		component.Ref(&s.bindingArguments, "bindingArguments", "A `*rabbitmq.Arguments` for the bindings, which a `headers` exchange matches by."),
	})
	if r&uplink.Receives != 0 {
		options = slices.Concat(options, s.receiving.Options("prefetchCount"), []component.Option{
			component.Bool(&s.declare, "autoDeclare", "true", "Whether to declare the exchange, the queue and its bindings."),
			component.Bool(&s.exclusive, "exclusive", "false", "Whether to be the queue's only consumer. Others keep trying, and one takes over."),
			component.Duration(&s.consumerTimeout, "consumerTimeout", "30m", "The broker's `consumer_timeout`. Messages that wait are given back after a third of it. 0 means that it has none."),
		})
	}
	if r&uplink.Sends != 0 {
		options = slices.Concat(options, s.sending.Options(), []component.Option{
			component.Bool(&s.declareProducer, "autoDeclareProducer", "true", "Whether to declare the exchange, and any queues with their bindings."),
			component.Bool(&s.persistent, "deliveryPersistent", "true", "Whether messages outlive a restart of the broker."),
		})
	}
	return options
}

func decode(endpoint *component.Endpoint, r uplink.Role) (*settings, error) {
	s := &settings{persistent: true}
	err := endpoint.Decode(s.options(r)...)
	pathErr := s.readPath(endpoint, r)
	if err != nil {
		return s, errors.Join(pathErr, err)
	}
	mistakes := []error{pathErr, s.server.Check(), s.checkNames()}
	if r&uplink.Receives != 0 {
		mistakes = append(mistakes, s.receiving.Check())
	}
	if r&uplink.Sends != 0 {
		mistakes = append(mistakes, s.sending.Check())
	}
	return s, errors.Join(mistakes...)
}

func (s *settings) readPath(endpoint *component.Endpoint, r uplink.Role) error {
	queue, isQueue := strings.CutPrefix(endpoint.Path, "queue:")
	s.isQueue, s.keyIsList = isQueue, r == uplink.Receives
	switch {
	case endpoint.User != "":
		return errors.New("the broker and the login go in the options brokerURL, username and password: " + syntax)
	case queue == "":
		return errors.New("the name is missing: " + syntax)
	case isQueue && (s.queues != "" || s.routingKey != "" || strings.Contains(queue, ",")):
		return errors.New("rabbitmq:queue:NAME is one queue, with no queues or routingKey; to bind it, name the exchange instead")
	case isQueue:
		s.queues = queue
	case endpoint.Path != defaultExchange:
		s.exchange = endpoint.Path
	}

	queues := s.queueNames()
	if r&uplink.Receives != 0 && len(queues) != 1 {
		return errors.New("a route reads one queue: set queues=NAME, or write rabbitmq:queue:NAME")
	}
	if s.exchange == "" && s.routingKey == "" && len(queues) == 1 {
		s.routingKey = queues[0]
	}
	if s.exchange == "" && (s.exchangeType != "" || s.bindingArguments != nil) {
		return errors.New("the default exchange takes no exchangeType or bindingArguments")
	}
	return nil
}

func (s *settings) checkNames() error {
	if slices.Contains(s.queueNames(), "") {
		return errors.New("one of the queues has no name")
	}
	for _, name := range slices.Concat(s.queueNames(), s.bindingKeys(), []string{s.exchange, s.vhost}) {
		if len(name) > maxName {
			return fmt.Errorf("a name or routing key has %d bytes, and can have %d", len(name), maxName)
		}
	}
	return errors.Join(s.queueArguments.check("queueArguments"), s.bindingArguments.check("bindingArguments"))
}

func (s *settings) checkRetryChannel() error {
	if !s.isQueue || !s.persistent || !s.durableQueue {
		return errors.New("a retry channel is one durable queue of persistent messages: write rabbitmq:queue:NAME")
	}
	return nil
}
