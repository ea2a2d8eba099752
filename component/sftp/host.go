package sftp

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/sftp/internal/link"
)

// hostOptions are the options that the server and a jump host each have.
type hostOptions struct {
	link.Role
	login *link.Credentials
	trust *link.Trust

	useAgent       bool
	strictHostKeys string
}

func newHostOptions(host *link.Host, role link.Role) hostOptions {
	host.Credentials.Role, host.Trust.Role = role, role
	return hostOptions{Role: role, login: &host.Credentials, trust: &host.Trust}
}

func (h *hostOptions) declare() []component.Option {
	login, trust := h.login, h.trust
	methods := []string{link.PublicKey, link.Password, link.KeyboardInteractive}
	options := []component.Option{
		component.Secret(&login.Password, "password", "The account's password. Write it as `RAW({{key}})`, which needs no escaping."),
		component.Text(&login.PasswordFile, "passwordFile", "",
			"A file that holds the password. It is read at each login, so a new password needs no restart."),
		component.Text(&login.PrivateKeyFile, "privateKeyFile", "",
			"A private key in OpenSSH or PEM form, read at each login. With a password too, the server may ask for either or both."),
		component.Secret(&login.Passphrase, "privateKeyPassphrase", "Opens an encrypted `privateKeyFile`."),
		component.Text(&login.CertificateFile, "certificateFile", "",
			"An OpenSSH user certificate for `privateKeyFile` or a key of the agent. It is read at each login, so a renewed one needs no restart."),
		component.Bool(&h.useAgent, "useAgent", "false", "Log in with the keys of the SSH agent that the variable `SSH_AUTH_SOCK` names."),
		component.Text(&login.AgentSocket, "agentSocket", "", "Log in with the keys of the SSH agent at this Unix socket."),
		component.Text(&login.AgentKey, "agentKey", "", "The `SHA256:` fingerprint of the one key of the agent to offer. By default all are."),
		choices(&login.Methods, "preferredAuthentications", "The login methods to try, in order. The password is sent by only one of them.", methods, nil),

		component.Parsed(&trust.Pins, "hostKey", "list", "",
			"The server's key, as a `SHA256:` fingerprint or a public key line. Give several, with commas, to rotate keys.", link.ParsePins),
		component.Text(&trust.KnownHostsFile, "knownHostsFile", "",
			"A file of host keys and authorities in OpenSSH's form. With neither this nor `hostKey`, those given to `sftp.New` hold, or else `~/.ssh/known_hosts`."),
		component.Choice(&h.strictHostKeys, "strictHostKeyChecking", "yes",
			"`no` accepts any host key, with a warning. Another machine can then pose as the server and take the password.", "yes", "no"),
	}
	if h.Role == link.Jump {
		for i, option := range options {
			options[i].Name, options[i].Help = h.Option(option.Name), "As `"+option.Name+"`, for `jumpHost`."
		}
	}
	return options
}

// trustedByDefault are the component's host keys.
type trustedByDefault struct {
	hostKeys       []string
	knownHostsFile string
}

func (h *hostOptions) complete(uri component.URI, fallback trustedByDefault) error {
	return errors.Join(h.completeLogin(uri), h.completeTrust(uri, fallback))
}

func (h *hostOptions) completeLogin(uri component.URI) error {
	var wrong mistakes
	login, name := h.login, h.Option
	_, speaksOfAgent := uri.Parameter(name("useAgent"))
	wrong.refuse(speaksOfAgent && !h.useAgent && login.AgentSocket != "", "%s=false contradicts %s", name("useAgent"), name("agentSocket"))
	if h.useAgent && login.AgentSocket == "" {
		login.AgentSocket = os.Getenv("SSH_AUTH_SOCK")
		wrong.refuse(login.AgentSocket == "", "%s=true needs the variable SSH_AUTH_SOCK, or %s", name("useAgent"), name("agentSocket"))
	}
	hasAgent := h.useAgent || login.AgentSocket != ""
	hasKey := hasAgent || login.PrivateKeyFile != ""

	wrong.refuse(login.Password != "" && login.PasswordFile != "", "there is both a %s and a %s", name("password"), name("passwordFile"))
	wrong.refuse(login.Password == "" && login.PasswordFile == "" && !hasKey,
		"there is nothing to log in with: set %s, %s, %s or %s", name("password"), name("passwordFile"), name("privateKeyFile"), name("useAgent"))
	wrong.refuse(login.Passphrase != "" && login.PrivateKeyFile == "", "%s needs %s", name("privateKeyPassphrase"), name("privateKeyFile"))
	wrong.refuse(login.CertificateFile != "" && !hasKey, "%s needs %s or %s", name("certificateFile"), name("privateKeyFile"), name("useAgent"))
	wrong.refuse(login.AgentKey != "" && !hasAgent, "%s needs %s or %s", name("agentKey"), name("useAgent"), name("agentSocket"))
	return errors.Join(append(wrong, login.Check())...)
}

// completeTrust falls back on the component's host keys, and checks the whole.
func (h *hostOptions) completeTrust(uri component.URI, fallback trustedByDefault) error {
	_, hasPins := uri.Parameter(h.Option("hostKey"))
	namesKeys := hasPins || h.trust.KnownHostsFile != ""
	if h.strictHostKeys == "no" {
		if namesKeys {
			return fmt.Errorf("%s=no would ignore %s and %s: remove one or the other",
				h.Option("strictHostKeyChecking"), h.Option("hostKey"), h.Option("knownHostsFile"))
		}
		h.trust.AnyKey = true
		return nil
	}
	var pinsErr error
	if !namesKeys {
		h.trust.KnownHostsFile = fallback.knownHostsFile
		if len(fallback.hostKeys) > 0 {
			if h.trust.Pins, pinsErr = link.ParsePins(strings.Join(fallback.hostKeys, ",")); pinsErr != nil {
				pinsErr = fmt.Errorf("sftp.WithHostKey: %w", pinsErr)
			}
		}
	}
	return errors.Join(pinsErr, h.trust.Check())
}
