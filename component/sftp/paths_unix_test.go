//go:build unix

package sftp

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
)

func TestPathsReachTheServerAsWritten(t *testing.T) {
	t.Parallel()
	for dir, want := range map[string]string{"/C:/drop": "/C:/drop/a [1] *.txt", "out bound": "/home/out bound/a [1] *.txt"} {
		var target atomic.Value
		b := newBank(t, sftptest.Config{Home: "/home", Before: func(request sftptest.Request) error {
			if request.Op == sftptest.Rename {
				target.Store(request.Target)
			}
			return nil
		}})
		check(t, os.Mkdir(filepath.Join(b.dir, "home"), 0o777))
		check(t, newEngine(t).Send(t.Context(), strings.Replace(b.uri(""), "?", "/"+dir+"?", 1), "x", route.WithHeader("CamelFileName", "a [1] *.txt")))
		if got := target.Load(); got != want {
			t.Errorf("the server was given %q, want %q", got, want)
		}
	}
}

func TestARemoteNameThatClimbsOnWindowsIsNotWritten(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{})
	b.put(t, `a\..\..\escaped`, "x")
	engine, out := pickUp(t, b.uri(""))
	wantError(t, runOnce(t, engine), nil, "backslash")
	wantFiles(t, out, map[string]string{})
}
