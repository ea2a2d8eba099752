package route

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/transaction"
	"github.com/caravan/caravan/internal/turn"
)

// A TransactedOption adjusts a Transacted.
type TransactedOption struct{ apply func(*transaction.Block) }

// SingleCommit keeps the splits of the block from committing in groups: no row
// shows until the block has ended, and after a crash they start again. With
// [StopOnException] on the split, a file goes in whole or not at all.
func SingleCommit() TransactedOption {
	return TransactedOption{func(b *transaction.Block) { b.SingleCommit = true }}
}

type transactedStep struct {
	block   *Block
	options []TransactedOption
}

func (d transactedStep) compile(s *scope) compiledStep {
	const label = "Transacted"
	r := s.route
	calls, parallel := len(r.calls), len(r.parallel)
	block := &transaction.Block{Key: s.stepKey("transacted"), Steps: s.block(label, d.block)}
	for _, option := range d.options {
		option.apply(block)
	}
	if d.block != nil && len(d.block.steps) == 0 {
		s.mistake(label, errors.New("its block is empty, and it covers only its block"))
	}
	inside := &compiledRoute{calls: slices.Clone(r.calls[calls:]), parallel: slices.Clone(r.parallel[parallel:])}
	s.lastChecks = append(s.lastChecks, func() { refuseParallel(s, label, inside) })

	return compiledStep{label: label, process: transacted(s.handler, s.stepName(label), block)}
}

func transacted(handler *errorhandler.Handler, name string, block *transaction.Block) caravan.Processor {
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if err := turn.Of(ctx, ex).AwaitEarlier(ctx); err != nil {
			return err
		}
		err, fault := block.Run(ctx, ex)
		if fault != nil {
			return handler.Abandon(ctx, ex, name, fault)
		}
		return err
	}
}

// refuseParallel looks at the block and at all routes that it calls.
func refuseParallel(s *scope, label string, block *compiledRoute) {
	sites, reached := block.parallel, map[*compiledRoute]bool{}
	block.addCalled(reached)
	for _, r := range s.routes {
		if reached[r] {
			sites = append(sites, r.parallel...)
		}
	}
	for _, at := range sites {
		s.mistake(label, fmt.Errorf("the split at %s: %w", at, split.ErrParallelInTransaction))
	}
}
