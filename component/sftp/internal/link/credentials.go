package link

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// maxSecretFile is far above the 13 KiB of the largest RSA key.
const maxSecretFile = 1 << 20

// Credentials say how to log in. The files are read again at each login.
type Credentials struct {
	Role
	Password        string
	PasswordFile    string
	PrivateKeyFile  string
	Passphrase      string
	CertificateFile string
	AgentSocket     string // no agent is asked without it
	AgentKey        string // a fingerprint; all of the agent's keys without it
	Methods         List   // in order of preference
}

// Check reports the files that cannot be used.
func (c Credentials) Check() error {
	_, err := c.load()
	return err
}

// secrets are credentials as they stand at one login.
type secrets struct {
	password    string
	keys        []ssh.Signer
	certificate *ssh.Certificate
}

func (c Credentials) load() (secrets, error) {
	s := secrets{password: c.Password}
	var passwordErr, keyErr, certificateErr error
	if c.PasswordFile != "" {
		var text []byte
		text, passwordErr = readSecret(c.Option("passwordFile"), c.PasswordFile)
		s.password = strings.TrimRight(string(text), "\r\n")
		if passwordErr == nil && s.password == "" {
			passwordErr = fmt.Errorf("option %s: the file is empty", c.Option("passwordFile"))
		}
	}
	if c.PrivateKeyFile != "" {
		var key ssh.Signer
		key, keyErr = c.loadKey()
		s.keys = append(s.keys, key)
	}
	if c.CertificateFile != "" {
		s.certificate, certificateErr = c.loadCertificate()
	}
	return s, errors.Join(passwordErr, keyErr, certificateErr)
}

// complete adds what must wait for the moment of the login: the agent's keys, and
// a certificate that is valid now. The keys can sign until leaveAgent is called.
func (c Credentials) complete(ctx context.Context, s *secrets) (leaveAgent func(), err error) {
	leaveAgent = func() {}
	if c.AgentSocket != "" {
		var keys []ssh.Signer
		if keys, leaveAgent, err = c.agentKeys(ctx); err != nil {
			return nil, err
		}
		s.keys = append(s.keys, keys...)
	}
	if s.certificate != nil {
		if err := s.certify(); err != nil {
			leaveAgent()
			return nil, fmt.Errorf("option %s: %s %w", c.Option("certificateFile"), c.CertificateFile, err)
		}
	}
	return leaveAgent, nil
}

// certify leaves only the certificate to log in with. One that has expired is
// not offered, as a refusal would count towards locking the account.
func (s *secrets) certify() error {
	if end := s.certificate.ValidBefore; end <= math.MaxInt64 && int64(end) <= time.Now().Unix() {
		return fmt.Errorf("expired at %s", time.Unix(int64(end), 0).UTC().Format(time.RFC3339))
	}
	certified := s.certificate.Key.Marshal()
	i := slices.IndexFunc(s.keys, func(key ssh.Signer) bool { return bytes.Equal(key.PublicKey().Marshal(), certified) })
	if i < 0 {
		return fmt.Errorf("is for the key %s, which the endpoint does not have", ssh.FingerprintSHA256(s.certificate.Key))
	}
	key, err := ssh.NewCertSigner(s.certificate, s.keys[i])
	s.keys = []ssh.Signer{key}
	return err
}

func (c Credentials) loadCertificate() (*ssh.Certificate, error) {
	option := c.Option("certificateFile")
	text, err := readSecret(option, c.CertificateFile)
	if err != nil {
		return nil, err
	}
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	if certificate, ok := key.(*ssh.Certificate); ok && certificate.CertType == ssh.UserCert {
		return certificate, nil
	}
	return nil, fmt.Errorf("option %s: %s is not an OpenSSH user certificate, such as id_ed25519-cert.pub", option, c.CertificateFile)
}

func (c Credentials) loadKey() (ssh.Signer, error) {
	text, err := readSecret(c.Option("privateKeyFile"), c.PrivateKeyFile)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(text)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		if c.Passphrase == "" {
			return nil, fmt.Errorf("option %s: %s is encrypted: set %s", c.Option("privateKeyFile"), c.PrivateKeyFile, c.Option("privateKeyPassphrase"))
		}
		if key, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(c.Passphrase)); err != nil {
			return nil, fmt.Errorf("option %s: it does not open %s: %w", c.Option("privateKeyPassphrase"), c.PrivateKeyFile, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("option %s: %s is not a private key in OpenSSH or PEM form: %w", c.Option("privateKeyFile"), c.PrivateKeyFile, err)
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
	for _, key := range s.keys {
		public = append(public, key.PublicKey().Marshal()...)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %x", s.password, public))
}
