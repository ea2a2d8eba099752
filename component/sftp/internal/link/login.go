package link

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// The login methods.
const (
	PublicKey           = "publickey"
	Password            = "password"
	KeyboardInteractive = "keyboard-interactive"
)

// maxSecretFile is far above the 13 KiB of the largest RSA key.
const maxSecretFile = 1 << 20

// Credentials say how to log in. The files are read again at each login.
type Credentials struct {
	Password       string
	PasswordFile   string
	PrivateKeyFile string
	Passphrase     string
	Methods        List // in order of preference
}

// Check reports the files that cannot be used.
func (c Credentials) Check() error {
	_, err := c.load()
	return err
}

// secrets are credentials as they stand at one login.
type secrets struct {
	password string
	key      ssh.Signer
}

func (c Credentials) load() (secrets, error) {
	s := secrets{password: c.Password}
	var passwordErr, keyErr error
	if c.PasswordFile != "" {
		var text []byte
		text, passwordErr = readSecret("passwordFile", c.PasswordFile)
		s.password = strings.TrimRight(string(text), "\r\n")
		if passwordErr == nil && s.password == "" {
			passwordErr = errors.New("option passwordFile: the file is empty")
		}
	}
	if c.PrivateKeyFile != "" {
		s.key, keyErr = c.loadKey()
	}
	return s, errors.Join(passwordErr, keyErr)
}

func (c Credentials) loadKey() (ssh.Signer, error) {
	text, err := readSecret("privateKeyFile", c.PrivateKeyFile)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(text)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		if c.Passphrase == "" {
			return nil, fmt.Errorf("option privateKeyFile: %s is encrypted: set privateKeyPassphrase", c.PrivateKeyFile)
		}
		if key, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(c.Passphrase)); err != nil {
			return nil, fmt.Errorf("option privateKeyPassphrase: it does not open %s: %w", c.PrivateKeyFile, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("option privateKeyFile: %s is not a private key in OpenSSH or PEM form: %w", c.PrivateKeyFile, err)
	}
	return key, nil
}

// readSecret does not name a file that it cannot open: the secret itself may
// have been given in place of its file.
func readSecret(option, name string) ([]byte, error) {
	var text []byte
	file, err := os.Open(name)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, maxSecretFile+1))
		_ = file.Close()
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("option %s: the file cannot be read: %s", option, pathErr.Err.Error())
	}
	if len(text) > maxSecretFile {
		return nil, fmt.Errorf("option %s: the file is larger than 1 MiB", option)
	}
	return text, err
}

type secretsID [sha256.Size]byte

func (s secrets) id() secretsID {
	var public []byte
	if s.key != nil {
		public = s.key.PublicKey().Marshal()
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %x", s.password, public))
}

// A login picks the methods of one connection. It sends the password at most
// once, as a server counts each wrong one towards locking the account.
type login struct {
	secrets
	preferred []string

	tried, allowed []string
	sentPassword   bool
	askedForMore   bool
	exhausted      bool // the server still refuses, and no method is left
}

func (l *login) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	l.allowed = state.AllowedMethods
	for _, name := range l.preferred {
		if method := l.method(name); method != nil && slices.Contains(l.allowed, name) && !slices.Contains(l.tried, name) {
			l.tried = append(l.tried, name)
			return method, nil
		}
	}
	l.exhausted = true
	return nil, nil
}

func (l *login) method(name string) ssh.AuthMethod {
	hasPassword := l.password != "" && !l.sentPassword
	switch {
	case name == PublicKey && l.key != nil:
		return ssh.PublicKeys(l.key)
	case name == Password && hasPassword:
		return ssh.PasswordCallback(func() (string, error) {
			l.sentPassword = true
			return l.password, nil
		})
	case name == KeyboardInteractive && hasPassword:
		return ssh.KeyboardInteractive(l.answer)
	}
	return nil
}

// answer gives the password to one hidden prompt. Any other asks for something
// else, such as a new password or a one-time code.
func (l *login) answer(_, _ string, prompts []string, echoed []bool) ([]string, error) {
	if len(prompts) == 0 {
		return nil, nil
	}
	if len(prompts) > 1 || echoed[0] || l.sentPassword {
		l.askedForMore = true
		return nil, errors.New("the server asks for more than the password")
	}
	l.sentPassword = true
	return []string{l.password}, nil
}

func (l *login) refusal(account Account) error {
	allowed := strings.Join(l.allowed, ", ")
	if len(l.tried) == 0 {
		return failure(ErrLoginRefused, "%s takes only %s, and the endpoint is set up for none of those", account, allowed)
	}
	detail := "the server takes " + allowed
	if l.askedForMore {
		detail = "the server asks for more than the password, which may have expired"
	}
	return failure(ErrLoginRefused, "%s was tried with %s; %s", account, strings.Join(l.tried, ", "), detail)
}
