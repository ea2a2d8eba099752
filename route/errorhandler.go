package route

import (
	"errors"
	"fmt"
	"slices"

	"github.com/caravan/caravan/errorhandler"
)

// An ErrorHandler deals with the failures that no exception clause handles. Add
// one to an engine, or give it to [Route.ErrorHandler].
type ErrorHandler struct {
	Redelivery[*ErrorHandler]
	site       site
	kind       handlerKind
	deadLetter string
	retry      *retrySettings
}

type handlerKind string

const (
	defaultHandler    handlerKind = "DefaultErrorHandler"
	deadLetterChannel handlerKind = "DeadLetterChannel"
	channelRetry      handlerKind = "ChannelRetry"
	noHandler         handlerKind = "NoErrorHandler"
)

// DefaultErrorHandler redelivers as its options say, by default not at all, and
// then fails the message, whose source is not settled. It is what a route has
// unless it is given another.
func DefaultErrorHandler() *ErrorHandler { return newErrorHandler(defaultHandler, "", callSite()) }

// DeadLetterChannel redelivers as its options say, and then sends the original
// message with its failure to the endpoint at uri. If that fails too, the message
// fails and its source is not settled.
//
// A queue: that no route reads parks the message. When an operator replays it, it
// enters the route, or the split block, that it started in.
func DeadLetterChannel(uri string) *ErrorHandler {
	return newErrorHandler(deadLetterChannel, uri, callSite())
}

// NoErrorHandler leaves a route's failures to the route that called it, for which
// the whole route is then one step. No clause applies inside it.
func NoErrorHandler() *ErrorHandler { return newErrorHandler(noHandler, "", callSite()) }

func newErrorHandler(kind handlerKind, deadLetter string, at site) *ErrorHandler {
	h := &ErrorHandler{site: at, kind: kind, deadLetter: deadLetter}
	h.owner = h
	return h
}

func (h *ErrorHandler) addTo(d *definitions) { d.handlers = append(d.handlers, h) }

// compileErrorHandling fills in the route's handler from its own rules and the engine's.
func compileErrorHandling(s *scope, own, engine rules) {
	if slices.Contains(own.handlers, nil) || slices.Contains(own.clauses, nil) {
		s.mistake("From", errors.New("an error handler or an exception clause is nil"))
		return
	}
	handler := newErrorHandler(defaultHandler, "", s.site)
	for _, declared := range [][]*ErrorHandler{engine.handlers, own.handlers} {
		if len(declared) > 0 {
			handler = declared[0]
		}
		if len(declared) > 1 {
			s.at(declared[1].site).mistake(string(declared[1].kind),
				fmt.Errorf("there is already an error handler, at %s; keep one", declared[0].site))
		}
	}

	compiled, label := s.route.handler, string(handler.kind)
	inner := s.at(handler.site)
	inner.section, inner.handler = "errors", &errorhandler.Handler{RouteID: s.route.id, Off: true, Reword: compiled.Reword}

	compiled.Off = handler.kind == noHandler
	if compiled.Off && (handler.setsRedelivery || len(own.clauses) > 0) {
		inner.mistake(label, errors.New("redelivery options and the route's exception clauses would never apply"))
	}
	compiled.Redelivery = handler.over(errorhandler.Redelivery{}, inner, label)
	if handler.kind == deadLetterChannel {
		compiled.DeadLetter = inner.lastOutlet(label, handler.deadLetter).deadLetter
	}
	if handler.kind == channelRetry {
		compiled.DeadLetter = handler.retry.compile(inner, inner.lastOutlet(label, handler.deadLetter)).deadLetter
	} else if handler.retry != nil {
		inner.mistake(label, errors.New("it has options that only route.ChannelRetry takes"))
	}
	for _, clause := range slices.Concat(own.clauses, engine.clauses) {
		compiled.Clauses = append(compiled.Clauses, clause.compile(inner, compiled.Redelivery))
	}
}
