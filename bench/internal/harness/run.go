package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/caravan/caravan/bench/internal/job"
)

// A Size chooses how much input each workload has.
type Size string

// The sizes.
const (
	Small Size = "small"
	Full  Size = "full"
	Large Size = "large"
)

func (s Size) of(w Workload) int {
	if w.Fixed {
		return w.Full
	}
	return map[Size]int{Small: w.Small, Full: w.Full, Large: 10 * w.Full}[s]
}

// patience is how long one process may take.
func (s Size) patience() time.Duration {
	return map[Size]time.Duration{Small: 2 * time.Minute, Full: 5 * time.Minute, Large: 50 * time.Minute}[s]
}

// A Runner measures workloads.
type Runner struct {
	Size     Size
	Runs     int
	Seed     uint64
	Tools    Tools
	Scratch  string    // where trials get their folders
	Profiles string    // where the Go contenders write CPU profiles, if anywhere
	Progress io.Writer // gets a line for each trial

	spent []string // the folders of trials that are over
}

// A sample is what one trial took.
type sample struct {
	count               int
	seconds, cpuSeconds float64
	peakKiB             int64
}

// Run stops at the first contender that fails, or whose output is wrong. It then
// returns the workloads that were finished.
func (r *Runner) Run(ctx context.Context, workloads []Workload) (outcomes []Outcome, err error) {
	defer func() {
		for _, folder := range r.spent {
			err = errors.Join(err, os.RemoveAll(folder))
		}
	}()
	for _, w := range workloads {
		outcome, err := r.compare(ctx, w)
		if err != nil {
			return outcomes, err
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// compare lets the contenders take turns, so that all meet the same machine. Each round has another go first.
func (r *Runner) compare(ctx context.Context, w Workload) (Outcome, error) {
	outcome := Outcome{Workload: w, count: r.Size.of(w), scores: make([]score, len(w.Contenders))}
	for round := range r.Runs {
		for turn := range w.Contenders {
			i := (round + turn) % len(w.Contenders)
			c := w.Contenders[i]
			if c.Once && round > 0 {
				continue
			}
			s, err := r.sample(ctx, w, c)
			if err != nil {
				return outcome, fmt.Errorf("%s on %s: %w", w.Name, c.Name, err)
			}
			_, _ = fmt.Fprintf(r.Progress, "%-16s %-18s %10s %s in %7.3f s, %11s a second; the process took %6.2f s of CPU and %5.1f MiB\n",
				w.Name, c.Name, grouped(s.count), w.Unit, s.seconds, figure(float64(s.count)/s.seconds), s.cpuSeconds, float64(s.peakKiB)/1024)
			outcome.scores[i].Contender = c
			outcome.scores[i].samples = append(outcome.scores[i].samples, s)
		}
	}
	return outcome, nil
}

func (r *Runner) sample(ctx context.Context, w Workload, c Contender) (sample, error) {
	s, err := r.try(ctx, w, c, max(r.Size.of(w)/max(c.Share, 1), min(r.Size.of(w), 3)))
	if err != nil || !c.Connects {
		return s, err
	}
	one, err := r.try(ctx, w, c, 1)
	if one.seconds < s.seconds { // a tiny share on a busy machine may be the quicker
		s.count, s.seconds = s.count-1, s.seconds-one.seconds
	}
	return s, err
}

// try runs one process, on its warm-ups and then on count items, and checks all their outputs.
func (r *Runner) try(ctx context.Context, w Workload, c Contender, count int) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.Size.patience())
	defer cancel()
	var trials []*Trial
	var checks []Check
	defer func() { err = errors.Join(err, r.clear(trials)) }()
	for _, share := range slices.Concat(c.Warmups, []int{1}) {
		t := &Trial{Job: job.Job{Count: max(count/share, 1)}, Seed: r.Seed, Contender: c}
		trials = append(trials, t)
		check, err := r.stage(ctx, w, t)
		if err != nil {
			return s, fmt.Errorf("stage the input: %w", err)
		}
		checks = append(checks, check)
	}

	if s, err = r.launch(ctx, w, trials); err != nil {
		return s, err
	}
	var result job.Result
	for i, t := range trials {
		if result = (job.Result{Seconds: s.seconds}); c.Program.TakesJobs {
			if err := job.Read(filepath.Join(t.Dir, job.ResultFile), &result); err != nil {
				return s, err
			}
		}
		if err := checks[i](result); err != nil {
			return s, fmt.Errorf("%w: %w", ErrWrongOutput, err)
		}
	}
	s.count, s.seconds, s.peakKiB = count, result.Seconds, s.peakKiB+result.BrokerKiB
	return s, nil
}

// ErrWrongOutput says that a contender ended well, but its output did not pass the check.
var ErrWrongOutput = errors.New("the output is wrong")

func (r *Runner) stage(ctx context.Context, w Workload, t *Trial) (_ Check, err error) {
	if t.Dir, err = os.MkdirTemp(r.Scratch, w.Name+"-"); err != nil {
		return nil, err
	}
	t.Adopt(t.Dir)
	check, err := w.Stage(ctx, t)
	if err != nil {
		return nil, err
	}
	return check, job.Write(filepath.Join(t.Dir, job.File), t.Job)
}

// launch runs the contender in the folder of the last trial, and returns what its whole process took.
func (r *Runner) launch(ctx context.Context, w Workload, trials []*Trial) (s sample, _ error) {
	last := trials[len(trials)-1]
	program := last.Contender.Program
	args, err := program.Args(ctx, r.Tools, last)
	if err != nil {
		return s, err
	}
	if program.TakesJobs {
		for _, t := range trials {
			args = append(args, t.Dir)
		}
	}
	log, err := os.Create(filepath.Join(last.Dir, "log"))
	if err != nil {
		return s, err
	}
	defer func() { _ = log.Close() }() // only the contender writes to it

	usageFile := filepath.Join(last.Dir, "usage")
	cmd := exec.CommandContext(ctx, r.Tools.Path(launcher), append([]string{usageFile}, args...)...) //nolint:gosec // running it is the job
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = last.Dir, append(os.Environ(), program.Env...), log, log
	if r.Profiles != "" {
		cmd.Env = append(cmd.Env, job.ProfileVariable+"="+filepath.Join(r.Profiles, w.Name+"."+last.Contender.Name+".pprof"))
	}
	if r.Size != Small { // the input, and what the last contender left unsynced, must not be written on this one's time
		if _, err := output(ctx, "", "sync"); err != nil {
			return s, err
		}
	}
	if err := cmd.Run(); err != nil {
		printed, _ := os.ReadFile(log.Name())
		return s, fmt.Errorf("%w\n%s", errors.Join(err, ctx.Err()), printed[max(0, len(printed)-6000):])
	}
	usage, err := os.ReadFile(usageFile)
	if err == nil {
		_, err = fmt.Sscan(string(usage), &s.seconds, &s.cpuSeconds, &s.peakKiB)
	}
	return s, err
}

// clear frees the disk of large files. Small ones stay until the run ends: ext4
// is slow to make files for a while after thousands were removed.
func (r *Runner) clear(trials []*Trial) (err error) {
	for _, t := range trials {
		for _, cleanup := range slices.Backward(t.cleanups) {
			err = errors.Join(err, cleanup())
		}
		r.spent = append(r.spent, t.folders...)
		for _, folder := range t.folders {
			err = errors.Join(err, removeLargeFiles(folder))
		}
	}
	return err
}

func removeLargeFiles(folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	return errors.Join(fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() > 1<<20 {
			return root.Remove(path)
		}
		return err
	}), root.Close())
}
