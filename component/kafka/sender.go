package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/caravan/caravan/internal/broker"
)

const fewRecords = 16

type senderSettings struct {
	connection
	batching
}

// A sender is an idempotent client that waits for all in-sync replicas.
//
// No step's context reaches the client, since cancelling one record would fail
// all that is queued for its partition. So the sender itself bounds the buffer.
type sender struct {
	senderSettings
	client  *kgo.Client
	buffer  *semaphore.Weighted
	closed  atomic.Bool
	closing sync.Once
}

func newSender(settings senderSettings) (*sender, error) {
	client, err := settings.newClient(
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(partitioner{}),
		kgo.ProducerBatchCompression(codecs[settings.compression]),
		kgo.ProducerBatchMaxBytes(int32(settings.maxBytes)), //nolint:gosec // the option has a limit
		kgo.ProducerLinger(settings.linger),
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.RecordDeliveryTimeout(settings.deliveryTimeout),
		kgo.AllowIdempotentProduceCancellation(), // or the timeout would not hold for a record in flight
		kgo.MetadataMinAge(500*time.Millisecond),
	)
	return &sender{senderSettings: settings, client: client, buffer: semaphore.NewWeighted(int64(settings.bufferBytes))}, err
}

func (s *sender) close() {
	s.closed.Store(true)
	s.closing.Do(s.client.Close)
}

func (s *sender) reserve(ctx context.Context, records ...*kgo.Record) (weight int64, err error) {
	for _, r := range records {
		weight += int64(sizeOf(r))
	}
	weight = min(weight, int64(s.bufferBytes))
	if s.buffer.TryAcquire(weight) { // which, unlike Acquire, locks no context
		return weight, nil
	}
	return weight, s.buffer.Acquire(ctx, weight)
}

// hurryIfQuiet is for one who waits for a record. If few are buffered, it is likely that
// no more will come until that is confirmed, so they go without lingering.
func (s *sender) hurryIfQuiet() {
	if s.client.BufferedProduceRecords() > fewRecords {
		return
	}
	ended, end := context.WithCancel(context.Background())
	end()
	_ = s.client.Flush(ended) // it starts the requests, and then does not wait for them
}

// sendNow returns when the broker has confirmed the records.
func (s *sender) sendNow(ctx context.Context, records ...*kgo.Record) error {
	weight, err := s.reserve(ctx, records...)
	if err != nil {
		return err
	}
	topic, answer := records[0].Topic, make(chan error, 1)
	go func() {
		defer s.buffer.Release(weight)
		err := s.client.ProduceSync(context.WithoutCancel(ctx), records...).FirstErr()
		if errors.Is(err, kerr.UnknownTopicID) {
			s.close() // it refuses a topic that was made again for good, and to purge that could reuse sequence numbers
		}
		answer <- err
	}()
	select {
	case err := <-answer:
		return s.explain(topic, err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *sender) explain(topic string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return fmt.Errorf("%w for the topic %s, or its batch is; set %s to the topic's max.message.bytes: %w", broker.ErrTooLarge, topic, sizeOption, err)
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("there is no topic %s at %s; create it: %w", topic, s.brokers, err)
	}
	return fmt.Errorf("send to the topic %s at %s: %w", topic, s.brokers, err)
}
