package sftp

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/internal/stop"
)

// These tests cross real sockets, which synctest cannot wait on, so timeouts are short but real.

// longIdle is longer than a connection is trusted without a sign of life.
const longIdle = 600 * time.Millisecond

// muteServer says greeting to one client, and then nothing.
func muteServer(t *testing.T, greeting string) string {
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { check(t, port.Close()) })
	go func() {
		if client, err := port.Accept(); err == nil {
			_, _ = io.WriteString(client, greeting)
			_, _ = io.Copy(io.Discard, client)
			_ = client.Close()
		}
	}()
	return "sftp://ops:pw@" + port.Addr().String() + "?strictHostKeyChecking=no"
}

func TestOneDeadlineCoversEveryStageOfConnecting(t *testing.T) {
	t.Parallel()
	login, session := newTrap(sftptest.Login), newTrap(sftptest.Session)
	defer login.open()
	defer session.open()
	var stages sync.WaitGroup
	errs := map[string]*error{}
	for stage, uri := range map[string]string{
		"waiting for the SSH greeting": muteServer(t, ""),
		"exchanging keys":              muteServer(t, "SSH-2.0-mute\r\n"),
		"logging in":                   newBank(t, sftptest.Config{Before: login.hold}).uri(""),
		"starting SFTP":                newBank(t, sftptest.Config{Before: session.hold}).uri(""),
	} {
		files, err := filesOf(t, uri+"&connectTimeout=2s&maximumReconnectAttempts=0"), new(error)
		errs[stage] = err
		stages.Go(func() { *err = ping(t, files) })
	}
	stages.Wait()
	for stage, err := range errs {
		wantError(t, *err, ErrConnection, "while "+stage, "connectTimeout")
	}
}

func TestConnectingIsTriedAsOftenAsAsked(t *testing.T) {
	b := newBank(t, sftptest.Config{})
	files := filesOf(t, b.uri("&maximumReconnectAttempts=2&reconnectDelay=1"))
	b.proxy.SetDown(true)
	wantError(t, ping(t, files), ErrConnection, b.proxy.Addr())
	wantCount(t, "attempts", b.proxy.Connections(), 3)
	b.proxy.SetDown(false)
	check(t, ping(t, files))
}

func TestStoppingEndsTheWaitToReconnect(t *testing.T) {
	b := newBank(t, sftptest.Config{})
	b.proxy.SetDown(true)
	stopping := make(chan struct{})
	close(stopping)
	_, err := filesOf(t, b.uri("&reconnectDelay=1h")).Stat(stop.WithSignal(t.Context(), stopping), ".")
	wantError(t, err, stop.ErrStopping)
}

func TestOneWhoGivesUpConnectingDoesNotFailTheOthers(t *testing.T) {
	login := newTrap(sftptest.Login)
	defer login.open()
	b := newBank(t, sftptest.Config{Before: login.hold})
	files := filesOf(t, b.uri(""))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-login.sprung; cancel() }()
	_, err := files.Stat(ctx, ".")
	wantError(t, err, caravan.ErrInterrupted)

	login.open()
	check(t, ping(t, files))
	wantCount(t, "connections", b.Connections(), 1)
}

// calls returns, for each request, a call that makes it. They need a file named "a".
func calls(files filesys.FS) map[sftptest.Op]func(context.Context) error {
	download := func(ctx context.Context) error {
		r, err := files.Open(ctx, "a", 1)
		if err == nil {
			_, err = io.ReadAll(r)
			_ = r.Close()
		}
		return err
	}
	upload := func(ctx context.Context) error {
		file, err := files.Create(ctx, "new", filesys.Truncate)
		if err != nil {
			return err
		}
		return filesys.Fill(file, strings.NewReader(noise(4<<20)))
	}
	return map[sftptest.Op]func(context.Context) error{
		sftptest.ListMore:    func(ctx context.Context) error { _, err := files.List(ctx, "."); return err },
		sftptest.Stat:        func(ctx context.Context) error { _, err := files.Stat(ctx, "a"); return err },
		sftptest.Open:        download,
		sftptest.Read:        download,
		sftptest.Create:      upload,
		sftptest.Write:       upload,
		sftptest.Close:       upload,
		sftptest.Rename:      func(ctx context.Context) error { return files.Rename(ctx, "a", "b") },
		sftptest.PosixRename: func(ctx context.Context) error { return files.Replace(ctx, "a", "b") },
		sftptest.Remove:      func(ctx context.Context) error { return files.Remove(ctx, "a") },
		sftptest.Mkdir:       func(ctx context.Context) error { return files.MkdirAll(ctx, "sub") },
	}
}

// forEachHang runs a case for each request, on a server that does not answer it until the trap opens.
func forEachHang(t *testing.T, options string, run func(*testing.T, *bank, *trap, filesys.FS)) {
	t.Parallel()
	var cases sync.WaitGroup
	defer cases.Wait()
	for op := range calls(nil) {
		cases.Go(func() {
			t.Run(string(op), func(t *testing.T) {
				hang := newTrap(op)
				defer hang.open()
				b := newBank(t, sftptest.Config{Before: hang.hold})
				b.put(t, "a", "x")
				run(t, b, hang, filesOf(t, b.uri(options)))
			})
		})
	}
}

func TestAStalledCallFailsAndTheNextReconnects(t *testing.T) {
	// The server answers keepalives all the while, which must not count as progress.
	forEachHang(t, "&soTimeout=1s&serverAliveInterval=100", func(t *testing.T, _ *bank, hang *trap, files filesys.FS) {
		err := calls(files)[hang.op](t.Context())
		wantError(t, err, ErrConnection, "soTimeout")
		hang.open()
		check(t, ping(t, files))
	})
}

func TestCancellingEndsAnyCallAndSparesTheConnection(t *testing.T) {
	forEachHang(t, "&soTimeout=1h&maxOpenFiles=1", func(t *testing.T, b *bank, hang *trap, files filesys.FS) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-hang.sprung; cancel() }()
		err := calls(files)[hang.op](ctx)
		wantError(t, err, caravan.ErrInterrupted)
		wantError(t, err, context.Canceled)

		hang.open()
		b.put(t, "other", "content")
		if content, err := read(t, files, "other", 7); content != "content" { // it needs the one handle back
			t.Errorf("got %q, %v", content, err)
		}
		wantCount(t, "logins", b.Logins(), 1)
	})
}

func TestClosingTheComponentEndsACallForGood(t *testing.T) {
	for _, op := range []sftptest.Op{sftptest.Login, sftptest.Stat} {
		hang := newTrap(op)
		defer hang.open()
		b, c := newBank(t, sftptest.Config{Before: hang.hold}), newComponent(t)
		files := folderOf(t, c, b.uri("&reconnectDelay=1")).FS
		go func() { <-hang.sprung; _ = c.Close() }()
		wantError(t, ping(t, files), ErrConnection, "closed on our side")
		wantCount(t, "connections", b.Connections(), 1)
	}
}

func TestASlowTransferMayOutlastTheTimeout(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{MaxRead: 1, Before: func(sftptest.Request) error {
		time.Sleep(50 * time.Millisecond)
		return nil
	}})
	want := noise(30)
	b.put(t, "a", want)
	if got, err := read(t, filesOf(t, b.uri("&soTimeout=1s")), "a", len(want)); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAConnectionThatDiedIdleIsReplacedUnnoticed(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]func(*sftptest.Proxy){
		"closed":    func(p *sftptest.Proxy) { p.Cut() },
		"forgotten": (*sftptest.Proxy).Forget,
		"swallowed": (*sftptest.Proxy).Stall,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBank(t, sftptest.Config{})
			b.put(t, "a", "first")
			files := filesOf(t, b.uri("&soTimeout=1s"))
			check(t, ping(t, files))

			kill(b.proxy)
			check(t, ping(t, files))

			kill(b.proxy)
			time.Sleep(longIdle)
			check(t, files.Rename(t.Context(), "a", "b"))
			check(t, write(t, files, "c", "second"))
			if diff := cmp.Diff(map[string]string{"b": "first", "c": "second"}, contents(t, b.dir)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestKeepalivesKeepAGoodConnectionAndEndADeadOne(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{})
	files := filesOf(t, b.uri("&soTimeout=1s&serverAliveInterval=50"))
	file := must(files.Create(t.Context(), "a", filesys.Append))
	time.Sleep(1500 * time.Millisecond)
	_, err := io.WriteString(file, "x")
	check(t, errors.Join(err, file.Sync()))

	b.proxy.Stall()
	time.Sleep(2 * time.Second)
	b.proxy.Cut() // too late to be the cause
	wantError(t, file.Close(), ErrConnection, "soTimeout")
}
