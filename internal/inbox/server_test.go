package inbox_test

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

// A bank is an SFTP server with the folder "in", and what a route has taken from it.
type bank struct {
	t          *testing.T
	server     *sftptest.Server
	root, work string
	state      *state.State
	refuse     func(body string) bool

	mu       sync.Mutex
	taken    []string
	lengths  []any
	requests map[sftptest.Op]int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBank(t *testing.T, config sftptest.Config) *bank {
	t.Helper()
	b := &bank{t: t, root: t.TempDir(), work: t.TempDir(), state: memory.New(), requests: map[sftptest.Op]int{}}
	before := config.Before
	config.User, config.Password = "ops", "secret"
	config.Before = func(r sftptest.Request) error {
		b.mu.Lock()
		b.requests[r.Op]++
		b.mu.Unlock()
		if before == nil {
			return nil
		}
		return before(r)
	}
	must(t, os.Mkdir(filepath.Join(b.root, "in"), 0o777))
	var err error
	b.server, err = sftptest.Start(b.root, config)
	must(t, err)
	t.Cleanup(func() {
		must(t, b.server.Close())
		must(t, b.state.Close())
	})
	return b
}

func (b *bank) put(namesAndContents ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(namesAndContents, 2) {
		must(b.t, os.WriteFile(filepath.Join(b.root, "in", pair[0]), []byte(pair[1]), 0o666))
	}
}

func (b *bank) engine(options string) *route.Engine {
	e := route.NewEngine(b.state, route.WithComponents(sftp.New(sftp.WithHostKey(b.server.HostKey()))),
		route.WithProperties(map[string]string{"work": b.work}), route.WithLogger(slog.New(slog.DiscardHandler)))
	e.Add(route.From("sftp://ops:secret@" + b.server.Addr() + "/in?readLock=none&" + options).RouteID("r").
		Process(func(_ context.Context, ex *caravan.Exchange) error {
			body, err := caravan.BodyAs[string](ex)
			if err != nil || b.refuse != nil && b.refuse(body) {
				return fmt.Errorf("%w (%v)", errStaged, err) //nolint:errorlint // it may be nil
			}
			b.taken, b.lengths = append(b.taken, body), append(b.lengths, ex.Header(caravan.HeaderFileLength))
			return nil
		}))
	return e
}

// run makes a single run with a new engine. It must fail if there are mentions.
func (b *bank) run(options string, mentions ...string) route.Counts {
	b.t.Helper()
	report, err := b.engine(options).RunOnce(b.t.Context())
	if len(mentions) == 0 {
		must(b.t, err)
	}
	for _, mention := range mentions {
		if !strings.Contains(fmt.Sprint(err), mention) {
			b.t.Errorf("RunOnce: %v; want a mention of %q", err, mention)
		}
	}
	return report["r"]
}

func (b *bank) want(what string, got, want any) {
	b.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		b.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (b *bank) wantTaken(bodies ...string) {
	b.t.Helper()
	b.want("messages", b.taken, bodies)
}

func (b *bank) count(op sftptest.Op) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests[op]
}

// filesIn returns the contents of the files below the only directory in dir.
func (b *bank) filesIn(dir string) map[string]string {
	b.t.Helper()
	files := map[string]string{}
	must(b.t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		_, name, _ = strings.Cut(name, "/")
		files[name] = string(content)
		return err
	}))
	return files
}

func TestOnAServerAVanishedAndARefusedFileHoldUpNoOthers(t *testing.T) {
	var b *bank
	b = newBank(t, sftptest.Config{Before: func(r sftptest.Request) error {
		switch r {
		case sftptest.Request{Op: sftptest.Open, Path: "/in/gone"}:
			return os.Remove(filepath.Join(b.root, r.Path))
		case sftptest.Request{Op: sftptest.Open, Path: "/in/denied"}:
			return fs.ErrPermission
		}
		return nil
	}})
	b.put("a", "a", "denied", "denied", "e", "e", "gone", "gone", "z", "z")
	b.want("counts", b.run("", "denied: ", "permission denied"), route.Counts{Completed: 3, Faults: 1})
	b.wantTaken("a", "e", "z")
}

func TestOnAServerAListingThatFailsNeverReadsAsNoFiles(t *testing.T) {
	for name, fault := range map[string]func(b *bank, r sftptest.Request) error{
		"denied":   func(*bank, sftptest.Request) error { return fs.ErrPermission },
		"misspelt": func(*bank, sftptest.Request) error { return fs.ErrNotExist },
		"cut halfway": func(b *bank, r sftptest.Request) error {
			if r.Offset > 0 {
				b.server.Cut()
				return errStaged
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			var b *bank
			var mended atomic.Bool
			b = newBank(t, sftptest.Config{Before: func(r sftptest.Request) error {
				if mended.Load() || r.Op != sftptest.List && r.Op != sftptest.ListMore {
					return nil
				}
				return fault(b, r)
			}})
			for i := range 120 {
				b.put(fmt.Sprint(i), "x")
			}
			b.want("counts", b.run("delete=true", "list sftp://"), route.Counts{Faults: 1})
			mended.Store(true)
			b.want("counts", b.run("delete=true"), route.Counts{Completed: 120})
		})
	}
}

func TestOnAServerOnlyARefusedMoveIsRepeatedAndBothDaysCopiesSurvive(t *testing.T) {
	var mended atomic.Bool
	b := newBank(t, sftptest.Config{Before: func(r sftptest.Request) error {
		if r.Op == sftptest.Rename && !mended.Load() {
			return fs.ErrPermission
		}
		return nil
	}})
	b.put("daily", "monday")
	for range 3 {
		b.run("move=done", "daily: move")
	}
	mended.Store(true)
	b.run("move=done")
	b.put("daily", "sunday")
	b.run("move=done")
	b.wantTaken("monday", "sunday")
	b.want("archived", len(b.filesIn(filepath.Join(b.root, "in"))), 2)
}

func TestOnAServerStrictOrderMakesLaterFilesWait(t *testing.T) {
	b := newBank(t, sftptest.Config{})
	b.put("f3", "f3", "f1", "f1", "f2", "f2")
	b.refuse = func(body string) bool { return body == "f2" }
	b.run("strictOrder=true", "f2 holds the line")
	b.refuse = nil
	b.run("strictOrder=true")
	b.wantTaken("f1", "f2", "f3")
}

var lies = map[string]func(*sftptest.Listed){
	"zero":     sftptest.Mainframe,
	"too low":  func(file *sftptest.Listed) { file.Size /= 2 },
	"too high": func(file *sftptest.Listed) { file.Size += 4096 },
}

func TestWrongListedSizeIsAnErrorThatNamesTheOptionWhichReadsToTheEnd(t *testing.T) {
	for name, lie := range lies {
		t.Run(name, func(t *testing.T) {
			b := newBank(t, sftptest.Config{Lie: lie})
			large := strings.Repeat("x", 3<<20)
			b.put("a", "small", "b", large)
			b.want("counts", b.run("", "a: the file is listed with", "checkSize=false"), route.Counts{Faults: 2})
			b.want("counts", b.run("checkSize=false&emptyFile=fail"), route.Counts{Completed: 2})
			b.want("lengths", b.lengths, []any{int64(5), int64(len(large))})
			b.want("archived", b.filesIn(b.root), map[string]string{".camel/a": "small", ".camel/b": large})
			b.wantTaken("small", large)
		})
	}
}

func TestListingThatAStatKeepsContradictingIsAnErrorThatNamesTheOption(t *testing.T) {
	var listing atomic.Bool
	b := newBank(t, sftptest.Config{
		Before: func(r sftptest.Request) error {
			listing.Store(r.Op == sftptest.List)
			return nil
		},
		Lie: func(file *sftptest.Listed) {
			if listing.Load() {
				sftptest.Mainframe(file)
			}
		},
	})
	b.put("a", "a")
	b.run("", "a stat keeps giving 1", "checkSize=false")
	b.run("checkSize=false")
	b.wantTaken("a")
}

func TestWhereAListingTellsNothingAChangeIsFoundByContent(t *testing.T) {
	for _, options := range []string{"noop=true", "delete=true"} {
		b := newBank(t, sftptest.Config{Lie: sftptest.Mainframe})
		b.put("daily", "one")
		b.refuse = func(body string) bool {
			if body == "one" {
				b.put("daily", "two") // while the first is in the route
			}
			return false
		}
		for range 3 {
			b.run("checkSize=false&" + options)
		}
		b.put("daily", "three")
		b.run("checkSize=false&" + options)
		b.wantTaken("one", "two", "three")
	}
}
