package broker

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
)

// maxHeaders bounds the work of taking a message in, which grows with the square of their number.
const maxHeaders = 1000

// ErrTooLarge is the cause when a message is over an endpoint's limit.
var ErrTooLarge = component.ErrTooLarge

// A Message is what travels through a broker.
type Message struct {
	ID      string
	Body    []byte
	Text    bool // the body is a string to the route
	Headers []Header
}

// A Header of an outgoing message is a string, []byte, bool, time.Time, or an
// integer or float of one of Go's own types.
type Header struct {
	Name  string
	Value any
}

// Outgoing returns the message that a step is to send. Its id is the same when
// the send is repeated. A body of more than maxBytes is refused for good, without
// loading more than that; limitOption names the option that sets the limit.
//
// Headers that are not scalars, Camel's, and a broker's metadata are left out.
func Outgoing(ex *caravan.Exchange, step string, maxBytes int, limitOption string) (Message, error) {
	body, text, err := bodyOf(ex.Body(), maxBytes)
	if err != nil {
		return Message{}, fmt.Errorf("read the body: %w", err)
	}
	if len(body) > maxBytes {
		return Message{}, TooLarge(maxBytes, limitOption)
	}
	m := Message{ID: shortID(ex.Visit(step)), Body: body, Text: text}
	for name, value := range ex.Headers() {
		if isInternal(name) || isMetadata(name) {
			continue
		}
		if value, ok := scalar(value); ok {
			m.Headers = append(m.Headers, Header{name, value})
		}
	}
	return m, nil
}

// TooLarge returns a permanent [ErrTooLarge].
func TooLarge(maxBytes int, limitOption string) error {
	return errorhandler.Permanent(fmt.Errorf("%w: %s allows %d bytes; split it, or send a reference to it", ErrTooLarge, limitOption, maxBytes))
}

func bodyOf(body any, maxBytes int) (_ []byte, text bool, _ error) {
	switch body := body.(type) {
	case nil:
		return nil, false, nil
	case []byte:
		return body, false, nil
	case caravan.Stream:
		r, err := body.Open()
		if err != nil {
			return nil, false, err
		}
		defer r.Close()
		data, err := io.ReadAll(io.LimitReader(r, int64(maxBytes)+1))
		return data, false, err
	}
	s, err := caravan.As[string](body)
	return []byte(s), reflect.TypeOf(body).Kind() != reflect.Slice, errorhandler.Permanent(err)
}

func scalar(value any) (_ any, ok bool) {
	switch value.(type) {
	case string, []byte, bool, time.Time, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, float32, float64:
		return value, true
	case caravan.Stream:
		return nil, false
	}
	text, err := caravan.As[string](value)
	return text, err == nil
}

func hasPrefix(name string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(name, prefix) || len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			return true
		}
	}
	return false
}

// isInternal is true of the names that cross a broker in neither direction.
func isInternal(name string) bool {
	return hasPrefix(name, "Camel", "kafka.", "rabbitmq.", HeaderID, headerRound)
}

// isMetadata is true of what a broker says about one delivery. A route may read it, but it is not sent on.
func isMetadata(name string) bool {
	return hasPrefix(name, "JMSMessageID", "JMSDestination", "JMSRedelivered", "JMSTimestamp", "JMSExpiration", "JMSDeliveryMode",
		"JMSXDeliveryCount", "JMSXGroupFirstForConsumer", "JMS_AMQP", "CamelSpringRabbitmqRedelivered",
		"x-death", "x-first-death-", "x-last-death-", "x-delivery-count", "x-acquired-count")
}

// isScheduling is true of what told a broker about the last hop. A route may set it, but does not inherit it.
func isScheduling(name string) bool {
	return hasPrefix(name, "AMQ_SCHEDULED_", "scheduledJobId", "x-opt-delivery-")
}

// incoming returns the delivery as a route sees it.
func (d *Delivery) incoming() caravan.Message {
	body := d.Value
	switch {
	case body != nil:
	case d.Text:
		body = string(d.Body)
	case d.Body != nil:
		body = d.Body
	}
	m := d.Shared.WithBody(body)
	for _, h := range d.Headers[:min(len(d.Headers), maxHeaders)] {
		if !isInternal(h.Name) && !isScheduling(h.Name) {
			m = m.WithHeader(h.Name, h.Value)
		}
	}
	for _, h := range d.Metadata {
		if h.Value != nil {
			m = m.WithHeader(h.Name, h.Value)
		}
	}
	return m
}

// timeIn reads a header of milliseconds since 1970. One that is missing or unreadable is long past.
func (m *Message) timeIn(name string) time.Time {
	for _, h := range slices.Backward(m.Headers) {
		if strings.EqualFold(h.Name, name) {
			if ms, err := caravan.As[int64](h.Value); err == nil {
				return time.UnixMilli(ms)
			}
		}
	}
	return time.Time{}
}

func (m *Message) setTime(name string, t time.Time) {
	m.Headers = slices.DeleteFunc(slices.Clone(m.Headers), func(h Header) bool { return strings.EqualFold(h.Name, name) || isScheduling(h.Name) })
	m.Headers = append(m.Headers, Header{name, t.UnixMilli()})
}
