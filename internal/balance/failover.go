package balance

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
)

// A Failover tries one target after another until one works.
type Failover struct {
	*Balancer
	Matchers           []errorhandler.Matcher // none means every error
	Tries              int
	RoundRobin, Sticky bool
	Logger             *slog.Logger

	lastGood atomic.Int64
}

// Process returns the last target's error if all tries fail.
func (f *Failover) Process(ctx context.Context, ex *caravan.Exchange) error {
	c := f.newChoice(ctx, ex)
	target, err := c.recall(ctx)
	if err != nil {
		return f.Handler.Abandon(ctx, ex, f.Name, err)
	}
	noted, known := target >= 0, true // whether the target will be chosen again after a crash
	if !noted {
		target, known = f.first(c)
	}

	before := ex.Snapshot()
	for try := 1; ; try++ {
		if !known {
			if err := c.note(ctx, &f.Targets[target]); err != nil {
				return f.Handler.Abandon(ctx, ex, f.Name, err)
			}
			noted = true
		}
		var cause error
		if cause, err = errorhandler.Attempt(ctx, ex, f.Targets[target].Steps); err == nil {
			f.lastGood.Store(int64(target))
			return nil
		}
		if cause == nil || !errorhandler.MatchesAny(f.Matchers, cause) {
			return err
		}
		if try == f.Tries {
			break
		}
		f.Logger.LogAttrs(ctx, slog.LevelWarn, "A target failed, and the next is tried", slog.Any("error", err), slog.String("id", ex.ID()))
		ex.Restore(before)
		target, known = (target+1)%len(f.Targets), false
	}
	if noted {
		_ = c.note(ctx, nil) // if it stays, the next round only starts elsewhere
	}
	return err
}

func (f *Failover) first(c choice) (target int, repeatable bool) {
	switch {
	case f.Sticky:
		return int(f.lastGood.Load()), false
	case f.RoundRobin:
		return f.inTurn(c)
	}
	return 0, true
}
