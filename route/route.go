package route

// A Definition is what an engine takes: a [*Route], or a [*Clause], an
// [*ErrorHandler], a [*Completion] or an [*Interceptor] for all of its routes.
type Definition interface {
	addTo(*definitions)
}

// definitions holds what was added to an engine.
type definitions struct {
	routes   []*Route
	mistakes mistakes
	rules
}

// rules is what an engine or a route declares to apply around the steps.
type rules struct {
	clauses      []*Clause
	handlers     []*ErrorHandler // more than one is a mistake
	completions  []*Completion
	interceptors []*Interceptor
}

// A Route takes messages from one endpoint through a series of steps.
type Route struct {
	Steps[*Route]
	site     site
	uri      string
	id       string
	schedule *declaredSchedule
	arrivals []declaredArrival
	rules

	standsFor string // the source that a test has replaced by uri
}

// From starts a route that consumes from the endpoint at uri.
func From(uri string) *Route {
	r := &Route{site: callSite(), uri: uri}
	r.self = r
	return r
}

// RouteID names the route in logs, counts and health. The default is its
// endpoint's address. Nothing that is stored depends on the name.
func (r *Route) RouteID(id string) *Route {
	r.id = id
	return r
}

// OnException adds exception clauses for all steps of this route alone. They are
// tried before those of the engine.
func (r *Route) OnException(clauses ...*Clause) *Route {
	r.clauses = append(r.clauses, clauses...)
	return r
}

// ErrorHandler replaces the engine's error handler for this route.
func (r *Route) ErrorHandler(handler *ErrorHandler) *Route {
	r.handlers = append(r.handlers, handler)
	return r
}

func (r *Route) addTo(d *definitions) { d.routes = append(d.routes, r) }

// A Block is a series of steps inside a verb such as Split or Filter. One block
// may be used in several places.
type Block struct {
	Steps[*Block]
}

// Do starts a block.
func Do() *Block {
	b := &Block{}
	b.self = b
	return b
}
