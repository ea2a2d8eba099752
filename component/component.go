// Package component says what a component is: the driver behind one URI scheme.
// It is for those who write one. Route authors need only the packages below it.
package component

import (
	"context"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
)

// A Component serves one URI scheme. It is a [Source], a [Destination] or both.
//
// One that keeps connections should also be an io.Closer. The engine calls
// Close whenever all its work has ended, and may use the component again later.
type Component interface {
	Reference() Reference
}

// A Reference describes a component to the engine and to its manual page.
type Reference struct {
	Scheme   string
	Aliases  []string // further schemes that it serves, such as https
	Syntax   string   // such as "file:DIRECTORY"
	Consumer []Option // the options of From
	Producer []Option // the options of To
}

// A Source is a component that From can name.
type Source interface {
	Component

	// NewConsumer checks an endpoint and returns all its mistakes, joined. It
	// must have no side effect: connecting is for Consume.
	NewConsumer(endpoint *Endpoint) (Consumer, error)
}

// A Destination is a component that To can name.
type Destination interface {
	Component

	// NewProducer is like NewConsumer. The processor may run on many goroutines at once.
	NewProducer(endpoint *Endpoint) (caravan.Processor, error)
}

// A Consumer brings inputs to one route.
type Consumer interface {
	// Address is what the endpoint reads from, in one spelling and free of
	// options and secrets, such as "direct:orders". It is the route's default
	// id, and stored keys are tied to it.
	Address() string

	// Consume delivers inputs until the intake stops, or, if the intake is for
	// one turn only, until each waiting input has had it. It returns when its
	// deliveries have ended. ctx outlives the stop by the grace period.
	//
	// Trouble is reported to the intake and tried again, never returned.
	// Consume may be called again after it has returned.
	Consume(ctx context.Context, intake Intake)
}

// A Poller is a [Consumer] that looks for its inputs from time to time. It heeds
// its intake's OffSchedule and PollAsked, and calls Polled.
type Poller interface {
	Polls()
}

// Called is a [Consumer] that brings no inputs: its route runs as a step of others,
// and so cannot be paused.
type Called interface {
	OnlyCalled()
}

// A FileKeeper is a [Consumer] that knows each input by name, and lets an
// operator decide about it. Its methods may be called while it consumes, or not.
type FileKeeper interface {
	// Release lets an input that is held run at its next turn, from its start.
	Release(ctx context.Context, name string) error

	// Rerun has an input that has had its turn run again.
	Rerun(ctx context.Context, name string) error
}

// A Rival is a [Consumer] that cannot always share its address with another route.
type Rival interface {
	// Conflict says why it cannot work beside other, which has the same address.
	Conflict(other Consumer) error
}

// An Endpoint is one From or To of a route, as its component sees it.
type Endpoint struct {
	URI

	// Step tells this use of the endpoint from all others, and stays the same
	// when routes are reordered or other steps are added. It is for
	// [caravan.Exchange.Visit].
	Step string

	// Last says that no step follows this To, in its route or in one that calls it,
	// and that nothing but the route's error handling learns of its failure.
	Last bool

	// ReplyExpected says that the step is of no use without a reply, as an Enrich is.
	ReplyExpected bool

	State  *state.State
	Logger *slog.Logger
	Scope  Scope
}

// A Scope resolves the names that an endpoint may refer to.
type Scope interface {
	// Lookup returns what was bound to the engine under name.
	Lookup(name string) (any, error)

	// Simple compiles a template.
	Simple(text string) (caravan.Expression, error)

	// Route returns the steps of the route whose consumer has the given address.
	Route(address string) (caravan.Processor, error)

	// Producer returns a step that sends to the endpoint at uri, with no error handling.
	Producer(uri string) (caravan.Processor, error)
}
