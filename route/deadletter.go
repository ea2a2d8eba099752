package route

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/clip"
	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/internal/handover"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/split"
)

const longestCause = 2 << 10

// An outlet is an endpoint that failed messages go to.
type outlet struct {
	program *program
	key     string
	address string
	send    caravan.Processor
	values  *codec.Codec
	returns bool // a message can come back from it, and so takes its origin along
	parks   bool
	typed   bool // it keeps Go values, where a broker keeps bytes
}

func (s *scope) newOutlet(destination component.Component, label string, e *component.Endpoint, send caravan.Processor) outlet {
	_, typed := destination.(component.Parking)
	_, channel := destination.(component.Channel)
	send = s.guard(compiledStep{label: label, endpoint: e.String(), process: send})
	o := outlet{program: s.program, key: e.Step, address: e.String(), send: send, values: s.state.Codec(), returns: typed || channel, typed: typed}
	if o.returns {
		s.outlets[o.key] = o
	}
	return o
}

// lastOutlet compiles where messages go that are given up. If that can park them
// and no route reads it, the engine does, for the replays that operators ask for.
func (s *scope) lastOutlet(verb, uri string) outlet {
	destination, e, label := endpoint[component.Destination](s, verb, s.advisedDestination(uri))
	if e == nil {
		return outlet{}
	}
	e.Step = s.stepKey("to " + e.String())
	if parking, ok := destination.(component.Parking); ok {
		if park, replays, err := parking.NewParking(e); err == nil && s.byAddress[replays.Address()] == nil {
			s.addReturnRoute(replays, &returnPath{program: s.program, parked: true})
			o := s.newOutlet(destination, label, e, park)
			o.parks = true
			return o
		}
	}
	send, err := destination.NewProducer(e)
	s.mistake(label, err)
	return s.newOutlet(destination, label, e, send)
}

// deadLetter is the [errorhandler.Handler]'s DeadLetter of a DeadLetterChannel.
func (o outlet) deadLetter(ctx context.Context, ex *caravan.Exchange) (caravan.Outcome, error) {
	if o.declines(ctx, ex) {
		return caravan.Failed, nil
	}
	if note, found := o.program.noteOn(ctx, ex); found { // it has failed ahead of its steps
		return note.Outcome, o.program.resendLetter(ctx, ex, note)
	}
	letter, _, err := newLetter(ctx, ex, o)
	if err != nil {
		return caravan.Failed, err
	}
	return caravan.DeadLettered, o.post(ctx, ex, letter, caravan.DeadLettered)
}

// declines reports whether the message must fail where it is.
func (o outlet) declines(ctx context.Context, ex *caravan.Exchange) bool {
	return isParkedReplay(ctx) || o.returns && split.IsInseparable(ctx, ex)
}

// isParkedReplay reports whether the message has a dead letter already, which a failure leaves open.
func isParkedReplay(ctx context.Context) bool {
	replay := origin.Replaying(ctx)
	return replay != nil && replay.Parked
}

// newLetter also reports whether the message could be replayed as it is.
func newLetter(ctx context.Context, ex *caravan.Exchange, o outlet) (l handover.Letter, replayable bool, _ error) {
	failure, now := ex.Failure(), time.Now().UnixMilli()
	l = handover.Letter{
		Route: failure.RouteID, Step: failure.Step, Cause: causeOf(failure), Attempts: failure.Attempts, FirstFailure: now, LastFailure: now,
	}
	if !o.returns {
		return l, false, nil
	}

	// The message will not run here again, so what it has caused must be durable. But a
	// copy that runs aside holds a worker, which its own copies may be waiting for.
	memo := split.MemoOf(ctx, ex)
	if unit := ex.Unit(); unit == unit.Main() || memo.InSplit() {
		if err := unit.Flush(ctx); err != nil {
			return l, false, fmt.Errorf("make the output durable: %w", err)
		}
	}
	from, err := origin.Of(ctx, o.program.seal, ex, slices.Concat(split.InnerProgress(ctx, ex), handover.Beneath(ex)))
	if from == nil {
		return l, false, err
	}
	if memo.InSplit() && from.Part != nil {
		from.Part.Position = new(memo.Position())
	}
	l.Origin = from.Text()
	return l, !from.NotesLost, nil
}

func causeOf(failure *caravan.Failure) string {
	return strings.ToValidUTF8(clip.Text(failure.Cause.Error(), longestCause), "?")
}

func (o outlet) post(ctx context.Context, ex *caravan.Exchange, l handover.Letter, outcome caravan.Outcome) error {
	if o.returns {
		return o.handOver(ctx, ex, l, outcome)
	}
	return o.write(ctx, ex, l)
}

// write leaves the exchange with the message that it had.
func (o outlet) write(ctx context.Context, ex *caravan.Exchange, l handover.Letter) error {
	defer ex.Restore(ex.Snapshot())
	for _, name := range slices.Concat(letterHeaders, retryHeaders) {
		ex.SetHeader(name, nil)
	}
	if o.returns && !o.typed {
		if err := origin.Pack(o.values, ex); err != nil {
			return errorhandler.Permanent(err)
		}
	}

	if l.Origin != "" && o.returns {
		ex.SetHeader(caravan.HeaderOrigin, l.Origin)
	}
	if source := describeSource(ex); source != "" {
		ex.SetHeader(caravan.HeaderSource, source)
	}
	ex.SetHeader(caravan.HeaderFailedRoute, l.Route)
	ex.SetHeader(caravan.HeaderFailedStep, l.Step)
	ex.SetHeader(caravan.HeaderCause, l.Cause)
	ex.SetHeader(caravan.HeaderAttempts, l.Attempts)
	if l.Retries != nil {
		ex.SetHeader(caravan.HeaderRetryCount, *l.Retries)
	}
	ex.SetHeader(caravan.HeaderFirstFailure, l.FirstFailure)
	ex.SetHeader(caravan.HeaderLastFailure, l.LastFailure)
	if l.Due != nil {
		ex.SetHeader(caravan.HeaderDue, *l.Due)
	}
	return o.send(ctx, ex)
}

// letterHeaders belong to one hop of a failed message, and not to the message.
var letterHeaders = []string{
	caravan.HeaderOrigin, caravan.HeaderSource, caravan.HeaderFailedRoute, caravan.HeaderFailedStep, caravan.HeaderCause,
	caravan.HeaderAttempts, caravan.HeaderDue, caravan.HeaderRevision, origin.HeaderEnvelope,
}

// retryHeaders belong to a hop too, but the route gets to see them.
var retryHeaders = []string{caravan.HeaderRetryCount, caravan.HeaderFirstFailure, caravan.HeaderLastFailure}

func isAmong(header string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, header) })
}

func describeSource(ex *caravan.Exchange) string {
	if !ex.IsPart() {
		return ex.Unit().Source()
	}
	return strings.TrimPrefix(fmt.Sprintf("%s, record %d", ex.Unit().Source(), ex.Record()), ", ")
}
