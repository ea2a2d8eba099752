package activemq

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/uplink"
)

const syntax = "activemq:[queue:|topic:]NAME"

// maxTimeToLive is what the broker's 32 bits of milliseconds hold.
const maxTimeToLive = 24 * 24 * time.Hour

type settings struct {
	destination destination
	server      uplink.Server

	receiving      uplink.Receiving
	selector       string
	durable        bool
	subscription   string
	clientID       string
	receiveTimeout time.Duration

	sending     uplink.Sending
	persistent  bool
	timeToLive  time.Duration
	priority    int
	messageType messageType
}

func (s *settings) options(r uplink.Role) []component.Option {
	options := s.server.Options("The login. Without one the connection is anonymous.")
	if r&uplink.Receives != 0 {
		options = slices.Concat(options, s.receiving.Options("prefetchSize"), []component.Option{
			component.Text(&s.selector, "selector", "", "A JMS selector. The broker delivers only the messages that match."),
			component.Text(&s.subscription, "durableSubscriptionName", "", "Under this name the broker keeps a topic's messages while the route is down."),
			component.Text(&s.clientID, "clientId", "", "Who owns the subscription. The default is `caravan.SUBSCRIPTION.TOPIC`. The broker lets in one connection for each."),
			component.Bool(&s.durable, "subscriptionDurable", "true", "With `false` a topic needs no subscription name, and whatever is published or unacknowledged while the route is not connected is lost."),
			component.Duration(&s.receiveTimeout, "receiveTimeout", "1s", "`RunOnce` ends when the broker has sent nothing for this long."),
		})
	}
	if r&uplink.Sends != 0 {
		options = slices.Concat(options, s.sending.Options(), []component.Option{
			component.Bool(&s.persistent, "deliveryPersistent", "true", "Whether messages outlive a restart of the broker."),
			component.Duration(&s.timeToLive, "timeToLive", "", "The broker lets a message expire after this long, at most 24 days. By default it never does."),
			component.Int(&s.priority, "priority", "4", 0, maxPriority, "The priority of a message that has no `JMSPriority` header."),
			component.Choice(&s.messageType, "jmsMessageType", "", "The kind of JMS message. By default the body decides.", messageTypes...),
		})
	}
	return options
}

func decode(endpoint *component.Endpoint, r uplink.Role) (*settings, error) {
	s := &settings{persistent: true}
	var pathErr error
	s.destination, pathErr = parseDestination(endpoint.Path, r == uplink.Receives)
	if endpoint.User != "" {
		pathErr = errors.New("the login goes in the options username and password: " + syntax)
	}
	if err := endpoint.Decode(s.options(r)...); err != nil {
		return s, errors.Join(pathErr, err)
	}
	mistakes := []error{pathErr, s.server.Check()}
	if r&uplink.Receives != 0 {
		mistakes = append(mistakes, s.receiving.Check(), s.checkSubscription())
	}
	if r&uplink.Sends != 0 {
		mistakes = append(mistakes, s.sending.Check())
	}
	if s.timeToLive > maxTimeToLive {
		mistakes = append(mistakes, errors.New("timeToLive can be at most 24d"))
	}
	return s, errors.Join(mistakes...)
}

func (s *settings) checkSubscription() error {
	switch {
	case s.subscription != "" && !s.destination.topic:
		return errors.New("durableSubscriptionName is for a topic: write activemq:topic:NAME")
	case s.subscription != "" && !s.durable:
		return errors.New("durableSubscriptionName and subscriptionDurable=false contradict each other")
	case s.subscription == "" && s.destination.topic && s.durable:
		return errors.New("a topic keeps nothing for a route that is down, unless it has a durableSubscriptionName: set one, or subscriptionDurable=false")
	case s.subscription != "":
		s.clientID = cmp.Or(s.clientID, s.defaultClientID())
	}
	return nil
}

func (s *settings) defaultClientID() string {
	return "caravan." + s.subscription + "." + s.destination.name
}

type destination struct {
	name  string
	topic bool
}

func parseDestination(path string, wildcards bool) (destination, error) {
	var d destination
	kind, name, _ := strings.Cut(path, ":")
	switch kind {
	case "queue", "topic":
		d = destination{name: strings.TrimPrefix(name, "//"), topic: kind == "topic"}
	case "temp", "temp-queue", "temp-topic":
		return d, errors.New("temporary destinations are not supported")
	default:
		d.name = path
	}
	return d, checkName(d.name, wildcards)
}

// checkName refuses what the broker would read as several destinations, or as options.
func checkName(name string, wildcards bool) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("the name of the queue or topic is missing: " + syntax)
	case strings.ContainsAny(name, ",?") || strings.Contains(name, "://") || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		return errors.New("the name of a queue or topic is plain text, without a comma, a ? or ://")
	case !wildcards && strings.ContainsAny(name, "*>"):
		return errors.New("a message cannot be sent to a name with the wildcards * or >")
	}
	return nil
}

func (d destination) kind() string {
	if d.topic {
		return "topic"
	}
	return "queue"
}

// String is the endpoint in one spelling.
func (d destination) String() string { return "activemq:" + d.kind() + ":" + d.name }

// address is what the broker calls it.
func (d destination) address() string { return d.kind() + "://" + d.name }

func (s *settings) checkRetryChannel() error {
	if s.destination.topic || s.selector != "" || s.timeToLive > 0 || !s.persistent {
		return errors.New("a retry channel must keep every message: it is a queue, with no selector or timeToLive, and deliveryPersistent")
	}
	return nil
}
