// Package broker is what the Kafka, ActiveMQ and RabbitMQ components share: the
// life of a received message, from its delivery to its acknowledgement, and the
// mapping of messages to exchanges.
//
// A component supplies a [Link] and gives [Settings] to [NewConsumer]. Its
// producer calls [Outgoing], and sends what that returns.
package broker

import (
	"context"
	"math"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/backoff"
)

// A Link is one connection of one consumer. An error from any method voids it:
// running steps are cancelled, the link is closed, and another is made after a
// backoff. Its methods may run at the same time, but none beside itself or Close.
type Link interface {
	// Receive waits for one or more messages, and returns as soon as ctx ends. That
	// must leave the link able to acknowledge.
	Receive(ctx context.Context) ([]*Delivery, error)

	// Ack settles messages for good. It should return only when the broker has taken
	// that in, since their journals are dropped next.
	Ack(ctx context.Context, deliveries []*Delivery) error

	// Waiting reports whether the broker has messages for this link that Receive has
	// yet to return. It is asked only in a RunOnce, when no work is left, and the run
	// ends after three refusals in a row with nothing received between them.
	Waiting(ctx context.Context) (bool, error)

	// Close gives every message that was not acknowledged back to the broker.
	Close()
}

// A Throttle is a [Link] whose broker does not itself stop sending at the window.
type Throttle interface {
	// Hold stops or resumes the flow of one lane. It must not block.
	Hold(lane string, held bool)
}

// A Session is the consumer as one of its links sees it.
type Session interface {
	// Once reports whether this is a RunOnce.
	Once() bool

	// TakesOne reports whether only one message is wanted. The link must then fetch no
	// more than that, as no other consumer gets what it holds.
	TakesOne() bool

	// Revoke gives up lanes, and returns when nothing of them runs. Running steps get
	// the grace period, and what has settled by then is acknowledged. No delivery for
	// these lanes may be on its way out of Receive.
	Revoke(lanes []string, grace time.Duration)

	// Lose is Revoke for lanes that another consumer may have already: steps are
	// cancelled at once, and nothing more is acknowledged.
	Lose(lanes []string)

	// Trouble shows a fault that the link outlives in the route's health. Nil takes it out.
	Trouble(err error)
}

// A Delivery is a received message. The driver sets the exported fields.
type Delivery struct {
	// Message is as it came. Its ID must differ from that of any other message, see
	// [AppendSeal], and stay the same when the broker delivers it again, or else be empty.
	Message

	// Redelivered says that a message with no id may have been delivered before.
	Redelivered bool

	// Filler is no message, but has a place that a Cumulative acknowledgement must pass.
	Filler bool

	// Value, unless it is nil, is the exchange's body in the place of Body.
	Value any

	// Metadata are headers that the driver vouches for, such as the offset. They are
	// set unfiltered, and those that are nil left out.
	Metadata []Header

	// Shared has more such headers. Deliveries that build it on one another share their memory.
	Shared caravan.Message

	// Err says that the message cannot be decoded. It then goes to the route's error
	// handler as it is, without running the steps.
	Err error

	Lane   string // a partition; empty where there is only one lane
	Source string // where the message is, for people; empty means the address and the id
	Native any    // the driver's own, for Ack and SendRound

	// Unpack, unless it is nil, sets the fields other than Body, Lane and Native once they
	// are needed, which keeps a full window small. Calls for one lane do not overlap.
	Unpack func(*Delivery)

	tracking
}

// HasNotes reports whether the message's journal is in use. If not, [Link.Ack] need not wait for the broker.
func (d *Delivery) HasNotes() bool { return d.journal != nil && d.journal.Used() }

// Disown is for an Ack that leaves the message out, as its lane is about to be lost. Its notes then stay.
func (d *Delivery) Disown() { d.lane.lost.Store(true) }

// Settings describe a consumer.
type Settings struct {
	// Address is as for [component.Consumer].
	Address string

	// Subscriber tells apart, in the state, consumers of one address that get other messages. It may be empty.
	Subscriber string

	// Server says which broker it is, for [component.Remote].
	Server string

	// Fleeting says that no message comes again, and that other routes with the
	// address get it too. Each then gives it an id of its own.
	Fleeting bool

	// Connect makes a link. ctx covers the call only, and ends at a stop.
	Connect func(ctx context.Context, session Session) (Link, error)

	// Window is how many messages of a lane may be unacknowledged: the prefetch.
	// WindowBytes, unless it is 0, bounds their bodies too, and needs a [Throttle].
	Window, WindowBytes int

	// Ordered runs a lane's messages one at a time and in order, so one that fails
	// holds up those behind it. Otherwise Concurrency of them run at once, and pass
	// one that fails. A retry channel is never ordered.
	Ordered     bool
	Concurrency int

	// Cumulative has each lane's messages acknowledged in the order of their receipt.
	Cumulative bool

	// AckDelay is how long an acknowledgement may wait for others to join it.
	AckDelay time.Duration

	// MaxHold, unless it is 0, is how long a message that waits or keeps failing may
	// stay unacknowledged. Make it well less than the broker's timeout. A retry channel
	// then sends the message round, and any other consumer makes a new link.
	MaxHold time.Duration

	// SendRound makes the consumer that of a retry channel. It sends each delivery's
	// Message, whose headers have been brought up to date, to the tail of the same
	// channel, and returns when the broker has confirmed all. It may run on several
	// goroutines at once.
	SendRound func(ctx context.Context, deliveries []*Delivery) error

	Failures
}

// Failures are the options that every broker's consumer has.
type Failures struct {
	delay, maxDelay time.Duration
	maxCrashes      int
}

// Options declares them.
func (f *Failures) Options() []component.Option {
	return []component.Option{
		component.Duration(&f.delay, "failureDelay", "1s", "The wait before a message that failed unhandled is tried again. It doubles each time, and is at least 10 ms."),
		component.Duration(&f.maxDelay, "maxFailureDelay", "1m", "The longest such wait."),
		component.Int(&f.maxCrashes, "maxCrashes", "2", 0, math.MaxInt,
			"How often the process may die with one message running alone before that message goes to the error handler unrun. 0 turns the count off."),
	}
}

func (f *Failures) backoff() backoff.Policy {
	first := max(f.delay, 10*time.Millisecond)
	return backoff.Policy{First: first, Multiplier: 2, Max: max(f.maxDelay, first)}
}
