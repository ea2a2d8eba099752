package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/component/sftp/internal/remote"
	"github.com/caravan/caravan/internal/suggest"
)

// A connection holds the options that endpoints must agree on to share one.
type connection struct {
	link.Settings
	limits remote.Limits
}

// connectionOptions are a connection as an endpoint writes it.
type connectionOptions struct {
	connection
	server, jump hostOptions
	jumpHost     string
}

func (c *connectionOptions) declare() []component.Option {
	c.server, c.jump = newHostOptions(&c.Host, link.Server), newHostOptions(&c.Jump, link.Jump)
	sound, weak := link.Algorithms()
	return slices.Concat([]component.Option{
		component.Text(&c.Account.User, "username", "", "The account, if it is not written before the host."),
	}, c.server.declare(), []component.Option{
		component.Text(&c.jumpHost, "jumpHost", "",
			"`"+jumpSyntax+"`: an SSH server to log in to first, which then connects to the SFTP server. It has its own credentials and host keys."),
	}, c.jump.declare(), []component.Option{
		component.Parsed(&c.ConnectTimeout, "connectTimeout", "duration", "10s",
			"The time for one attempt to connect, log in and start SFTP.", parseTimeout),
		component.Parsed(&c.SilenceTimeout, "soTimeout", "duration", "1m",
			"How long the server may owe an answer and send nothing before the connection is dropped. A slow transfer may take any time.", parseTimeout),
		component.Duration(&c.KeepAliveInterval, "serverAliveInterval", "30s",
			"How often an idle connection is checked, which also keeps firewalls from dropping it; 0 for never."),
		component.Int(&c.ReconnectAttempts, "maximumReconnectAttempts", "3", 0, 1000,
			"How many more times a call tries to connect after a network fault. A refused login or host key is not tried again."),
		component.Duration(&c.ReconnectDelay, "reconnectDelay", "1s", "The wait before the first of those attempts. It doubles each time, up to 30 s."),
		component.Int(&c.limits.Resumes, "maximumResumes", "5", 0, 1000,
			"How often one download of more than 2 MiB goes on from where a lost connection left it, if the file is still the same."),
		component.Int(&c.limits.OpenFiles, "maxOpenFiles", "", 1, 512,
			"The most files and directories open at once on the connection. By default 400 on OpenSSH and 64 on other servers."),
		component.Int(&c.limits.Channels, "maxChannels", "7", 1, 32,
			"The most SSH channels on the connection. Only large transfers with OpenSSH use more than one, and they make do with what the server gives."),

		choices(&c.KeyExchanges, "keyExchangeProtocols", "The key exchanges to offer, in order.", sound.KeyExchanges, weak.KeyExchanges),
		choices(&c.Ciphers, "ciphers", "The ciphers to offer, in order.", sound.Ciphers, weak.Ciphers),
		choices(&c.MACs, "macs", "The MACs to offer, in order.", sound.MACs, weak.MACs),
		choices(&c.HostKeyAlgorithms, "serverHostKeys", "The host key algorithms to accept.", sound.HostKeys, weak.HostKeys),
	})
}

// choices declares an option that lists some of the given words, and by default the usual ones.
func choices(target *link.List, name, help string, usual, weak []string) component.Option {
	*target = link.ListOf(usual...)
	help += " By default `" + strings.Join(usual, "`, `") + "`."
	if len(weak) > 0 {
		help += " Weak, and used only if named: `" + strings.Join(weak, "`, `") + "`."
	}
	known := slices.Concat(usual, weak)
	return component.Parsed(target, name, "list", "", help, func(text string) (link.List, error) {
		words := strings.Split(text, ",")
		for i, word := range words {
			if words[i] = strings.TrimSpace(word); !slices.Contains(known, words[i]) {
				return "", fmt.Errorf("%q is not available%s", words[i], suggest.Hint(words[i], known))
			}
		}
		return link.ListOf(words...), nil
	})
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := component.ParseDuration(text)
	if err == nil && timeout == 0 {
		err = errors.New("it must be above 0, or a silent server would hold the route for ever")
	}
	return timeout, err
}

// mistakes gathers all that is wrong with an endpoint.
type mistakes []error

func (m *mistakes) refuse(isWrong bool, format string, args ...any) {
	if isWrong {
		*m = append(*m, fmt.Errorf(format, args...))
	}
}

// complete adds what stands before the host and what the component trusts, and checks the whole.
func (c *connectionOptions) complete(uri component.URI, fallback trustedByDefault) error {
	var wrong mistakes
	login := &c.Credentials
	wrong.refuse(uri.User != "" && c.Account.User != "" && uri.User != c.Account.User, "the user before the host differs from the option username")
	wrong.refuse(uri.Password != "" && login.Password != "", "a password stands both before the host and in the option password")
	c.Account.User, login.Password = cmp.Or(c.Account.User, uri.User), cmp.Or(login.Password, uri.Password)
	wrong.refuse(c.Account.User == "", "there is no user: write sftp://USER@HOST/DIRECTORY, or set username")
	return errors.Join(append(wrong, c.server.complete(uri, fallback), c.completeJump(uri, fallback))...)
}

const jumpSyntax = "USER@HOST[:PORT]"

func (c *connectionOptions) completeJump(uri component.URI, fallback trustedByDefault) error {
	var wrong mistakes
	if c.jumpHost == "" {
		unused := newHostOptions(new(link.Host), link.Jump)
		for _, option := range unused.declare() {
			_, isGiven := uri.Parameter(option.Name)
			wrong.refuse(isGiven, "%s needs jumpHost", option.Name)
		}
		return errors.Join(wrong...)
	}
	at := strings.LastIndexByte(c.jumpHost, '@')
	user := c.jumpHost[:max(at, 0)]
	if user == "" || strings.Contains(user, ":") {
		return errors.New("option jumpHost: write " + jumpSyntax + ", and put a password in jumpPassword")
	}
	address, err := parseAddress(c.jumpHost[at+1:], jumpSyntax)
	wrong.refuse(err != nil, "option jumpHost: %w", err)
	c.Jump.Account = link.Account{User: user, Address: address}
	return errors.Join(append(wrong, c.jump.complete(uri, fallback))...)
}
