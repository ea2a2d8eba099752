package route

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/transaction"
)

// addReturnRoute has the engine read an endpoint that it writes failed messages
// to, by one route however many write there.
func (s *scope) addReturnRoute(consumer component.Consumer, path *returnPath) {
	address := consumer.Address()
	if i := slices.IndexFunc(s.routes, func(r *compiledRoute) bool { return r.address == address }); i >= 0 {
		if other := s.routes[i]; other.returns != nil && other.returns.parked != path.parked {
			s.mistake(address, errors.New("it is a retry channel of one error handler and a failure channel of another"))
		}
		return
	}
	r := s.newRoute("", address, s.site)
	r.consumer, r.returns, r.handler.Off, path.route = consumer, path, true, r
	s.enlist(r)
	r.steps, r.entrance = path.process, &origin.Entrance{}
	r.outline.body.blocks = []*nodeBlock{{steps: []*node{{label: "Return each message to where it failed", site: s.site}}}}
}

// A returnPath takes messages from a parking or a retry channel back to where they started.
type returnPath struct {
	*program
	route  *compiledRoute
	parked bool

	endpoint string // of a retry channel, without its options

	// returned has the retries that have had their turn, where the channel drops no repeat by itself.
	returned idempotent.Repository

	// stray, if set, takes a message that cannot return.
	stray func(ctx context.Context, ex *caravan.Exchange, failure *caravan.Failure) error
}

func (p *returnPath) process(ctx context.Context, carrier *caravan.Exchange) error {
	if p.returned != nil {
		return errorhandler.Call(ctx, carrier, p.deliverOnce)
	}
	return errorhandler.Call(ctx, carrier, p.deliver)
}

func (p *returnPath) deliver(ctx context.Context, carrier *caravan.Exchange) error {
	replay, to, err := p.destination(carrier)
	var message caravan.Message
	if err == nil {
		message, err = p.messageOf(carrier)
	}
	if err != nil {
		return p.refuse(ctx, carrier, err)
	}

	replayCtx, ex, err := replay.Start(ctx, p.seal, carrier.Unit(), message)
	if errors.Is(err, origin.ErrSealed) {
		return p.refuse(ctx, carrier, err)
	} else if err != nil {
		return err
	}
	ctx = replayCtx
	ex.Unit().Begin(ctx)
	steps := to.steps
	if replay.Part != nil && replay.Part.Transacted {
		steps = transacted(to.route.handler, "Replay", &transaction.Block{Key: to.Key, Steps: steps})
	}
	result := finish(ctx, ex, to.route.startInput(ctx, ex, to.route.unlessPoison(carrier, steps)))
	to.route.tally.addOutcome(result.Outcome)
	if result.Settles() {
		return nil
	}
	return result.Err
}

// refuse is for a message that this engine cannot run, however often it tries.
func (p *returnPath) refuse(ctx context.Context, carrier *caravan.Exchange, why error) error {
	failure := &caravan.Failure{RouteID: p.route.id, Step: "Return", Attempts: 1, Cause: why, Outcome: caravan.Failed}
	if p.stray == nil {
		return failure
	}
	return p.stray(ctx, carrier, failure)
}

func (p *returnPath) destination(carrier *caravan.Exchange) (*origin.Replay, entrance, error) {
	text, _ := caravan.HeaderAs[string](carrier, caravan.HeaderOrigin)
	from, err := origin.Parse(text)
	if err != nil {
		return nil, entrance{}, err
	}
	to, err := p.entranceFor(from.Entrance)
	if err != nil {
		return nil, entrance{}, err
	}

	replay := &origin.Replay{Origin: from, Parked: p.parked}
	if replay.Entrance = to.Entrance; replay.MessageID == "" {
		replay.MessageID = carrier.ID()
	}
	if replay.Revision, _ = caravan.HeaderAs[int](carrier, caravan.HeaderRevision); p.parked {
		return replay, to, nil
	}
	var countErr, timeErr error
	replay.Retries, countErr = caravan.HeaderAs[int](carrier, caravan.HeaderRetryCount)
	replay.FirstFailure, timeErr = caravan.HeaderAs[int64](carrier, caravan.HeaderFirstFailure)
	return replay, to, errors.Join(countErr, timeErr)
}

// messageOf returns the message that a dead letter or a retry was made from.
func (p *returnPath) messageOf(carrier *caravan.Exchange) (caravan.Message, error) {
	ex := carrier.Copy()
	if err := origin.Unpack(p.state.Codec(), ex, isOfHop); err != nil {
		return caravan.Message{}, err
	}
	message := caravan.NewMessage(ex.Body())
	for name, value := range ex.Headers() {
		if !isAmong(name, letterHeaders) && !isAmong(name, redeliveryHeaders) {
			message = message.WithHeader(name, value)
		}
	}
	return message, nil
}

func isOfHop(header string) bool {
	return isAmong(header, letterHeaders) || isAmong(header, retryHeaders)
}

var redeliveryHeaders = []string{caravan.HeaderRedelivered, caravan.HeaderRedeliveryCounter, caravan.HeaderRedeliveryMaxCounter}

// unlessPoison returns steps or, for a message that has ended the process too
// often, a step that hands it to the route's error handling without running it.
func (r *compiledRoute) unlessPoison(ex *caravan.Exchange, steps caravan.Processor) caravan.Processor {
	poison, _ := ex.Property(caravan.PropertyPoison).(error)
	if poison == nil || r.returns != nil {
		return steps
	}
	return r.handler.Reject("From("+r.address+")", "", poison)
}

// Drain returns a route that moves the messages of a broker's failure channel to
// an endpoint that parks them, such as "queue:failed". There the console shows
// them, and replays each into the route that it failed in.
func Drain(failureURI, parkingURI string) *Route {
	at := callSite()
	r := &Route{site: at, uri: failureURI, rules: rules{handlers: []*ErrorHandler{newErrorHandler(noHandler, "", at)}}}
	r.self = r
	return r.add(parkStep{parkingURI}, at)
}

type parkStep struct{ uri string }

func (p parkStep) compile(s *scope) compiledStep {
	known := len(s.mistakes)
	o := s.lastOutlet("Drain", p.uri)
	if !o.parks && len(s.mistakes) == known {
		s.mistake("Drain", fmt.Errorf("%s cannot park messages; name a queue: that no route reads", o.address))
	}
	return compiledStep{label: "Park", endpoint: o.address, process: func(ctx context.Context, ex *caravan.Exchange) error {
		_ = origin.Unpack(o.values, ex, isOfHop) // if it is damaged, the message is parked as it came, and its replay says so
		ex.SetHeader(caravan.HeaderRevision, nil)
		return o.send(ctx, ex)
	}}
}
