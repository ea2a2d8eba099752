package rabbitmq

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Arguments are the optional settings of a queue or a binding. Bind a pointer to
// them to the engine, and name it in queueArguments or bindingArguments.
type Arguments map[string]any

func (a *Arguments) table() amqp.Table {
	table := amqp.Table{}
	if a != nil {
		maps.Copy(table, *a)
	}
	return table
}

func (a *Arguments) check(option string) error {
	if err := a.table().Validate(); err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}

// A topology is what an endpoint needs on the broker. Producers with equal ones share a channel.
type topology struct {
	virtualHost
	declare bool

	exchange        string // empty for the default one
	exchangeType    string
	durableExchange bool

	queues         string
	queueType      string
	durableQueue   bool
	queueArguments *Arguments

	routingKey       string
	keyIsList        bool
	bindingArguments *Arguments
}

func (t *topology) queueNames() []string {
	if t.queues == "" {
		return nil
	}
	return splitList(t.queues)
}

func (t *topology) bindingKeys() []string {
	if t.keyIsList {
		return splitList(t.routingKey)
	}
	return []string{t.routingKey}
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// openChannel returns a new channel, after declaring what is missing.
func (t *topology) openChannel(conn *amqp.Connection) (*amqp.Channel, error) {
	d := &declaration{conn: conn}
	var err error
	if d.channel, err = conn.Channel(); err != nil || !t.declare {
		return d.channel, err
	}
	if err := t.declareOn(d); err != nil {
		_ = d.channel.Close() // the refusal has usually closed it
		return nil, err
	}
	return d.channel, nil
}

func (t *topology) declareOn(d *declaration) error {
	if t.exchange != "" {
		kind := cmp.Or(t.exchangeType, amqp.ExchangeDirect)
		_, err := d.ensure(t.exchangeType != "" && !strings.HasPrefix(t.exchange, "amq."), // the broker's own cannot be declared
			func() error {
				return d.channel.ExchangeDeclarePassive(t.exchange, kind, false, false, false, false, nil)
			},
			func() error {
				return d.channel.ExchangeDeclare(t.exchange, kind, t.durableExchange, false, false, false, nil)
			})
		if err != nil {
			return fmt.Errorf("declare the exchange %s: %w", t.exchange, err)
		}
	}
	for _, queue := range t.queueNames() {
		if err := t.declareQueue(d, queue); err != nil {
			return fmt.Errorf("declare the queue %s: %w", queue, err)
		}
	}
	return nil
}

func (t *topology) declareQueue(d *declaration, queue string) error {
	arguments := t.queueArguments.table()
	if t.queueType != "" {
		arguments[amqp.QueueTypeArg] = t.queueType
	}
	isNew, err := d.ensure(len(arguments) > 0,
		func() error { return errorOf(d.channel.QueueDeclarePassive(queue, false, false, false, false, nil)) },
		func() error {
			return errorOf(d.channel.QueueDeclare(queue, t.durableQueue, false, false, false, arguments))
		})
	if err == nil && isNew && t.durableQueue {
		err = d.secure(queue)
	}
	if t.exchange == "" {
		return err
	}
	for _, key := range t.bindingKeys() {
		if err == nil {
			err = d.channel.QueueBind(queue, key, t.exchange, false, t.bindingArguments.table())
		}
	}
	return err
}

func errorOf(_ amqp.Queue, err error) error { return err }

// A declaration replaces its channel when the broker closes it, which is how it refuses.
type declaration struct {
	conn    *amqp.Connection
	channel *amqp.Channel
}

// ensure uses what exists as it is, unless the endpoint is particular about it. The
// broker then refuses the declaration if that differs.
func (d *declaration) ensure(particular bool, find, declare func() error) (isNew bool, err error) {
	if isNew, err = d.refusedAs(amqp.NotFound, find()); err == nil && (isNew || particular) {
		err = declare()
	}
	return isNew, err
}

// RabbitMQ lists its queues in Mnesia, which may write its decision to add one up to 2 s after
// the broker has answered. A crash in between drops the queue, with messages that were confirmed.
const decisionIsWrittenWithin = 2500 * time.Millisecond

// secure makes a new queue outlive a crash. The next change forces that write, so it makes one that does nothing.
func (d *declaration) secure(queue string) error {
	const exchange = "amq.direct" // every virtual host has it
	unusedKey := rand.Text()
	err := d.channel.QueueBind(queue, unusedKey, exchange, false, nil)
	if err == nil {
		err = d.channel.QueueUnbind(queue, unusedKey, exchange, nil)
	}
	forbidden, err := d.refusedAs(amqp.AccessRefused, err)
	if forbidden {
		time.Sleep(decisionIsWrittenWithin)
	}
	return err
}

// refusedAs reports whether err has the code, and then opens another channel. It passes any other error on.
func (d *declaration) refusedAs(code int, err error) (bool, error) {
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != code {
		return false, err
	}
	channel, err := d.conn.Channel()
	if err != nil {
		return false, err
	}
	d.channel = channel
	return true, nil
}
