package route

import (
	"context"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/origin"
)

// maxProducers bounds the endpoints that Send keeps compiled.
const maxProducers = 1000

// A SendOption adjusts the message of a Send or a Request.
type SendOption struct{ apply func(*sending) }

type sending struct {
	input   caravan.Input
	message caravan.Message
}

// WithHeader sets a header.
func WithHeader(name string, value any) SendOption {
	return SendOption{func(s *sending) { s.message = s.message.WithHeader(name, value) }}
}

// WithMessageID replaces the random id, so that a destination can tell when the
// caller sends the same message again.
func WithMessageID(id string) SendOption {
	return SendOption{func(s *sending) { s.input.ID = id }}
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
	ctx, p, leave, err := e.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if len(p.holders) > 0 {
		defer p.holdFor(ctx)()
	}
	send, err := p.producerFor(uri)
	if err != nil {
		return nil, err
	}

	s := sending{message: caravan.NewMessage(body)}
	for _, option := range options {
		option.apply(&s)
	}
	ex := caravan.NewUnit(s.input).NewExchange(s.message)
	ex.Unit().Begin(ctx)
	result := finish(ctx, ex, send.steps(origin.AtStart(ctx, &send.Entrance), ex))
	if result.Settles() {
		return ex, nil
	}
	return ex, result.Err
}

// producerFor compiles a send as a route of one step with no error handler.
func (p *program) producerFor(uri string) (entrance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if send, ok := p.producers[uri]; ok {
		return send, nil
	}

	r := p.newRoute("", "", site{})
	r.handler.Off, r.mayHandOver = true, len(p.outlets) > 0
	s := newCompiler(p).scopeOf(r)
	step := s.producer("Send", uri)
	if len(s.mistakes) > 0 {
		return entrance{}, s.mistakes.withoutSites()
	}
	if len(p.producers) == maxProducers {
		clear(p.producers)
	}
	p.producers[uri] = entrance{origin.Entrance{Key: sendPrefix + step.endpoint}, r, s.guard(step)}
	return p.producers[uri], nil
}
