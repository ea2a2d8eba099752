package route

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// An intake is the [component.Intake] of one route during one session.
type intake struct {
	route   *compiledRoute
	session *session
}

func (in *intake) Once() bool { return in.session.once }

func (in *intake) Stopping() <-chan struct{} { return in.session.stopping }

func (in *intake) Deliver(ctx context.Context, ex *caravan.Exchange) func() component.Result {
	err := in.route.steps(ctx, ex)
	return func() component.Result { return finish(ctx, ex, err) }
}

// finish flushes even after a failure or a stop, so that no destination is left
// holding writes.
func finish(ctx context.Context, ex *caravan.Exchange, err error) component.Result {
	result := component.Result{Outcome: outcomeOf(ctx, ex, nil, err), Err: err, Parts: ex.Unit().Parts()}
	switch {
	case result.Outcome == caravan.Interrupted && !errors.Is(err, caravan.ErrInterrupted):
		result.Err = fmt.Errorf("%w: %w", caravan.ErrInterrupted, err)
	case err == nil && ex.Failure() != nil:
		result.Err = ex.Failure()
	}
	if flushErr := ex.Unit().Flush(context.WithoutCancel(ctx)); flushErr != nil && result.Settles() {
		result.Outcome, result.Err = caravan.Failed, fmt.Errorf("make the output durable: %w", flushErr)
	}
	return result
}

func (in *intake) Record(ctx context.Context, receipt component.Receipt) error {
	r := in.route
	r.tally.addOutcome(receipt.Outcome)
	in.log(ctx, receipt)
	switch receipt.Outcome {
	case caravan.Failed, caravan.Held:
		in.noteProblem(receipt.Name, fmt.Errorf("%s: %w", receipt.Outcome, receipt.Err))
	case caravan.Interrupted:
		in.failRunOnce(receipt.Name, receipt.Err)
	default:
		in.Recovered(receipt.Name)
	}
	r.emit(Event{Kind: InputEnded, Input: receipt.Name, MessageID: receipt.ID, Outcome: receipt.Outcome, Err: receipt.Err})

	entry := HistoryEntry{
		RouteID: r.id, Name: receipt.Name, MessageID: receipt.ID, Size: receipt.Size, Checksum: receipt.Checksum,
		Started: receipt.Started, Ended: time.Now(), Outcome: receipt.Outcome, Parts: receipt.Parts,
	}
	if receipt.Err != nil {
		entry.Reason = receipt.Err.Error()
	}
	return r.engine.remember(context.WithoutCancel(ctx), entry)
}

func (in *intake) log(ctx context.Context, receipt component.Receipt) {
	level := slog.LevelInfo
	switch receipt.Outcome {
	case caravan.Failed, caravan.Held:
		level = slog.LevelError
	case caravan.Handled, caravan.DeadLettered:
		level = slog.LevelWarn
	}
	if !in.route.logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("name", receipt.Name)}
	if receipt.Parts != (caravan.PartCounts{}) {
		attrs = append(attrs, slog.String("parts", describeParts(receipt.Parts)))
	}
	if receipt.Err != nil {
		attrs = append(attrs, slog.Any("reason", receipt.Err))
	}
	in.route.logger.LogAttrs(ctx, level, "Input "+string(receipt.Outcome), attrs...)
}

func (in *intake) Trouble(subject string, err error) {
	in.route.tally.faults.Add(1)
	if subject == "" {
		in.route.logger.Error("Trouble with the source", "error", err)
	} else {
		in.route.logger.Error("Trouble with an input", "name", subject, "error", err)
	}
	in.noteProblem(subject, err)
	in.route.emit(Event{Kind: SourceTroubled, Input: subject, Err: err})
}

func (in *intake) Recovered(subject string) { in.route.tally.clearProblem(subject) }

func (in *intake) noteProblem(subject string, err error) {
	in.route.tally.setProblem(subject, err)
	in.failRunOnce(subject, err)
}

func (in *intake) failRunOnce(subject string, err error) {
	if !in.session.once {
		return
	}
	if subject != "" {
		err = fmt.Errorf("%s: %w", subject, err)
	}
	in.route.engine.mu.Lock()
	defer in.route.engine.mu.Unlock()
	in.session.failures.add(fmt.Errorf("route %s: %w", in.route.id, err))
}
