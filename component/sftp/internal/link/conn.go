package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

const keepAlive = "keepalive@openssh.com"

var (
	errHungUp  = errors.New("the server hung up")
	errGarbled = errors.New("the server broke the SFTP protocol")
	errClosed  = errors.New("it was closed on our side")
)

// A Conn is one login, with its first channel. Its clients' calls take no context,
// but they all end when the connection does, and it ends when the server falls silent.
type Conn struct {
	*Channel

	// IsOpenSSH says that the server is OpenSSH's own on a Unix system, whose ways are known.
	IsOpenSSH bool

	// SilenceTimeout is how long the server may owe an answer.
	SilenceTimeout time.Duration

	account  Account
	socket   net.Conn
	secured  ssh.Conn
	life     context.Context
	end      context.CancelCauseFunc
	watching sync.WaitGroup

	mu     sync.Mutex
	others []*Channel
}

func start(socket net.Conn, secured *ssh.Client, settings Settings) (c *Conn, err error) {
	c = &Conn{SilenceTimeout: settings.SilenceTimeout, account: settings.Account, socket: socket, secured: secured}
	c.life, c.end = context.WithCancelCause(context.Background())
	if c.Channel, err = openChannel(c.life, secured, func(_ ssh.Channel, cause error) { c.fail(cause) }); err != nil {
		return nil, err
	}
	// OpenSSH's greeting alone proves nothing, as sshd can run another program for SFTP.
	version := string(secured.ServerVersion())
	_, hasOwnExtension := c.Client.HasExtension("fstatvfs@openssh.com")
	c.IsOpenSSH = hasOwnExtension && strings.HasPrefix(version, "SSH-2.0-OpenSSH_") && !strings.Contains(version, "Windows")
	if err := sftp.MaxPacketUnchecked(c.ChunkSize())(c.Client); err != nil {
		return nil, err
	}
	c.watching.Go(func() { c.watch(settings.KeepAliveInterval) })
	return c, nil
}

// OpenChannel starts one more SFTP session, which lasts as long as the
// connection unless the server ends it. Neither that nor a refusal harms the others.
func (c *Conn) OpenChannel() (*Channel, error) {
	life, end := context.WithCancel(c.life)
	opened, err := openChannel(life, c.secured, func(channel ssh.Channel, _ error) {
		end()
		go func() { _ = channel.Close() }() // which can block on a stalled peer
	})
	if err != nil {
		end()
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.others = append(slices.DeleteFunc(c.others, (*Channel).Lost), opened)
	return opened, nil
}

// Ask sends a request that has one string after its id, without waiting for
// the answer as the client would. That never comes if the connection ends first.
func (c *Conn) Ask(kind byte, argument string) <-chan Answer { return c.stream.ask(kind, argument) }

// RoundTrip is how long the server took at least to answer, when the connection was new.
func (c *Conn) RoundTrip() time.Duration { return c.roundTrip }

// LargestChunk is the most that [Conn.ChunkSize] can be.
const LargestChunk = 128 << 10

// ChunkSize is the most data that one request carries or asks for.
func (c *Conn) ChunkSize() int {
	// Each OpenSSH that can tell its limits takes 255 KiB, so asking would only cost a round trip.
	switch _, tellsLimits := c.Client.HasExtension("limits@openssh.com"); {
	case c.IsOpenSSH && tellsLimits:
		return LargestChunk
	case c.IsOpenSSH:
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
func (c *Conn) Received() int64 { return c.read().received }

// Idle returns how long the server has sent nothing.
func (c *Conn) Idle() time.Duration { return c.read().idle }

// Stalled returns how long the server has owed an answer and sent nothing.
func (c *Conn) Stalled() time.Duration { return c.read().stalled }

func (c *Conn) read() reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	var others []reading
	for _, other := range c.others {
		if !other.Lost() {
			others = append(others, other.meter.read())
		}
	}
	return c.meter.read().with(others)
}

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
func (c *Conn) watch(keepAliveInterval time.Duration) {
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
		switch now := c.read(); {
		case now.stalled >= c.SilenceTimeout:
			c.fail(fmt.Errorf("no answer within soTimeout (%v)", c.SilenceTimeout))
		case now.owed == 0 && keepAliveInterval > 0 && now.idle >= keepAliveInterval:
			// Only when idle: sshd answers these even while its SFTP process hangs.
			c.meter.asked()
			c.watching.Go(func() {
				if _, _, err := c.secured.SendRequest(keepAlive, true, nil); err != nil {
					c.fail(err)
				}
				c.meter.arrived(0)
				c.meter.answered()
			})
		}
	}
}
