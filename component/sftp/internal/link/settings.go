// Package link keeps one SFTP connection to a server: it checks the host key,
// logs in, notices silence and connects again.
package link

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// The kinds of failure that package sftp exports.
var (
	ErrConnection     = errors.New("no connection")
	ErrLoginRefused   = errors.New("login refused")
	ErrHostKeyRefused = errors.New("host key refused")
)

// failure joins a kind to only the text of its cause. A missing key file or a
// closed socket must not pass for a missing remote file or the end of one.
func failure(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}

// An Account is a user on a server.
type Account struct {
	User    string
	Address string // host:port
}

func (a Account) String() string { return a.User + "@" + a.Address }

// Settings are all that shapes a connection. Endpoints with equal settings can share one.
type Settings struct {
	Account     Account
	Credentials Credentials
	Trust       Trust

	KeyExchanges, Ciphers, MACs, HostKeyAlgorithms List

	ConnectTimeout    time.Duration
	SilenceTimeout    time.Duration
	KeepAliveInterval time.Duration // 0 sends none
	ReconnectAttempts int
	ReconnectDelay    time.Duration
}

// A List is words with commas between them. Unlike a slice, it can be compared.
type List string

// ListOf joins words.
func ListOf(words ...string) List { return List(strings.Join(words, ",")) }

// Words splits a list.
func (l List) Words() []string {
	if l == "" {
		return nil
	}
	return strings.Split(string(l), ",")
}

// Algorithms returns those that are offered by default, the preferred first,
// and the weak ones that must be asked for.
func Algorithms() (sound, weak ssh.Algorithms) {
	sound, weak = ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	// The library's lists of these also hold certificates, which are not checked here.
	sound.HostKeys = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	weak.HostKeys = []string{ssh.KeyAlgoRSA}
	return sound, weak
}
