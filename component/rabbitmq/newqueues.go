package rabbitmq

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// RabbitMQ lists its queues in Mnesia, which may write its decision to add one up to 2 s after
// the broker has answered. A crash in between drops the queue, with messages that were confirmed.
const decisionIsWrittenWithin = 2500 * time.Millisecond

// newQueues holds back sends to the queues that a component has declared, until the broker
// has written them down. It goes by the name alone, as one broker can have many addresses.
type newQueues struct {
	mu        sync.Mutex
	unwritten []*heldQueue
}

type heldQueue struct {
	name    string
	written chan struct{}
}

// hold comes before the declaration, from which on another sender can find the queue.
// release ends the hold at once if the queue is known to be written, and else when it must be.
func (n *newQueues) hold(name string) (release func(isWritten bool)) {
	q := &heldQueue{name: name, written: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unwritten = append(n.unwritten, q)
	end := func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.unwritten = slices.DeleteFunc(n.unwritten, func(other *heldQueue) bool { return other == q })
		close(q.written)
	}
	return func(isWritten bool) {
		if isWritten {
			end()
		} else {
			time.AfterFunc(decisionIsWrittenWithin, end)
		}
	}
}

// await must stay out of [connection.call], where outlasting ctx costs all senders their connection.
func (n *newQueues) await(ctx context.Context, names ...string) error {
	for q := n.find(names); q != nil; q = n.find(names) {
		select {
		case <-q.written:
		case <-ctx.Done():
			return fmt.Errorf("%w: the broker may not have written down the new queue %s yet", context.Cause(ctx), q.name)
		}
	}
	return nil
}

func (n *newQueues) find(names []string) *heldQueue {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, q := range n.unwritten {
		if slices.Contains(names, q.name) {
			return q
		}
	}
	return nil
}
