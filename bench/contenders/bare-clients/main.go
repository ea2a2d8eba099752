// Bare-clients does the workloads that need a server with that server's client library alone.
package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan/bench/internal/broker"
	"github.com/caravan/caravan/bench/internal/job"
)

func main() {
	job.Main(map[string]job.Task{
		"fetch": timed(overSFTP(fetch)), "upload": timed(overSFTP(upload)),
		"insert": insert, "kafka": timed(copyTopic),
		"rabbitmq": timed(copyQueue(broker.RabbitMQ, 1)), "rabbitmq-pipelined": timed(copyQueue(broker.RabbitMQ, broker.Prefetch)),
		"activemq": timed(copyQueue(broker.ActiveMQ, 1)), "activemq-pipelined": timed(copyQueue(broker.ActiveMQ, broker.Prefetch)),
	})
}

type work func(context.Context, job.Job) error

func timed(w work) job.Task {
	return func(ctx context.Context, j job.Job) (job.Result, error) {
		return job.Timed(func() error { return w(ctx, j) })
	}
}

func insert(ctx context.Context, j job.Job) (job.Result, error) {
	in, inErr := os.Open(filepath.Join(j.From, job.Input))
	conn, err := pgx.Connect(ctx, j.DatabaseURL())
	if err = errors.Join(inErr, err); err != nil {
		return job.Result{}, err
	}
	result, err := job.Timed(func() error {
		lines := bufio.NewScanner(in)
		_, err := conn.CopyFrom(ctx, pgx.Identifier{"records"}, []string{"n"}, pgx.CopyFromFunc(func() ([]any, error) {
			if !lines.Scan() {
				return nil, lines.Err()
			}
			n, err := strconv.ParseInt(lines.Text(), 10, 64)
			return []any{n}, err
		}))
		return errors.Join(err, in.Close(), j.ArchiveFile(job.Input))
	})
	return result, errors.Join(err, conn.Close(ctx))
}

func copyQueue(connect broker.Connect, ahead int) work {
	return func(ctx context.Context, j job.Job) error {
		client, err := connect(ctx, j)
		if err != nil {
			return err
		}
		return errors.Join(client.Copy(ctx, j.From, j.To, j.Count, ahead), client.Close())
	}
}

// copyTopic is the usual at-least-once loop: poll, produce, flush, commit.
func copyTopic(ctx context.Context, j job.Job) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(j.Addr), kgo.ConsumerGroup(j.To), kgo.ConsumeTopics(j.From),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for copied := 0; copied < j.Count; client.AllowRebalance() {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		sent := kgo.AbortingFirstErrPromise(client)
		fetches.EachRecord(func(r *kgo.Record) {
			client.Produce(ctx, &kgo.Record{Topic: j.To, Key: r.Key, Value: r.Value, Headers: r.Headers}, sent.Promise())
		})
		if err := errors.Join(client.Flush(ctx), sent.Err()); err != nil {
			return err
		}
		if err := client.CommitUncommittedOffsets(ctx); err != nil {
			return err
		}
		copied += fetches.NumRecords()
	}
	return nil
}
