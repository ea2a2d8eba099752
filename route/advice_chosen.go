package route

import (
	"context"
	"errors"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/dynamic"
)

// parseAdvised has parse read a URI that the route wrote. If a test has replaced it, it
// does without what the test need not give: first the component and the options, and
// then the address too, which may hold a placeholder.
func (c *chooser) parseAdvised(text string, parse func(text string, env dynamic.Env) error) error {
	env, replacement := c.env(), c.replacementOf(text)
	err := parse(text, env)
	if err == nil || replacement == "" || errors.Is(err, dynamic.ErrWholeURI) {
		return err
	}
	env.Reference = func(string) (component.Reference, error) { return component.Reference{}, nil }
	if address, _, _ := strings.Cut(text, "?"); parse(address, env) == nil {
		return nil
	}
	return parse(replacement, env)
}

// advisedPoll returns the endpoint that a test wants polled in the place of uri.
func (c *chooser) advisedPoll(uri component.URI) (component.URI, error) {
	if replacement := c.replacementOf(uri.String()); replacement != "" {
		return component.ParseURI(replacement, c.properties)
	}
	return uri, nil
}

// askMock stands in for a poll. Without a reply, the mock is a source at which nothing waits.
func (c *chooser) askMock(ctx context.Context, ex *caravan.Exchange, uri component.URI) (*caravan.Exchange, error) {
	c.mu.Lock()
	s := c.later()
	mock := s.producerAt(c.verb, uri)
	c.mu.Unlock()
	if len(s.mistakes) > 0 {
		return nil, s.mistakes.withoutSites()
	}
	asked := ex.Copy()
	asked.SetBody(nil)
	return asked, mock.process(ctx, asked)
}
