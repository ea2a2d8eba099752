// Package rest declares HTTP routes whose bodies are JSON or XML on the wire and
// Go values in the route. Each is an ordinary [route.Route] on the http component.
//
//	api := rest.On("http://localhost:8080/api")
//	engine.Add(
//		api.Get("/orders/{id}").Process(find),
//		api.Post("/orders", rest.Type[Order]()).To("direct:place"),
//	)
//
// See docs/rest-soap.md.
package rest

import (
	"context"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/http"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/json"
	"github.com/caravan/caravan/format/xml"
	"github.com/caravan/caravan/route"
)

// A MediaType is a form that a body may have on the wire.
type MediaType string

// The media types that can be bound.
const (
	JSON MediaType = "application/json"
	XML  MediaType = "application/xml"
)

// An Option adjusts all routes of a [Service], or one.
type Option func(*binding)

// Consumes sets what a request's body may be. The default is JSON.
func Consumes(types ...MediaType) Option { return func(b *binding) { b.consumes = types } }

// Produces sets what a reply's body may be, the preferred first. The default is JSON.
func Produces(types ...MediaType) Option { return func(b *binding) { b.produces = types } }

// Type requires a body, and makes a T of it. Without Type a body is optional:
// JSON is read as by [json.New], and XML is checked and left as it is.
func Type[T any](options ...json.Option) Option {
	return func(b *binding) {
		b.in = reflect.TypeFor[T]()
		b.readers = map[MediaType]caravan.Unmarshaler{JSON: json.Of[T](options...), XML: xml.Of[T]()}
	}
}

// OutType says that a reply of success is a T or a *T. Any other value that the
// route leaves is then a failure, and is not shown to the client.
func OutType[T any]() Option { return func(b *binding) { b.out = reflect.TypeFor[T]() } }

// A Service is a base URI, with the options that its routes have in common.
type Service struct {
	base, query string
	options     []Option
}

// On starts a service at a URI of the http component, which may have a path and
// options: "https://0.0.0.0:8443/api?tlsCertFile=..." or "platform-http:/api".
func On(uri string, options ...Option) Service {
	base, query := cutQuery(uri)
	return Service{strings.TrimSuffix(base, "/"), query, options}
}

// cutQuery passes over the ? of an optional placeholder.
func cutQuery(uri string) (path, query string) {
	if at := strings.IndexByte(strings.ReplaceAll(uri, "{{?", "{{_"), '?'); at >= 0 {
		return uri[:at], "&" + uri[at+1:]
	}
	return uri, ""
}

// Get starts a route for GET and HEAD.
func (s Service) Get(path string, options ...Option) *route.Route {
	return s.declare("GET", path, options)
}

// Post starts a route for POST.
func (s Service) Post(path string, options ...Option) *route.Route {
	return s.declare("POST", path, options)
}

// Put starts a route for PUT.
func (s Service) Put(path string, options ...Option) *route.Route {
	return s.declare("PUT", path, options)
}

// Patch starts a route for PATCH.
func (s Service) Patch(path string, options ...Option) *route.Route {
	return s.declare("PATCH", path, options)
}

// Delete starts a route for DELETE.
func (s Service) Delete(path string, options ...Option) *route.Route {
	return s.declare("DELETE", path, options)
}

// Verb starts a route for a method, at a path below the service's that may have
// parameters and further options. Its steps begin with the body bound, and the
// value that they or a clause leave is encoded as the reply.
func (s Service) Verb(method, path string, options ...Option) *route.Route {
	return s.declare(method, path, options)
}

// declare gives the route the place of its caller's caller, where the user wrote it.
func (s Service) declare(method, path string, options []Option) *route.Route {
	b := &binding{consumes: []MediaType{JSON}, produces: []MediaType{JSON}, readers: untypedReaders()}
	for _, option := range slices.Concat(s.options, options) {
		option(b)
	}
	path, query := cutQuery(path)
	if path = strings.TrimPrefix(path, "/"); path != "" || strings.HasSuffix(s.base, ":") {
		path = "/" + path
	}
	refusals := route.OnException(errorhandler.As[*http.Refusal]()).OnWhen(route.Func(isRequest)).Handled(true).Process(tellClient).
		HandledLogLevel(slog.LevelDebug) // the line about the input says it all
	r := route.From(s.base + path + "?httpMethodRestrict=" + method + s.query + query).OnException(refusals).Unmarshal(b)

	var place route.Place
	_, place.File, place.Line, _ = runtime.Caller(2)
	place.Mark(refusals)
	place.Mark(r)
	return r
}

// isRequest is false for a part or a branch. To handle the refusal of one would drop it, and tell the client of a success.
func isRequest(ex *caravan.Exchange) any { return !ex.IsPart() && !ex.IsBranch() }

// tellClient leaves the reply to the consumer. It is a step because a clause with
// none would send each bad request to the dead-letter channel.
func tellClient(context.Context, *caravan.Exchange) error { return nil }
