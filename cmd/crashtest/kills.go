package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/caravan/caravan/cmd/crashtest/internal/ledger"
)

const (
	longestWork  = 600 * time.Millisecond // before a kill, for each instance that there is
	cuePatience  = 500 * time.Millisecond
	openPatience = time.Minute // for workers in a row that end by themselves
)

// An aim is when to kill: after some work, at the next cue, and a delay later.
// Without cues, a phase that takes a millisecond would hardly ever be hit.
type aim struct {
	atStart bool // the delay runs from the start of the process
	work    time.Duration
	cue     ledger.Kind
	delay   time.Duration
}

func (r *run) takeAim(random *rand.Rand) aim {
	a := aim{
		work: upTo(random, longestWork*time.Duration(r.instances)),
		// From 0.1 to 30 ms, evenly over the orders of magnitude, to suit any disk or link.
		delay: time.Duration(float64(100*time.Microsecond) * math.Pow(300, random.Float64())),
	}
	switch random.IntN(10) {
	case 0:
		a.atStart = true
	case 1:
		a.work, a.delay = 0, upTo(random, 40*time.Millisecond) // while it claims its first files
	case 2, 3, 4:
		a.cue = ledger.Send
	case 5, 6:
		a.cue = ledger.End
	}
	return a
}

// keepKilling runs one instance, again and again, until all kills are taken on.
func (r *run) keepKilling(ctx context.Context, instance int, random *rand.Rand) error {
	for r.aimed.Add(1) <= int64(r.kills) {
		if err := r.killOnce(ctx, instance, r.takeAim(random)); err != nil {
			return err
		}
		r.killed <- struct{}{}
	}
	return nil
}

// killOnce starts a worker anew if it ends before its kill, as one does while the database is down.
func (r *run) killOnce(ctx context.Context, instance int, a aim) error {
	for began := time.Now(); ; {
		p, err := r.spawn(instance)
		if err != nil {
			return err
		}
		a.await(ctx, p)
		if r.kill(p) || !sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
		if time.Since(began) > openPatience {
			return fmt.Errorf("%w: workers keep ending by themselves; see %s", errViolated, r.workerFile(p.number, "log"))
		}
	}
}

func (a aim) await(ctx context.Context, p *process) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-p.ended
		cancel()
	}()
	if !a.atStart {
		select {
		case <-p.ready:
		case <-time.After(openPatience):
		case <-ctx.Done():
		}
		sleep(ctx, a.work)
	}
	if a.cue != "" {
		p.awaitCue(ctx, a.cue)
	}
	sleep(ctx, a.delay)
}

func (p *process) awaitCue(ctx context.Context, wanted ledger.Kind) {
	ctx, cancel := context.WithTimeout(ctx, cuePatience)
	defer cancel()
	for {
		select {
		case cue := <-p.cues:
			if cue == wanted {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
