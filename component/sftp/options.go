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
	"github.com/caravan/caravan/internal/suggest"
)

// A connection holds the options that endpoints must agree on to share one.
type connection struct {
	link.Settings
	strictHostKeys string
	maxOpenFiles   int
}

func (c *connection) declare() []component.Option {
	login, trust := &c.Credentials, &c.Trust
	sound, weak := link.Algorithms()
	methods := []string{link.PublicKey, link.Password, link.KeyboardInteractive}
	return []component.Option{
		component.Text(&c.Account.User, "username", "", "The account, if it is not written before the host."),
		component.Secret(&login.Password, "password", "The account's password. Write it as `RAW({{key}})`, which needs no escaping."),
		component.Text(&login.PasswordFile, "passwordFile", "",
			"A file that holds the password. It is read at each login, so a new password needs no restart."),
		component.Text(&login.PrivateKeyFile, "privateKeyFile", "",
			"A private key in OpenSSH or PEM form, read at each login. With a password too, the server may ask for either or both."),
		component.Secret(&login.Passphrase, "privateKeyPassphrase", "Opens an encrypted `privateKeyFile`."),
		choices(&login.Methods, "preferredAuthentications", "The login methods to try, in order. The password is sent by only one of them.", methods, nil),

		component.Parsed(&trust.Pins, "hostKey", "list", "",
			"The server's key, as a `SHA256:` fingerprint or a public key line. Give several, with commas, to rotate keys.", link.ParsePins),
		component.Text(&trust.KnownHostsFile, "knownHostsFile", "",
			"A file of host keys in OpenSSH's form. With neither this nor `hostKey`, those given to `sftp.New` hold, or else `~/.ssh/known_hosts`."),
		component.Choice(&c.strictHostKeys, "strictHostKeyChecking", "yes",
			"`no` accepts any host key, with a warning. Another machine can then pose as the server and take the password.", "yes", "no"),

		component.Parsed(&c.ConnectTimeout, "connectTimeout", "duration", "10s",
			"The time for one attempt to connect, log in and start SFTP.", parseTimeout),
		component.Parsed(&c.SilenceTimeout, "soTimeout", "duration", "1m",
			"How long the server may owe an answer and send nothing before the connection is dropped. A slow transfer may take any time.", parseTimeout),
		component.Duration(&c.KeepAliveInterval, "serverAliveInterval", "30s",
			"How often an idle connection is checked, which also keeps firewalls from dropping it; 0 for never."),
		component.Int(&c.ReconnectAttempts, "maximumReconnectAttempts", "3", 0, 1000,
			"How many more times a call tries to connect after a network fault. A refused login or host key is not tried again."),
		component.Duration(&c.ReconnectDelay, "reconnectDelay", "1s", "The wait before the first of those attempts. It doubles each time, up to 30 s."),
		component.Int(&c.maxOpenFiles, "maxOpenFiles", "", 1, 512,
			"The most files and directories open at once on the connection. By default 400 on OpenSSH and 64 on other servers."),

		choices(&c.KeyExchanges, "keyExchangeProtocols", "The key exchanges to offer, in order.", sound.KeyExchanges, weak.KeyExchanges),
		choices(&c.Ciphers, "ciphers", "The ciphers to offer, in order.", sound.Ciphers, weak.Ciphers),
		choices(&c.MACs, "macs", "The MACs to offer, in order.", sound.MACs, weak.MACs),
		choices(&c.HostKeyAlgorithms, "serverHostKeys", "The host key algorithms to accept.", sound.HostKeys, weak.HostKeys),
	}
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

// completeLogin adds what stands before the host, and checks the whole.
func (c *connection) completeLogin(uri component.URI) error {
	var mistakes []error
	refuse := func(isWrong bool, mistake string) {
		if isWrong {
			mistakes = append(mistakes, errors.New(mistake))
		}
	}
	login := &c.Credentials
	refuse(uri.User != "" && c.Account.User != "" && uri.User != c.Account.User, "the user before the host differs from the option username")
	refuse(uri.Password != "" && login.Password != "", "a password stands both before the host and in the option password")
	c.Account.User, login.Password = cmp.Or(c.Account.User, uri.User), cmp.Or(login.Password, uri.Password)

	refuse(c.Account.User == "", "there is no user: write sftp://USER@HOST/DIRECTORY, or set username")
	refuse(login.Password != "" && login.PasswordFile != "", "there is both a password and a passwordFile")
	refuse(login.Password == "" && login.PasswordFile == "" && login.PrivateKeyFile == "",
		"there is nothing to log in with: set password, passwordFile or privateKeyFile")
	refuse(login.Passphrase != "" && login.PrivateKeyFile == "", "privateKeyPassphrase needs privateKeyFile")
	return errors.Join(append(mistakes, login.Check())...)
}

// completeTrust falls back on the component's host keys, and checks the whole.
func (c *connection) completeTrust(uri component.URI, hostKeys []string, knownHostsFile string) error {
	_, hasPins := uri.Parameter("hostKey")
	namesKeys := hasPins || c.Trust.KnownHostsFile != ""
	if c.strictHostKeys == "no" {
		if namesKeys {
			return errors.New("strictHostKeyChecking=no would ignore hostKey and knownHostsFile: remove one or the other")
		}
		c.Trust.AnyKey = true
		return nil
	}
	var pinsErr error
	if !namesKeys {
		c.Trust.KnownHostsFile = knownHostsFile
		if len(hostKeys) > 0 {
			if c.Trust.Pins, pinsErr = link.ParsePins(strings.Join(hostKeys, ",")); pinsErr != nil {
				pinsErr = fmt.Errorf("sftp.WithHostKey: %w", pinsErr)
			}
		}
	}
	return errors.Join(pinsErr, c.Trust.Check())
}
