package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/caravan/caravan/bench/internal/broker"
	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/internal/services"
)

func newNoise(seed uint64) job.Noise {
	noise := make(job.Noise, 256<<10)
	_, _ = randomBytes(seed, 0).Read(noise)
	return noise
}

func queue() harness.Workload {
	return harness.Workload{
		Name: "queue", Title: "A durable queue", Unit: "messages", Small: 2000, Full: 100_000, Stage: stageMessages,
		About: "64 senders each wait until their message of 1 KiB is on disk. One consumer sums the messages' checksums.",
		Contenders: []harness.Contender{
			caravan("caravan-queue", "queue"),
			{
				Name: "camel", Label: "Camel and ActiveMQ", Program: harness.Java("queue"), Share: 5, Warmups: []int{1},
				Setup:  "Persistent messages on 16 connections to a new broker with KahaDB and `-Xmx512m`. The memory is that of both",
				Weaker: "Acknowledges a message before its route has run",
			},
			bare("bare-local", "queue", "A log file, synced once for all who wait", "Does not record what was consumed"),
		},
		Targets: []harness.Target{harness.Times(5, "camel"), harness.TenthOfMemory("camel")},
	}
}

func backlog() harness.Workload {
	drain := caravan("caravan-queue", "drain")
	args := drain.Program.Args
	drain.Program.Args = func(ctx context.Context, tools harness.Tools, t *harness.Trial) ([]string, error) {
		if output, err := exec.CommandContext(ctx, tools.Path(drain.Program.Tool), "fill", t.Dir).CombinedOutput(); err != nil { //nolint:gosec // a contender
			return nil, fmt.Errorf("fill the queue: %w\n%s", err, output)
		}
		return args(ctx, tools, t)
	}
	return harness.Workload{
		Name: "backlog", Title: "A queue's backlog", Unit: "messages", Small: 2000, Full: 1_000_000, OnRequest: true, Stage: stageMessages,
		About:      "Messages of 1 KiB wait in a queue that another process has filled, and one consumer takes them.",
		Contenders: []harness.Contender{drain},
		Targets:    []harness.Target{harness.UnderMiB(100).Required()},
	}
}

func stageMessages(_ context.Context, t *harness.Trial) (harness.Check, error) {
	if t.Contender.Program.Tool == harness.Camel {
		installed, err := services.FindBroker(services.KindActiveMQ)
		if err != nil {
			return nil, err
		}
		t.BrokerClassPath = installed.ClassPath
	}
	noise := newNoise(t.Seed)
	return func(result job.Result) error {
		var total int64
		for number := range t.Count {
			total += job.Checksum(noise.Message(number))
		}
		return checkTotal(result, total)
	}, os.WriteFile(filepath.Join(t.Dir, job.Input), noise, 0o600)
}

func queueCopy(kind services.BrokerKind, label string, connect broker.Connect) harness.Workload {
	task := string(kind)
	ours := func(variant, setup string) harness.Contender {
		return harness.Contender{
			Name: "caravan-" + variant, Label: "Caravan, " + variant, Setup: setup, Program: harness.Go("caravan-amqp", task+"-"+variant), Aside: true,
		}
	}
	plain, single := caravan("caravan-amqp", task), bare("bare-clients", task, "One at a time", "")
	plain.Share, single.Share = 10, 10
	concurrent := ours("concurrent", "`concurrentConsumers=250`")
	concurrent.Unordered = true
	pipelined := bare("bare-clients", task+"-pipelined", "250 unconfirmed", "")
	pipelined.Name, pipelined.Label = "bare-pipelined", "Bare Go, pipelined"

	return harness.Workload{
		Name: task, Title: label + ", queue to queue", Unit: "messages", Small: 200, Full: 10_000, OnRequest: true,
		About: "Persistent messages of 1 KiB are copied with a prefetch of 250. Each is acknowledged once its copy is confirmed.",
		Stage: func(ctx context.Context, t *harness.Trial) (harness.Check, error) {
			return stageQueues(ctx, t, kind, connect)
		},
		Contenders: []harness.Contender{plain, single, ours("pipelined", "`keepOrder` and `confirm=later`"), concurrent, pipelined},
	}
}

// stageQueues returns a check that wants each message in the output once and unchanged, and none left in the input.
func stageQueues(ctx context.Context, t *harness.Trial, kind services.BrokerKind, connect broker.Connect) (harness.Check, error) {
	server, err := services.FindBroker(kind)
	if err != nil {
		return nil, err
	}
	t.Addr, t.User, t.Password = server.Addr, server.User, server.Password
	t.From, t.To = services.UniqueName("bench"), services.UniqueName("bench")
	client, err := connect(ctx, t.Job)
	if err != nil {
		return nil, err
	}
	t.Cleanup(client.Close)

	noise, want := newNoise(t.Seed), make([][]byte, t.Count)
	for number := range want {
		want[number] = noise.Message(number)
	}
	return func(job.Result) error {
		left, leftErr := takeAll(ctx, client, t.From)
		got, err := takeAll(ctx, client, t.To)
		if t.Contender.Unordered {
			slices.SortFunc(got, bytes.Compare)
		}
		if err = errors.Join(leftErr, err); err == nil && (len(left) > 0 || !slices.EqualFunc(got, want, bytes.Equal)) {
			err = fmt.Errorf("the copy differs: of %d messages, %d were written and %d left", len(want), len(got), len(left))
		}
		return err
	}, errors.Join(client.Fill(ctx, t.From, want), client.Fill(ctx, t.To, nil))
}

// takeAll knows the end of a queue by a message that it puts there.
func takeAll(ctx context.Context, client broker.Client, queue string) (bodies [][]byte, _ error) {
	end := []byte("end")
	if err := client.Fill(ctx, queue, [][]byte{end}); err != nil {
		return nil, err
	}
	err := client.Take(ctx, queue, func(body []byte) bool {
		if bytes.Equal(body, end) {
			return false
		}
		bodies = append(bodies, body)
		return true
	})
	return bodies, err
}
