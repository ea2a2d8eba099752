package kafka

import (
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/broker"
)

// recordOverhead covers the framing of a record alone in its batch, and the header
// that a retry channel adds when it sends a message round.
const recordOverhead = 256

// unpack fills in the delivery of one of the partition's records.
func (p *partition) unpack(d *broker.Delivery) {
	r := d.Native.(*kgo.Record)
	var id, seal []byte
	for _, h := range r.Headers {
		switch h.Key {
		case broker.HeaderID:
			id = h.Value
		case broker.HeaderSeal:
			seal = h.Value
		default:
			d.Headers = append(d.Headers, broker.Header{Name: h.Key, Value: textOrBytes(h.Value)})
		}
	}
	if id != nil && utf8.Valid(id) && broker.SealFits(string(seal), r.Key, r.Value) {
		d.ID = string(id)
	}
	timestamp := r.Timestamp.UnixMilli()
	if p.stamp == nil || timestamp != p.timestamp { // in a busy partition it is mostly the last record's
		p.timestamp, p.stamp = timestamp, strconv.AppendInt([]byte{'-'}, timestamp, 36)
		p.stamped = p.headers.WithHeader(HeaderTimestamp, timestamp)
	}
	d.Shared = p.stamped.WithHeader(HeaderOffset, r.Offset).WithHeader(HeaderKey, textOrBytes(r.Key))

	// The time tells a record from the one at its offset in a topic that was deleted, or in another cluster.
	const scheme = "kafka:"
	place := append(append(append(make([]byte, 0, 128), scheme...), p.lane...), '-')
	place = strconv.AppendInt(place, r.Offset, 10)
	end := len(place)
	name := string(append(place, p.stamp...))
	if d.Source = name[:end]; d.ID == "" {
		d.ID = name[len(scheme):]
	}
}

func textOrBytes(data []byte) any {
	switch {
	case data == nil:
		return nil
	case utf8.Valid(data):
		return string(data)
	}
	return data
}

// bytesOf writes a scalar as text, which any consumer can read without knowing its type.
func (p *parcel) bytesOf(value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []byte:
		return value, nil
	case string:
		return p.keep(value), nil
	}
	text, err := caravan.As[string](value)
	return p.keep(text), err
}

// fill makes the parcel's record of m.
func (p *parcel) fill(topic string, key []byte, m broker.Message) error {
	headers := slices.Grow(p.Headers, len(m.Headers)+2)
	for _, h := range m.Headers {
		value, err := p.bytesOf(h.Value)
		if err != nil {
			return err
		}
		headers = append(headers, kgo.RecordHeader{Key: h.Name, Value: value})
	}
	id := p.keep(m.ID)
	end := len(p.texts)
	p.texts = broker.AppendSeal(p.texts, key, m.Body)
	headers = append(headers,
		kgo.RecordHeader{Key: broker.HeaderID, Value: id}, kgo.RecordHeader{Key: broker.HeaderSeal, Value: p.texts[end:]})
	p.Record = kgo.Record{Topic: topic, Key: key, Value: m.Body, Headers: headers, Context: context.Background()}
	return nil
}

func sizeOf(r *kgo.Record) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + 8
	}
	return size
}

const anyPartition = -1

// chosenPartition is the key, in a record's context, of the partition that the route chose.
type chosenPartition struct{}

// A partitioner follows the route's choice, or else Java's hash of the key, or else sticks to one partition for a batch.
type partitioner struct{}

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct{ sticky kgo.TopicPartitioner }

func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Context.Value(chosenPartition{}) != nil || p.sticky.RequiresConsistency(r)
}

func (p topicPartitioner) Partition(r *kgo.Record, n int) int {
	if chosen, ok := r.Context.Value(chosenPartition{}).(int); ok {
		return chosen
	}
	return p.sticky.Partition(r, n)
}

func (p topicPartitioner) OnNewBatch() { p.sticky.(kgo.TopicPartitionerOnNewBatch).OnNewBatch() }
