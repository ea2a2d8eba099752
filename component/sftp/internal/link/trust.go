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
		return fmt.Errorf("option knownHostsFile: %w", err)
	}
	return nil
}

// trustedKeys are the keys of one server, as they stand at one connect.
type trustedKeys struct {
	address      string
	fingerprints []string
	types        []string
	hasUntyped   bool     // some are known only by fingerprint
	sources      []string // each key and where it comes from, for errors
	file         string
	inFile       ssh.HostKeyCallback
}

func (t Trust) load(address string) (*trustedKeys, error) {
	keys := &trustedKeys{address: address, file: t.KnownHostsFile}
	for _, pin := range t.Pins.Words() {
		if keyType, fingerprint, isTyped := strings.Cut(pin, " "); isTyped {
			keys.add(keyType, fingerprint, "hostKey")
		} else {
			keys.add("", pin, "hostKey")
		}
	}
	isDefault := t == Trust{}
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
	if refusal, ok := errors.AsType[*knownhosts.KeyError](k.inFile(k.address, &net.TCPAddr{}, nobody)); ok {
		for _, known := range refusal.Want {
			k.add(known.Key.Type(), ssh.FingerprintSHA256(known.Key), fmt.Sprintf("%s:%d", known.Filename, known.Line))
		}
	}
	return nil
}

// keyTypeOf returns the type of the keys that sign with algorithm.
func keyTypeOf(algorithm string) string {
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		return ssh.KeyAlgoRSA
	}
	return algorithm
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
	fingerprint := ssh.FingerprintSHA256(key)
	if k.inFile != nil {
		if revoked, ok := errors.AsType[*knownhosts.RevokedError](k.inFile(k.address, &net.TCPAddr{}, key)); ok {
			return failure(ErrHostKeyRefused, "%s shows %s, which is revoked at %s:%d", k.address, fingerprint, k.file, revoked.Revoked.Line)
		}
	}
	if !slices.Contains(k.fingerprints, fingerprint) {
		return errUntrusted
	}
	return nil
}

// refusal explains why none of the keys that the server has shown will do.
func (k *trustedKeys) refusal(shown []ssh.PublicKey) error {
	var described []string
	for _, key := range shown {
		described = append(described, key.Type()+" "+ssh.FingerprintSHA256(key))
	}
	problem := "is not known"
	if len(k.sources) > 0 {
		problem = "is not the trusted " + strings.Join(k.sources, " or ") + ": the key has changed, or another machine is answering"
	} else if k.file != "" {
		problem = "is not in " + k.file
	}
	return failure(ErrHostKeyRefused, "%s shows %s, which %s. Once the server's owner has confirmed the key, pin it with hostKey=%s",
		k.address, strings.Join(described, " and "), problem, ssh.FingerprintSHA256(shown[0]))
}
