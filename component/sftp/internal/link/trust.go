package link

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Trust says which host keys are the server's. With neither pins nor a file,
// they are those in ~/.ssh/known_hosts.
type Trust struct {
	Role
	Pins           List // from ParsePins
	KnownHostsFile string
	AnyKey         bool
}

// ParsePins reads host keys with commas between them, each a SHA256 fingerprint
// or a public key line. A pin is then a fingerprint, after its key's type and a
// space where that is known.
func ParsePins(text string) (List, error) {
	var pins []string
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		if encoded, isFingerprint := strings.CutPrefix(word, "SHA256:"); isFingerprint {
			digest, err := base64.RawStdEncoding.DecodeString(strings.TrimSuffix(encoded, "="))
			if err != nil || len(digest) != sha256.Size {
				return "", errors.New("a fingerprint is SHA256: and 43 characters of base64, as ssh-keygen -l prints it")
			}
			pins = append(pins, "SHA256:"+base64.RawStdEncoding.EncodeToString(digest))
			continue
		}
		key, _, prefixes, rest, err := ssh.ParseAuthorizedKey([]byte(word))
		if err != nil || len(prefixes) > 0 && strings.HasPrefix(prefixes[0], "@") || len(rest) > 0 {
			return "", errors.New(`a host key is a fingerprint, "SHA256:...", or a public key line, "ssh-ed25519 AAAA..."; put commas between several`)
		}
		pins = append(pins, key.Type()+" "+ssh.FingerprintSHA256(key))
	}
	return ListOf(pins...), nil
}

// Check reports a named known_hosts file that cannot be used.
func (t Trust) Check() error {
	if t.KnownHostsFile == "" {
		return nil
	}
	if _, err := knownhosts.New(t.KnownHostsFile); err != nil {
		return fmt.Errorf("option %s: %w", t.Option("knownHostsFile"), err)
	}
	return nil
}

// trustedKeys are the keys of one server, as they stand at one connect.
type trustedKeys struct {
	pinOption    string
	address      string
	fingerprints []string
	types        []string
	hasUntyped   bool     // some are known only by fingerprint
	sources      []string // each key and where it comes from, for errors
	authorities  []string // likewise, those who may certify the server's key
	file         string
	inFile       ssh.HostKeyCallback
}

func (t Trust) load(address string) (*trustedKeys, error) {
	keys := &trustedKeys{pinOption: t.Option("hostKey"), address: address, file: t.KnownHostsFile}
	for _, pin := range t.Pins.Words() {
		if keyType, fingerprint, isTyped := strings.Cut(pin, " "); isTyped {
			keys.add(keyType, fingerprint, keys.pinOption)
		} else {
			keys.add("", pin, keys.pinOption)
		}
	}
	isDefault := t == Trust{Role: t.Role}
	if home, err := os.UserHomeDir(); err == nil && isDefault {
		keys.file = filepath.Join(home, ".ssh", "known_hosts")
	}
	if keys.file == "" {
		return keys, nil
	}
	if err := keys.readFile(); err != nil && (!isDefault || !errors.Is(err, fs.ErrNotExist)) {
		return nil, failure(ErrHostKeyRefused, "the known hosts cannot be read: %v", err)
	}
	return keys, nil
}

func (k *trustedKeys) add(keyType, fingerprint, source string) {
	k.types, k.fingerprints = append(k.types, keyType), append(k.fingerprints, fingerprint)
	k.hasUntyped = k.hasUntyped || keyType == ""
	k.sources = append(k.sources, fmt.Sprintf("%s (%s)", fingerprint, source))
}

func (k *trustedKeys) readFile() (err error) {
	if k.inFile, err = knownhosts.New(k.file); err != nil {
		return err
	}
	// The library tells which keys it holds for a host only when it refuses one.
	nobody, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return err
	}
	refusal, ok := errors.AsType[*knownhosts.KeyError](k.inFile(k.address, &net.TCPAddr{}, nobody))
	if !ok {
		return nil
	}
	// Nor does it tell which of those are authorities.
	text, err := os.ReadFile(k.file)
	lines := strings.Split(string(text), "\n")
	for _, known := range refusal.Want {
		fingerprint, source := ssh.FingerprintSHA256(known.Key), fmt.Sprintf("%s:%d", known.Filename, known.Line)
		if known.Line > len(lines) || strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority") {
			k.authorities = append(k.authorities, fmt.Sprintf("%s (%s)", fingerprint, source))
		} else {
			k.add(known.Key.Type(), fingerprint, source)
		}
	}
	return err
}

// certified ends the name of the certificate for a key type or an algorithm.
const certified = "-cert-v01@openssh.com"

// keyTypeOf returns the type of the keys that sign with algorithm.
func keyTypeOf(algorithm string) string {
	return strings.NewReplacer(ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSA).Replace(algorithm)
}

// algorithms returns those to ask for: first certificates, if an authority is
// trusted, and then the types of the keys that are.
func (k *trustedKeys) algorithms(accepted []string) []string {
	var certificates []string
	if len(k.authorities) > 0 {
		for _, algorithm := range accepted {
			certificates = append(certificates, algorithm+certified)
		}
	}
	return append(certificates, preferring(accepted, k.types...)...)
}

// mayHoldAnotherThan says whether it is worth asking for the server's next key.
func (k *trustedKeys) mayHoldAnotherThan(shown ssh.PublicKey) bool {
	_, isCertificate := shown.(*ssh.Certificate)
	return k.hasUntyped || isCertificate && len(k.fingerprints) > 0
}

// plainKey returns the key itself, or the one that a certificate is for.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

// preferring puts first the algorithms of the given key types. A server shows
// only one of its keys: the first that the client asks for.
func preferring(algorithms []string, keyTypes ...string) []string {
	var first, rest []string
	for _, algorithm := range algorithms {
		if slices.Contains(keyTypes, keyTypeOf(algorithm)) {
			first = append(first, algorithm)
		} else {
			rest = append(rest, algorithm)
		}
	}
	return append(first, rest...)
}

var errUntrusted = errors.New("the host key is not trusted")

// verify returns errUntrusted for a key that is merely not among the trusted.
func (k *trustedKeys) verify(key ssh.PublicKey) error {
	fingerprint := ssh.FingerprintSHA256(plainKey(key))
	if k.inFile != nil {
		if revoked, ok := errors.AsType[*knownhosts.RevokedError](k.inFile(k.address, &net.TCPAddr{}, plainKey(key))); ok {
			return failure(ErrHostKeyRefused, "%s shows %s, which is revoked at %s:%d", k.address, fingerprint, k.file, revoked.Revoked.Line)
		}
	}
	if certificate, ok := key.(*ssh.Certificate); ok && k.checkCertificate(certificate) == nil {
		return nil
	}
	if !slices.Contains(k.fingerprints, fingerprint) {
		return errUntrusted
	}
	return nil
}

func (k *trustedKeys) checkCertificate(certificate *ssh.Certificate) error {
	switch {
	case len(k.authorities) == 0:
		return errors.New("no authority is trusted")
	case certificate.Signature.Format == ssh.KeyAlgoRSA:
		return errors.New("it is signed with SHA-1")
	}
	return k.inFile(k.address, &net.TCPAddr{}, certificate)
}

// refusal explains why none of the keys that the server has shown will do.
func (k *trustedKeys) refusal(shown []ssh.PublicKey) error {
	var described []string
	for _, key := range shown {
		text := plainKey(key).Type() + " " + ssh.FingerprintSHA256(plainKey(key))
		if certificate, ok := key.(*ssh.Certificate); ok {
			text += fmt.Sprintf(" with a certificate from %s (%v)", ssh.FingerprintSHA256(certificate.SignatureKey), k.checkCertificate(certificate))
		}
		described = append(described, text)
	}
	problem := "is not known"
	switch {
	case len(k.sources) > 0:
		problem = "is not the trusted " + strings.Join(k.sources, " or ") + ": the key has changed, or another machine is answering"
	case len(k.authorities) > 0:
		problem = "has no valid certificate from the authority " + strings.Join(k.authorities, " or ")
	case k.file != "":
		problem = "is not in " + k.file
	}
	return failure(ErrHostKeyRefused, "%s shows %s, which %s. Once the server's owner has confirmed the key, pin it with %s=%s",
		k.address, strings.Join(described, " and "), problem, k.pinOption, ssh.FingerprintSHA256(plainKey(shown[0])))
}
