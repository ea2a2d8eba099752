package route

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/calendar"
	"github.com/caravan/caravan/internal/origin"
)

// An intake is the [component.Intake] of one route, for one call of its consumer.
type intake struct {
	route    *compiledRoute
	once     *failureList // nil unless each input gets one turn
	stopping <-chan struct{}
	runEnded <-chan struct{} // is closed just before stopping, unless that is for a pause
}

func (in *intake) Once() bool { return in.once != nil }

// Stopping tells of a stop as early as the steps' waits learn of it. Otherwise a
// consumer could start again the very input that the stop has just interrupted.
func (in *intake) Stopping() <-chan struct{} {
	select {
	case <-in.runEnded:
		return in.runEnded
	default:
		return in.stopping
	}
}

func (in *intake) OffSchedule() time.Duration {
	if in.Once() || in.route.schedule == nil || in.route.schedule.Includes(time.Now()) {
		return 0
	}
	return calendar.UntilNextMinute()
}

func (in *intake) PollAsked() <-chan struct{} {
	if in.Once() {
		return nil
	}
	return in.route.tally.control.pollAsked
}

func (in *intake) Polled(at time.Time, backlog component.Backlog) {
	in.route.tally.notePoll(at, backlog)
}

func (in *intake) Parked() { in.route.tally.movedFailed.Add(1) }

func (in *intake) Deliver(ctx context.Context, ex *caravan.Exchange) func() component.Result {
	flight := in.route.takeOff(ex, false)
	var retractions []func()
	for _, alarm := range in.route.alarms {
		retractions = append(retractions, alarm.notice(ctx, ex))
	}
	ex.Unit().Begin(ctx)
	err := in.route.startInput(origin.AtStart(ctx, in.route.entrance), ex, in.route.unlessPoison(ex, in.route.steps))
	if err != nil && ex.Property(caravan.PropertyExceptionCaught) == nil {
		ex.SetProperty(caravan.PropertyExceptionCaught, err) // so that a consumer that keeps order knows before finish
	}
	for _, retract := range retractions {
		if ex.Property(caravan.PropertyDuplicateMessage) != nil {
			retract()
		}
	}
	return func() component.Result {
		defer flight.land()
		return finish(ctx, ex, err)
	}
}

// A markingIntake settles each input without running it.
type markingIntake struct {
	intake
	marked atomic.Int64
}

func (in *markingIntake) Deliver(context.Context, *caravan.Exchange) func() component.Result {
	in.marked.Add(1)
	return func() component.Result { return component.Result{Outcome: caravan.MarkedDone} }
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
	if flushErr := ex.Unit().FlushToEnd(ctx); flushErr != nil && result.Settles() {
		result.Outcome, result.Err = caravan.Failed, fmt.Errorf("make the output durable: %w", flushErr)
		if errors.Is(flushErr, caravan.ErrInterrupted) { // work beside the steps was cut off
			result.Outcome, result.Err = caravan.Interrupted, flushErr
		}
	}
	ex.Unit().End(result.Outcome)
	return result
}

func (in *intake) Record(ctx context.Context, receipt component.Receipt) error {
	r := in.route
	r.tally.addOutcome(receipt.Outcome)
	routine := receipt.Routine && receipt.Outcome == caravan.Completed
	if !routine {
		in.log(ctx, receipt)
	}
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
	if r.tally.noteInput(entry); routine || receipt.Kept {
		return nil
	}
	return r.engine.remember(context.WithoutCancel(ctx), entry)
}

func (in *intake) log(ctx context.Context, receipt component.Receipt) {
	level := slog.LevelInfo
	switch receipt.Outcome {
	case caravan.Failed, caravan.Held:
		level = slog.LevelError
	case caravan.Handled, caravan.DeadLettered, caravan.Retrying:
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
	if !in.Once() {
		return
	}
	if subject != "" {
		err = fmt.Errorf("%s: %w", subject, err)
	}
	in.once.add(fmt.Errorf("route %s: %w", in.route.id, err))
}
