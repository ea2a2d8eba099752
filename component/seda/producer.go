package seda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
)

type producer struct {
	producerOptions
	step    string
	targets []target
}

// A target is one route that starts with the name.
type target struct {
	component.Inlet
	queue *queue
	name  string // goes into the ids of its copies
}

// NewProducer implements [component.Destination].
func (*Component) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	p := &producer{step: endpoint.Step}
	if err := errors.Join(endpoint.RequirePath(syntax), endpoint.Decode(p.declare()...)); err != nil {
		return nil, err
	}
	if p.waits == ifReplyExpected && endpoint.ReplyExpected {
		p.waits = always
	}
	routes, ok := endpoint.Scope.(component.Switchboard)
	if !ok {
		return nil, errors.New("seda works only between the routes of an engine")
	}
	inlets, err := routes.Inlets(endpoint.String())
	if err != nil {
		return p.withoutConsumers(endpoint, err)
	}
	if len(inlets) > 1 && p.waits == always {
		return nil, errors.New("waitForTaskToComplete=Always, as in an Enrich, takes the result of one route, and there are several; use Multicast")
	}
	for _, inlet := range inlets {
		t := target{Inlet: inlet, name: "seda"}
		if t.queue, _ = inlet.Consumer().(*queue); t.queue != nil && t.queue.shared { // it is nil after a mistake in From
			t.name += fmt.Sprintf("%x", crc32.ChecksumIEEE([]byte(inlet.RouteID())))
		}
		p.targets = append(p.targets, t)
	}
	return p.send, nil
}

func (p *producer) withoutConsumers(endpoint *component.Endpoint, none error) (caravan.Processor, error) {
	switch {
	case p.dropIfNone:
		return func(ctx context.Context, ex *caravan.Exchange) error {
			endpoint.Logger.LogAttrs(ctx, slog.LevelWarn, "A message was discarded, as no route takes it",
				slog.String("endpoint", endpoint.String()), slog.String("id", ex.ID()))
			return nil
		}, nil
	case p.failIfNone:
		return nil, none
	}
	return func(context.Context, *caravan.Exchange) error { return errorhandler.Permanent(none) }, nil
}

func (p *producer) send(ctx context.Context, ex *caravan.Exchange) error {
	fork, original := ex.Fork(p.step), ex.Copy()
	sender, _ := ctx.Value(runningKey{}).(*message)
	for _, to := range p.targets {
		m := &message{to: to, sender: sender, original: original, ex: fork.Aside(to.name), ran: make(chan struct{})}
		if p.waits == always {
			return p.call(ctx, ex, m)
		}
		if err := p.post(ctx, ex, m); err != nil {
			return err
		}
	}
	return nil
}

func (p *producer) offer(ctx context.Context, m *message) error {
	q := m.to.queue
	return q.offer(ctx, m, cmp.Or(p.size, q.size), p.blocks, p.offerTimeout)
}

// post has the unit wait for the copy or, if nothing would come again anyway and the route asks for it, the engine.
func (p *producer) post(ctx context.Context, ex *caravan.Exchange, m *message) error {
	if p.waits == never && !ex.Unit().Durable() {
		if done := m.detach(ctx); done != nil {
			if err := p.offer(ctx, m); err != nil {
				done()
				return err
			}
			go func() {
				defer done()
				<-m.ran
				m.finish() // which records a failure
			}()
			return nil
		}
	}
	m.ctx = ex.Unit().Context(ctx)
	if err := p.offer(ctx, m); err != nil {
		return err
	}
	ex.Unit().Await(m)
	return nil
}

func (p *producer) call(ctx context.Context, ex *caravan.Exchange, m *message) error {
	m.ctx = ctx
	if p.timeout > 0 {
		var cancel func()
		m.ctx, cancel = context.WithTimeout(ctx, p.timeout)
		defer cancel()
	}
	err := p.offer(m.ctx, m)
	var result component.Result
	if err == nil {
		result = m.await()
		err = failureOf(m, result)
	}
	switch {
	case errors.Is(err, caravan.ErrInterrupted) && ctx.Err() == nil && m.ctx.Err() != nil:
		return fmt.Errorf("%w: %v", ErrTimeout, p.timeout)
	case result.Outcome == caravan.Failed:
		return errorhandler.Permanent(err) // it has had its redeliveries
	case err != nil:
		return err
	}
	ex.SetMessage(m.ex.Message())
	ex.CarryOn(m.ex.Bearing().Carried)
	if result.Outcome != caravan.Completed { // as after a call of direct:
		ex.SetFailure(m.ex.Failure())
		ex.Stop()
	}
	return nil
}
