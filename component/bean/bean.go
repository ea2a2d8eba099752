// Package bean calls a processor that was bound to the engine by name.
//
//	engine.Bind("ledger", caravan.Handle(ledger.Post))
//	route.From("direct:post").To("bean:ledger")
package bean

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// New returns the component for bean:NAME. What is bound as NAME must be a
// [caravan.Processor], or have a method Process with that signature.
func New() component.Component { return bean{} }

type bean struct{}

func (bean) Reference() component.Reference {
	return component.Reference{Scheme: "bean", Syntax: "bean:NAME"}
}

func (bean) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	process, err := lookup(endpoint.Scope, endpoint.Path)
	return process, errors.Join(err, endpoint.Decode())
}

func lookup(scope component.Scope, name string) (caravan.Processor, error) {
	bound, err := scope.Lookup(name)
	if err != nil {
		return nil, err
	}
	switch bound := bound.(type) {
	case caravan.Processor:
		return bound, nil
	case func(context.Context, *caravan.Exchange) error:
		return bound, nil
	case interface {
		Process(context.Context, *caravan.Exchange) error
	}:
		return bound.Process, nil
	}
	return nil, fmt.Errorf("%s is bound to %T, which is not a processor; wrap a typed function in caravan.Handle or caravan.Map", name, bound)
}
