// Bench runs each workload on Caravan, on its peers and on a bare loop, checks
// every output, and prints the results as Markdown. README.md says more.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/workload"
)

var (
	size       = flag.String("size", "full", "small, full, or large, which is ten times full")
	runs       = flag.Int("runs", 3, "how often each contender runs")
	seed       = flag.Uint64("seed", 1, "what the inputs are made from")
	workloads  = flag.String("workloads", "", "run only the workloads that match these `patterns`, such as 'split,sftp-*'")
	contenders = flag.String("contenders", "", "run only the contenders that match these `patterns`, such as 'caravan*,bare*'")

	chart, profiles, buildOnly, prebuilt string
)

func main() {
	pathFlag(&chart, "chart", "draw an SVG chart in this `file`")
	pathFlag(&profiles, "cpuprofiles", "have the Go contenders write CPU profiles to this `folder`")
	pathFlag(&buildOnly, "build", "only build the contenders, into this `folder`")
	pathFlag(&prebuilt, "built", "run the contenders that -build has put in this `folder`")
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

// pathFlag makes the path absolute, since contenders run in folders of their own.
func pathFlag(path *string, name, usage string) {
	flag.Func(name, usage, func(value string) (err error) {
		*path, err = filepath.Abs(value)
		return err
	})
}

func run() error {
	if !slices.Contains([]harness.Size{harness.Small, harness.Full, harness.Large}, harness.Size(*size)) || *runs < 1 || flag.NArg() > 0 {
		return errors.New("-size is small, full or large, -runs is 1 or more, and there are no arguments but flags")
	}
	chosen, err := harness.Select(workload.All(), *workloads, *contenders)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	scratch, err := os.MkdirTemp("", "caravan-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	tools, err := harness.Find(chosen, cmp.Or(buildOnly, prebuilt, scratch))
	if err == nil && prebuilt == "" {
		err = tools.Build(ctx)
	}
	if err == nil && profiles != "" {
		err = os.MkdirAll(profiles, 0o777)
	}
	if err != nil || buildOnly != "" {
		return err
	}

	runner := harness.Runner{Size: harness.Size(*size), Runs: *runs, Seed: *seed, Tools: tools, Scratch: scratch, Profiles: profiles, Progress: os.Stderr}
	outcomes, err := runner.Run(ctx, chosen)
	if len(outcomes) > 0 {
		fmt.Print(runner.Markdown(ctx, outcomes))
	}
	if err == nil && chart != "" {
		err = os.WriteFile(chart, []byte(harness.Chart(outcomes)), 0o666)
	}
	if runner.Size == harness.Small { // which only shows that all works, in a build of any kind
		return err
	}
	return errors.Join(err, harness.MissedRequirements(outcomes))
}
