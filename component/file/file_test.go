package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/mock"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func write(tb testing.TB, name, content string) {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(name), 0o777))
	must(tb, os.WriteFile(name, []byte(content), 0o666))
}

func newEngine(st *state.State, definitions ...route.Definition) (*route.Engine, *mock.Endpoint) {
	mocks := mock.New()
	e := route.NewEngine(st, route.WithComponents(file.New(), mocks), route.WithLogger(slog.New(slog.DiscardHandler)))
	e.Add(definitions...)
	return e, mocks.Endpoint("result")
}

// runOnce runs a route in a process of its own, as far as the state can tell.
func runOnce(tb testing.TB, r *route.Route) (route.Counts, *mock.Endpoint, error) {
	tb.Helper()
	st, err := sqlite.Open("state/caravan.db")
	must(tb, err)
	e, result := newEngine(st, r.RouteID("r"))
	report, err := e.RunOnce(tb.Context())
	must(tb, st.Close())
	return report["r"], result, err
}

func inEmptyDirectory(tb testing.TB) {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	must(tb, os.Mkdir("state", 0o777))
}

func wantFiles(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "state/") {
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

func TestFilesAreCopiedArchivedAndQuarantined(t *testing.T) {
	for _, lock := range []string{"changed", "markerFile", "rename", "idempotent-changed"} {
		t.Run(lock, func(t *testing.T) {
			inEmptyDirectory(t)
			write(t, "in/good.txt", "good")
			write(t, "in/sub/bad.txt", "bad")
			counts, _, err := runOnce(t, route.From("file:in?recursive=true&moveFailed=error&readLockCheckInterval=30&readLock="+lock).
				Process(caravan.Handle(func(_ context.Context, body string) error {
					return map[string]error{"bad": errors.New("refused")}[body]
				})).
				To("file:out"))
			if err == nil || counts.Completed != 1 || counts.Failed != 1 || counts.Faults != 0 {
				t.Errorf("RunOnce: %v, %v", counts, err)
			}
			wantFiles(t, "in/.camel/good.txt", "in/sub/error/bad.txt", "in/sub/error/bad.txt.reason", "out/good.txt")
		})
	}
}

func TestFileLeftInPlaceIsRememberedAcrossRestarts(t *testing.T) {
	inEmptyDirectory(t)
	write(t, "in/a/x.csv", "x")
	for _, want := range []int{1, 0} {
		_, result, err := runOnce(t, route.From("file:in?noop=true&recursive=true&readLock=none").To("mock:result"))
		must(t, err)
		if len(result.Received()) != want {
			t.Fatalf("%d messages, want %d", len(result.Received()), want)
		}
		for _, ex := range result.Received() {
			got := fmt.Sprintln(ex.Header(caravan.HeaderFileParent), ex.Header(caravan.HeaderFilePath), ex.Header(caravan.HeaderFileAbsolute))
			if got != "in/a in/a/x.csv false\n" {
				t.Errorf("the path headers are %s", got)
			}
		}
	}
}

func TestAllMistakesOfAnEndpointComeTogether(t *testing.T) {
	e, _ := newEngine(memory.New(), route.From("file:${x}?moveFaild=e&noop=true&delete=true").To("file:?fileExists=Fail"))
	err := e.Check()
	for _, mention := range []string{"cannot hold ${..}", `"moveFailed"`, "choose one", "directory is missing", `"fileExist"`} {
		if !strings.Contains(fmt.Sprint(err), mention) {
			t.Errorf("%s is missing from: %v", mention, err)
		}
	}
}

func large() string { return strings.Repeat("0123456789abcde\n", 3<<16) + "end" }

func TestKeptBodyOutlivesItsFile(t *testing.T) {
	for _, options := range []string{"move=done", "delete=true", "preMove=work"} {
		t.Run(options, func(t *testing.T) {
			inEmptyDirectory(t)
			write(t, "in/large", large())
			write(t, "in/small", "small")
			var open io.ReadCloser
			_, result, err := runOnce(t, route.From("file:in?readLock=none&"+options).
				Process(func(_ context.Context, ex *caravan.Exchange) (err error) {
					if open == nil {
						open, err = caravan.Open(ex.Body())
					}
					return err
				}).
				To("mock:result"))
			must(t, err)
			write(t, "in/large", "the next file")

			bodies, err := mock.Bodies[string](result)
			must(t, err)
			rest, err := io.ReadAll(open)
			must(t, err)
			if !slices.Equal(append(bodies, string(rest)), []string{large(), "small", large()}) {
				t.Error("the bodies differ from the files")
			}
		})
	}
}

func TestLargeFileChangedUnderItsReaderGivesNoChangedByte(t *testing.T) {
	changed := large()[:2<<20] + "X" + large()[2<<20+1:]
	for name, content := range map[string]string{"edited": changed, "cut short": large()[:2<<20]} {
		t.Run(name, func(t *testing.T) {
			inEmptyDirectory(t)
			write(t, "in/a", large())
			old := time.Now().Add(-time.Hour)
			must(t, os.Chtimes("in/a", old, old))

			var reads []string
			var firstErr error
			_, _, err := runOnce(t, route.From("file:in?readLock=none&delete=true").Process(func(_ context.Context, ex *caravan.Exchange) error {
				first := reads == nil
				if first {
					if err := errors.Join(os.WriteFile("in/a", []byte(content), 0o666), os.Chtimes("in/a", old, old)); err != nil {
						return err
					}
				}
				read, err := caravan.BodyAs[io.Reader](ex)
				if err != nil {
					return err
				}
				data, err := io.ReadAll(read)
				if reads = append(reads, string(data)); first {
					firstErr = err // swallowed, as a clause that handles it would
				}
				return nil
			}))
			must(t, err)
			if !strings.Contains(fmt.Sprint(firstErr), "has changed") || !slices.Equal(reads, []string{large()[:2<<20], content}) {
				t.Errorf("%d reads, the first ending with: %v", len(reads), firstErr)
			}
		})
	}
}

func TestFileInANewOrRemadeSubdirectoryDoesNotWaitForTheNextPoll(t *testing.T) {
	inEmptyDirectory(t)
	write(t, "in/first", "")
	e, result := newEngine(memory.New(), route.From("file:in?delay=1h&recursive=true&noop=true&readLockCheckInterval=10").To("mock:result"))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	ended := make(chan error)
	go func() { ended <- e.Run(ctx) }()

	must(t, result.Await(ctx, 1))
	write(t, "in/a/b/second", "")
	must(t, result.Await(ctx, 2))
	write(t, "in/a/b/third", "")
	must(t, result.Await(ctx, 3))

	must(t, os.Rename("in/a", "gone"))
	write(t, "ready/b/fourth", "")
	must(t, os.Rename("ready", "in/a"))
	must(t, result.Await(ctx, 4))
	write(t, "in/a/b/fifth", "")
	must(t, result.Await(ctx, 5))
	stop()
	must(t, <-ended)
}

func writeSmallFiles(b *testing.B, count int) {
	b.Helper()
	inEmptyDirectory(b)
	for i := range count {
		write(b, fmt.Sprintf("in/%06d.txt", i), fmt.Sprintf("%01024d", i))
	}
	time.Sleep(50 * time.Millisecond) // or the last files are too new to be known by their time
}

// BenchmarkSmallFiles archives 10,000 files of 1 KiB, with SQLite state.
func BenchmarkSmallFiles(b *testing.B) {
	const count = 10_000
	for name, steps := range map[string]func(*route.Route) *route.Route{
		"read": func(r *route.Route) *route.Route {
			return r.Process(caravan.Handle(func(context.Context, []byte) error { return nil }))
		},
		"copy": func(r *route.Route) *route.Route { return r.To("file:out") },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				writeSmallFiles(b, count)
				b.StartTimer()
				if counts, _, err := runOnce(b, steps(route.From("file:in?readLock=none"))); err != nil || counts.Completed != count {
					b.Fatal(counts, err)
				}
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "files/s")
		})
	}
}

// BenchmarkHandledFiles starts on a folder of 10,000 files that were left in place.
func BenchmarkHandledFiles(b *testing.B) {
	writeSmallFiles(b, 10_000)
	leave := func() route.Counts {
		counts, _, err := runOnce(b, route.From("file:in?readLock=none&noop=true").Stop())
		must(b, err)
		return counts
	}
	leave()
	for b.Loop() {
		if counts := leave(); counts != (route.Counts{}) {
			b.Fatal(counts)
		}
	}
}
