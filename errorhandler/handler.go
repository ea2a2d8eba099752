// Package errorhandler decides what happens when a step fails: which exception
// clause matches, whether the step is called again, and where a message goes
// that cannot be delivered.
//
// Route authors use its matchers ([Is], [As], [When], [Any]), [RedeliveryPolicy]
// and [Permanent]. Clauses and handlers are declared with package route, which
// compiles them into a [Handler].
package errorhandler

import (
	"context"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/stop"
)

// A Handler is the error handling of one route.
type Handler struct {
	RouteID string
	Logger  *slog.Logger

	// Off passes each failure to the calling route, or else to the source.
	Off bool

	Clauses    []Clause   // the route's, then the engine's
	Redelivery Redelivery // for a failure that no clause matches

	// DeadLetter takes the original message of a failure that nothing has handled. It
	// returns DeadLettered, Retrying or, if it leaves the message to its source, Failed.
	DeadLetter func(ctx context.Context, ex *caravan.Exchange) (caravan.Outcome, error)

	// Reword, if set, gives the cause of a failure in the words of the route's author.
	Reword func(cause error) error

	// Redelivering is told of each failed attempt that will be followed by
	// another, and Concluded of each failure once it has its outcome.
	Redelivering, Concluded func(ex *caravan.Exchange)
}

// A Step is what a Handler guards.
type Step struct {
	Name     string
	Key      string // tells it from the route's other steps; see [caravan.Exchange.Within]
	Endpoint string // if it sends to one
	Process  caravan.Processor
	Meter    *Meter

	// Certain, if set, is an error that the step returns each time that it gets the same message.
	Certain error
}

// Guard returns the step with error handling around it.
//
// Guards nest, through blocks and called routes, yet each failure is dealt with
// once, by the innermost guard that is not off. That guard leaves its verdict
// on the exchange and returns the same [*caravan.Failure], by which the others
// know to let it pass.
func (h *Handler) Guard(step Step) caravan.Processor {
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if ctx.Err() != nil {
			ex.WriteLateNotes(ctx)
			return stop.Interruption(ctx)
		}
		if step.Meter.on() {
			step.Meter.Runs.Add(1)
		}
		off, before := h.isOffFor(ex), ex.Snapshot()
		err := Call(ctx, ex, step.Process)
		if err == nil {
			return nil
		}
		if ex.WriteLateNotes(ctx); off {
			step.Meter.failed(ctx, err)
			return h.pass(ctx, ex, step, err)
		}
		return (&recovery{Handler: h, step: step, ex: ex, before: before}).run(ctx, err)
	}
}

// Recover is for a step that was called with no guard, changed nothing, and failed with err.
func (h *Handler) Recover(ctx context.Context, ex *caravan.Exchange, err error, step Step) error {
	if ex.WriteLateNotes(ctx); h.isOffFor(ex) {
		return h.pass(ctx, ex, step, err)
	}
	return (&recovery{Handler: h, step: step, ex: ex, before: ex.Snapshot()}).run(ctx, err)
}

// Reject returns a guarded step that fails with cause, and is not redelivered.
func (h *Handler) Reject(name, key string, cause error) caravan.Processor {
	return h.Guard(Step{Name: name, Key: key, Process: func(context.Context, *caravan.Exchange) error { return Permanent(cause) }})
}

// isOffFor also covers routes that a clause or the dead-letter channel calls: to
// handle a failure there could start the same clause again, without end.
func (h *Handler) isOffFor(ex *caravan.Exchange) bool {
	return h.Off || ex.Failure() != nil || ex.Trying()
}

// A passedError is a failure that no guard has dealt with yet.
type passedError struct {
	*caravan.Failure
	endpoint string
	mustFail bool // it may be redelivered, but never be settled
}

func (e passedError) Unwrap() error { return e.Failure }

func (h *Handler) pass(ctx context.Context, ex *caravan.Exchange, step Step, err error) error {
	if interruption := stop.Explains(ctx, err); interruption != nil {
		return interruption
	}
	if IsConcluded(ex, err) {
		return err
	}
	return h.describe(step, err)
}

// describe names the innermost step that err came from.
func (h *Handler) describe(step Step, err error) passedError {
	if passed, ok := err.(passedError); ok { //nolint:errorlint // wrapped, it is some other exchange's failure
		return passed
	}
	if h.Reword != nil {
		err = h.Reword(err)
	}
	return passedError{
		Failure:  &caravan.Failure{RouteID: h.RouteID, Step: step.Name, Attempts: 1, Cause: err, Outcome: caravan.Failed},
		endpoint: step.Endpoint,
	}
}

// IsConcluded reports whether err is a failure of ex that a handler has dealt with.
func IsConcluded(ex *caravan.Exchange, err error) bool {
	return ex.Failure() != nil && err == error(ex.Failure()) //nolint:errorlint // only this very value will do
}

// Abandon fails ex for a fault of the machinery, such as a state that cannot be
// written. It is not the message's fault, so no clause is asked and no dead letter is made.
func (h *Handler) Abandon(ctx context.Context, ex *caravan.Exchange, stepName string, fault error) error {
	if interruption := stop.Explains(ctx, fault); interruption != nil {
		return interruption
	}
	return h.Escalate(ex, stepName, PartsFailure{Cause: fault, Concluded: true})
}

// MustFail reports whether err is a failure that no calling route may settle.
func MustFail(err error) bool {
	passed, ok := err.(passedError) //nolint:errorlint // as in describe
	return ok && passed.mustFail
}

// A PartsFailure is why a message fails whose parts have had their own error handling.
type PartsFailure struct {
	Cause     error
	Concluded bool // a handler has dealt with a part's failure
	CutShort  bool // some parts did not get their turn
}

// Escalate fails ex because of its parts. To redeliver it would multiply their
// attempts, so only if no handler has seen them may a calling route do that.
// A message that was cut short fails whatever any clause says.
func (h *Handler) Escalate(ex *caravan.Exchange, stepName string, parts PartsFailure) error {
	passed := h.describe(Step{Name: stepName}, parts.Cause)
	if h.isOffFor(ex) && !parts.Concluded {
		passed.mustFail = parts.CutShort
		return passed
	}
	ex.SetFailure(passed.Failure)
	return passed.Failure
}
