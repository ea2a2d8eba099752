package sftp

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/caravan/caravan/internal/sftptest"
)

func (b *bank) knownLine(key ssh.Signer) string {
	return knownhosts.Line([]string{b.proxy.Addr()}, key.PublicKey()) + "\n"
}

func (b *bank) trusting(options string) string { return b.bare("password=" + testPassword + options) }

// setHome returns the name of the user's known_hosts file, which does not exist yet.
func setHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	check(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	return filepath.Join(home, ".ssh", "known_hosts")
}

func TestAnUnknownKeyIsRefusedUntilTheUsersFileHasIt(t *testing.T) {
	knownHosts, key := setHome(t), signer(newEd25519())
	b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{key}})
	files := filesOf(t, b.trusting(""))

	err := ping(t, files)
	wantError(t, err, ErrHostKeyRefused, "hostKey="+b.HostKey(), knownHosts)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrConnection) {
		t.Errorf("it passes for another kind of error: %v", err)
	}
	wantCount(t, "passwords sent", b.Passwords(), 0)
	wantCount(t, "connections", b.Connections(), 1)

	check(t, os.WriteFile(knownHosts, []byte(b.knownLine(key)), 0o600))
	check(t, ping(t, files))
}

func TestAnyOneOfAServersKeysIsEnough(t *testing.T) {
	keys := []ssh.Signer{signer(newEd25519()), signer(newECDSA()), signer(must(rsa.GenerateKey(rand.Reader, 2048)))}
	for _, key := range keys {
		b := newBank(t, sftptest.Config{HostKeys: keys})
		check(t, ping(t, filesOf(t, b.trusting("&knownHostsFile="+tempFile(t, b.knownLine(key))))))
		check(t, ping(t, filesOf(t, b.trusting("&hostKey="+keyLine(key)+" a comment"))))
		wantCount(t, "connections where the type is known", b.Connections(), 2)

		c := newComponent(t)
		files := folderOf(t, c, b.trusting("&hostKey="+fingerprint(key))).FS
		check(t, ping(t, files))
		check(t, c.Close())
		before := b.Connections()
		check(t, ping(t, files))
		wantCount(t, "connections once the type is learnt", b.Connections()-before, 1)
	}
}

func TestAChangedKeyIsRefusedWithBothFingerprints(t *testing.T) {
	old, other := signer(newEd25519()), signer(newECDSA())
	b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{signer(newEd25519()), other}})
	for _, options := range []string{
		"&hostKey=" + fingerprint(old),
		"&hostKey=" + keyLine(old),
		"&knownHostsFile=" + tempFile(t, b.knownLine(old)),
	} {
		wantError(t, ping(t, filesOf(t, b.trusting(options))), ErrHostKeyRefused, "changed", fingerprint(old), b.HostKey())
	}
	wantCount(t, "passwords sent", b.Passwords(), 0)
}

func TestOldAndNewKeysAreTrustedTogether(t *testing.T) {
	old, next := signer(newECDSA()), signer(newEd25519())
	for _, key := range []ssh.Signer{old, next} {
		b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{key}})
		check(t, ping(t, filesOf(t, b.trusting("&hostKey="+keyLine(old)+","+fingerprint(next)))))
		check(t, ping(t, filesOf(t, b.trusting("&knownHostsFile="+tempFile(t, b.knownLine(old)+b.knownLine(next))))))
	}
}

func TestARevokedKeyIsRefusedEvenIfPinned(t *testing.T) {
	key := signer(newEd25519())
	b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{key}})
	revoked := tempFile(t, "@revoked * "+keyLine(key)+"\n")
	wantError(t, ping(t, filesOf(t, b.uri("&knownHostsFile="+revoked))), ErrHostKeyRefused, "revoked at "+revoked+":1")
}

func TestTheNearestWordOnHostKeysHoldsAlone(t *testing.T) {
	key, stranger := signer(newEd25519()), signer(newEd25519())
	b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{key}})
	check(t, ping(t, filesOf(t, b.trusting(""), WithHostKey(fingerprint(stranger), b.HostKey()))))
	check(t, ping(t, filesOf(t, b.trusting(""), WithKnownHostsFile(tempFile(t, b.knownLine(key))))))

	check(t, os.WriteFile(setHome(t), []byte(b.knownLine(key)), 0o600))
	wantError(t, ping(t, filesOf(t, b.trusting(""), WithHostKey(fingerprint(stranger)))), ErrHostKeyRefused)
	wantError(t, ping(t, filesOf(t, b.trusting("&hostKey="+fingerprint(stranger)), WithHostKey(b.HostKey()))), ErrHostKeyRefused)

	_, err := New(WithHostKey("nonsense")).folder(endpointOf(b.trusting("")), nil)
	wantError(t, err, nil, "sftp.WithHostKey")
}

func TestSwitchingTheCheckOffWarns(t *testing.T) {
	b := newBank(t, sftptest.Config{})
	var log bytes.Buffer
	endpoint := endpointOf(b.trusting("&strictHostKeyChecking=no"))
	endpoint.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	check(t, ping(t, must(newComponent(t).folder(endpoint, nil)).FS))
	if text := log.String(); !strings.Contains(text, "WARN") || !strings.Contains(text, b.HostKey()) || strings.Contains(text, testPassword) {
		t.Errorf("the log is %s", text)
	}
}

func TestSoundAlgorithmsWorkAndWeakOnesMustBeNamed(t *testing.T) {
	rare := newBank(t, sftptest.Config{Algorithms: ssh.Config{KeyExchanges: []string{ssh.KeyExchangeDHGEXSHA256}}})
	check(t, ping(t, filesOf(t, rare.uri(""))))

	const exchange, cipher = ssh.InsecureKeyExchangeDH1SHA1, ssh.InsecureCipherAES128CBC
	old := newBank(t, sftptest.Config{Algorithms: ssh.Config{KeyExchanges: []string{exchange}, Ciphers: []string{cipher}}})
	wantError(t, ping(t, filesOf(t, old.uri(""))), nil, exchange, ssh.KeyExchangeCurve25519, "option keyExchangeProtocols")
	wantError(t, ping(t, filesOf(t, old.uri("&keyExchangeProtocols="+exchange))), nil, cipher, "we offer "+ssh.CipherAES128GCM, "option ciphers")
	check(t, ping(t, filesOf(t, old.uri("&keyExchangeProtocols="+exchange+"&ciphers="+cipher))))
}
