package kafka

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/broker"
	"github.com/caravan/caravan/internal/kafkatest"
	"github.com/caravan/caravan/internal/services"
)

func TestAFewSendsThatAreWaitedForDoNotLinger(t *testing.T) {
	t.Parallel()
	addr := services.Kafka(t).Addr
	topic := kafkatest.NewTopic(t, addr, 1)
	s, err := newSender(senderSettings{
		connection{brokers: addr, protocol: plaintext},
		batching{compression: "none", linger: time.Minute, deliveryTimeout: 2 * time.Minute, maxBytes: 1 << 20, bufferBytes: 1 << 20},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	s.client.Produce(ctx, &kgo.Record{Topic: topic}, nil) // a topic's first send is never confirmed later
	err = s.client.Flush(ctx)

	unit := caravan.NewUnit(caravan.Input{ID: "input"})
	for _, id := range []string{"a", "b", "c"} {
		p := newParcel()
		p.sender, p.unit, p.id, p.record = s, unit, id, new(trackRecord)
		err = errors.Join(err, p.fill(topic, nil, broker.Message{ID: id}), p.sendBehind(ctx))
	}
	if err := errors.Join(err, unit.Flush(ctx)); err != nil {
		t.Fatal(err)
	}
}
