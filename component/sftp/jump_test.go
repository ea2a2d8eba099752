package sftp

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
)

const (
	gatePassword = "at-the-gate"
	impatiently  = "&connectTimeout=2s&maximumReconnectAttempts=0"
)

// newGate returns a jump host for the server of a URI.
func newGate(t *testing.T, uri string, before func(sftptest.Request) error) *bank {
	target := must(parseLocation(endpointOf(uri).URI)).address
	return newBank(t, sftptest.Config{User: "guard", Password: gatePassword, ForwardTo: target, Before: before})
}

func (b *bank) asJumpHost(password, hostKey string) string {
	return "&jumpHost=guard@" + b.proxy.Addr() + "&jumpPassword=" + password + "&jumpHostKey=" + hostKey
}

func (b *bank) jump() string { return b.asJumpHost(gatePassword, b.HostKey()) }

// wantTimeouts checks that each file system fails to connect at its stage.
func wantTimeouts(t *testing.T, stages map[string]filesys.FS) {
	var pings sync.WaitGroup
	for stage, files := range stages {
		pings.Go(func() {
			if err := ping(t, files); !errors.Is(err, ErrConnection) || !strings.Contains(err.Error(), stage) || !strings.Contains(err.Error(), "connectTimeout") {
				t.Errorf("got %v, want a timeout %s", err, stage)
			}
		})
	}
	pings.Wait()
}

func TestAJumpHostHasItsOwnHostKeyCheck(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{})
	gate := newGate(t, b.uri(""), nil)
	wantError(t, ping(t, filesOf(t, b.uri(gate.asJumpHost(gatePassword, b.HostKey())))), ErrHostKeyRefused, "jump host", "jumpHostKey="+gate.HostKey())
	wantCount(t, "passwords sent to the jump host", gate.Passwords(), 0)
	wantError(t, ping(t, filesOf(t, b.trusting("&hostKey="+gate.HostKey()+gate.jump()))), ErrHostKeyRefused, " hostKey="+b.HostKey())
	wantCount(t, "passwords sent to the server", b.Passwords(), 0)
	check(t, ping(t, filesOf(t, b.uri(gate.jump()))))
}

func TestARefusalIsHeldOnlyAgainstTheHostThatMadeIt(t *testing.T) {
	t.Parallel()
	b, c := newBank(t, sftptest.Config{}), newComponent(t)
	gate := newGate(t, b.uri(""), nil)
	for range 5 {
		wantError(t, ping(t, folderOf(t, c, b.uri(gate.asJumpHost("wrong", gate.HostKey()))).FS), ErrLoginRefused, "jump host", "guard@")
	}
	wantCount(t, "passwords sent to the jump host", gate.Passwords(), 1)
	check(t, ping(t, folderOf(t, c, b.uri(gate.jump())).FS))

	before := gate.Logins()
	for range 5 {
		wantError(t, ping(t, folderOf(t, c, b.loggingIn("&password=wrong"+gate.jump())).FS), ErrLoginRefused, "ops@")
	}
	wantCount(t, "logins to the jump host for a refused password", gate.Logins()-before, 1)
}

func TestOneDeadlineCoversEveryStageOnBothSidesOfAJumpHost(t *testing.T) {
	t.Parallel()
	login, forward, session := newTrap(sftptest.Login), newTrap(sftptest.Forward), newTrap(sftptest.Session)
	defer login.open()
	defer forward.open()
	defer session.open()
	good, stages := newBank(t, sftptest.Config{}).uri(""), map[string]filesys.FS{}
	for stage, c := range map[string]struct {
		uri    string
		atGate func(sftptest.Request) error
	}{
		"jump host: the password got no answer": {good, login.hold},
		"while asking it to connect to":         {good, forward.hold},
		"while waiting for the SSH greeting":    {uri: muteServer(t, "")},
		"while exchanging keys":                 {uri: muteServer(t, "SSH-2.0-mute\r\n")},
		"while logging in":                      {uri: newBank(t, sftptest.Config{Before: login.hold}).uri("")},
		"while starting SFTP":                   {uri: newBank(t, sftptest.Config{Before: session.hold}).uri("")},
	} {
		stages[stage] = filesOf(t, c.uri+newGate(t, c.uri, c.atGate).jump()+impatiently)
	}
	wantTimeouts(t, stages)
}

func TestAStalledJumpHostFailsTheCallAndTheNextReconnects(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{})
	gate := newGate(t, b.uri(""), nil)
	files := filesOf(t, b.uri(gate.jump()+"&soTimeout=1s"))
	file := must(files.Create(t.Context(), "a", filesys.Exclusive))
	gate.proxy.Stall()
	wantError(t, filesys.Fill(file, strings.NewReader(noise(4<<20))), ErrConnection, "soTimeout")
	check(t, ping(t, files))
}

// A stubborn connection ignores Close, as a tunnel with a silent peer does.
type stubborn struct{ net.Conn }

func (stubborn) Close() error { return nil }

func dialStubbornly(t *testing.T, address string) Option {
	return WithDialer(func(context.Context, string, string) (net.Conn, error) {
		socket, err := net.Dial("tcp", address)
		if err == nil {
			context.AfterFunc(t.Context(), func() { _ = socket.Close() })
		}
		return stubborn{socket}, err
	})
}

func TestTheCallersDialerGetsTheFirstHostUnresolved(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{})
	gate := newGate(t, b.uri(""), nil)
	b.put(t, "a", noise(300_000))
	for uri, want := range map[string]*bank{b.uri(""): b, b.uri(gate.jump()): gate} {
		files := filesOf(t, strings.Replace(uri, want.proxy.Addr(), "localhost:"+strings.Split(want.proxy.Addr(), ":")[1], 1),
			WithDialer(func(_ context.Context, network, address string) (net.Conn, error) {
				if network != "tcp" || address != strings.Replace(want.proxy.Addr(), "127.0.0.1", "localhost", 1) {
					t.Errorf("it was asked for %s %s", network, address)
				}
				socket, err := net.Dial("tcp", want.Addr())
				return struct{ net.Conn }{socket}, err
			}))
		if got, err := read(t, files, "a", 300_000); err != nil || got != noise(300_000) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
	}
	wantCount(t, "connections past the dialer", gate.proxy.Connections(), 0)
}

func TestTheDeadlineAndTheContextHoldWhateverTheCallersDialerIgnores(t *testing.T) {
	t.Parallel()
	deaf := WithDialer(func(context.Context, string, string) (net.Conn, error) {
		<-t.Context().Done()
		return nil, errors.New("too late")
	})
	good, mute := newBank(t, sftptest.Config{}).uri(""), muteServer(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	_, err := filesOf(t, good+"&connectTimeout=1h", WithDialer(func(context.Context, string, string) (net.Conn, error) {
		cancel()
		<-t.Context().Done()
		return nil, errors.New("too late")
	})).Stat(ctx, ".")
	wantError(t, err, caravan.ErrInterrupted)

	wantTimeouts(t, map[string]filesys.FS{
		"while connecting":                   filesOf(t, good+impatiently, deaf),
		"while waiting for the SSH greeting": filesOf(t, mute+impatiently, dialStubbornly(t, must(parseLocation(endpointOf(mute).URI)).address)),
	})
}
