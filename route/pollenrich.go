package route

import (
	"context"
	"errors"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/pollenrich"
	"github.com/caravan/caravan/internal/split"
)

// PollEnrich is [Steps.Enrich] with one message that it takes from an endpoint, such
// as a file. It takes what is waiting, or waits for as long as [Timeout] says. If there
// is none, the fetched body is nil.
//
// What it took is moved or acknowledged only once the message has completed and its
// output is durable. Otherwise it stays where it was.
func (s *Steps[B]) PollEnrich(template string, options ...VerbOption) B {
	return s.add(pollEnrichStep{template, options}, callSite())
}

type pollEnrichStep struct {
	template string
	options  []VerbOption
}

func (d pollEnrichStep) compile(s *scope) compiledStep {
	c := s.newChooser("PollEnrich", split.Settings{Strategy: aggregate.UseLatest()}, d.options)
	c.fromTemplate(d.template)
	poller := pollenrich.New(c.key, c.timeout, s.route.logger)
	return compiledStep{label: c.label, process: func(ctx context.Context, ex *caravan.Exchange) error {
		taken, err := c.poll(ctx, ex, poller)
		if err != nil {
			return err
		}
		fetched := ex.Message().WithBody(nil)
		if taken != nil {
			fetched = fetched.WithBody(taken.Body())
			for name, value := range taken.Headers() {
				fetched = fetched.WithHeader(name, value)
			}
		}
		return merge(ex, c.Strategy, ex.Message(), fetched)
	}}
}

// poll makes a new consumer each time, as one serves one call at a time.
func (c *chooser) poll(ctx context.Context, ex *caravan.Exchange, poller *pollenrich.Poller) (*caravan.Exchange, error) {
	text, err := c.evaluate(ex)
	if err != nil {
		return nil, err
	}
	uri, err := c.resolve(text)
	if err != nil {
		return nil, invalidEndpoint(err)
	}
	ex.SetProperty(caravan.PropertyToEndpoint, c.shown(uri.String()))
	if uri, err = c.advisedPoll(uri); err != nil {
		return nil, invalidEndpoint(err)
	} else if uri.Scheme == "mock" {
		return c.askMock(ctx, ex, uri)
	}
	consumer, err := c.lockedConsumerAt(uri)
	if err != nil {
		return nil, invalidEndpoint(err)
	}
	noop, _ := uri.Parameter("noop")
	idempotent, _ := uri.Parameter("idempotent")
	if strings.EqualFold(noop, "true") && strings.EqualFold(idempotent, "false") {
		return poller.Read(ctx, consumer)
	}
	taken, err := poller.Take(ctx, ex, consumer)
	if taken != nil && !strings.EqualFold(noop, "true") {
		ex.Carry(taken.ID())
	}
	return taken, err
}

func (c *chooser) lockedConsumerAt(uri component.URI) (component.Consumer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.consumerAt(uri)
}

func (c *chooser) consumerAt(uri component.URI) (component.Consumer, error) {
	s := c.later()
	source, e, _ := endpointAt[component.Source](s, c.verb, uri)
	if e == nil {
		return nil, s.mistakes.withoutSites()
	}
	consumer, err := source.NewConsumer(e)
	if _, called := consumer.(component.Called); called {
		return nil, errors.New("nothing waits at such an endpoint; call it with Enrich")
	}
	return consumer, err
}
