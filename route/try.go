package route

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/stop"
)

// Try runs the block with no error handling inside it, or in the routes that it calls.
// After a failure the first [Catch] that matches runs, on the message as the failed
// step left it, and the route goes on. With no match, the Try has failed as one step.
func (s *Steps[B]) Try(block *Block, clauses ...TryClause) B {
	return s.add(tryStep{block, clauses}, callSite())
}

// A TryClause is a [Catch] or a [Finally].
type TryClause struct {
	site     site
	block    *Block
	matchers []errorhandler.Matcher
	onWhen   caravan.Expression
	finally  bool
}

// Catch is for the errors that one of the matchers selects, or for all if there is
// none. In its block, ${exception} and the property CamelExceptionCaught are the error.
func Catch(block *Block, matchers ...errorhandler.Matcher) TryClause {
	return TryClause{site: callSite(), block: block, matchers: matchers}
}

// OnWhen narrows a Catch to the failures for which the condition holds.
func (c TryClause) OnWhen(condition caravan.Expression) TryClause {
	c.onWhen = condition
	return c
}

// Finally runs last, whatever became of the Try. It is the last clause.
func Finally(block *Block) TryClause { return TryClause{site: callSite(), block: block, finally: true} }

type tryStep struct {
	block   *Block
	clauses []TryClause
}

func (d tryStep) compile(s *scope) compiledStep {
	const label = "Try"
	t := &try{route: s.route, block: s.block(label, d.block)}
	if len(d.clauses) == 0 {
		s.mistake(label, errors.New("it has no route.Catch and no route.Finally"))
	}
	for i, clause := range d.clauses {
		s := s.at(clause.site)
		switch {
		case clause.finally && (i < len(d.clauses)-1 || clause.onWhen != nil):
			s.mistake("Finally", errors.New("it must stand last, and takes no condition"))
		case clause.finally:
			t.finally = s.block("Finally", clause.block)
		case slices.ContainsFunc(clause.matchers, errorhandler.Matcher.IsZero):
			s.mistake("Catch", errors.New("a matcher was made from nil"))
		default:
			label := "Catch(" + describeMatchers(clause.matchers) + ")"
			t.catches = append(t.catches, catch{clause.matchers, s.optionalPredicate(label, clause.onWhen), s.block(label, clause.block)})
		}
	}
	return compiledStep{label: label, process: t.process}
}

type try struct {
	route          *compiledRoute
	block, finally caravan.Processor
	catches        []catch
}

type catch struct {
	matchers []errorhandler.Matcher
	onWhen   caravan.Predicate
	block    caravan.Processor
}

func (t *try) process(ctx context.Context, ex *caravan.Exchange) error {
	before := ex.Failure()
	cause, err := errorhandler.Attempt(ctx, ex, t.block)
	if cause != nil {
		defer backToFailure(ex, before)
		err = t.catch(ctx, ex, cause, err)
	}
	if t.finally == nil {
		return err
	}

	if ex.Stopped() {
		ex.Restore(ex.Snapshot())
		defer ex.Stop()
	}
	if ctx.Err() != nil && errors.Is(context.Cause(ctx), ErrTimeout) {
		ctx = ex.Unit().Context(ctx)
	}
	if err == nil && ex.Failure() == before {
		return t.finally(ctx, ex)
	}
	if ex.Failure() != before {
		backToFailure(ex, ex.Failure()) // that of the Catch's own steps
	}
	t.finallyAfterFailure(ctx, ex)
	return err
}

// finallyAfterFailure lets nothing hide the first failure, or bring back a message that
// has been dealt with. Its sends are no repeats of those of an attempt that works.
func (t *try) finallyAfterFailure(ctx context.Context, ex *caravan.Exchange) {
	defer ex.SetFailure(ex.Failure())
	_, err := errorhandler.Attempt(ctx, ex, func(ctx context.Context, ex *caravan.Exchange) error {
		return ex.Within(ctx, "failed", t.finally)
	})
	if err != nil && stop.Explains(ctx, err) == nil {
		t.route.logger.LogAttrs(ctx, slog.LevelError, "Finally failed too", slog.Any("error", err), slog.String("id", ex.ID()))
	}
}

func (t *try) catch(ctx context.Context, ex *caravan.Exchange, cause, failure error) error {
	ex.SetProperty(caravan.PropertyExceptionCaught, cause)
	for _, c := range t.catches {
		if !errorhandler.MatchesAny(c.matchers, cause) {
			continue
		}
		if c.onWhen != nil {
			if holds, err := errorhandler.Holds(c.onWhen, ex); err != nil {
				return fmt.Errorf("%w; then the condition of a Catch failed: %w", cause, err)
			} else if !holds {
				continue
			}
		}
		t.route.gotOver(ctx, ex, "Step failed and was caught", failure)
		ex.Restore(ex.Snapshot()) // undoes a Stop by the step that failed
		return c.block(ctx, ex)
	}
	return failure
}

// backToFailure makes ${exception} the failure that a clause or a completion is
// dealing with, if there is one, in the place of an error that its steps have caught.
func backToFailure(ex *caravan.Exchange, failure *caravan.Failure) {
	if failure != nil {
		ex.SetProperty(caravan.PropertyExceptionCaught, failure.Cause)
	}
}

// gotOver logs and counts a failure that a verb, and not the error handler, has dealt with.
func (r *compiledRoute) gotOver(ctx context.Context, ex *caravan.Exchange, message string, failure error) {
	r.tally.continued.Add(1)
	r.logger.LogAttrs(ctx, slog.LevelWarn, message, slog.Any("error", failure), slog.String("id", ex.ID()))
	r.emit(Event{Kind: StepFailed, MessageID: ex.ID(), Outcome: caravan.Continued, Err: failure})
}
