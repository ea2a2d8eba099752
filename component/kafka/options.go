package kafka

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/broker"
)

// maxMessage leaves room under the 100 MiB that a broker and the client take in one request.
const maxMessage = 64 << 20

type position string

const (
	earliest position = "earliest"
	latest   position = "latest"
	nowhere  position = "none"
)

type isolation string

const (
	readCommitted   isolation = "read_committed"
	readUncommitted isolation = "read_uncommitted"
)

// reading is the options of From.
type reading struct {
	group             string
	start, outOfRange position
	isolation         isolation

	sessionTimeout, heartbeat, rebalanceTimeout time.Duration
	commitInterval, fetchWait                   time.Duration
	window, windowBytes, fetchBytes             int

	failures broker.Failures
}

func (r *reading) options() []component.Option {
	return append([]component.Option{
		component.Text(&r.group, "groupId", "", "Required: the consumer group. That of a retry channel is by default `caravan-TOPIC`"),
		component.Choice(&r.start, "autoOffsetReset", earliest, "Where a group starts in a partition for which it has no offset", earliest, latest),
		component.Choice(&r.outOfRange, "offsetOutOfRange", nowhere,
			"Where to go on when the group's offset is no longer in the log. With `none` the partition stops, and shows in the route's health", nowhere, earliest),
		component.Choice(&r.isolation, "isolationLevel", readCommitted, "Whether messages of open and aborted transactions are read", readCommitted, readUncommitted),
		component.Duration(&r.sessionTimeout, "sessionTimeoutMs", "45s", "How long the group waits for a silent consumer before it gives its partitions to others"),
		component.Duration(&r.heartbeat, "heartbeatIntervalMs", "3s", "The time between heartbeats, by which a consumer also learns of a rebalance"),
		component.Duration(&r.rebalanceTimeout, "maxPollIntervalMs", "1m",
			"How long a rebalance waits for this consumer. Steps on a partition that it must give up get half of that. It sets no limit on steps otherwise"),
		component.Duration(&r.commitInterval, "autoCommitIntervalMs", "100ms", "How long the commit of a settled message may wait for others"),
		component.Duration(&r.fetchWait, "fetchWaitMaxMs", "500ms", "How long a broker holds a fetch for which it has nothing"),
		component.Int(&r.fetchBytes, "maxPartitionFetchBytes", "1048576", 1, maxMessage, "The bytes of one partition in one fetch. A larger message still comes"),
		component.Int(&r.window, "prefetch", "4000", 1, 1_000_000, "How many messages of a partition may be uncommitted before its fetching pauses"),
		component.Int(&r.windowBytes, "prefetchBytes", "8388608", 1, math.MaxInt, "The same limit in bytes"),
	}, r.failures.Options()...)
}

func (r *reading) check() error {
	var mistakes []error
	if r.group == "" {
		mistakes = append(mistakes, errors.New("the option groupId is missing; it names the group whose offsets say what has been read"))
	}
	if r.heartbeat <= 0 || r.heartbeat >= r.sessionTimeout {
		mistakes = append(mistakes, errors.New("heartbeatIntervalMs must be above 0 and below sessionTimeoutMs"))
	}
	if min(r.rebalanceTimeout, r.sessionTimeout) < 100*time.Millisecond || r.fetchWait < 10*time.Millisecond {
		mistakes = append(mistakes, errors.New("maxPollIntervalMs and sessionTimeoutMs must be 100 ms or more, and fetchWaitMaxMs 10 ms or more"))
	}
	return errors.Join(mistakes...)
}

type confirmation string

const (
	whenSafe confirmation = "auto"
	inStep   confirmation = "step"
	later    confirmation = "later"
)

type compression string

var codecs = map[compression]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// batching is the options of To that belong to a client. It is comparable.
type batching struct {
	compression             compression
	linger, deliveryTimeout time.Duration
	maxBytes, bufferBytes   int
}

// writing is the options of To.
type writing struct {
	batching
	key       string
	partition int
	confirm   confirmation
}

func (w *writing) options() []component.Option {
	w.partition = anyPartition
	return []component.Option{
		component.Text(&w.key, "key", "", "The key of every message, in the place of the header `CamelKafkaKey`"),
		component.Int(&w.partition, "partitionKey", "", 0, math.MaxInt32, "The partition of every message, in the place of the header `CamelKafkaPartitionKey`"),
		component.Choice(&w.confirm, "confirm", whenSafe,
			"When a send waits for the broker: in its `step`, or `later`, before the source is settled. `auto` is `later` only where no step follows", whenSafe, inStep, later),
		component.Choice(&w.compression, "compressionCodec", "none", "How batches are compressed", "none", "gzip", "snappy", "lz4", "zstd"),
		component.Duration(&w.linger, "lingerMs", "10ms", "How long a send that is confirmed later may wait for others to join its batch"),
		component.Parsed(&w.deliveryTimeout, "deliveryTimeoutMs", "duration", "30s", "How long a send is tried before it fails", parseTimeout),
		component.Int(&w.maxBytes, "maxRequestSize", "1048576", 1024, maxMessage,
			"The bytes of a batch, and so of a message with its headers. It must not be above the topic's `max.message.bytes`"),
		component.Int(&w.bufferBytes, "bufferMemorySize", "33554432", 1, math.MaxInt, "The bytes that may await confirmation before sends wait"),
	}
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := component.ParseDuration(text)
	if err == nil && d < time.Second {
		err = errors.New("it must be a second or more")
	}
	return d, err
}
