// Package sftp picks files up from an SFTP server and writes files to one, with
// the same options and guarantees as package file.
//
//	sftp://ops@bank.example/outbound?password=RAW({{bank.password}})&move=.done
//	sftp://ops@bank.example:2222//var/drop?privateKeyFile=/etc/caravan/id_ed25519
//
// The first directory is under the login directory, and the second is absolute.
// A server is refused unless its host key is in ~/.ssh/known_hosts, or the
// endpoint or [New] names it.
package sftp

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/component/sftp/internal/remote"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/inbox"
	"github.com/caravan/caravan/internal/outbox"
)

// The failures that an exception clause can match with errorhandler.Is.
var (
	// ErrConnection means that the server could not be reached, fell silent or
	// hung up. Trying again later may help.
	ErrConnection = link.ErrConnection

	// ErrLoginRefused means that the server did not accept the credentials. To keep
	// the account from being locked, it is then returned for a while without a new login.
	ErrLoginRefused = link.ErrLoginRefused

	// ErrHostKeyRefused means that the server's key is unknown, changed or
	// revoked. No credential was sent.
	ErrHostKeyRefused = link.ErrHostKeyRefused
)

// A Component serves sftp: endpoints. Those with the same server, account and
// connection options share one connection, which is made when it is first needed.
type Component struct {
	trusted trustedByDefault
	network link.Network
	appends outbox.Appends

	mu      sync.Mutex
	servers []*server
}

type server struct {
	connection connection
	files      *remote.FS
}

// An Option sets what holds for every endpoint. Host keys that an endpoint names
// take the place of those given here.
type Option func(*Component)

// WithKnownHostsFile trusts the keys in a file, in place of ~/.ssh/known_hosts.
func WithKnownHostsFile(name string) Option {
	return func(c *Component) { c.trusted.knownHostsFile = name }
}

// WithHostKey trusts keys on any server, in place of ~/.ssh/known_hosts. Each is
// a fingerprint, "SHA256:...", or a public key line, "ssh-ed25519 AAAA...".
func WithHostKey(keys ...string) Option {
	return func(c *Component) { c.trusted.hostKeys = append(c.trusted.hostKeys, keys...) }
}

// WithDialer makes every connection through dial, such as the DialContext of a
// proxy. It gets "tcp" and the unresolved host and port of the server, or of the
// jump host if there is one. Its context bounds only the dialing, and the
// timeouts hold even if it ignores that.
func WithDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(c *Component) { c.network.Dial = dial }
}

// New returns the component for sftp://USER@HOST/DIRECTORY.
func New(options ...Option) *Component {
	c := new(Component)
	for _, option := range options {
		option(c)
	}
	return c
}

const syntax = "sftp://USER[:PASSWORD]@HOST[:PORT]/DIRECTORY"

// Reference implements [component.Component].
func (*Component) Reference() component.Reference {
	return component.Reference{
		Scheme:   "sftp",
		Syntax:   syntax,
		Consumer: append(new(connectionOptions).declare(), new(inbox.Options).Declare(true)...),
		Producer: append(new(connectionOptions).declare(), new(outbox.Options).Declare()...),
	}
}

// NewConsumer implements [component.Source].
func (c *Component) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	var options inbox.Options
	folder, mistakes := c.folder(endpoint, options.Declare(true))
	consumer, err := inbox.New(endpoint, folder, options)
	if err = errors.Join(mistakes, err); err != nil {
		return nil, err
	}
	return consumer, nil
}

// NewProducer implements [component.Destination].
func (c *Component) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	options := outbox.Options{Appends: &c.appends}
	folder, mistakes := c.folder(endpoint, options.Declare())
	producer, err := outbox.New(endpoint, folder, options)
	if err = errors.Join(mistakes, err); err != nil {
		return nil, err
	}
	return producer, nil
}

// Close drops all connections. Later use makes new ones.
func (c *Component) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.servers {
		s.files.Close()
	}
	return nil
}

// folder decodes an endpoint. Even with mistakes it returns a folder, so that
// those in the other options can be found too.
func (c *Component) folder(endpoint *component.Endpoint, others []component.Option) (filesys.Folder, error) {
	var conn connectionOptions
	optionsErr := endpoint.Decode(append(conn.declare(), others...)...)
	place, placeErr := parseLocation(endpoint.URI)
	conn.Account.Address = place.address
	err := errors.Join(placeErr, optionsErr, conn.complete(endpoint.URI, c.trusted))
	return filesys.Folder{
		FS:          c.filesFor(conn.connection, endpoint),
		Dir:         place.dir,
		Address:     place.spell(conn.Account.User),
		AbsoluteDir: place.dir,
		Remote:      true,
	}, err
}

func (c *Component) filesFor(conn connection, endpoint *component.Endpoint) *remote.FS {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.servers {
		if s.connection == conn {
			return s.files
		}
	}
	files := remote.New(link.New(conn.Settings, &c.network, endpoint.Logger), conn.limits, endpoint.Logger)
	c.servers = append(c.servers, &server{conn, files})
	return files
}
