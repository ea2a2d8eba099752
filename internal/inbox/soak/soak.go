// Package soak is a long run with faults, for a test and a benchmark. Half of its
// files go from an SFTP server to the local disk, and half the other way.
package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

// One in so many files, or moves, is special. They are primes, so both routes get their share.
const (
	failEvery   = 23
	panicEvery  = 101
	largeEvery  = 199
	refuseEvery = 29
)

// running is what an idle engine, its state, its link and the server may hold,
// however many files have passed.
var running = Usage{Goroutines: 60, Descriptors: 30}

// A Report says what a run met, and what the process held.
type Report struct {
	Files                           int
	Took                            time.Duration
	FailedSteps, Cuts, RefusedMoves int64

	Before, Idle, After Usage // Idle is after the last file, with the engine still running
}

func (r Report) String() string {
	return fmt.Sprintf("%d files in %.1f s, with %d failed steps, %d cut links and %d refused moves\nbefore: %v\nidle:   %v\nafter:  %v",
		r.Files, r.Took.Seconds(), r.FailedSteps, r.Cuts, r.RefusedMoves, r.Before, r.Idle, r.After)
}

// sides are the directories of the local disk and of the server. A file starts on
// the side of its number, and ends on the other.
var sides = [2]string{"local", "server"}

type run struct {
	dir    string
	turns  []atomic.Int32 // by file
	server atomic.Pointer[sftptest.Server]

	requests, moves                 atomic.Int64
	failedSteps, cuts, refusedMoves atomic.Int64
}

// Run works in dir, which should also be the directory for temporary files. It
// fails unless each file has arrived whole and nothing is left over.
func Run(ctx context.Context, dir string, files int) (Report, error) {
	r := &run{dir: dir, turns: make([]atomic.Int32, files)}
	report := Report{Files: files}
	if err := r.stage(); err != nil {
		return report, err
	}
	report.Before = usage(dir)
	began := time.Now()
	idleLimit := Usage{Goroutines: report.Before.Goroutines + running.Goroutines, Descriptors: report.Before.Descriptors + running.Descriptors}
	err := r.runEngine(ctx, func() { report.Took, report.Idle = time.Since(began), usageWithin(dir, idleLimit) })
	report.After = usageWithin(dir, report.Before)
	report.FailedSteps, report.Cuts, report.RefusedMoves = r.failedSteps.Load(), r.cuts.Load(), r.refusedMoves.Load()
	switch {
	case err != nil:
		return report, err
	case report.Idle.exceeds(idleLimit) || report.After.exceeds(report.Before):
		err = errors.New("something is left over")
	}
	return report, errors.Join(err, r.checkArrivals())
}

func (r *run) path(side int, folder string, number int) string {
	return filepath.Join(r.dir, sides[side%2], folder, fmt.Sprintf("%07d.dat", number))
}

func contentOf(number int) []byte {
	line := fmt.Appendf(nil, "%015d\n", number)
	if number%largeEvery < 2 {
		return bytes.Repeat(line, 80<<10) // too large to be kept in memory
	}
	return line
}

func (r *run) stage() error {
	for _, side := range sides {
		if err := os.MkdirAll(filepath.Join(r.dir, side, "in"), 0o777); err != nil {
			return err
		}
	}
	for number := range r.turns {
		if err := os.WriteFile(r.path(number, "in", number), contentOf(number), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) checkArrivals() error {
	for number := range r.turns {
		for _, path := range []string{r.path(number, "done", number), r.path(number+1, "out", number)} {
			if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, contentOf(number)) {
				return errors.Join(fmt.Errorf("%s is not as it was sent", path), err)
			}
		}
	}
	return nil
}

// step fails the first turn of some files.
func (r *run) step(_ context.Context, ex *caravan.Exchange) error {
	name, _ := caravan.HeaderAs[string](ex, caravan.HeaderFileName)
	number, err := strconv.Atoi(strings.TrimSuffix(name, ".dat"))
	if err != nil || r.turns[number].Add(1) > 1 || number%failEvery != 0 && number%panicEvery != 0 {
		return err
	}
	r.failedSteps.Add(1)
	if number%panicEvery == 0 {
		panic("staged panic")
	}
	return errors.New("staged failure")
}

// misbehave cuts the link at a rate that gives a small run some cuts too.
func (r *run) misbehave(request sftptest.Request) error {
	if cutEvery := int64(min(2*len(r.turns), 5000)); r.requests.Add(1)%cutEvery == 0 {
		r.cuts.Add(1)
		r.server.Load().Cut()
	}
	if request.Op == sftptest.Rename && r.moves.Add(1)%refuseEvery == 0 {
		r.refusedMoves.Add(1)
		return fs.ErrPermission
	}
	return nil
}

// runEngine calls idle once both folders are empty, and then stops everything.
func (r *run) runEngine(ctx context.Context, idle func()) (err error) {
	server, err := sftptest.Start(filepath.Join(r.dir, "server"), sftptest.Config{User: "soak", Password: "soak", Before: r.misbehave})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	r.server.Store(server)
	state, err := sqlite.Open(filepath.Join(r.dir, "state.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()

	engine := route.NewEngine(state, route.WithComponents(file.New(), sftp.New(sftp.WithHostKey(server.HostKey()))), route.WithLogger(slog.New(slog.DiscardHandler)))
	local, remote := "file:"+filepath.ToSlash(r.dir)+"/local/", "sftp://soak:soak@"+server.Addr()+"/"
	const in = "in?move=../done&readLockCheckInterval=50ms&delay=100ms"
	engine.Add(
		route.From(local+in).RouteID("up").Process(r.step).To(remote+"out"),
		route.From(remote+in).RouteID("down").Process(r.step).To(local+"out"))

	work, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- engine.Run(work)
		stop()
	}()
	for work.Err() == nil && !r.drained(engine) {
		time.Sleep(100 * time.Millisecond)
	}
	if work.Err() == nil {
		idle()
	} else {
		err = fmt.Errorf("the run has not ended: %v", engine.Health())
	}
	stop()
	return errors.Join(err, <-ended)
}

func (r *run) drained(engine *route.Engine) bool {
	counts, health := engine.Counts(), engine.Health()
	return counts["up"].Completed+counts["down"].Completed >= int64(len(r.turns)) && health["up"].OK() && health["down"].OK() &&
		r.isEmpty(sides[0]) && r.isEmpty(sides[1])
}

func (r *run) isEmpty(side string) bool {
	entries, err := os.ReadDir(filepath.Join(r.dir, side, "in"))
	return err == nil && len(entries) == 0
}
