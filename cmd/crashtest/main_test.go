package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan/cmd/crashtest/internal/judge"
	"github.com/caravan/caravan/cmd/crashtest/internal/stage"
	"github.com/caravan/caravan/cmd/crashtest/internal/worker"
	"github.com/caravan/caravan/internal/services"
)

func TestTheCommand(t *testing.T) {
	// Under the race detector, a worker would hardly get to work between its kills.
	program := filepath.Join(t.TempDir(), "crashtest.exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-race=false", "-o", program, ".") //nolint:gosec // the path is the test's own
	build.Env = append(build.Environ(), "CGO_ENABLED=0")                                        // as in a release, whose build it can then share
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	run := func(t *testing.T, flags string, wantExit int, wantLines ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, strings.Fields(flags)...) //nolint:gosec // likewise
		// On one thread, a busy machine stalls the steps whenever it stalls the recording of their progress.
		command.Env = append(os.Environ(), "GOMAXPROCS=1")
		if wantExit == exitViolation {
			command.Env = append(command.Env, "TMPDIR="+t.TempDir()) // it keeps its files
		}
		output, err := command.CombinedOutput()
		t.Logf("%s", output)
		if command.ProcessState.ExitCode() != wantExit {
			t.Fatalf("want exit status %d, got %v", wantExit, err)
		}
		for _, line := range wantLines {
			if !regexp.MustCompile(line).Match(output) {
				t.Errorf("no line matches %q", line)
			}
		}
	}
	const some = ` [1-9]\d*  `
	work := []string{some + "records posted", some + "rows inserted", some + "whole files", some + "quarantined records"}

	t.Run("one instance on SQLite keeps the guarantees", func(t *testing.T) {
		run(t, "-kills 25", 0, append(work, " 25  kills")...)
	})
	t.Run("one instance keeps them over an SFTP link that is cut", func(t *testing.T) {
		run(t, "-kills 8 -folder sftp", 0, append(work, some+"SFTP link cut")...)
	})
	t.Run("three instances on PostgreSQL and OpenSSH keep them", func(t *testing.T) {
		services.OpenSSH(t)
		services.PostgreSQL(t) // it shows that PostgreSQL is installed; the command starts its own
		run(t, "-kills 35 -instances 3 -state postgres -folder openssh", 0, append(work, " 35  kills", some+"database")...)
	})
	queued := []string{
		some + "messages accepted for ordered", some + "sent again after a cut", some + "  by another process",
		some + "dead letters replayed", some + "deaths that they caused",
	}
	t.Run("queues on SQLite keep them", func(t *testing.T) {
		run(t, "-queues -kills 20", 0, append(queued, " 20  kills")...)
	})
	t.Run("queues of three instances on PostgreSQL keep them", func(t *testing.T) {
		services.PostgreSQL(t)
		run(t, "-queues -kills 25 -instances 3 -state postgres", 0, append(queued, " 25  kills", some+"database")...)
	})
	t.Run("workers that get nothing done fail it", func(t *testing.T) {
		run(t, "-kills 3 -lease 1ns -drain 500ms", exitViolation, some+string(judge.Lost), "Kept ")
	})
	t.Run("a wrong flag is named", func(t *testing.T) {
		run(t, "-state oracle", exitTrouble, `-state is sqlite or postgres, not "oracle"`)
	})
}

func TestTheSeedDecidesInputsAndAims(t *testing.T) {
	plan := func(seed uint64) string {
		r := &run{settings: settings{seed: seed, instances: 1}}
		var plan strings.Builder
		for _, route := range judge.Routes {
			input, _ := makeInput(route, 1, r.random(feederStream))
			fmt.Fprintln(&plan, input.Hash, r.takeAim(r.random(killerStream)))
		}
		return plan.String()
	}
	if first, again, other := plan(1), plan(1), plan(2); first != again || first == other {
		t.Errorf("seed 1:\n%sagain:\n%sseed 2:\n%s", first, again, other)
	}
}

func TestThePartnerTakesFinalNamesAsTheyAreAndLeavesTemporaryOnes(t *testing.T) {
	folder, err := stage.LocalFolder(t.TempDir())
	if err := errors.Join(err, folder.Make(collected), folder.Make(worker.Out), folder.Make(worker.Quarantine), folder.Make(worker.Archive)); err != nil {
		t.Fatal(err)
	}
	r := &run{folder: folder}
	p := &partner{run: r}
	for _, content := range []string{"ha", "half", "half"} {
		err := errors.Join(
			os.WriteFile(r.path(worker.Out, "a"), []byte(content), 0o644),
			os.WriteFile(r.path(worker.Out, ".b.tmp"), nil, 0o644))
		if temporary, sweepErr := p.sweep(worker.Out); err != nil || sweepErr != nil || temporary != 1 {
			t.Fatal(temporary, err, sweepErr)
		}
	}
	var got []judge.Hash
	for _, file := range r.evidence.Copies {
		got = append(got, file.Hash)
	}
	whole := sha256.Sum256([]byte("half"))
	if diff := cmp.Diff([]judge.Hash{sha256.Sum256([]byte("ha")), whole, whole}, got); diff != "" {
		t.Error(diff)
	}
}
