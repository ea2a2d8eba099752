package harness

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/caravan/caravan/bench/internal/job"
)

func runScript(t *testing.T, script string) ([]Outcome, error) {
	tools, err := Find(nil, t.TempDir())
	if err = errors.Join(err, tools.Build(t.Context())); err != nil {
		t.Fatal(err)
	}
	program := Program{Args: func(context.Context, Tools, *Trial) ([]string, error) { return []string{"sh", "-c", script}, nil }}
	runner := Runner{Size: Small, Runs: 1, Tools: tools, Scratch: t.TempDir(), Progress: io.Discard}
	return runner.Run(t.Context(), []Workload{{
		Name: "script", Small: 1, Contenders: []Contender{{Name: "sh", Program: program}},
		Stage: func(context.Context, *Trial) (Check, error) { return func(job.Result) error { return nil }, nil },
	}})
}

func TestAContenderThatFailsFailsTheRunWithWhatItSaid(t *testing.T) {
	if _, err := runScript(t, "echo out of luck; exit 3"); err == nil || !strings.Contains(err.Error(), "out of luck") {
		t.Errorf("got %v", err)
	}
}

func TestAContendersPeakIsItsOwn(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 64<<20)
	outcomes, err := runScript(t, "true")
	runtime.KeepAlive(ballast)
	if err != nil {
		t.Fatal(err)
	}
	if peak := outcomes[0].scores[0].peakMiB(); peak <= 0 || peak > 10 {
		t.Errorf("a shell took %.1f MiB", peak)
	}
}
