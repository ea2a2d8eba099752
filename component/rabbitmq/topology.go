package rabbitmq

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"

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
func (t *topology) openChannel(conn *amqp.Connection, fresh *newQueues) (*amqp.Channel, error) {
	d := &declaration{conn: conn, fresh: fresh}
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

// declareOn uses what exists as it is, unless the endpoint is particular about it. The
// broker then refuses the declaration if that differs.
func (t *topology) declareOn(d *declaration) error {
	if t.exchange != "" {
		if err := t.declareExchange(d); err != nil {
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

func (t *topology) declareExchange(d *declaration) error {
	kind := cmp.Or(t.exchangeType, amqp.ExchangeDirect)
	particular := t.exchangeType != "" && !strings.HasPrefix(t.exchange, "amq.") // the broker's own cannot be declared
	isNew, err := d.refusedAs(amqp.NotFound, d.channel.ExchangeDeclarePassive(t.exchange, kind, false, false, false, false, nil))
	if err == nil && (isNew || particular) {
		err = d.channel.ExchangeDeclare(t.exchange, kind, t.durableExchange, false, false, false, nil)
	}
	return err
}

func (t *topology) declareQueue(d *declaration, queue string) error {
	arguments := t.queueArguments.table()
	if t.queueType != "" {
		arguments[amqp.QueueTypeArg] = t.queueType
	}
	declare := func() error {
		return errorOf(d.channel.QueueDeclare(queue, t.durableQueue, false, false, false, arguments))
	}
	isNew, err := d.refusedAs(amqp.NotFound, errorOf(d.channel.QueueDeclarePassive(queue, false, false, false, false, nil)))
	switch {
	case err != nil:
		return err
	case isNew && t.durableQueue:
		err = d.secure(queue, declare)
	case isNew || len(arguments) > 0:
		err = declare()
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
	fresh   *newQueues
}

// secure declares a new queue so that it outlives a crash. The next change makes the
// broker write it down, so it makes one that does nothing, if the login may.
func (d *declaration) secure(queue string, declare func() error) error {
	const exchange = "amq.direct" // every virtual host has it
	release := d.fresh.hold(queue)
	if err := declare(); err != nil {
		release(false) // the broker may have made it all the same
		return err
	}
	unusedKey := rand.Text()
	err := d.channel.QueueBind(queue, unusedKey, exchange, false, nil)
	if err == nil {
		err = d.channel.QueueUnbind(queue, unusedKey, exchange, nil)
	}
	release(err == nil)
	_, err = d.refusedAs(amqp.AccessRefused, err)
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
