package route

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/dynamic"
	"github.com/caravan/caravan/internal/split"
)

// ErrInvalidEndpoint is the cause when a message leads to an endpoint that does not
// exist, or that data may not name. It is never redelivered.
var ErrInvalidEndpoint = dynamic.ErrInvalid

// A chooser finds the endpoints of one step at run time.
type chooser struct {
	*scope
	verbSettings
	verb, label, key string
	consumes         bool

	// evaluate gives the text that resolve makes a URI of: the values of a template's
	// slots, or a whole URI. It is nil for a list.
	evaluate func(*caravan.Exchange) (string, error)
	resolve  func(string) (component.URI, error)
	cache    dynamic.Cache[*chosen]
}

// A chosen is an endpoint that was compiled for a message.
type chosen struct {
	name string // the same whenever the step chooses this address

	// The properties that name it: for any send, for a hop of a slip, and for a recipient.
	sentTo, hop, recipient *caravan.Stamp

	send    caravan.Processor
	guarded caravan.Processor
	branch  caravan.Processor // guarded, as a recipient's copy gets it
}

func (s *scope) newChooser(verb string, defaults split.Settings, options []VerbOption) *chooser {
	c := &chooser{scope: s, verbSettings: s.verbSettings(verb, verb, defaults, options), verb: verb, label: verb, consumes: verb == "PollEnrich"}
	c.cache.Size, c.cache.Compile = c.cacheSize, c.compile
	return c
}

func (c *chooser) env() dynamic.Env {
	return dynamic.Env{
		Properties: c.properties, Consumes: c.consumes,
		Simple: func(text string) (caravan.Expression, error) { return c.compileExpression(Simple(text)) },
		Reference: func(scheme string) (component.Reference, error) {
			found, err := c.componentOf(scheme)
			if err != nil {
				return component.Reference{}, err
			}
			return found.Reference(), nil
		},
	}
}

// fromTemplate has the step take its endpoint from a URI with slots.
func (c *chooser) fromTemplate(text string) {
	var template *dynamic.Template
	err := c.parseAdvised(text, func(text string, env dynamic.Env) (err error) {
		template, err = dynamic.Parse(text, env)
		return err
	})
	switch {
	case errors.Is(err, dynamic.ErrWholeURI):
		whole := c.expression(c.label, Simple(text))
		c.fromData()
		c.evaluate = func(ex *caravan.Exchange) (string, error) {
			value, err := whole.Evaluate(ex)
			if err != nil || value == nil {
				return "", err
			}
			return caravan.As[string](value)
		}
	case err != nil:
		c.mistake(c.label, err)
	default:
		c.label += "(" + template.String() + ")"
		c.key, c.evaluate, c.resolve = c.stepKey(c.label), template.Evaluate, template.Fill
		c.drawEndpoint(template.String())
		if len(c.allowed) > 0 {
			c.mistake(c.label, errors.New("route.Allow is for a whole URI that comes from data, and this one has its scheme"))
		}
		if sample, ok := template.Sample(); ok && c.replacementOf(text) == "" {
			c.check(sample, template.IsFixed())
		}
	}
}

// fromData has the step take whole URIs from data.
func (c *chooser) fromData() *dynamic.Allowed {
	allowed := &dynamic.Allowed{}
	c.key, c.resolve = c.stepKey(c.label), allowed.Resolve
	for _, text := range c.allowed {
		c.mistake(c.label, c.parseAdvised(text, func(text string, env dynamic.Env) error {
			sample, err := allowed.Add(text, env)
			if err == nil {
				c.check(sample, !strings.Contains(text, "*"))
			}
			return err
		}))
	}
	return allowed
}

// fromList is fromData for an expression. The URIs in a constant are the route's own.
func (c *chooser) fromList(list caravan.Expression) caravan.Expression {
	allowed := c.fromData()
	own, ok := list.(Expression)
	if !ok || own.name != "constant" {
		return c.expression(c.label, list)
	}
	var value any = own.text
	if own.evaluate != nil {
		value, _ = own.evaluate(nil)
	} else if strings.LastIndex(own.text, "{{") == 0 && strings.HasSuffix(own.text, "}}") { // one property holds the list
		var err error
		value, err = c.properties.Expand(own.text)
		c.mistake(c.label, err)
	}
	uris, err := dynamic.List(nil, value, c.delimiter)
	c.mistake(c.label, err)
	for i, text := range uris {
		var uri component.URI
		if err := c.parseAdvised(text, func(text string, env dynamic.Env) (err error) {
			uris[i] = text
			uri, err = allowed.Trust(text, env)
			return err
		}); err == nil && !c.ignoreInvalid {
			c.drawEndpoint(uri.String())
			c.check(uri, true)
		} else if !c.ignoreInvalid {
			c.mistake(c.label, err)
		}
	}
	return constant(uris)
}

// check reports before the start what is wrong with an endpoint. Unless it is
// exact, its path is made up, and so names no route and no bean.
func (c *chooser) check(uri component.URI, exact bool) {
	switch {
	case c.replacementOf(uri.String()) != "":
	case c.consumes:
		_, err := c.consumerAt(uri)
		c.mistake(c.label, err)
	case exact || uri.Scheme != "direct" && uri.Scheme != "bean" && uri.Scheme != "seda":
		s := c.later()
		s.producerAt(c.verb, uri)
		c.route.calls = append(c.route.calls, s.route.calls...)
		for _, mistake := range s.mistakes {
			if exact {
				c.mistake(mistake.Verb, mistake.Err)
			} else {
				c.mistake(c.label, mistake.Err)
			}
		}
	}
}

// later returns a scope for one endpoint. It counts steps afresh, so their keys
// depend on this step and the endpoint, and not on what was compiled before.
func (c *chooser) later() *scope {
	r := &compiledRoute{
		engine: c.route.engine, id: c.route.id, address: c.route.address, logger: c.route.logger,
		tally: c.route.tally, handler: c.route.handler, interceptions: c.route.interceptions, stepsSeen: map[string]int{},
	}
	r.outline.complete = true
	s := *c.scope
	s.compiler, s.route, s.section, s.chosenBy = newCompiler(c.program), r, c.section+" "+c.key, c.key
	return &s
}

func (c *chooser) compile(text string) (*chosen, error) {
	uri, err := c.resolve(text)
	if err != nil {
		return nil, invalidEndpoint(err)
	}
	c.mu.Lock() // components compile one endpoint at a time
	defer c.mu.Unlock()
	s := c.later()
	step, replaced := s.standIn(c.verb, uri.String())
	if !replaced {
		step = s.producerAt(c.verb, uri)
	}
	if len(s.mistakes) > 0 {
		return nil, invalidEndpoint(s.mistakes.withoutSites())
	}
	to := &chosen{name: s.stepKey("chosen " + step.endpoint), send: s.interceptedSend(s.advisedStep(step)), guarded: s.guard(step)}
	address := s.shown(step.endpoint)
	to.sentTo = to.sentTo.With(caravan.PropertyToEndpoint, address)
	to.hop, to.recipient = to.sentTo.With(caravan.PropertySlipEndpoint, address), to.sentTo.With(caravan.PropertyRecipientListEndpoint, address)
	to.branch = c.unlessHandedOver(to.receive)
	return to, nil
}

func invalidEndpoint(cause error) error {
	return errorhandler.Permanent(fmt.Errorf("%w: %w", ErrInvalidEndpoint, cause))
}

// find returns nil for an endpoint that is invalid and ignored.
func (c *chooser) find(ctx context.Context, ex *caravan.Exchange, text string) (*chosen, error) {
	found, err := c.cache.Get(text)
	if err != nil && c.ignoreInvalid {
		c.route.logger.LogAttrs(ctx, slog.LevelWarn, "An endpoint is passed over",
			slog.String("step", c.stepName(c.label)), slog.String("id", ex.ID()), slog.Any("error", err))
		return nil, nil
	}
	return found, err
}

// choose is find for the step's template.
func (c *chooser) choose(ctx context.Context, ex *caravan.Exchange) (*chosen, error) {
	text, err := c.evaluate(ex)
	if err != nil {
		return nil, err
	}
	found, err := c.find(ctx, ex, text)
	if found != nil {
		ex.Stamp(found.sentTo)
	}
	return found, err
}

// chooseAll appends all endpoints of a list, so that a bad one shows before anything is sent.
func (c *chooser) chooseAll(ctx context.Context, ex *caravan.Exchange, list caravan.Expression, all []*chosen) (_ []*chosen, listed int, _ error) {
	value, err := list.Evaluate(ex)
	if err != nil {
		return nil, 0, err
	}
	return c.findAll(ctx, ex, value, all)
}

func (c *chooser) findAll(ctx context.Context, ex *caravan.Exchange, list any, all []*chosen) (_ []*chosen, listed int, _ error) {
	var few [8]string
	uris, err := dynamic.List(few[:0], list, c.delimiter)
	if err != nil {
		return nil, 0, errorhandler.Permanent(err)
	}
	for i, text := range uris {
		if found, err := c.find(ctx, ex, text); err != nil {
			return nil, 0, fmt.Errorf("endpoint %d of %d: %w", i+1, len(uris), err)
		} else if found != nil {
			all = append(all, found)
		}
	}
	return all, len(uris), nil
}

// chosenCall is the call of a route that was chosen at run time. Nobody could tell
// beforehand whether that leads round in a circle.
func chosenCall(called *compiledRoute, key, chosenBy string) caravan.Processor {
	call := called.call
	return func(ctx context.Context, ex *caravan.Exchange) error {
		ctx, err := deeper(ctx)
		if err != nil {
			return err
		}
		if called.leadsToSplit {
			ctx = split.Through(ctx, chosenBy)
		}
		return ex.Within(ctx, key, call)
	}
}
