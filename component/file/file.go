// Package file reads and writes files on the local disk.
//
//	route.From("file:inbox?move=.done&moveFailed=.error").To("file:outbox")
//
// The directory is relative to the working directory, as in file:in or
// file://in, or absolute, as in file:/srv/in, file:///srv/in or file:C:/in.
//
// A file is taken once it has stayed the same for a second, and is moved only
// after the route has finished with it. A file that is written shows under its
// name only when it is whole. docs/reading-files.md has the details of pickup.
package file

import (
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/inbox"
	"github.com/caravan/caravan/internal/outbox"
)

// A Component serves file:DIRECTORY, in From and in To.
type Component struct {
	appends outbox.Appends
}

var (
	_ component.Source      = (*Component)(nil)
	_ component.Destination = (*Component)(nil)
)

// New returns the component.
func New() *Component { return &Component{} }

// Reference implements [component.Component].
func (*Component) Reference() component.Reference {
	return component.Reference{
		Scheme:   "file",
		Syntax:   "file:DIRECTORY",
		Consumer: new(inbox.Options).Declare(false),
		Producer: new(outbox.Options).Declare(),
	}
}

// NewConsumer implements [component.Source].
func (*Component) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	folder, folderErr := folderOf(endpoint.URI)
	options := inbox.Options{NewWatcher: func() inbox.Watcher { return newWatcher(endpoint.Logger) }}
	optionsErr := endpoint.Decode(options.Declare(false)...)
	consumer, err := inbox.New(endpoint, folder, options)
	if err = errors.Join(folderErr, optionsErr, err); err != nil {
		return nil, err
	}
	return consumer, nil
}

// NewProducer implements [component.Destination].
func (c *Component) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	folder, folderErr := folderOf(endpoint.URI)
	options := outbox.Options{Appends: &c.appends}
	optionsErr := endpoint.Decode(options.Declare()...)
	producer, err := outbox.New(endpoint, folder, options)
	if err = errors.Join(folderErr, optionsErr, err); err != nil {
		return nil, err
	}
	return producer, nil
}
