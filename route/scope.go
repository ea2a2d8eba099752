package route

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/suggest"
)

// A scope is the place in a route at which something is being compiled. It is
// also the [component.Scope] of the endpoints there.
type scope struct {
	*compiler
	route   *compiledRoute
	handler *errorhandler.Handler
	section string // "steps", "errors" and so on, whose steps are numbered apart
	site    site
	last    bool  // no step follows; see [component.Endpoint.Last]
	node    *node // in the route's outline
	place   tailPlace

	chosenBy string // the key of the step for which an endpoint is compiled at run time
}

type compiledStep struct {
	label    string // goes into stored keys
	title    string // what people see in its place, if set
	endpoint string
	process  caravan.Processor // may be nil after a mistake
	sends    bool              // so InterceptSendTo applies
	certain  error             // see [errorhandler.Step.Certain]
}

// hostlikePattern finds the scheme of an address, or of the one in a label, that no / follows.
var hostlikePattern = regexp.MustCompile(`^(\w+\()?([a-z][a-z0-9+.-]*):[^/]`)

// shown puts back the // before a host, which the spelling in stored keys lacks.
func (s *scope) shown(text string) string {
	if at := hostlikePattern.FindStringSubmatchIndex(text); at != nil && s.hasHost[text[at[4]:at[5]]] {
		return text[:at[5]] + "://" + text[at[5]+1:]
	}
	return text
}

func (s *scope) titleOf(step compiledStep) string { return s.shown(cmp.Or(step.title, step.label)) }

func (s *scope) at(site site) *scope {
	moved := *s
	moved.site = site
	return &moved
}

func (s *scope) mistake(label string, err error) {
	if err != nil {
		s.mistakes.add(s.site, s.shown(label), err)
	}
}

func (s *scope) stepName(label string) string {
	if label = s.shown(label); s.site == (site{}) {
		return label
	}
	if s.site.ID != "" {
		label += " [" + s.site.ID + "]"
	}
	return label + " at " + s.site.String()
}

// stepKey identifies a step in what is stored. It depends on the address of the
// route, on what the step does, and on how many steps before it do the same, so
// it survives new names, options and steps of other kinds.
func (s *scope) stepKey(what string) string {
	identity := s.route.address + "\x00" + s.section + "\x00" + what
	s.route.stepsSeen[identity]++
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d", identity, s.route.stepsSeen[identity]))
	key := fmt.Sprintf("%x", sum[:4])
	s.stepKeys[key] = true
	return key
}

func (s *scope) block(label string, block *Block) caravan.Processor {
	switch {
	case block == nil:
		s.mistake(label, errors.New("the block is nil; make one with route.Do()"))
	case s.openBlocks[block]:
		s.mistake(label, errors.New("the block holds itself; to recurse, call a direct: route"))
	default:
		s.openBlocks[block] = true
		defer delete(s.openBlocks, block)
		return s.pipelineIn(s.drawBlock(label), block.steps)
	}
	return nil
}

// guard is for a step that stands in no block. It shows as a block of its own.
func (s *scope) guard(step compiledStep) caravan.Processor {
	outer, inner := s.drawn(), s.drawStep(s.drawBlock(""))
	if step.endpoint != "" {
		outer.endpoints = slices.DeleteFunc(outer.endpoints, func(endpoint string) bool { return endpoint == s.shown(step.endpoint) })
		inner.drawEndpoint(step.endpoint)
	}
	return inner.guardDrawn(step)
}

func (s *scope) guardDrawn(step compiledStep) caravan.Processor {
	s.node.label = s.titleOf(step)
	step = s.advisedStep(step)
	step.process = s.handler.Guard(errorhandler.Step{
		Name: s.stepName(s.node.label), Key: s.stepKey("step " + step.label), Endpoint: s.shown(step.endpoint), Process: s.notingFailure(step),
		Meter: &s.node.meter, Certain: step.certain,
	})
	return s.interceptedSend(step) // outside the guard, so that only the send is redelivered
}

func (s *scope) pipeline(declared []declaredStep) caravan.Processor {
	return s.pipelineIn(s.drawBlock(""), declared)
}

func (s *scope) pipelineIn(block *nodeBlock, declared []declaredStep) caravan.Processor {
	steps := make([]caravan.Processor, len(declared))
	var tail tailBuilder
	for i, step := range declared {
		s := s.at(step.site).drawStep(block)
		s.placeStep(step.step, i == len(declared)-1)
		switch step.step.(type) {
		case toStep, splitStep, choiceStep:
			s.last = s.last && i == len(declared)-1
		default:
			s.last = false
		}
		compiled := step.compile(s)
		steps[i] = s.intercepted(interceptStep, compiled.label, s.stepName(s.titleOf(compiled)), s.guardDrawn(compiled))
		tail.add(s, compiled)
	}
	return inTurn(tail.finish(s.place, steps))
}

func inTurn(steps []caravan.Processor) caravan.Processor {
	if len(steps) == 1 {
		return steps[0]
	}
	return func(ctx context.Context, ex *caravan.Exchange) error {
		for _, step := range steps {
			if err := step(ctx, ex); err != nil || ex.Stopped() {
				return err
			}
		}
		return nil
	}
}

// endpoint finds the component of type C for a URI. The label shows no secret.
func endpoint[C component.Component](s *scope, verb, text string) (c C, e *component.Endpoint, label string) {
	uri, err := component.ParseURI(text, s.properties)
	if err != nil {
		s.mistake(verb, err)
		return c, nil, verb
	}
	return endpointAt[C](s, verb, uri)
}

func (s *scope) componentOf(scheme string) (component.Component, error) {
	if found, known := s.components[scheme]; known {
		return found, nil
	}
	hint := fmt.Sprintf("; pass its component to route.WithComponents, as in %s.New()", scheme)
	if closest, ok := suggest.Closest(scheme, slices.Collect(maps.Keys(s.components))); ok {
		hint = fmt.Sprintf("; did you mean %q?", closest)
	}
	return nil, fmt.Errorf("unknown scheme %q%s", scheme, hint)
}

func endpointAt[C component.Component](s *scope, verb string, uri component.URI) (c C, e *component.Endpoint, label string) {
	label = verb + "(" + uri.String() + ")"
	found, err := s.componentOf(uri.Scheme)
	if err != nil {
		s.mistake(label, err)
		return c, nil, label
	}
	c, ok := found.(C)
	if !ok {
		s.mistake(label, fmt.Errorf("%s: endpoints cannot be used in %s", uri.Scheme, verb))
		return c, nil, label
	}
	if defaults := s.endpointDefaults[uri.Scheme]; defaults != nil {
		uri = uri.WithDefaults(defaults, optionsAs[C](found.Reference()))
	}
	return c, &component.Endpoint{URI: uri, State: s.state, Logger: s.route.logger, Scope: s}, label
}

// optionsAs returns the options that a component takes in the role C.
func optionsAs[C component.Component](reference component.Reference) []component.Option {
	if _, isSource := any((*C)(nil)).(*component.Source); isSource {
		return reference.Consumer
	}
	return reference.Producer
}

func (s *scope) producer(verb, text string) compiledStep {
	if step, replaced := s.standIn(verb, text); replaced {
		return step
	}
	return s.writtenProducer(verb, text)
}

func (s *scope) writtenProducer(verb, text string) compiledStep {
	uri, err := component.ParseURI(text, s.properties)
	if err != nil {
		s.mistake(verb, err)
		return compiledStep{label: verb}
	}
	return s.producerAt(verb, uri)
}

func (s *scope) producerAt(verb string, uri component.URI) compiledStep {
	destination, e, label := endpointAt[component.Destination](s, verb, uri)
	if e == nil {
		return compiledStep{label: label}
	}
	s.drawEndpoint(e.String())
	e.Step, e.Last, e.ReplyExpected = s.stepKey("to "+e.String()), s.last, verb == enrichVerb
	process, err := destination.NewProducer(e)
	s.mistake(label, err)
	return compiledStep{label: label, endpoint: e.String(), process: process, sends: true}
}

// Producer compiles a send that a component makes, and returns its mistakes to that component.
func (s *scope) Producer(uri string) (caravan.Processor, error) {
	outer := s.mistakes
	s.mistakes = nil
	defer func() { s.mistakes = outer }()
	step := s.producer("To", uri)
	return s.interceptedSend(step), s.mistakes.withoutSites()
}

// Lookup returns what is bound to the engine under name.
func (s *scope) Lookup(name string) (any, error) {
	if bound, ok := s.bound[name]; ok {
		return bound, nil
	}
	hint := fmt.Sprintf("; call engine.Bind(%q, ...)", name)
	if closest, ok := suggest.Closest(name, slices.Collect(maps.Keys(s.bound))); ok {
		hint = fmt.Sprintf("; did you mean %q?", closest)
	}
	return nil, fmt.Errorf("nothing is bound as %q%s", name, hint)
}

// Simple compiles a template whose placeholders the URI parser has replaced.
func (s *scope) Simple(text string) (caravan.Expression, error) {
	return Simple(text).compile(text, s.simpleEnv())
}

// Route returns the route with the given address, as a step.
func (s *scope) Route(address string) (caravan.Processor, error) {
	called, ok := s.byAddress[address]
	if !ok {
		return nil, fmt.Errorf("no route starts with From(%q)%s", address, suggest.Hint(address, slices.Collect(maps.Keys(s.byAddress))))
	}
	s.route.calls = append(s.route.calls, called)
	key, call := s.stepKey("call "+address), called.call
	if s.chosenBy != "" {
		return chosenCall(called, key, s.chosenBy), nil
	}
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if called.leadsToSplit {
			ctx = split.Through(ctx, key)
		}
		return ex.Within(ctx, key, call)
	}, nil
}
