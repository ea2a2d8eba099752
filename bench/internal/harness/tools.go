package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caravan/caravan/internal/services"
)

const module = "github.com/caravan/caravan"

// A Tool is what a contender needs built or installed: one of these, or else the
// name of a Go program in contenders/.
type Tool string

// The tools that are not Go programs of this module.
const (
	Command Tool = "caravan"
	Camel   Tool = "camel"
	Rclone  Tool = "rclone"
	OpenSSH Tool = "sftp"
)

const launcher Tool = "launch"

// A Program says how a contender is run.
type Program struct {
	Tool Tool
	Env  []string

	// Args returns the command for a trial, which runs in the trial's folder.
	Args func(context.Context, Tools, *Trial) ([]string, error)

	// TakesJobs says that the folders of its jobs are added to the command, and that it
	// leaves a result in each, with its own time. Otherwise its whole process is timed.
	TakesJobs bool
}

// Go returns a task of a Go program in contenders/.
func Go(program Tool, task string, env ...string) Program {
	return Program{Tool: program, Env: env, TakesJobs: true, Args: func(_ context.Context, tools Tools, _ *Trial) ([]string, error) {
		return []string{tools.Path(program), task}, nil
	}}
}

// Java returns a task of contenders/camel, in a JVM with these flags.
func Java(task string, flags ...string) Program {
	return Program{Tool: Camel, TakesJobs: true, Args: func(_ context.Context, tools Tools, _ *Trial) ([]string, error) {
		return append(tools.JVM(flags...), "Main", task), nil
	}}
}

// Tools are the programs that some workloads need.
type Tools struct {
	dir    string // of those that are built
	needed []Tool
	peers  struct{ Java, ClassPath, Rclone string }
}

// Find returns the tools of some workloads, with those that are built in dir. It
// says how to install a peer that is missing.
func Find(workloads []Workload, dir string) (Tools, error) {
	t := Tools{dir: dir, needed: []Tool{launcher}}
	for _, w := range workloads {
		for _, c := range w.Contenders {
			if !t.needs(c.Program.Tool) {
				t.needed = append(t.needed, c.Program.Tool)
			}
		}
	}
	var err error
	if t.needs(Camel) || t.needs(Rclone) {
		err = services.FindInstalled("peers", &t.peers)
	}
	if _, missing := exec.LookPath(string(OpenSSH)); t.needs(OpenSSH) && missing != nil {
		err = errors.Join(err, errors.New("this needs OpenSSH's sftp: run `sudo apt-get install openssh-client`"))
	}
	if err != nil {
		return t, fmt.Errorf("%w, or leave that peer out, as with -contenders 'caravan*,bare*'", err)
	}
	return t, nil
}

func (t Tools) needs(tool Tool) bool { return slices.Contains(t.needed, tool) }

// Path returns where a tool is. That of Camel is the folder of its routes' classes.
func (t Tools) Path(tool Tool) string {
	switch tool {
	case Rclone:
		return t.peers.Rclone
	case OpenSSH:
		return string(tool)
	default:
		return filepath.Join(t.dir, string(tool))
	}
}

// JVM returns a command that runs Camel, less the name of a class.
func (t Tools) JVM(flags ...string) []string {
	return append([]string{t.peers.Java, "-cp", t.Path(Camel) + string(os.PathListSeparator) + t.peers.ClassPath}, flags...)
}

// Build compiles the tools from the checkout that the working directory is in.
func (t Tools) Build(ctx context.Context) error {
	checkout, err := output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err = errors.Join(err, os.MkdirAll(t.dir, 0o777)); err != nil {
		return fmt.Errorf("find the checkout: %w", err)
	}
	build := func(dir string, packages ...string) error {
		_, err := output(ctx, dir, "go", append([]string{"build", "-ldflags=-w", "-o", t.dir + "/"}, packages...)...)
		return err
	}
	contenders := filepath.Join(checkout, "bench", "contenders")
	var packages []string
	for _, tool := range t.needed {
		switch tool {
		case Rclone, OpenSSH:
		case Command:
			err = build(checkout, "./cmd/caravan")
		case Camel:
			sources, _ := filepath.Glob(filepath.Join(contenders, "camel", "*.java"))
			_, err = output(ctx, "", t.peers.Java+"c", append([]string{"-proc:none", "-cp", t.peers.ClassPath, "-d", t.Path(Camel)}, sources...)...)
		default:
			packages = append(packages, "./"+string(tool))
		}
		if err != nil {
			return err
		}
	}
	return build(contenders, packages...)
}

// output runs a helper, without cgo as in a release, and returns what it printed.
func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // a compiler or a peer
	var complaints bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &complaints
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, complaints.Bytes())
	}
	return strings.TrimSpace(string(printed)), nil
}
