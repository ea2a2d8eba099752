package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// A dialer makes connections, one at a time.
type dialer struct {
	Settings
	guard  *Guard
	logger *slog.Logger

	keyType string // of the host key that was accepted last
}

func (d *dialer) dial(ctx context.Context) (conn *Conn, err error) {
	secrets, err := d.Credentials.load()
	if err != nil {
		return nil, err
	}
	trusted, err := d.Trust.load(d.Account.Address)
	if err != nil {
		return nil, err
	}
	err = d.guard.try(ctx, secrets.id(), func() error {
		ctx, cancel := context.WithTimeoutCause(ctx, d.ConnectTimeout, fmt.Errorf("no answer within connectTimeout (%v)", d.ConnectTimeout))
		defer cancel()
		conn, err = d.findTrustedKey(ctx, secrets, trusted)
		return err
	})
	return conn, err
}

// findTrustedKey connects once, unless a key is pinned by its fingerprint alone.
// That does not tell its type, so the server's keys are asked for in turn.
func (d *dialer) findTrustedKey(ctx context.Context, secrets secrets, trusted *trustedKeys) (*Conn, error) {
	algorithms := preferring(d.HostKeyAlgorithms.Words(), trusted.types...)
	if trusted.hasUntyped {
		algorithms = preferring(algorithms, d.keyType)
	}
	var shown []ssh.PublicKey
	for len(algorithms) > 0 {
		h := &handshake{dialer: d, trusted: trusted, login: login{secrets: secrets, preferred: d.Credentials.Methods.Words()}}
		conn, err := h.run(ctx, algorithms)
		if err == nil {
			d.keyType = h.hostKey.Type()
			return conn, nil
		}
		if _, noKeyLeft := errors.AsType[*ssh.AlgorithmNegotiationError](err); noKeyLeft && len(shown) > 0 {
			break
		}
		if !errors.Is(err, errUntrusted) {
			return nil, h.explain(ctx, err)
		}
		shown = append(shown, h.hostKey)
		if !trusted.hasUntyped {
			break
		}
		algorithms = slices.DeleteFunc(algorithms, func(algorithm string) bool { return keyTypeOf(algorithm) == h.hostKey.Type() })
	}
	return nil, trusted.refusal(shown)
}

// The stages of a handshake.
const (
	connecting = iota
	awaitingGreeting
	exchangingKeys
	loggingIn
	startingSFTP
)

var stageNames = [...]string{"connecting", "waiting for the SSH greeting", "exchanging keys", "logging in", "starting SFTP"}

// A handshake is the way from one TCP connection to an SFTP session.
type handshake struct {
	*dialer
	trusted *trustedKeys
	login   login
	stage   atomic.Int32
	hostKey ssh.PublicKey
}

func (h *handshake) run(ctx context.Context, hostKeyAlgorithms []string) (conn *Conn, err error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", h.Account.Address)
	if err != nil {
		return nil, err
	}
	// No later stage takes a context: closing the socket is what ends it.
	keepSocket := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer func() {
		if !keepSocket() && err == nil {
			conn.Close()
			conn, err = nil, context.Cause(ctx)
		}
		if err != nil {
			_ = socket.Close()
		}
	}()

	h.stage.Store(awaitingGreeting)
	secured, channels, requests, err := ssh.NewClientConn(greetingSpy{socket, &h.stage}, h.Account.Address, &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: h.KeyExchanges.Words(), Ciphers: h.Ciphers.Words(), MACs: h.MACs.Words()},
		User:              h.Account.User,
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback:   h.checkHostKey,
		AuthCallback:      h.login.next,
	})
	if err != nil {
		return nil, err
	}
	h.stage.Store(startingSFTP)
	return start(socket, ssh.NewClient(secured, channels, requests), h.Settings)
}

func (h *handshake) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	// It is called again only if the server changes its key in mid-connection.
	isFirst := h.stage.Load() < loggingIn
	if isFirst {
		h.hostKey = key
	}
	if h.Trust.AnyKey {
		h.logger.Warn("The SFTP server's host key is not checked, so another machine could pose as it; replace strictHostKeyChecking=no with hostKey",
			"server", h.Account.Address, "hostKey", ssh.FingerprintSHA256(key))
	} else if err := h.trusted.verify(key); err != nil {
		return err
	}
	if isFirst {
		h.stage.Store(loggingIn)
	}
	return nil
}

// explain says what kind of failure ended the handshake, and at which stage.
func (h *handshake) explain(ctx context.Context, err error) error {
	if errors.Is(err, ErrHostKeyRefused) {
		return errors.Unwrap(err)
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return fmt.Errorf("%s has no algorithm for %s in common with us: it offers %s, and we offer %s%s", h.Account.Address, mismatch.What,
			ListOf(mismatch.RequestedAlgorithms...), ListOf(mismatch.SupportedAlgorithms...), optionFor(mismatch.What))
	}

	_, isBroken := errors.AsType[net.Error](err)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errHungUp
	case h.login.exhausted && !isBroken:
		return h.login.refusal(h.Account)
	}
	stage := h.stage.Load()
	lost := failure(ErrConnection, "%s, while %s: %v", h.Account, stageNames[stage], err)
	if stage == loggingIn && h.login.sentPassword && !errors.Is(err, errClosed) {
		return fmt.Errorf("%w: %w", errUnanswered, lost)
	}
	return lost
}

// optionFor returns advice on a negotiation that the library calls what.
func optionFor(what string) string {
	for ending, option := range map[string]string{
		"key exchange": "keyExchangeProtocols", "host key": "serverHostKeys", "cipher": "ciphers", "MAC": "macs",
	} {
		if strings.HasSuffix(what, ending) {
			return "; choose one with the option " + option
		}
	}
	return ""
}

// A greetingSpy notes the server's first bytes.
type greetingSpy struct {
	net.Conn
	stage *atomic.Int32
}

func (s greetingSpy) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.stage.CompareAndSwap(awaitingGreeting, exchangingKeys)
	}
	return n, err
}
