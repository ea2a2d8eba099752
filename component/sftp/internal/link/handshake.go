package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// The stages of a handshake.
const (
	connecting = iota
	awaitingGreeting
	exchangingKeys
	loggingIn
	loggedIn
)

var stageNames = [...]string{"connecting", "waiting for the SSH greeting", "exchanging keys", "logging in"}

// A handshake is the way from one TCP connection to its purpose.
type handshake struct {
	*dialer
	goal    purpose
	trusted *trustedKeys
	login   login
	stage   atomic.Int32
	hostKey ssh.PublicKey
}

func (h *handshake) run(ctx context.Context, hostKeyAlgorithms []string) error {
	socket, err := h.connect(ctx, h.Account.Address)
	if err != nil {
		return err
	}
	// No later stage takes a context: closing the socket is what ends it.
	keepSocket := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err = h.secure(socket, hostKeyAlgorithms); !keepSocket() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = socket.Close()
	}
	return err
}

func (h *handshake) secure(socket net.Conn, hostKeyAlgorithms []string) error {
	h.stage.Store(awaitingGreeting)
	secured, channels, requests, err := ssh.NewClientConn(greetingSpy{buffered(socket), &h.stage}, h.Account.Address, &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: h.KeyExchanges.Words(), Ciphers: h.Ciphers.Words(), MACs: h.MACs.Words()},
		User:              h.Account.User,
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback:   h.checkHostKey,
		AuthCallback:      h.login.next,
	})
	if err != nil {
		return err
	}
	h.stage.Store(loggedIn)
	return h.goal.start(socket, ssh.NewClient(secured, channels, acknowledging(secured, requests)))
}

// acknowledging answers the list of host keys that OpenSSH sends after a login
// with a request that does nothing. The server holds its next packet back until
// TCP has acknowledged the list, which without data to send takes 40 ms or more.
func acknowledging(secured ssh.Conn, requests <-chan *ssh.Request) <-chan *ssh.Request {
	passed := make(chan *ssh.Request)
	go func() {
		defer close(passed)
		for request := range requests {
			if request.Type == "hostkeys-00@openssh.com" {
				_, _, _ = secured.SendRequest(keepAlive, false, nil)
			}
			passed <- request
		}
	}()
	return passed
}

func (h *handshake) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	// It is called again only if the server changes its key in mid-connection.
	isFirst := h.stage.Load() < loggingIn
	if isFirst {
		h.hostKey = key
	}
	if h.Trust.AnyKey {
		h.logger.Warn("The server's host key is not checked, so another machine could pose as it; replace "+
			h.Trust.Option("strictHostKeyChecking")+"=no with "+h.Trust.Option("hostKey"),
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
	if errors.Is(err, errJumpHost) {
		return err
	}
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
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe):
		err = errHungUp
	case strings.Contains(strings.ToLower(err.Error()), "too many authentication failures"): // the library has no type for it
		return failure(ErrLoginRefused, "%s hung up after too many keys or passwords; if an agent holds many, choose one with %s",
			h.Account, h.Credentials.Option("agentKey"))
	case h.login.exhausted && !isBroken:
		return h.login.refusal(h.Account)
	}
	stage, doing := h.stage.Load(), h.goal.stage
	if stage < loggedIn {
		doing = stageNames[stage]
	}
	lost := failure(ErrConnection, "%s, while %s: %v", h.Account, doing, err)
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
