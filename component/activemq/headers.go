package activemq

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/broker"
)

const defaultPriority, maxPriority = 4, 9

// envelope returns a message with no body. It has no time to live but the endpoint's,
// whatever it came with. A letter is sent without the headers that do not fit.
func (s *settings) envelope(m broker.Message, to destination, isLetter bool) (*amqp.Message, error) {
	now := time.Now()
	message := &amqp.Message{
		Header:     &amqp.MessageHeader{Durable: s.persistent, Priority: uint8(s.priority), TTL: s.timeToLive}, //nolint:gosec // the option has a bound
		Properties: &amqp.MessageProperties{MessageID: sealedID(m), To: new(to.address()), CreationTime: &now},
	}
	for _, h := range m.Headers {
		if isLetter && strings.HasPrefix(h.Name, "AMQ_SCHEDULE") {
			continue
		}
		if err := setHeader(message, h); err != nil && !isLetter {
			return nil, fmt.Errorf("header %s: %w", h.Name, err)
		}
	}
	return message, nil
}

func setHeader(message *amqp.Message, h broker.Header) error {
	value, fields := propertyValue(h.Value), message.Properties
	is := func(name string) bool { return strings.EqualFold(h.Name, name) }
	switch {
	case h.Name == "" || !utf8.ValidString(h.Name):
		return errors.New("its name is not text")
	case is("JMSXUserID"): // the broker's to say
	case is(HeaderCorrelationID):
		fields.CorrelationID = fmt.Sprint(value)
	case is(HeaderType):
		fields.Subject = new(fmt.Sprint(value))
	case is(HeaderReplyTo):
		fields.ReplyTo = new(fmt.Sprint(value))
	case is(HeaderGroupID):
		fields.GroupID = new(fmt.Sprint(value))
	case is(HeaderGroupSequence):
		n, err := caravan.As[int32](value)
		if err != nil {
			return err
		}
		fields.GroupSequence = new(uint32(n)) //nolint:gosec // the broker turns it back, and -1 closes a group
	case is(HeaderPriority):
		n, err := caravan.As[uint8](value)
		if err != nil || n > maxPriority {
			return errors.New("it must be a number from 0 to 9")
		}
		message.Header.Priority = n
	default:
		if message.ApplicationProperties == nil {
			message.ApplicationProperties = map[string]any{}
		}
		message.ApplicationProperties[h.Name] = value
	}
	return nil
}

// propertyValue returns one of the types that a JMS property can have. With any other,
// the broker garbles the value, or hands a JMS client the whole message undecoded.
func propertyValue(value any) any {
	switch value := value.(type) {
	case nil, bool, int8, int16, int32, int64, int, float32, float64:
		return value
	case uint8:
		return int16(value)
	case uint16:
		return int32(value)
	case uint32:
		return int64(value)
	case uint:
		return propertyValue(uint64(value))
	case uint64:
		if value > math.MaxInt64 {
			return strconv.FormatUint(value, 10)
		}
		return int64(value)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case []byte:
		return propertyValue(string(value))
	case string:
		if !utf8.ValidString(value) {
			return base64.StdEncoding.EncodeToString([]byte(value))
		}
		return value
	}
	return fmt.Sprint(value)
}

func deliveryOf(message *amqp.Message) *broker.Delivery {
	d := &broker.Delivery{Native: message, Redelivered: true} // the count starts again with each link
	d.Err = decodeMessage(message)
	for _, name := range slices.Sorted(maps.Keys(message.ApplicationProperties)) {
		d.Headers = append(d.Headers, broker.Header{Name: name, Value: message.ApplicationProperties[name]})
	}
	readHeader(d, message.Header)
	if message.Properties != nil {
		readProperties(d, message.Properties)
	}
	readBody(d, message)
	unsealID(d)
	return d
}

// sealMark comes between an id and its seal. A property for that would show to JMS clients.
const sealMark = "~"

func sealedID(m broker.Message) string {
	return string(broker.AppendSeal([]byte(m.ID+sealMark), nil, m.Body))
}

func unsealID(d *broker.Delivery) {
	if at := strings.LastIndex(d.ID, sealMark); at > 0 && broker.SealFits(d.ID[at+len(sealMark):], nil, d.Body) {
		d.ID = d.ID[:at]
	} else {
		d.Distrust()
	}
}

func readHeader(d *broker.Delivery, header *amqp.MessageHeader) {
	if header == nil {
		header = &amqp.MessageHeader{Priority: defaultPriority}
	}
	if header.Priority != defaultPriority {
		d.Headers = append(d.Headers, broker.Header{Name: HeaderPriority, Value: min(int(header.Priority), maxPriority)})
	}
	mode := 1
	if header.Durable {
		mode = 2
	}
	d.Metadata = append(make([]broker.Header, 0, 8),
		broker.Header{Name: HeaderDeliveryMode, Value: mode},
		broker.Header{Name: HeaderRedelivered, Value: header.DeliveryCount > 0},
		broker.Header{Name: HeaderDeliveryCount, Value: int(header.DeliveryCount) + 1})
}

func readProperties(d *broker.Delivery, fields *amqp.MessageProperties) {
	if fields.MessageID != nil {
		d.ID = idText(fields.MessageID)
		d.Metadata = append(d.Metadata, broker.Header{Name: HeaderMessageID, Value: d.ID})
	}
	if fields.CorrelationID != nil {
		d.Headers = append(d.Headers, broker.Header{Name: HeaderCorrelationID, Value: idText(fields.CorrelationID)})
	}
	if fields.GroupSequence != nil {
		d.Headers = append(d.Headers, broker.Header{Name: HeaderGroupSequence, Value: int(int32(*fields.GroupSequence))}) //nolint:gosec // JMS has a signed number
	}
	d.Headers = appendText(d.Headers, HeaderType, fields.Subject)
	d.Headers = appendText(d.Headers, HeaderReplyTo, fields.ReplyTo)
	d.Headers = appendText(d.Headers, HeaderGroupID, fields.GroupID)
	d.Metadata = appendText(d.Metadata, HeaderDestination, fields.To)
	d.Metadata = appendTime(d.Metadata, HeaderTimestamp, fields.CreationTime)
	d.Metadata = appendTime(d.Metadata, HeaderExpiration, fields.AbsoluteExpiryTime)
}

// idText takes a string, a number, a UUID or bytes.
func idText(id any) string {
	if binary, ok := id.([]byte); ok {
		return fmt.Sprintf("%X", binary)
	}
	return fmt.Sprint(id)
}

func appendText(headers []broker.Header, name string, text *string) []broker.Header {
	if text == nil {
		return headers
	}
	return append(headers, broker.Header{Name: name, Value: *text})
}

func appendTime(headers []broker.Header, name string, t *time.Time) []broker.Header {
	if t == nil {
		return headers
	}
	return append(headers, broker.Header{Name: name, Value: t.UnixMilli()})
}
