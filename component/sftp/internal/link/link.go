package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/stop"
)

// longestReconnectDelay caps the doubling, unless the first delay is longer still.
const longestReconnectDelay = 30 * time.Second

// A Link is a connection that is made when it is needed. It is safe for concurrent use.
type Link struct {
	dialer *dialer

	mu     sync.Mutex
	latest *attempt
}

// An attempt to connect serves all who ask meanwhile. It runs apart from their
// contexts, so one who gives up does not fail the others.
type attempt struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	conn   *Conn
	err    error
}

// New returns a link that has not connected yet.
func New(settings Settings, network *Network, logger *slog.Logger) *Link {
	d := &dialer{Settings: settings, guard: network.guard(Server, settings.Account), connect: network.connect, logger: logger}
	if settings.Jump.Account.Address != "" {
		jump := *d
		jump.Host, jump.guard = settings.Jump, network.guard(Jump, settings.Jump.Account)
		d.connect = jump.tunnel
	}
	return &Link{dialer: d}
}

// Conn returns the connection, and makes one if there is none. Only network
// faults are tried again.
func (l *Link) Conn(ctx context.Context) (*Conn, error) {
	delay := l.dialer.ReconnectDelay
	pause := backoff.Policy{First: delay, Multiplier: 2, Max: max(delay, longestReconnectDelay)}
	for failures := 1; ; failures++ {
		if ctx.Err() != nil {
			return nil, stop.Interruption(ctx)
		}
		a := l.join()
		select {
		case <-a.done:
		case <-ctx.Done():
			return nil, stop.Interruption(ctx)
		}
		if !errors.Is(a.err, ErrConnection) || errors.Is(a.err, errClosed) || failures > l.dialer.ReconnectAttempts {
			return a.conn, a.err
		}
		if err := stop.Sleep(ctx, pause.Wait(failures)); err != nil {
			return nil, err
		}
	}
}

// join returns the attempt that is running or whose connection lives, or else a new one.
func (l *Link) join() *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == nil || l.latest.isSpent() {
		ctx, cancel := context.WithCancelCause(context.Background())
		l.latest = &attempt{cancel: cancel, done: make(chan struct{})}
		go l.connect(ctx, l.latest)
	}
	return l.latest
}

func (a *attempt) isSpent() bool {
	select {
	case <-a.done:
		return a.err != nil || a.conn.Err() != nil
	default:
		return false
	}
}

func (l *Link) connect(ctx context.Context, a *attempt) {
	defer close(a.done)
	defer a.cancel(nil)
	account := l.dialer.Account.String()
	switch a.conn, a.err = l.dialer.openSFTP(ctx); {
	case a.err == nil:
		l.dialer.logger.Debug("Connected to the SFTP server", "account", account)
	case ctx.Err() != nil:
		a.err = fmt.Errorf("%w: %s: %w", ErrConnection, account, errClosed)
	default:
		l.dialer.logger.Debug("Could not connect to the SFTP server", "account", account, "error", a.err)
	}
}

// Close drops the connection, or the attempt to make one. Conn makes another.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.latest; a != nil {
		a.cancel(errClosed)
		if <-a.done; a.conn != nil {
			a.conn.Close()
		}
	}
}
