// Package mock collects messages, for a test to look at.
//
//	mocks := mock.New()
//	// ... run a route that ends in To("mock:result") ...
//	bodies, err := mock.Bodies[string](mocks.Endpoint("result"))
package mock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

const syntax = "mock:NAME"

// A Component serves mock:NAME. It is safe for concurrent use, as are its endpoints.
type Component struct {
	mu        sync.Mutex
	endpoints map[string]*Endpoint
}

// New returns a component with no messages.
func New() *Component { return &Component{endpoints: map[string]*Endpoint{}} }

// Reference describes the component.
func (*Component) Reference() component.Reference {
	return component.Reference{Scheme: "mock", Syntax: syntax}
}

// NewProducer is for the engine.
func (c *Component) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	return c.Endpoint(endpoint.Path).receive, errors.Join(endpoint.RequirePath(syntax), endpoint.Decode())
}

// Endpoint returns the endpoint mock:name, whether or not a route has used it yet.
func (c *Component) Endpoint(name string) *Endpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endpoints[name] == nil {
		c.endpoints[name] = &Endpoint{name: name, arrived: make(chan struct{})}
	}
	return c.endpoints[name]
}

// An Endpoint keeps every message that is sent to it.
type Endpoint struct {
	name string

	mu       sync.Mutex
	received []*caravan.Exchange
	arrived  chan struct{} // closed and replaced at each message
	answer   caravan.Processor
}

// Whenever has each later message passed to answer once it has been kept, which
// can fail the send or set a reply.
func (e *Endpoint) Whenever(answer caravan.Processor) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answer = answer
}

// Received returns the messages as they were on arrival, oldest first.
func (e *Endpoint) Received() []*caravan.Exchange {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.received)
}

// Await waits until at least count messages have arrived.
func (e *Endpoint) Await(ctx context.Context, count int) error {
	for {
		e.mu.Lock()
		received, arrived := len(e.received), e.arrived
		e.mu.Unlock()
		if received >= count {
			return nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return fmt.Errorf("mock:%s has %d of %d messages: %w", e.name, received, count, context.Cause(ctx))
		}
	}
}

// Bodies returns the body of each message that the endpoint has received, as a T.
func Bodies[T any](e *Endpoint) ([]T, error) {
	var bodies []T
	for i, ex := range e.Received() {
		body, err := caravan.BodyAs[T](ex)
		if err != nil {
			return nil, fmt.Errorf("mock:%s, message %d: %w", e.name, i+1, err)
		}
		bodies = append(bodies, body)
	}
	return bodies, nil
}

func (e *Endpoint) receive(ctx context.Context, ex *caravan.Exchange) error {
	e.mu.Lock()
	e.received = append(e.received, ex.Copy())
	close(e.arrived)
	e.arrived = make(chan struct{})
	answer := e.answer
	e.mu.Unlock()

	if answer == nil {
		return nil
	}
	return answer(ctx, ex)
}
