package activemq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/caravan/caravan/internal/uplink"
)

// idleTimeout is how long a silent broker counts as alive. It is asked to speak twice as often.
const idleTimeout = 30 * time.Second

// A connection has one session. Calls on it get no context that can end, because the
// library then drops frames that the session has counted; [uplink.Socket.Bound] limits them.
type connection struct {
	socket  *uplink.Socket
	conn    *amqp.Conn
	session *amqp.Session
}

// connect runs attach as the last part of the greeting. An empty clientID is a random one.
func connect(ctx context.Context, server uplink.Server, clientID string, attach func(context.Context, *amqp.Session) error) (*connection, error) {
	login := amqp.SASLTypeAnonymous()
	if server.Username != "" {
		login = amqp.SASLTypePlain(server.Username, server.Password)
	}
	endless := context.WithoutCancel(ctx)
	return uplink.Dial(ctx, server, func(socket *uplink.Socket, host string) (*connection, error) {
		w := &wire{Conn: socket, named: clientID != ""}
		conn, err := amqp.NewConn(endless, w, &amqp.ConnOptions{
			ContainerID: clientID, HostName: host, SASLType: login, IdleTimeout: idleTimeout, MaxFrameSize: maxFrameSize,
		})
		if err != nil {
			return nil, uplink.LostIfCut(err)
		}
		c := &connection{socket: socket, conn: conn}
		if c.session, err = conn.NewSession(endless, nil); err == nil {
			err = attach(endless, c.session)
		}
		if err != nil {
			c.Close()
			return nil, explain(err)
		}
		w.attached.Store(true)
		return c, nil
	})
}

func (c *connection) Broken() bool {
	select {
	case <-c.conn.Done():
		return true
	default:
		return false
	}
}

// Close detaches no link first: that would end a durable subscription for good.
func (c *connection) Close() { c.socket.HangUp(c.conn.Close) }

// explain puts the library's errors into words, and tells a refusal from a loss.
func explain(err error) error {
	var remote *amqp.Error
	if e, ok := errors.AsType[*amqp.ConnError](err); ok {
		remote = e.RemoteErr
	} else if e, ok := errors.AsType[*amqp.SessionError](err); ok {
		remote = e.RemoteErr
	} else if e, ok := errors.AsType[*amqp.LinkError](err); ok {
		remote = e.RemoteErr
	} else {
		return err
	}
	if remote == nil || remote.Condition == amqp.ErrCondConnectionForced || remote.Condition == amqp.ErrCondDetachForced {
		return uplink.Lost(fmt.Errorf("the link to the broker was lost: %w", err))
	}
	return refusal(remote)
}

func refusal(e *amqp.Error) error {
	if e == nil {
		return errors.New("the broker refused, and gave no reason")
	}
	return fmt.Errorf("the broker refused: %s (%s)", e.Description, e.Condition)
}
