package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"
)

// A Network is what all the links of a component share. Its zero value dials TCP.
type Network struct {
	// Dial makes the connection to a link's first host.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu     sync.Mutex
	guards map[guarded]*Guard
}

// A jump host's turn is taken within the server's. With guards apart for the two
// roles, no links can wait for each other in a circle.
type guarded struct {
	Role
	Account
}

func (n *Network) guard(role Role, account Account) *Guard {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.guards == nil {
		n.guards = map[guarded]*Guard{}
	}
	key := guarded{role, account}
	if n.guards[key] == nil {
		n.guards[key] = NewGuard()
	}
	return n.guards[key]
}

// connect ends with ctx even if the caller's dialer does not.
func (n *Network) connect(ctx context.Context, address string) (net.Conn, error) {
	if n.Dial == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	type outcome struct {
		socket net.Conn
		err    error
	}
	dialed := make(chan outcome)
	go func() {
		socket, err := n.Dial(ctx, "tcp", address)
		select {
		case dialed <- outcome{socket, err}:
		case <-ctx.Done():
			if err == nil {
				_ = socket.Close()
			}
		}
	}()
	select {
	case o := <-dialed:
		if o.err != nil {
			return nil, o.err
		}
		return severable(o.socket), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// severable returns a connection whose Close ends its reads and writes at once.
// Every timeout rests on that, and a tunnel's own Close may wait for its peer.
func severable(socket net.Conn) net.Conn {
	if _, isPlain := socket.(*net.TCPConn); isPlain {
		return socket
	}
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = far.Close()
	}
	go relay(socket, far)
	go relay(far, socket)
	return closing{near, sync.OnceFunc(func() {
		_ = near.Close()
		go func() { _ = socket.Close() }()
	})}
}

// A closing is a connection with another way to close it.
type closing struct {
	net.Conn
	close func()
}

func (c closing) Close() error {
	c.close()
	return nil
}

// errJumpHost marks a failure on the way to the server, which says nothing of its account.
var errJumpHost = errors.New("jump host")

// tunnel logs in to a jump host, and has it connect to address. Closing the
// result closes the socket under both, which no silent peer can hold up.
func (d *dialer) tunnel(ctx context.Context, address string) (tunnel net.Conn, err error) {
	err = d.dial(ctx, purpose{"asking it to connect to " + address, func(socket net.Conn, secured *ssh.Client) error {
		channel, err := secured.Dial("tcp", address)
		tunnel = closing{channel, func() { _ = socket.Close() }}
		return err
	}})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errJumpHost, err)
	}
	return tunnel, nil
}
