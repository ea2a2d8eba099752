package link

import (
	"errors"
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
	case name == PublicKey && len(l.keys) > 0:
		return ssh.PublicKeys(l.keys...)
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
