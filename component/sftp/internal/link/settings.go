// Package link keeps one SFTP connection to a server: it checks the host key,
// logs in, notices silence and connects again.
package link

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/caravan/caravan/internal/filesys"
)

// The kinds of failure that package sftp exports.
var (
	ErrConnection     = filesys.ErrConnection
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

// A Role tells the SFTP server from the jump host. It is what the names of their options start with.
type Role string

// The roles.
const (
	Server Role = ""
	Jump   Role = "jump"
)

// Option returns the role's name for one of the server's options.
func (r Role) Option(name string) string {
	if r == Server {
		return name
	}
	return string(r) + strings.ToUpper(name[:1]) + name[1:]
}

// A Host is a machine to log in to.
type Host struct {
	Account     Account
	Credentials Credentials
	Trust       Trust
}

// Settings are all that shapes a connection. Endpoints with equal settings can share one.
type Settings struct {
	Host
	Jump Host // with no address if there is none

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
	// The library's lists of these also hold certificates, which are asked for only where an authority is trusted.
	sound.HostKeys = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	weak.HostKeys = []string{ssh.KeyAlgoRSA}
	return sound, weak
}
