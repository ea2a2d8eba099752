package route

import (
	"cmp"
	"context"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/origin"
)

// maxProducers bounds the endpoints that Send keeps compiled.
const maxProducers = 1000

// A SendOption adjusts the message of a Send or a Request.
type SendOption struct {
	header string
	value  any
	id     string
}

// WithHeader sets a header.
func WithHeader(name string, value any) SendOption {
	return SendOption{header: name, value: value}
}

// WithMessageID replaces the random id, so that a destination can tell when the
// caller sends the same message again.
func WithMessageID(id string) SendOption {
	return SendOption{id: id}
}

// Send sends one message to the endpoint at uri, and returns when all that it
// caused is durable. A failure that a route handles or dead-letters is not an
// error; one that it leaves unhandled is a [*caravan.Failure].
//
// The engine need not be running. While it is stopping, Send is refused with
// [caravan.ErrInterrupted]. The URI is trusted as a route's is: never build it from data.
func (e *Engine) Send(ctx context.Context, uri string, body any, options ...SendOption) error {
	_, err := e.Request(ctx, uri, body, options...)
	return err
}

// Request is [Engine.Send], and returns the exchange as the last step left it.
// After a failure that was handled, the exchange's Err tells of it.
func (e *Engine) Request(ctx context.Context, uri string, body any, options ...SendOption) (*caravan.Exchange, error) {
	ctx, call, err := e.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer call.leave()
	p := call.program
	if len(p.holders) > 0 {
		defer p.holdFor(ctx)()
	}
	send, err := p.producers.Get(uri)
	if err != nil {
		return nil, err
	}

	input, message := caravan.Input{}, caravan.NewMessage(body)
	for _, option := range options {
		if input.ID = cmp.Or(option.id, input.ID); option.header != "" {
			message = message.WithHeader(option.header, option.value)
		}
	}
	ex := caravan.NewUnit(input).NewExchange(message)
	ex.Unit().Begin(ctx)
	result := finish(ctx, ex, send.steps(origin.AtStart(ctx, &send.Entrance), ex))
	if result.Settles() {
		return ex, nil
	}
	return ex, result.Err
}

// compileSend makes a route of one step with no error handler.
func (p *program) compileSend(uri string) (*entrance, error) {
	p.mu.Lock() // components compile one endpoint at a time
	defer p.mu.Unlock()
	r := p.newRoute("", "", site{})
	r.handler.Off, r.mayHandOver = true, len(p.outlets) > 0
	s := newCompiler(p).scopeOf(r)
	step := s.producer("Send", uri)
	if len(s.mistakes) > 0 {
		return nil, s.mistakes.withoutSites()
	}
	return &entrance{origin.Entrance{Key: sendPrefix + step.endpoint}, r, s.guard(step)}, nil
}
