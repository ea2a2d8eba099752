package routetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/bean"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/log"
	"github.com/caravan/caravan/component/mock"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/seda"
	"github.com/caravan/caravan/component/timer"
	"github.com/caravan/caravan/internal/suggest"
	"github.com/caravan/caravan/internal/wildcard"
	"github.com/caravan/caravan/route"
)

// ReplaceSource gives the test the place of a route's From, whose component and
// placeholders are then not needed. The pattern is the route's id, or its endpoint
// without options; it may end in *, or be a regular expression.
func (e *Engine) ReplaceSource(pattern string) *Source {
	e.t.Helper()
	source := &Source{engine: e, URI: "direct:replaced-source-" + strconv.Itoa(len(e.advice.rules))}
	e.advise(&rule{kind: sourceRule, pattern: pattern, uri: source.URI})
	return source
}

// A Source stands where a route's own was.
type Source struct {
	URI    string // for [route.Engine.Send], where the test expects an error
	engine *Engine
}

// Send is [Engine.MustSend] to the route.
func (s *Source) Send(body any, options ...route.SendOption) *caravan.Exchange {
	s.engine.t.Helper()
	return s.engine.MustSend(s.URI, body, options...)
}

// Replace has a mock take all that is sent to the endpoints that match the pattern,
// dead letters included. The pattern is as for [Engine.ReplaceSource].
func (e *Engine) Replace(pattern string) *Mock {
	e.t.Helper()
	name := "replaced-endpoint-" + strconv.Itoa(len(e.advice.rules))
	e.Redirect(pattern, "mock:"+name)
	m := e.Mock(name)
	m.label = "the mock of " + pattern
	return m
}

// Redirect is [Engine.Replace] with an endpoint of the test's choice, such as a
// queue: in the place of a broker's retry channel.
func (e *Engine) Redirect(pattern, uri string) {
	e.t.Helper()
	e.advise(&rule{kind: destinationRule, pattern: pattern, uri: uri})
}

func (e *Engine) advise(r *rule) {
	e.t.Helper()
	if e.stop != nil {
		e.t.Fatalf("%s cannot be replaced while the engine runs", r.pattern)
	}
	e.advice.add(r)
	e.Add() // has the routes compiled anew
}

// FailAt has the steps that match the pattern fail with err, without running. It is a
// step's label as logs show it, such as "Process(main.check)", or an endpoint that is sent to.
func (e *Engine) FailAt(pattern string, err error) *Fault {
	e.t.Helper()
	if err == nil {
		e.t.Fatal("FailAt takes an error")
	}
	fault := &Fault{err: err, left: -1}
	e.advice.add(&rule{kind: stepRule, pattern: pattern, fault: fault})
	return fault
}

// A Fault is a failure that a test has injected. It is safe for concurrent use.
type Fault struct {
	mu    sync.Mutex
	err   error
	left  int // -1 for no end
	when  func(*caravan.Exchange) bool
	count int
}

// Times lets the step run again after n more failures. Times(0) ends the fault.
func (f *Fault) Times(n int) *Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.left = max(n, 0)
	return f
}

// When narrows the fault to some messages.
func (f *Fault) When(chosen func(*caravan.Exchange) bool) *Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.when = chosen
	return f
}

// Count returns how often the fault has failed a step.
func (f *Fault) Count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.count
}

func (f *Fault) strike(ex *caravan.Exchange) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.left == 0 || f.when != nil && !f.when(ex) {
		return nil
	}
	f.count++
	f.left = max(f.left-1, -1)
	return f.err
}

type ruleKind string

const (
	sourceRule      ruleKind = "route or source"
	destinationRule ruleKind = "endpoint"
	stepRule        ruleKind = "step"
)

type rule struct {
	kind    ruleKind
	pattern string
	matches func(string) bool
	uri     string
	fault   *Fault
}

// An advisor is the engine's advice.
type advisor struct {
	mocks *mock.Component

	mu      sync.Mutex
	rules   []*rule
	seen    map[ruleKind][]string
	started func()
}

func (a *advisor) add(r *rule) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.matches = wildcard.Endpoints(r.pattern)
	a.rules = append(a.rules, r)
}

func (a *advisor) matching(kind ruleKind, names ...string) (rules []*rule) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen == nil {
		a.seen = map[ruleKind][]string{}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	for _, name := range names {
		if !slices.Contains(a.seen[kind], name) {
			a.seen[kind] = append(a.seen[kind], name)
		}
	}
	for _, r := range a.rules {
		if r.kind == kind && slices.ContainsFunc(names, r.matches) {
			rules = append(rules, r)
		}
	}
	return rules
}

// unused tells of the patterns that matched nothing, with which a test proves less than it seems to.
func (a *advisor) unused() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var unused []error
	for _, r := range a.rules {
		if !slices.ContainsFunc(a.seen[r.kind], r.matches) {
			unused = append(unused, fmt.Errorf("no %s matches %q%s", r.kind, r.pattern, suggest.Hint(r.pattern, a.seen[r.kind])))
		}
	}
	return errors.Join(unused...)
}

func (a *advisor) Components() []component.Component {
	return []component.Component{bean.New(), direct.New(), file.New(), log.New(), a.mocks, queue.New(), seda.New(), timer.New()}
}

func (a *advisor) Source(routeID, address string) string {
	return replacement(a.matching(sourceRule, routeID, address))
}

func (a *advisor) Destination(address string) string {
	return replacement(a.matching(destinationRule, address))
}

func replacement(rules []*rule) string {
	if len(rules) == 0 {
		return ""
	}
	return rules[0].uri
}

func (a *advisor) Step(label, endpoint string, process caravan.Processor) caravan.Processor {
	names := []string{label, endpoint}
	if pattern := a.replacedBy(endpoint); pattern != "" {
		names = append(names, pattern, "To("+pattern+")")
	}
	a.matching(stepRule, slices.Clone(names)...)
	return func(ctx context.Context, ex *caravan.Exchange) error {
		for _, r := range a.matching(stepRule, slices.Clone(names)...) {
			if err := r.fault.strike(ex); err != nil {
				return err
			}
		}
		return process(ctx, ex)
	}
}

// replacedBy returns the pattern of the endpoints that uri stands in for, or "".
func (a *advisor) replacedBy(uri string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.rules {
		if r.kind == destinationRule && r.uri == uri {
			return r.pattern
		}
	}
	return ""
}

func (a *advisor) whenStarted(started func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.started = started
}

func (a *advisor) listen(event route.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if event.Kind == route.EngineStarted && a.started != nil {
		a.started()
	}
}
