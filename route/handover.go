package route

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/handover"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/transaction"
	"github.com/caravan/caravan/state"
)

var errHandedOver = errors.New("it failed in an earlier turn, and its channel has it")

func (d *definitions) hasChannels() bool {
	isChannel := func(h *ErrorHandler) bool { return h != nil && (h.kind == deadLetterChannel || h.kind == channelRetry) }
	return slices.ContainsFunc(d.handlers, isChannel) ||
		slices.ContainsFunc(d.routes, func(r *Route) bool { return slices.ContainsFunc(r.handlers, isChannel) })
}

// startInput runs the first steps of an input, once it is known what earlier turns have handed over.
func (r *compiledRoute) startInput(ctx context.Context, ex *caravan.Exchange, steps caravan.Processor) error {
	if r.mayHandOver {
		if err := handover.Load(ctx, ex.Unit()); err != nil {
			return r.handler.Abandon(ctx, ex, "From("+r.address+")", err)
		}
	}
	return steps(ctx, ex)
}

// unlessHandedOver goes around the steps at each place where messages start. One
// that belongs to its dead letter or its retry ends there, as it did before.
func (s *scope) unlessHandedOver(steps caravan.Processor) caravan.Processor {
	if !s.hasChannels || steps == nil {
		return steps
	}
	p, r := s.program, s.route
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if !handover.Any(ex.Unit()) || ex.Failure() != nil { // which is a call from a clause or a completion
			return steps(ctx, ex)
		}
		note, found := p.noteOn(ctx, ex)
		if !found {
			return steps(ctx, ex)
		}
		if halted := transaction.AwaitTurn(ctx, ex); halted != nil {
			return halted
		}
		failure := &caravan.Failure{RouteID: r.id, Step: "From(" + r.address + ")", Attempts: 1, Cause: errHandedOver, Outcome: caravan.Failed}
		if l := note.Unsent; l != nil {
			failure.RouteID, failure.Step, failure.Attempts, failure.Cause = l.Route, l.Step, l.Attempts, errors.New(l.Cause)
		}
		ex.SetFailure(failure)
		ex.SetProperty(caravan.PropertyExceptionCaught, failure.Cause)
		ex.RestoreOriginal()
		err := p.resendLetter(ctx, ex, note)
		if ex.Unit().NoteLetter(err); err != nil {
			ex.SetFailure(nil)
			return r.handler.Abandon(ctx, ex, failure.Step, fmt.Errorf("%w; then the dead letter could not be written: %w", failure.Cause, err))
		}
		failure.Outcome = note.Outcome
		r.logger.WarnContext(ctx, "A message that failed in an earlier turn is left to its channel", "id", ex.ID(), "outcome", note.Outcome)
		ex.Stop()
		return nil
	}
}

// noteOn passes over an unsent letter whose channel the routes no longer have, as nothing would replay it.
func (p *program) noteOn(ctx context.Context, ex *caravan.Exchange) (note handover.Note, found bool) {
	note, found = handover.Find(ex.Unit(), ex.ID(), split.ContentAround(ctx, ex))
	if found && note.Unsent != nil {
		_, found = p.outlets[note.Unsent.Outlet]
	}
	return note, found
}

// handOver sends the letter of a message that can come back from its channel.
func (o outlet) handOver(ctx context.Context, ex *caravan.Exchange, l handover.Letter, outcome caravan.Outcome) error {
	l.Outlet, l.Bearing = o.key, ex.Bearing()
	note := handover.Note{Outcome: outcome, Content: split.ContentAround(ctx, ex), Unsent: &l}
	if err := handover.Begin(ctx, ex, note); err != nil {
		return err
	}
	err := o.program.sendLetter(ctx, ex, note)
	if isRefusal(err) {
		handover.Withdraw(ctx, ex)
	}
	return err
}

// isRefusal reports whether one send has surely not arrived. An interruption
// may carry such an error as its cause, but that is of some other send.
func isRefusal(err error) bool {
	return !errors.Is(err, caravan.ErrInterrupted) &&
		(errorhandler.IsPermanent(err) || errors.Is(err, component.ErrFull) || errors.Is(err, component.ErrTooLarge))
}

// resendLetter is for a note that was there already. No refusal withdraws that, as it says nothing of the earlier try.
func (p *program) resendLetter(ctx context.Context, ex *caravan.Exchange, note handover.Note) error {
	err := p.sendLetter(ctx, ex, note)
	if isRefusal(err) {
		return fmt.Errorf("%w; an earlier try may have arrived, so the message does not run until the channel takes its letter", err)
	}
	return err
}

// sendLetter sends a note's letter, unless its channel has it. After an error the
// note stays, so the message will go nowhere else.
func (p *program) sendLetter(ctx context.Context, ex *caravan.Exchange, note handover.Note) error {
	if l := note.Unsent; l != nil {
		if err := ex.Along(l.Bearing, func() error { return p.outlets[l.Outlet].write(ctx, ex, *l) }); err != nil {
			return err
		}
		handover.Sent(ctx, ex, note)
	}
	unit, id := ex.Unit(), ex.ID()
	split.WhenPartIsRecorded(ctx, ex, func() { handover.Drop(unit, id) })
	return nil
}

// A retry that a broker has twice is known for as long as a queue knows a repeat.
const (
	keepReturned         = 7 * 24 * time.Hour
	keepReturnedInMemory = 10 * time.Minute
)

func (p *program) returnedFrom(address string) idempotent.Repository {
	keep := keepReturnedInMemory
	if p.state.Durable() {
		keep = keepReturned
	}
	return p.state.Repository("retries "+address, state.Retention(keep))
}

// deliverOnce drops a letter that was sent again. The time tells that from the letter of
// an input which was given another run under its old id, as by rewinding a topic.
func (p *returnPath) deliverOnce(ctx context.Context, carrier *caravan.Exchange) error {
	key := idempotent.Key{Kind: idempotent.Message, Value: fmt.Sprint(carrier.ID(), " ", carrier.Header(caravan.HeaderLastFailure))}
	claim, err := awaitClaim(ctx, p.returned, key, false)
	if errors.Is(err, idempotent.ErrDuplicate) {
		p.route.tally.duplicates.Add(1)
		p.route.logger.InfoContext(ctx, "Duplicate retry", "id", carrier.ID())
		return nil
	} else if err != nil {
		return err
	}
	end := context.WithoutCancel(ctx)
	if err = errorhandler.Call(claim.Context(), carrier, p.deliver); err == nil {
		err = carrier.Unit().Flush(end) // a stray is sent in the carrier's own unit
	}
	if err != nil {
		_ = claim.Release(end) // it lapses by itself otherwise
		return err
	}
	if err := claim.Confirm(end); err != nil { // to fail now would run it again for certain
		p.route.logger.WarnContext(ctx, "A retry is not noted as done, so a repeat of it would run", "id", carrier.ID(), "error", err)
	}
	return nil
}
