package route

import (
	"cmp"
	"strings"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/advice"
)

// WithAdvice is for package routetest.
func WithAdvice(given advice.Advice) Option {
	return Option{func(s *settings) { s.advice = given }}
}

// advisedSource returns the definition with the source that a test wants for it.
func (c *compiler) advisedSource(definition *Route) *Route {
	if c.advice == nil {
		return definition
	}
	address := c.addressOf(definition.uri)
	replacement := c.advice.Source(definition.id, address)
	if replacement == "" {
		return definition
	}
	advised := *definition
	advised.uri, advised.id, advised.schedule, advised.arrivals = replacement, cmp.Or(definition.id, address), nil, nil
	advised.standsFor = address
	return &advised
}

// advisedDestination returns the URI, or the one that a test wants in its place.
func (c *compiler) advisedDestination(uri string) string { return cmp.Or(c.replacementOf(uri), uri) }

// replacementOf returns "" unless a test wants another endpoint in the place of uri.
func (c *compiler) replacementOf(uri string) string {
	if c.advice == nil {
		return ""
	}
	return c.advice.Destination(c.addressOf(uri))
}

// standIn compiles the send to a replacement. It keeps the name of the endpoint that
// the route wrote, by which interceptors, properties and injected failures know it.
func (s *scope) standIn(verb, uri string) (step compiledStep, replaced bool) {
	replacement := s.replacementOf(uri)
	if replacement == "" {
		return step, false
	}
	step = s.writtenProducer(verb, replacement)
	step.endpoint = s.addressOf(uri)
	step.label = verb + "(" + step.endpoint + ")"
	return step, true
}

// advisedStep returns the step with the failures that a test injects.
func (s *scope) advisedStep(step compiledStep) compiledStep {
	if s.advice != nil {
		step.process = s.advice.Step(s.titleOf(step), step.endpoint, step.process)
	}
	return step
}

// addressOf needs no value for a placeholder, which a test need not set for an endpoint that it replaces.
func (c *compiler) addressOf(text string) string {
	written, _, _ := strings.Cut(text, "?")
	for _, candidate := range []string{text, written} {
		if uri, err := component.ParseURI(candidate, c.properties); err == nil {
			return uri.String()
		}
	}
	return written
}
