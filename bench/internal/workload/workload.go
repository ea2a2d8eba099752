// Package workload says what is measured: each workload's input, check, contenders and targets.
package workload

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/caravan/caravan/bench/internal/broker"
	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/internal/services"
)

// slowLink is the round trip to a distant server.
const slowLink = 20 * time.Millisecond

// All returns the workloads, in the order of the report.
func All() []harness.Workload {
	return []harness.Workload{
		split(), inProcess(), yaml(), postgres(), localFiles(), queue(),
		sftpFiles(slowLink), sftpFiles(0),
		sftpLarge(down, slowLink), sftpLarge(down, 0), sftpLarge(up, slowLink), sftpLarge(up, 0),
		kafka(), start(),
		backlog(), queueCopy(services.KindRabbitMQ, "RabbitMQ", broker.RabbitMQ), queueCopy(services.KindActiveMQ, "ActiveMQ", broker.ActiveMQ),
	}
}

// What several peers lack.
const (
	noProgress = "Records no progress, so a crash repeats the file. Syncs nothing"
	noSync     = "Syncs nothing, so a power cut can lose an archived file's copy"
)

// smallHeap is the JVM's best on a stream of small records.
var smallHeap = []string{"-Xmx64m", "-XX:+UseSerialGC"}

func caravan(program harness.Tool, task string) harness.Contender {
	return harness.Contender{Name: "caravan", Label: "Caravan", Program: harness.Go(program, task)}
}

func bare(program harness.Tool, task, setup, weaker string) harness.Contender {
	return harness.Contender{Name: "bare", Label: "Bare Go", Setup: setup, Weaker: weaker, Program: harness.Go(program, task), Aside: true}
}

// randomBytes returns the same bytes for the same seed and stream.
func randomBytes(seed uint64, stream int) *rand.ChaCha8 {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	binary.LittleEndian.PutUint64(key[8:], uint64(stream)) //nolint:gosec // any bits will do
	return rand.NewChaCha8(key)
}

func randomNumbers(seed uint64) *rand.Rand { return rand.New(randomBytes(seed, 0)) } //nolint:gosec // the same at each run

func checkTotal(result job.Result, want int64) error {
	if result.Total != want {
		return fmt.Errorf("the total is %d, where %d is right", result.Total, want)
	}
	return nil
}
