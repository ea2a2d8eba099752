package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/internal/kafkatest"
	"github.com/caravan/caravan/internal/services"
)

const partitions, keys, keyPrefix = 4, 1000, "account-"

func kafka() harness.Workload {
	const skipsFailures = "By default it commits past a record that failed"
	return harness.Workload{
		Name: "kafka", Title: "Kafka, topic to topic", Unit: "messages", Small: 5000, Full: 500_000, Stage: stageTopics,
		About: "Messages of 1 KiB with 1,000 keys are copied between topics of 4 partitions, by a new group that reads what is committed " +
			"and an idempotent producer with `acks=all`. Joining the group counts.",
		Contenders: []harness.Contender{
			caravan("caravan-kafka", "copy"),
			{
				Name: "camel", Label: "Camel, batches", Program: harness.Java("kafka-batches"), Warmups: []int{5},
				Setup: "`batching` of 2,000 records, 1 MB producer batches, a commit after each", Weaker: skipsFailures,
			},
			{
				Name: "camel-single", Label: "Camel, one by one", Program: harness.Java("kafka"), Share: 50, Warmups: []int{2}, Once: true,
				Setup: "An exchange for each record, `lingerMs=0`. Joining the group is left out", Weaker: skipsFailures,
			},
			bare("bare-clients", "kafka", "franz-go: poll, produce, flush, commit", ""),
		},
		Targets: []harness.Target{harness.Either(harness.Times(2, "camel"), harness.Times(0.9, "bare"))},
	}
}

func stageTopics(ctx context.Context, t *harness.Trial) (harness.Check, error) {
	server, err := services.FindBroker(services.KindKafka)
	if err != nil {
		return nil, err
	}
	admin, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.MetadataMinAge(20*time.Millisecond), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() error { admin.Close(); return nil })
	t.Addr, t.From, t.To = server.Addr, services.UniqueName("bench"), services.UniqueName("bench")
	for _, topic := range []string{t.From, t.To} {
		if err := kafkatest.CreateTopic(ctx, admin, topic, partitions, "file.delete.delay.ms", "0"); err != nil {
			return nil, err
		}
		t.Cleanup(func() error { return kafkatest.DeleteTopics(context.WithoutCancel(ctx), admin, topic) })
	}

	noise, sent := newNoise(t.Seed), kgo.AbortingFirstErrPromise(admin)
	for number := range t.Count {
		admin.Produce(ctx, &kgo.Record{Topic: t.From, Key: []byte(keyPrefix + strconv.Itoa(number%keys)), Value: noise.Message(number)}, sent.Promise())
	}
	return func(job.Result) error {
		length, lengthErr := kafkatest.Length(ctx, admin, t.To, partitions)
		committed, err := committedBy(ctx, admin, t.To)
		if err = errors.Join(lengthErr, err); err != nil {
			return err
		}
		if length != int64(t.Count) || committed != length {
			return fmt.Errorf("of %d messages, %d were written and %d committed", t.Count, length, committed)
		}
		return checkRecords(ctx, t.Job, newNoise(t.Seed))
	}, sent.Err()
}

// checkRecords wants each message unchanged, and in the order of its key.
func checkRecords(ctx context.Context, j job.Job, noise job.Noise) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(j.Addr), kgo.ConsumeTopics(j.To))
	if err != nil {
		return err
	}
	defer client.Close()
	seen := map[string]int{} // by key
	for read := 0; read < j.Count; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			first, err := strconv.Atoi(string(bytes.TrimPrefix(r.Key, []byte(keyPrefix))))
			if err != nil || !bytes.Equal(r.Value, noise.Message(first+keys*seen[string(r.Key)])) {
				return fmt.Errorf("the record at offset %d of partition %d is not the next of its key", r.Offset, r.Partition)
			}
			seen[string(r.Key)]++
			read++
		}
	}
	return nil
}

func committedBy(ctx context.Context, client *kgo.Client, group string) (sum int64, err error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			sum += p.Offset
		}
	}
	return sum, kerr.ErrorForCode(response.ErrorCode)
}
