package http

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/state"
)

const defaultMaxBody = "67108864"

type consumer struct {
	listening
	methods         []string
	prefix          bool
	maxBodySize     int
	maxConcurrency  int
	waitTimeout     time.Duration
	readTimeout     time.Duration
	requestTimeout  time.Duration
	writeTimeout    time.Duration
	idempotency     idempotency
	keepKeys        time.Duration
	keepCredentials bool
	replyHeaders    []string

	address  string
	template template
	owner    *Component
	site     *site
	door     *door
	state    *state.State
	logger   *slog.Logger
}

func (c *consumer) options() []component.Option {
	return append([]component.Option{
		component.Parsed(&c.methods, "httpMethodRestrict", "list", "", "The methods that the route takes, such as `GET,POST`. Without it, all", parseMethods),
		component.Bool(&c.prefix, "matchOnUriPrefix", "false", "Take the paths below the endpoint's too"),
		component.Int(&c.maxBodySize, "maxBodySize", defaultMaxBody, 0, math.MaxInt, "Bytes in a request's body; more gets 413"),
		component.Int(&c.maxConcurrency, "maxConcurrency", "128", 1, 1<<20, "Requests that the route reads and runs at once"),
		component.Duration(&c.waitTimeout, "waitTimeout", "5s", "How long a further request waits for its turn before it gets 503"),
		component.PositiveDuration(&c.readTimeout, "readTimeout", "1m", "For the client to send the whole body; then 408"),
		component.PositiveDuration(&c.requestTimeout, "requestTimeout", "5m", "For the route's steps; then their context ends, and the reply is 504"),
		component.PositiveDuration(&c.writeTimeout, "writeTimeout", "1m", "For the client to take the whole reply"),
		component.Choice(&c.idempotency, "idempotency", byState,
			"What an `Idempotency-Key` does: it is recorded in the state, only makes the message's id, or is ignored", byState, byID, off),
		component.PositiveDuration(&c.keepKeys, "idempotencyRetention", "1d", "How long the state keeps a key and its reply"),
		component.Bool(&c.keepCredentials, "keepCredentials", "false", "Make message headers of `Authorization` and `Cookie`, which queues then store"),
		component.Parsed(&c.replyHeaders, "replyHeaders", "list", "", "Headers that go into the reply wherever they came from", parseNames),
	}, c.tls.Options()...)
}

func parseMethods(text string) ([]string, error) {
	methods, err := parseNames(strings.ToUpper(text))
	slices.Sort(methods)
	return slices.Compact(methods), err
}

// NewConsumer checks an endpoint, and reserves its path. It opens no port.
func (c *Component) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	in := &consumer{owner: c, state: endpoint.State, logger: endpoint.Logger}
	err := endpoint.Decode(in.options()...)
	if err = errors.Join(err, in.locate(endpoint.URI)); err != nil {
		return nil, err
	}
	if in.site, err = c.siteFor(in.listening); err != nil {
		return nil, err
	}
	in.door, err = in.site.declare(in.address, in.template.patterns(in.methods, in.prefix))
	return in, err
}

func (c *consumer) locate(uri component.URI) (err error) {
	c.scheme = uri.Scheme
	host, path, _ := strings.Cut(uri.Path, "/")
	switch {
	case uri.User != "":
		return errors.New("a From takes no user; check credentials in the route, or mount it behind your own middleware")
	case c.scheme != schemeTLS && c.tls.IsSet():
		return errors.New("the options of TLS need https")
	case c.scheme == schemeMounted && (host != "" || uri.Path == ""):
		return errors.New("it takes only a path, as in platform-http:/orders")
	case c.scheme == schemeMounted:
		c.address = c.scheme + ":/" + path
	default:
		if c.hostPort, err = hostPort(c.scheme, host); err != nil {
			return err
		}
		c.address = c.scheme + "://" + c.hostPort + "/" + path
	}
	if c.prefix {
		c.address = strings.TrimSuffix(c.address, "/") + "/*"
	}
	if len(c.methods) > 0 {
		c.address = strings.Join(c.methods, ",") + " " + c.address
	}
	c.template, err = parseTemplate(path)
	if c.scheme == schemeTLS {
		err = errors.Join(err, c.tls.Check())
	}
	return err
}

func hostPort(scheme, authority string) (string, error) {
	u, err := url.Parse("//" + authority)
	if err != nil || u.Hostname() == "" {
		return "", errors.New("it needs a host, as in " + scheme + "://localhost:8080/orders")
	}
	port := cmp.Or(u.Port(), map[string]string{schemePlain: "80", schemeTLS: "443"}[scheme])
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("the port must be from 0 to 65535")
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port), nil
}

func (c *consumer) Address() string { return c.address }

func (*consumer) Conflict(component.Consumer) error {
	return errors.New("a request can reach only one route; give one of them another path or httpMethodRestrict")
}

var listenBackoff = backoff.Policy{First: 250 * time.Millisecond, Multiplier: 2, Max: 30 * time.Second}

// Consume does nothing for one turn, as no request can be waiting.
func (c *consumer) Consume(ctx context.Context, intake component.Intake) {
	if intake.Once() {
		return
	}
	s := newSession(ctx, c, intake)
	defer context.AfterFunc(ctx, s.shortenLimits)()
	defer s.drain()
	for failures := 1; ; failures++ {
		err := c.site.start(ctx, c.door, s)
		c.owner.announce()
		if err == nil {
			intake.Recovered("")
			select {
			case <-intake.Stopping():
				return
			case <-c.site.ended():
				err = c.site.failure()
			}
		}
		if err != nil {
			intake.Trouble("", err)
		}
		select {
		case <-intake.Stopping():
			return
		case <-time.After(listenBackoff.Wait(failures)):
		}
	}
}
