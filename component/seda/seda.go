// Package seda hands a copy of a message to another route of the same engine, which
// runs it on goroutines of its own while the sender goes on.
//
//	route.From("file:inbox").Split(route.Lines(), route.Do().To("seda:post"))
//	route.From("seda:post?concurrentConsumers=8").Process(post)
//
// The queue is in memory, so the sender's source is settled, and the progress of its
// split recorded, only once the copy is done.
package seda

import (
	"errors"
	"math"
	"time"

	"github.com/caravan/caravan/component"
)

const (
	syntax       = "seda:NAME"
	mostWorkers  = 10_000
	sizeHelp     = "How many messages may wait."
	workersHelp  = "How many messages the route runs at once. With 1 they run in order."
	multipleHelp = "Let several routes start with this name. Each gets every message, and each must say so."
)

// ErrTimeout is the cause when a sender that waits for the result has not had it in time.
var ErrTimeout = errors.New("the seda route was not done in time")

// Component serves the scheme seda.
type Component struct{ board board }

// New returns the component.
func New() *Component { return &Component{} }

// Reference implements [component.Component].
func (*Component) Reference() component.Reference {
	return component.Reference{Scheme: "seda", Syntax: syntax, Consumer: new(queue).declare(), Producer: new(producer).declare()}
}

// NewConsumer implements [component.Source].
func (c *Component) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	q := &queue{board: &c.board, address: endpoint.String()}
	return q, errors.Join(endpoint.RequirePath(syntax), endpoint.Decode(q.declare()...))
}

func (q *queue) declare() []component.Option {
	return []component.Option{
		component.Int(&q.size, "size", "1000", 1, math.MaxInt32, sizeHelp),
		component.Int(&q.workers, "concurrentConsumers", "1", 1, mostWorkers, workersHelp),
		component.Bool(&q.shared, "multipleConsumers", "false", multipleHelp),
	}
}

// A waiting says when a sender waits for the route.
type waiting string

const (
	ifReplyExpected waiting = "IfReplyExpected"
	always          waiting = "Always"
	never           waiting = "Never"
)

type producerOptions struct {
	size                   int
	blocks                 bool
	offerTimeout, timeout  time.Duration
	waits                  waiting
	failIfNone, dropIfNone bool
}

func (o *producerOptions) declare() []component.Option {
	const ofFrom = "It counts only in `From`, and is taken here so that one URI can serve both."
	return []component.Option{
		component.Int(&o.size, "size", "", 1, math.MaxInt32, sizeHelp+" For this sender it replaces the size in `From`."),
		component.Bool(&o.blocks, "blockWhenFull", "true", "Wait for room. With false, a full queue fails the step with `component.ErrFull`."),
		component.Duration(&o.offerTimeout, "offerTimeout", "0", "How long to wait for room before the step fails. 0 is no limit."),
		component.Choice(&o.waits, "waitForTaskToComplete", ifReplyExpected,
			"By default the steps go on, and the input is settled after the copy. "+
				"With `Always`, and by default in an `Enrich`, the step waits and goes on with the result. "+
				"With `Never`, in a `Run`, an input that is not durable does not wait for the copy at all.", ifReplyExpected, always, never),
		component.Duration(&o.timeout, "timeout", "30s", "If the step waits: when the copy is cancelled, and the step fails with `seda.ErrTimeout`. 0 is no limit."),
		component.Bool(&o.failIfNone, "failIfNoConsumers", "true", "Keep the engine from starting if no route starts with this name. With false, each send fails instead."),
		component.Bool(&o.dropIfNone, "discardIfNoConsumers", "false", "If no route starts with this name, log each message and drop it."),
		component.Int(new(int), "concurrentConsumers", "", 1, mostWorkers, ofFrom),
		component.Bool(new(bool), "multipleConsumers", "", ofFrom),
	}
}
