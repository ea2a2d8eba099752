package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

var (
	errHungUp  = errors.New("the server hung up")
	errGarbled = errors.New("the server broke the SFTP protocol")
	errClosed  = errors.New("it was closed on our side")
)

// A Conn is one SFTP session. Its client's calls take no context, but they all
// end when the connection does, and it ends when the server falls silent.
type Conn struct {
	Client *sftp.Client

	// IsOpenSSH says that the server is OpenSSH's own on a Unix system, whose ways are known.
	IsOpenSSH bool

	// SilenceTimeout is how long the server may owe an answer.
	SilenceTimeout time.Duration

	received atomic.Int64
	account  Account
	socket   net.Conn
	meter    meter
	life     context.Context
	end      context.CancelCauseFunc
	watching sync.WaitGroup
}

func start(socket net.Conn, secured *ssh.Client, settings Settings) (*Conn, error) {
	channel, requests, err := secured.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }() // unread, it would use up the channel's window
	started, err := channel.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"}))
	if err != nil {
		return nil, err
	}
	if !started {
		return nil, errors.New("the server does not offer SFTP to this account")
	}

	c := &Conn{SilenceTimeout: settings.SilenceTimeout, account: settings.Account, socket: socket}
	c.life, c.end = context.WithCancelCause(context.Background())
	packets := &stream{conn: c, channel: channel}
	if c.Client, err = sftp.NewClientPipe(packets, packets); err != nil {
		return nil, err
	}
	// OpenSSH's greeting alone proves nothing, as sshd can run another program for SFTP.
	version := string(secured.ServerVersion())
	_, hasOwnExtension := c.Client.HasExtension("fstatvfs@openssh.com")
	c.IsOpenSSH = hasOwnExtension && strings.HasPrefix(version, "SSH-2.0-OpenSSH_") && !strings.Contains(version, "Windows")
	if err := sftp.MaxPacketUnchecked(c.ChunkSize())(c.Client); err != nil {
		return nil, err
	}
	c.watching.Go(func() { c.watch(secured, settings.KeepAliveInterval) })
	return c, nil
}

// ChunkSize is the most data that one request carries or asks for.
func (c *Conn) ChunkSize() int {
	if c.IsOpenSSH {
		return 64 << 10
	}
	return 32 << 10 // what the protocol tells every server to take
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err returns why the connection has ended, as an [ErrConnection], or nil.
func (c *Conn) Err() error {
	if c.life.Err() == nil {
		return nil
	}
	return failure(ErrConnection, "the connection to %s was lost: %v", c.account, context.Cause(c.life))
}

// Broke says whether the connection has ended other than by Close.
func (c *Conn) Broke() bool {
	return c.life.Err() != nil && !errors.Is(context.Cause(c.life), errClosed)
}

// Received counts the SFTP bytes from the server, which keepalives are not.
func (c *Conn) Received() int64 { return c.received.Load() }

// Idle returns how long the server has sent nothing.
func (c *Conn) Idle() time.Duration { return c.meter.read().idle }

// Stalled returns how long the server has owed an answer and sent nothing.
func (c *Conn) Stalled() time.Duration { return c.meter.read().stalled }

// Explain returns [Conn.Err] in place of an error of the client that a lost connection caused.
func (c *Conn) Explain(err error) error {
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
		c.fail(err)
		return c.Err()
	}
	return err
}

// Close ends the connection and every call on it.
func (c *Conn) Close() {
	c.fail(errClosed)
	_ = c.Client.Close()
	c.watching.Wait()
}

// fail closes the socket, since closing anything above it can block on a stalled peer.
func (c *Conn) fail(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = errHungUp
	}
	c.end(cause)
	_ = c.socket.Close()
}

// watch ends the connection when an answer is overdue, and keeps an idle one alive.
func (c *Conn) watch(secured ssh.Conn, keepAliveInterval time.Duration) {
	shortest := c.SilenceTimeout
	if keepAliveInterval > 0 {
		shortest = min(shortest, keepAliveInterval)
	}
	ticker := time.NewTicker(shortest / 8)
	defer ticker.Stop()
	for {
		select {
		case <-c.Done():
			return
		case <-ticker.C:
		}
		switch now := c.meter.read(); {
		case now.stalled >= c.SilenceTimeout:
			c.fail(fmt.Errorf("no answer within soTimeout (%v)", c.SilenceTimeout))
		case now.owed == 0 && keepAliveInterval > 0 && now.idle >= keepAliveInterval:
			// Only when idle: sshd answers these even while its SFTP process hangs.
			c.meter.asked(1)
			c.watching.Go(func() {
				if _, _, err := secured.SendRequest("keepalive@openssh.com", true, nil); err != nil {
					c.fail(err)
				}
				c.meter.heard(1)
			})
		}
	}
}

// A stream carries the client's packets past the meter, and turns any fault
// into the end of the connection.
type stream struct {
	conn           *Conn
	channel        ssh.Channel
	sent, received framing
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.channel.Read(p)
	if err != nil {
		s.conn.fail(err)
		return n, err
	}
	_, ended := s.received.scan(p[:n])
	s.conn.meter.heard(ended)
	s.conn.received.Add(int64(n))
	return n, nil
}

func (s *stream) Write(p []byte) (int, error) {
	begun, _ := s.sent.scan(p)
	s.conn.meter.asked(begun)
	n, err := s.channel.Write(p)
	if err != nil {
		s.conn.fail(err)
		return n, sftp.ErrSSHFxConnectionLost
	}
	return n, nil
}

// Close is called by the client when it cannot go on.
func (s *stream) Close() error {
	s.conn.fail(errGarbled)
	return nil
}
