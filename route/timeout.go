package route

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/turn"
)

// Timeout cancels the block's context after d, and then fails with [ErrTimeout]. It
// waits for the running step to return, so no work goes on behind a redelivery.
//
// To error handling the block is one step, and each attempt has the whole of d.
func (s *Steps[B]) Timeout(d time.Duration, block *Block) B {
	return s.add(timeoutStep{d, block}, callSite())
}

type timeoutStep struct {
	limit time.Duration
	block *Block
}

func (d timeoutStep) compile(s *scope) compiledStep {
	label := fmt.Sprintf("Timeout(%v)", d.limit)
	return compiledStep{label: label, process: s.timed(label, d.limit, s.block(label, d.block))}
}

func (s *scope) timed(label string, limit time.Duration, block caravan.Processor) caravan.Processor {
	if limit <= 0 {
		s.mistake(label, errors.New("the time must be above 0"))
	}
	name, handler, timedOut := s.stepName(label), s.handler, fmt.Errorf("%w: %v", ErrTimeout, limit)
	deadlines := stop.NewLimit(limit, timedOut)
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if err := turn.Of(ctx, ex).AwaitEarlier(ctx); err != nil {
			return err
		}
		timed := deadlines.Start(ctx)
		defer timed.Cancel()
		_, err := errorhandler.Attempt(timed, ex, block)
		switch {
		case err == nil || timed.Err() == nil || ctx.Err() != nil || errorhandler.IsConcluded(ex, err):
			return err
		case split.WasCutShort(err):
			return handler.Escalate(ex, name, split.FailureAfter(timedOut))
		}
		return timedOut
	}
}
