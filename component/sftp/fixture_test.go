package sftp

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // most tests wait rather than compute; the command line overrides it
	goleak.VerifyTestMain(m)
}

const (
	testUser     = "ops"
	testPassword = "open-sesame"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err is of the kind, if one is given, and says all the words.
func wantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want an error of the kind %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not say %q: %v", word, err)
		}
	}
}

func wantCount(t testing.TB, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

// A bank is an in-process server behind a proxy.
type bank struct {
	*sftptest.Server
	proxy *sftptest.Proxy
	dir   string
}

func newBank(t testing.TB, config sftptest.Config) *bank {
	t.Helper()
	if config.User == "" {
		config.User, config.Password = testUser, testPassword
	}
	b := &bank{dir: t.TempDir()}
	b.Server = must(sftptest.Start(b.dir, config))
	t.Cleanup(func() { check(t, b.Close()) })
	b.proxy = newProxy(t, b.Addr(), 0)
	return b
}

func newProxy(t testing.TB, target string, roundTrip time.Duration) *sftptest.Proxy {
	proxy := must(sftptest.StartProxy(target, roundTrip))
	t.Cleanup(func() { check(t, proxy.Close()) })
	return proxy
}

// bare returns the bank's URI with only the given options.
func (b *bank) bare(options string) string {
	return "sftp://" + testUser + "@" + b.proxy.Addr() + "?" + options
}

// uri returns a URI that works, plus options, each after a "&".
func (b *bank) uri(options string) string {
	return b.bare("password=" + testPassword + "&hostKey=" + b.HostKey() + options)
}

func (b *bank) put(t testing.TB, name, content string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o666))
}

// through returns the URI of the test's directory on OpenSSH, by way of a proxy.
func through(proxy *sftptest.Proxy, server services.SFTP) string {
	return strings.Replace(server.URI(""), server.Addr(), proxy.Addr(), 1)
}

// contents returns the files under dir by their relative names.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(must(fs.ReadFile(os.DirFS(dir), name)))
		}
		return err
	}))
	return files
}

func newComponent(t testing.TB, options ...Option) *Component {
	c := New(options...)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func endpointOf(uri string) *component.Endpoint {
	return &component.Endpoint{URI: must(component.ParseURI(uri, nil)), Logger: slog.New(slog.DiscardHandler)}
}

func folderOf(t testing.TB, c *Component, uri string) filesys.Folder {
	t.Helper()
	folder, err := c.folder(endpointOf(uri), nil)
	check(t, err)
	return folder
}

// filesOf returns the file system behind uri, on a connection of its own.
func filesOf(t testing.TB, uri string, options ...Option) filesys.FS {
	t.Helper()
	return folderOf(t, newComponent(t, options...), uri).FS
}

// ping makes one call, which connects if need be.
func ping(t testing.TB, files filesys.FS) error {
	_, err := files.Stat(t.Context(), ".")
	return err
}

func read(t testing.TB, files filesys.FS, name string, expectedSize int) (string, error) {
	r, err := files.Open(t.Context(), name, int64(expectedSize))
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

func write(t testing.TB, files filesys.FS, name, content string) error {
	file, err := files.Create(t.Context(), name, filesys.Exclusive)
	if err != nil {
		return err
	}
	return filesys.Fill(file, strings.NewReader(content))
}

// noise returns bytes in which a gap, a repeat or a swap shows.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func newEd25519() crypto.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func newECDSA() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)) }

func signer(key crypto.Signer) ssh.Signer { return must(ssh.NewSignerFromKey(key)) }

func fingerprint(key ssh.Signer) string { return ssh.FingerprintSHA256(key.PublicKey()) }

func keyLine(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

// tempFile returns the name of a new file.
func tempFile(t testing.TB, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(name, []byte(content), 0o600)) //nolint:gosec // the folder is the test's own
	return name
}

func keyFile(t testing.TB, key crypto.Signer, passphrase string) string {
	if passphrase == "" {
		return tempFile(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))))
	}
	return tempFile(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))))))
}

// A trap holds requests of one kind until it is opened. Defer open, or the server cannot close.
type trap struct {
	op      sftptest.Op
	sprung  chan struct{}
	spring  func()
	release chan struct{}
	open    func()
}

func newTrap(op sftptest.Op) *trap {
	t := &trap{op: op, sprung: make(chan struct{}), release: make(chan struct{})}
	t.spring, t.open = sync.OnceFunc(func() { close(t.sprung) }), sync.OnceFunc(func() { close(t.release) })
	return t
}

func (t *trap) hold(request sftptest.Request) error {
	if request.Op == t.op {
		t.spring()
		<-t.release
	}
	return nil
}

// A tally counts requests of one kind.
type tally struct {
	op sftptest.Op
	n  atomic.Int64
}

// matches counts a request if it is of the kind.
func (t *tally) matches(request sftptest.Request) bool {
	if request.Op == t.op {
		t.n.Add(1)
	}
	return request.Op == t.op
}

func (t *tally) count() int { return int(t.n.Load()) }

// later lets a server's hook reach the bank that it is part of.
type later struct{ atomic.Pointer[bank] }
