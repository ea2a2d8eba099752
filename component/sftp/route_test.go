package sftp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

func newEngine(t *testing.T, options ...route.Option) *route.Engine {
	st := memory.New()
	t.Cleanup(func() { check(t, st.Close()) })
	defaults := []route.Option{route.WithComponents(newComponent(t), direct.New()), route.WithLogger(slog.New(slog.DiscardHandler))}
	return route.NewEngine(st, append(defaults, options...)...)
}

func send(t *testing.T, engine *route.Engine, uri, body string) error {
	return engine.Send(t.Context(), uri, body, route.WithHeader("CamelFileName", "a.txt"))
}

var markPattern = regexp.MustCompile(`-[0-9a-v]{12}\.`)

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name, content := range contents(t, dir) {
		if !strings.HasSuffix(name, ".reason") {
			got[markPattern.ReplaceAllString(name, "-MARK.")] += content
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the files differ (-want +got):\n%.2000s", diff)
	}
}

func TestEveryReadLockDeliversEachFileOnceFromRealServers(t *testing.T) {
	t.Parallel()
	for name, account := range realServers {
		t.Run(name, func(t *testing.T) { testReadLocks(t, account) })
	}
}

func testReadLocks(t *testing.T, account func(testing.TB) services.SFTP) {
	t.Parallel()
	for _, lock := range []string{"none", "changed", "markerFile", "rename", "idempotent", "idempotent-changed", "idempotent-rename"} {
		t.Run(lock, func(t *testing.T) {
			t.Parallel()
			server, large := account(t), noise(300_000)
			for name, content := range map[string]string{"bad": "bad", "empty": "", "large": large} {
				server.Stage(t, "in/"+name, []byte(content))
			}
			options := "&move=.done&moveFailed=.error&readLock=" + lock
			if lock != "none" {
				options += "&readLockCheckInterval=20"
			}
			engine, seen := newEngine(t), 0
			engine.Add(route.From(server.URI("in") + options).
				Process(caravan.Handle(func(_ context.Context, body string) error {
					if seen++; body == "bad" {
						return errors.New("unreadable")
					}
					return nil
				})).
				To(server.URI("out")))

			_, err := engine.RunOnce(t.Context())
			wantError(t, err, nil, "unreadable")
			want := map[string]string{"in/.error/bad": "bad", "in/.done/empty": "", "in/.done/large": large, "out/empty": "", "out/large": large}
			wantFiles(t, server.LocalDir, want)

			server.Stage(t, "in/empty", nil)
			_, err = engine.RunOnce(t.Context())
			check(t, err)
			if strings.HasPrefix(lock, "idempotent") {
				wantCount(t, "deliveries, with a repeat dropped", seen, 3)
			} else {
				wantCount(t, "deliveries, with a repeat", seen, 4)
			}
		})
	}
}

func TestEveryFileExistPolicyHasOneResultOnAllServers(t *testing.T) {
	t.Parallel()
	servers := map[string]func(*testing.T) (uri, dir string){}
	for name, account := range realServers {
		servers[name] = func(t *testing.T) (string, string) {
			server := account(t)
			return server.URI(""), server.LocalDir
		}
	}
	for name, config := range map[string]sftptest.Config{"Overwriting": {RenameOverwrites: true}, "NoExtensions": {NoExtensions: true}} {
		servers[name] = func(t *testing.T) (string, string) {
			b := newBank(t, config)
			return b.uri(""), b.dir
		}
	}
	for policy, want := range map[string]struct {
		fails bool
		files map[string]string
	}{
		"FailIfDifferent":       {true, map[string]string{"a.txt": "old"}},
		"Fail":                  {true, map[string]string{"a.txt": "old"}},
		"Ignore":                {false, map[string]string{"a.txt": "old"}},
		"Override":              {false, map[string]string{"a.txt": "new"}},
		"TryRename":             {false, map[string]string{"a.txt": "new"}},
		"KeepBoth":              {false, map[string]string{"a.txt": "old", "a-MARK.txt": "new"}},
		"Append":                {false, map[string]string{"a.txt": "oldnew"}},
		"Move&moveExisting=old": {false, map[string]string{"a.txt": "new", "old/a.txt": "old"}},

		"FailIfDifferent&writeDirectly=true": {true, map[string]string{"a.txt": "old"}},
		"Ignore&writeDirectly=true":          {false, map[string]string{"a.txt": "old"}},
		"Override&writeDirectly=true":        {false, map[string]string{"a.txt": "new"}},
		"KeepBoth&writeDirectly=true":        {false, map[string]string{"a.txt": "old", "a-MARK.txt": "new"}},
	} {
		for name, start := range servers {
			t.Run(policy+"/"+name, func(t *testing.T) {
				t.Parallel()
				uri, dir := start(t)
				engine := newEngine(t)
				check(t, send(t, engine, uri+"&fileExist="+policy, "old"))
				if err := send(t, engine, uri+"&fileExist="+policy, "new"); want.fails {
					wantError(t, err, nil, "fileExist")
				} else {
					check(t, err)
				}
				wantFiles(t, dir, want.files)
			})
		}
	}
}

func TestAConnectionDroppedDuringTheStepsDoesNotRepeatThem(t *testing.T) {
	t.Parallel()
	server := services.OpenSSH(t)
	server.Stage(t, "a.txt", []byte("content"))
	proxy := newProxy(t, server.Addr(), 0)
	engine, calls := newEngine(t), 0
	engine.Add(route.From(through(proxy, server) + "&readLock=none&move=.done").
		Process(func(context.Context, *caravan.Exchange) error {
			calls++
			proxy.Forget()
			time.Sleep(longIdle)
			return nil
		}).
		To(through(proxy, server) + "&fileName=out/b.txt"))
	_, err := engine.RunOnce(t.Context())
	check(t, err)
	wantCount(t, "calls", calls, 1)
	wantCount(t, "connections", proxy.Connections(), 2)
	wantFiles(t, server.LocalDir, map[string]string{".done/a.txt": "content", "out/b.txt": "content"})
}

func TestAFileWhoseRenameWentUnansweredIsNotSentTwice(t *testing.T) {
	var self later
	renames := &tally{op: sftptest.Rename}
	b := newBank(t, sftptest.Config{After: func(request sftptest.Request) {
		if renames.matches(request) {
			_ = os.Remove(filepath.Join(self.Load().dir, request.Target)) // the bank collects it at once
			self.Load().Cut()
		}
	}})
	self.Store(b)
	engine := newEngine(t)
	engine.Add(
		route.OnException(errorhandler.Is(ErrConnection)).RedeliveryPolicy(errorhandler.RedeliveryPolicy{MaximumRedeliveries: 2, RedeliveryDelay: time.Millisecond}),
		route.From("direct:pay").To(b.uri("")),
	)
	check(t, send(t, engine, "direct:pay", "payment"))
	wantCount(t, "files that the bank got", renames.count(), 1)
	wantFiles(t, b.dir, map[string]string{})
}

func TestAHeaderCannotPlaceAFileOutsideTheDirectory(t *testing.T) {
	b := newBank(t, sftptest.Config{})
	uri := strings.Replace(b.uri(""), "?", "/out?", 1)
	err := newEngine(t).Send(t.Context(), uri, "x", route.WithHeader("CamelFileName", "../escaped"))
	wantError(t, err, nil)
	wantFiles(t, b.dir, map[string]string{})
}

func TestEachKindOfFailureReachesTheCallerWithNoSecret(t *testing.T) {
	const secret = "expired-one"
	b, down := newBank(t, sftptest.Config{}), newBank(t, sftptest.Config{})
	down.proxy.SetDown(true)
	for kind, uri := range map[error]string{
		ErrConnection:     down.loggingIn("&maximumReconnectAttempts=0&password=" + secret),
		ErrLoginRefused:   b.loggingIn("&password=" + secret),
		ErrHostKeyRefused: b.bare("hostKey=" + down.HostKey() + "&password=" + secret),
	} {
		var log bytes.Buffer
		engine := newEngine(t, route.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		engine.Add(route.From(uri).Log("a file"))
		_, pollErr := engine.RunOnce(t.Context())
		sendErr := send(t, engine, uri, "x")
		wantError(t, pollErr, kind)
		wantError(t, sendErr, kind)
		if output := fmt.Sprint(pollErr, sendErr, log.String(), engine.Health()); strings.Contains(output, secret) {
			t.Errorf("the secret is in %s", output)
		}
	}
}

func TestAllMistakesOfAnEndpointAreReportedTogether(t *testing.T) {
	engine := newEngine(t)
	engine.Add(route.From("sftp://bank:0/in?moveFaild=x&hostKey=x&noop=true&delete=true").To("sftp://ops:pw@bank?fileExist=Move"))
	wantError(t, engine.Check(), nil, "port", "moveFailed", "hostKey", "no user", "nothing to log in with", "noop", "moveExisting")
}

func TestAServerThatRefusesStatTakesRenamesOnlyWithOverride(t *testing.T) {
	b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		if request.Op == sftptest.Stat {
			return os.ErrPermission
		}
		return nil
	}})
	engine := newEngine(t)
	wantError(t, send(t, engine, b.uri(""), "payment"), os.ErrPermission, "fileExist=Override")
	check(t, send(t, engine, b.uri("&fileExist=Override"), "payment"))
	if got := contents(t, b.dir)["a.txt"]; got != "payment" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAPasswordThatBreaksTheURIIsNotShown(t *testing.T) {
	for _, password := range []string{"p@hunter2/hunter2", "hunter2/hunter2", "hunter2?hunter2", "hunter2%"} {
		engine := newEngine(t)
		engine.Add(route.From("sftp://ops:" + password + "@bank/in").Log("a file"))
		if err := engine.Check(); err == nil || !strings.Contains(err.Error(), "RAW") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", password, err)
		}
	}
}
