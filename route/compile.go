package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/calendar"
	"github.com/caravan/caravan/internal/dynamic"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/yamlwords"
)

// A program is all that was added to an engine, compiled.
type program struct {
	*Engine
	bound     map[string]any
	expanded  map[string]string // the properties, for Simple
	hasHost   map[string]bool   // by scheme
	routes    []*compiledRoute
	holders   []*holder
	byAddress map[string]*compiledRoute
	entrances map[string][]entrance    // by key; routes with one source share theirs
	producers dynamic.Cache[*entrance] // for Send, by URI

	hasChannels bool              // whether any error handler has a dead-letter or a retry channel
	outlets     map[string]outlet // those that messages come back from, by key
	seal        *origin.Seal
}

type compiler struct {
	*program
	mistakes     mistakes
	stepKeys     map[string]bool
	openBlocks   map[*Block]bool
	repositories map[string]site // the default ones, by name
	lastChecks   []func()        // for when all routes are compiled
}

func newCompiler(p *program) *compiler {
	return &compiler{program: p, stepKeys: map[string]bool{}, openBlocks: map[*Block]bool{}, repositories: map[string]site{}}
}

type compiledRoute struct {
	engine        *Engine
	id            string
	address       string
	site          site
	logger        *slog.Logger
	tally         *tally
	consumer      component.Consumer
	handler       *errorhandler.Handler
	steps         caravan.Processor
	entrance      *origin.Entrance
	returns       *returnPath        // set in a route that the engine has added
	schedule      *calendar.Calendar // nil means always
	alarms        []*alarm
	source        string // the address, or the one that a test has replaced
	writtenSource string // the same as the route wrote it, less its options
	interceptions []interception
	outline       outline

	stepsSeen            map[string]int
	calls                []*compiledRoute
	recursive            bool
	mayHandOver          bool // its messages may go to a channel that they come back from
	splits, leadsToSplit bool
	parallel             []site // of its splits that are
}

func (e *Engine) newRoute(id, address string, at site) *compiledRoute {
	r := &compiledRoute{engine: e, id: id, address: address, site: at, logger: e.logger, tally: newTally(), stepsSeen: map[string]int{}}
	r.handler = &errorhandler.Handler{RouteID: id, Redelivering: r.redelivering, Concluded: r.concluded}
	if at.isInRouteFile() {
		r.handler.Reword = yamlwords.Error
	}
	return r
}

func (c *compiler) scopeOf(r *compiledRoute) *scope {
	return &scope{compiler: c, route: r, handler: r.handler, section: "steps", site: r.site, node: &r.outline.body}
}

// compile needs e.mu. It makes all consumers first, since a step can call any route.
func (e *Engine) compile() (*program, error) {
	c := newCompiler(&program{
		Engine: e, bound: maps.Clone(e.registry), expanded: expandAll(e.properties),
		byAddress: map[string]*compiledRoute{}, entrances: map[string][]entrance{},
		hasChannels: e.definitions.hasChannels(), outlets: map[string]outlet{},
	})
	c.producers.Size, c.producers.Compile = maxProducers, c.compileSend
	c.hasHost = map[string]bool{}
	for scheme, serving := range e.components {
		c.hasHost[scheme] = strings.Contains(serving.Reference().Syntax, "://")
	}
	c.mistakes = slices.Concat(e.misuse, e.definitions.mistakes)
	if e.state == nil {
		return nil, c.mistakes.err()
	}
	c.compileSeal()
	declared := make([]*Route, len(e.definitions.routes))
	for i, definition := range e.definitions.routes {
		declared[i] = c.advisedSource(definition)
		c.addRoute(declared[i])
	}
	for i, definition := range declared {
		r := c.routes[i]
		s := c.scopeOf(r)
		if len(definition.steps) == 0 {
			s.mistake("From("+r.address+")", errors.New("the route has no steps, and would drop all that it takes"))
		}
		if linker, ok := r.consumer.(component.Linker); ok {
			s.mistake("From("+r.address+")", linker.Link(s))
		}
		if definition.schedule != nil {
			r.schedule = definition.schedule.compile(s)
		}
		for _, arrival := range definition.arrivals {
			r.alarms = append(r.alarms, arrival.compile(s))
		}
		r.interceptions = s.compileInterceptors(slices.Concat(e.definitions.interceptors, definition.interceptors))
		compileErrorHandling(s.drawHandler(slices.Concat(e.definitions.handlers, definition.handlers)...), definition.rules, e.definitions.rules)
		_, called := r.consumer.(component.Called)
		s.last = !called && len(r.interceptions) == 0
		r.steps = s.withCompletions(s.unlessHandedOver(s.intercepted(interceptFrom, r.address, r.source, s.pipeline(definition.steps))), definition.rules, e.definitions.rules)
		r.entrance = s.entrance(s.stepKey("entrance"), r.steps)
	}
	for _, check := range c.lastChecks {
		check()
	}
	if err := c.mistakes.err(); err != nil {
		return nil, err
	}
	for _, r := range c.routes {
		r.outline.complete, r.mayHandOver = true, len(c.outlets) > 0 && r.returns == nil
		reached := map[*compiledRoute]bool{}
		r.addCalled(reached)
		r.recursive, r.leadsToSplit = reached[r], r.splits
		for called := range reached {
			r.leadsToSplit = r.leadsToSplit || called.splits
		}
	}
	return c.program, nil
}

func (c *compiler) addRoute(definition *Route) {
	r := c.newRoute(definition.id, "", definition.site)
	s := c.scopeOf(r)
	if r.id != "" {
		r.logger = c.logger.With("route", r.id)
	}

	source, e, label := endpoint[component.Source](s, "From", definition.uri)
	if e != nil {
		consumer, err := source.NewConsumer(e)
		s.mistake(label, err)
		if r.address = e.String(); err == nil {
			r.consumer, r.address = consumer, consumer.Address()
		}
		r.source, r.writtenSource = cmp.Or(definition.standsFor, r.address), cmp.Or(definition.standsFor, e.String())
		c.checkRivals(s, label)
		c.byAddress[r.address] = r
	}

	if other := c.routeNamed(r.id); r.id != "" && other != nil {
		s.mistake(label, fmt.Errorf("the route at %s has the id %q too", other.site, r.id))
	}
	c.enlist(r)
}

// enlist adds a route whose address is known, and gives it an id if it has none.
func (c *compiler) enlist(r *compiledRoute) {
	for n := 1; r.id == ""; n++ {
		if id := defaultID(r.address, n); c.routeNamed(id) == nil {
			r.id = id
		}
	}
	r.logger = c.logger.With("route", r.id)
	r.handler.RouteID, r.handler.Logger = r.id, r.logger
	r.tally = cmp.Or(c.tallies[r.id], r.tally)
	c.routes = append(c.routes, r)
}

func defaultID(address string, n int) string {
	if n == 1 && address != "" {
		return address
	}
	return fmt.Sprintf("%s#%d", address, n)
}

func (c *compiler) checkRivals(s *scope, label string) {
	rival, ok := s.route.consumer.(component.Rival)
	if !ok {
		return
	}
	for _, other := range c.routes {
		if other.consumer == nil || other.address != s.route.address {
			continue
		}
		if err := rival.Conflict(other.consumer); err != nil {
			s.mistake(label, fmt.Errorf("the route at %s has the same source: %w", other.site, err))
		}
	}
}

func (p *program) routeNamed(id string) *compiledRoute {
	if i := slices.IndexFunc(p.routes, func(r *compiledRoute) bool { return r.id == id }); i >= 0 {
		return p.routes[i]
	}
	return nil
}

// addCalled adds the routes that r can call, also through others.
func (r *compiledRoute) addCalled(reached map[*compiledRoute]bool) {
	for _, called := range r.calls {
		if !reached[called] {
			reached[called] = true
			called.addCalled(reached)
		}
	}
}

// maxCallDepth turns routes that call each other without end into an error,
// where a stack overflow would end the process.
const maxCallDepth = 1000

type callDepthKey struct{}

func deeper(ctx context.Context) (context.Context, error) {
	depth, _ := ctx.Value(callDepthKey{}).(int)
	if depth >= maxCallDepth {
		return nil, errorhandler.Permanent(fmt.Errorf("routes have called each other more than %d deep", maxCallDepth))
	}
	return context.WithValue(ctx, callDepthKey{}, depth+1), nil
}

// call runs the route as a step of another.
func (r *compiledRoute) call(ctx context.Context, ex *caravan.Exchange) error {
	if r.recursive {
		var err error
		if ctx, err = deeper(ctx); err != nil {
			return err
		}
	}
	before, flight := ex.Failure(), r.takeOff(ex, true)
	err := r.steps(ctx, ex)
	flight.land()
	r.tally.addOutcome(outcomeOf(ctx, ex, before, err))
	return err
}

// outcomeOf tells what became of ex, which came in with the failure before.
func outcomeOf(ctx context.Context, ex *caravan.Exchange, before *caravan.Failure, err error) caravan.Outcome {
	switch {
	case err == nil && ex.Failure() == before:
		return caravan.Completed
	case err == nil:
		return ex.Failure().Outcome
	case stop.Explains(ctx, err) != nil:
		return caravan.Interrupted
	}
	return caravan.Failed
}
