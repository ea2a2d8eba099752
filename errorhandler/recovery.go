package errorhandler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/transaction"
)

// A recovery follows one failed step of one exchange to its outcome.
type recovery struct {
	*Handler
	step   Step
	ex     *caravan.Exchange
	before caravan.Snapshot

	// Of the latest attempt.
	clause     *Clause // nil if none matches
	redelivery *Redelivery
	mustFail   bool
}

func (r *recovery) run(ctx context.Context, err error) error {
	if halted := transaction.AwaitTurn(ctx, r.ex); halted != nil {
		return halted
	}
	var stepErr error
	for attempts, hookFailed := 1, false; ; attempts++ {
		if interruption := stop.Explains(ctx, err); interruption != nil {
			return interruption
		}
		if IsConcluded(r.ex, err) {
			r.step.Meter.failed(ctx, err)
			return err
		}
		r.noteFailure(err, attempts)
		if !hookFailed {
			stepErr = r.ex.Err()
		}

		again, ruleErr := r.decide(ctx)
		if !again || ruleErr != nil {
			r.step.Meter.failed(ctx, err)
			return r.ex.Within(ctx, r.step.Key, func(ctx context.Context, _ *caravan.Exchange) error { return r.conclude(ctx, ruleErr) })
		}
		if interruption := r.wait(ctx); interruption != nil {
			return interruption
		}

		// A hook that fails uses up the attempt. The step's error stays in the
		// chain, so that the same clause goes on matching.
		hookErr := r.prepareRedelivery(ctx)
		if hookFailed = hookErr != nil; hookFailed {
			err = fmt.Errorf("%w; then OnRedelivery failed: %w", stepErr, hookErr)
		} else if err = Call(ctx, r.ex, r.step.Process); err == nil {
			return nil
		}
		r.ex.WriteLateNotes(ctx)
	}
}

func (r *recovery) noteFailure(err error, attempts int) {
	passed := r.describe(r.step, err)
	failure := *passed.Failure
	failure.Attempts = attempts
	r.mustFail = r.mustFail || passed.mustFail

	r.ex.SetFailure(&failure)
	r.ex.SetProperty(caravan.PropertyExceptionCaught, failure.Cause)
	r.ex.SetProperty(caravan.PropertyFailureRouteID, failure.RouteID)
	var endpoint any
	if passed.endpoint != "" {
		endpoint = passed.endpoint
	}
	r.ex.SetProperty(caravan.PropertyFailureEndpoint, endpoint)
}

// decide finds the clause, and reports whether it wants a redelivery. As in
// Camel, the rules see the counter of the redelivery that they are deciding on.
func (r *recovery) decide(ctx context.Context) (again bool, err error) {
	attempts := r.ex.Failure().Attempts
	setCounter(r.ex, attempts)
	r.redelivery = &r.Redelivery
	if r.clause, err = r.match(); err != nil {
		return false, fmt.Errorf("matching a clause failed: %w", err)
	}
	if r.clause != nil {
		r.redelivery = &r.clause.Redelivery
	}
	r.redelivery.setHeaders(r.ex, attempts)

	if hook := r.redelivery.OnExceptionOccurred; hook != nil {
		if err := Call(ctx, r.ex, hook); err != nil {
			r.log(ctx, slog.LevelWarn, "OnExceptionOccurred failed", slog.Any("hookError", err))
		}
	}
	if r.step.Certain != nil && errors.Is(r.ex.Err(), r.step.Certain) && !r.redelivery.hasHooks() {
		return false, nil
	}
	if again, err = r.redelivery.allows(r.ex); err != nil {
		return false, fmt.Errorf("RetryWhile failed: %w", err)
	}
	return again, nil
}

func (r *recovery) match() (*Clause, error) {
	for _, catchAll := range []bool{false, true} {
		for i := range r.Clauses {
			clause := &r.Clauses[i]
			if clause.catchesAll() != catchAll {
				continue
			}
			if matches, err := Holds(clause.matches, r.ex); err != nil {
				return nil, err
			} else if matches {
				return clause, nil
			}
		}
	}
	return nil, nil
}

func (r *recovery) wait(ctx context.Context) error {
	delay := r.redelivery.delay(r.ex)
	r.log(ctx, levelOr(r.redelivery.Policy.RetryAttemptedLogLevel, slog.LevelDebug),
		"Step failed and will be redelivered", slog.Duration("wait", delay))
	if err := stop.Sleep(ctx, delay); err != nil {
		return err
	}
	r.step.Meter.redelivered()
	r.Redelivering(r.ex)
	return nil
}

func (r *recovery) prepareRedelivery(ctx context.Context) error {
	defer r.ex.SetFailure(nil)
	r.ex.Restore(r.before)
	r.redelivery.setHeaders(r.ex, r.ex.Failure().Attempts)
	if r.redelivery.OnRedelivery == nil {
		return nil
	}
	return Call(ctx, r.ex, r.redelivery.OnRedelivery)
}

// conclude gives the failure its outcome. After a fault in the rules, the clause does not run.
func (r *recovery) conclude(ctx context.Context, ruleErr error) error {
	failure := r.ex.Failure()
	setCounter(r.ex, failure.Attempts-1)
	r.ex.Restore(r.ex.Snapshot()) // undoes a Stop by the step that failed

	outcome, err := caravan.Failed, ruleErr
	if r.clause != nil && ruleErr == nil {
		if outcome, err = r.clause.run(ctx, r.ex); err != nil {
			err = fmt.Errorf("its exception clause failed: %w", err)
		}
	}
	if interruption := r.addFault(ctx, failure, err); interruption != nil {
		return interruption
	}

	switch {
	case r.mustFail:
		outcome = caravan.Failed
	case r.needsDeadLetter(outcome):
		transaction.Fail(ctx, r.ex)
		restoreOriginal(r.ex)
		if outcome, err = r.DeadLetter(ctx, r.ex); err != nil {
			outcome = caravan.Failed
			if interruption := r.addFault(ctx, failure, fmt.Errorf("the dead letter could not be written: %w", err)); interruption != nil {
				return interruption
			}
			r.ex.Unit().NoteLetter(err)
		}
	}
	failure.Outcome = outcome
	return r.report(ctx, failure)
}

// needsDeadLetter includes a clause that handles a failure and has no steps,
// which would otherwise leave the message nowhere.
func (r *recovery) needsDeadLetter(outcome caravan.Outcome) bool {
	return r.DeadLetter != nil && (outcome == caravan.Failed || outcome == caravan.Handled && r.clause.Steps == nil)
}

// addFault adds to the failure what went wrong in dealing with it, unless that was an interruption.
func (r *recovery) addFault(ctx context.Context, failure *caravan.Failure, fault error) (interruption error) {
	r.ex.SetFailure(failure) // in the place of one that a step of the clause was abandoned with
	if fault == nil {
		return nil
	}
	if interruption := stop.Explains(ctx, fault); interruption != nil {
		return interruption
	}
	failure.Cause = fmt.Errorf("%w; then %w", failure.Cause, fault)
	r.ex.SetProperty(caravan.PropertyExceptionCaught, failure.Cause)
	return nil
}

func (r *recovery) report(ctx context.Context, failure *caravan.Failure) error {
	handled := levelOr(r.redelivery.Policy.HandledLogLevel, slog.LevelWarn)
	exhausted := levelOr(r.redelivery.Policy.RetriesExhaustedLogLevel, slog.LevelError)
	r.Concluded(r.ex)

	switch failure.Outcome {
	case caravan.Continued:
		r.log(ctx, handled, "Step failed, and the route continues")
		r.ex.SetFailure(nil)
		return nil
	case caravan.Handled:
		r.log(ctx, handled, "Step failed and was handled")
	case caravan.DeadLettered:
		r.log(ctx, exhausted, "Step failed and was dead-lettered")
	case caravan.Retrying:
		r.log(ctx, handled, "Step failed, and the message went to the retry channel")
	default:
		r.log(ctx, exhausted, "Step failed")
		return failure
	}
	r.ex.Unit().NoteLetter(nil)
	r.ex.Stop()
	return nil
}

func (r *recovery) log(ctx context.Context, level slog.Level, message string, more ...slog.Attr) {
	if !r.Logger.Enabled(ctx, level) {
		return
	}
	failure := r.ex.Failure()
	attrs := []slog.Attr{slog.String("step", failure.Step), slog.Int("attempts", failure.Attempts), slog.Any("error", failure.Cause)}
	if source := r.ex.Unit().Source(); source != "" {
		attrs = append(attrs, slog.String("source", source))
	}
	if r.ex.IsPart() {
		attrs = append(attrs, slog.Int("record", r.ex.Record()))
	}
	attrs = append(attrs, slog.String("id", r.ex.ID()))
	if panicked, ok := errors.AsType[*PanicError](failure.Cause); ok {
		attrs = append(attrs, slog.String("stack", string(panicked.stack)))
	}
	r.Logger.LogAttrs(ctx, level, message, append(attrs, more...)...)
}

func levelOr(level slog.Leveler, fallback slog.Level) slog.Level {
	if level == nil {
		return fallback
	}
	return level.Level()
}
