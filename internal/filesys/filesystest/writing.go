package filesystest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/caravan/caravan/internal/filesys"
)

var writingCases = []testCase{
	{"ExclusiveRefusesAFileThatExists", exclusiveRefuses},
	{"ExclusiveHasOneWinner", exclusiveHasOneWinner},
	{"TruncateMakesOrEmptiesAFile", truncates},
	{"AppendMakesOrExtendsAFile", appends},
	{"WritesOfAnySizeArriveInOrder", writesInOrder},
	{"SyncShowsWhatWasWrittenAndKeepsTheFileOpen", syncShows},
	{"AFileOutlivesItsContext", outlivesContext},
	{"RemoveTakesOnlyTheNamedFile", removes},
	{"MkdirAllMakesParentsAndMayBeRepeatedAtOnce", makesDirectories},
	{"MkdirAllRefusesAFileInTheWay", fileInTheWay},
}

const rivals = 8

// race runs attempt once for each rival, all at once, and returns their errors.
func race(attempt func(rival int) error) []error {
	errs := make([]error, rivals)
	var running sync.WaitGroup
	for i := range errs {
		running.Go(func() { errs[i] = attempt(i) })
	}
	running.Wait()
	return errs
}

// winner checks that all rivals but one failed with cause, and returns that one.
func (f *fixture) winner(errs []error, cause error) int {
	f.Helper()
	winner := slices.Index(errs, nil)
	for i, err := range errs {
		if winner < 0 || i != winner && !errors.Is(err, cause) {
			f.Fatalf("want one success and otherwise %q, got %v", cause, errs)
		}
	}
	return winner
}

func exclusiveRefuses(f *fixture) {
	f.write("taken", "first")
	f.wantError("Create", f.tryWrite("taken", filesys.Exclusive, "second"), fs.ErrExist, "taken")
	f.wantContent("taken", "first")
}

func exclusiveHasOneWinner(f *fixture) {
	errs := race(func(i int) error { return f.tryWrite("lock", filesys.Exclusive, fmt.Sprint(i)) })
	f.wantContent("lock", fmt.Sprint(f.winner(errs, fs.ErrExist)))
}

func truncates(f *fixture) {
	for _, content := range []string{"a long first version", "short", ""} {
		f.must(f.tryWrite("a", filesys.Truncate, content))
		f.wantContent("a", content)
	}
}

func appends(f *fixture) {
	var want strings.Builder
	for _, content := range []string{"one\n", "", "two\n", noise(300 << 10), "three\n"} {
		f.must(f.tryWrite("a", filesys.Append, content))
		want.WriteString(content)
		f.wantContent("a", want.String())
	}
}

func writesInOrder(f *fixture) {
	for _, mode := range []filesys.Mode{filesys.Truncate, filesys.Append} {
		name, content := fmt.Sprint(mode), noise(3<<20)
		file, err := f.fs.Create(f.ctx, f.path(name), mode)
		f.must(err)
		rest := content
		for _, size := range []int{1, 0, 100, 32 << 10, 7, 1 << 20, 32<<10 + 1, len(content)} {
			chunk := []byte(rest[:min(size, len(rest))])
			n, err := file.Write(chunk)
			if err != nil || n != len(chunk) {
				f.Fatalf("Write of %d bytes gives %d, %v", len(chunk), n, err)
			}
			clear(chunk) // a writer must not keep the slice
			rest = rest[n:]
		}
		f.must(file.Close())
		f.wantContent(name, content)
	}
}

func syncShows(f *fixture) {
	file, err := f.fs.Create(f.ctx, f.path("a"), filesys.Append)
	f.must(err)
	for i := range 3 {
		_, err := io.WriteString(file, "line\n")
		f.must(errors.Join(err, file.Sync()))
		f.wantContent("a", strings.Repeat("line\n", i+1))
	}
	f.must(file.Close())
}

func outlivesContext(f *fixture) {
	ctx, cancel := context.WithCancel(f.ctx)
	file, err := f.fs.Create(ctx, f.path("a"), filesys.Append)
	cancel()
	f.must(err)
	f.must(filesys.Fill(file, strings.NewReader("late")))
	f.wantContent("a", "late")
}

func removes(f *fixture) {
	f.write("a", "x")
	f.write("ab", "x")
	f.must(f.fs.Remove(f.ctx, f.path("a")))
	f.must(f.fs.SyncDir(f.ctx, f.dir))
	f.wantNames(".", "ab")
}

func makesDirectories(f *fixture) {
	f.must(errors.Join(race(func(int) error { return f.fs.MkdirAll(f.ctx, f.path("a/b/c")) })...))
	f.write("a/b/c/file", "x")
	f.mkdir("a/b/c")
	f.mkdir(".")
	f.wantNames("a/b/c", "file")
}

func fileInTheWay(f *fixture) {
	f.write("a", "x")
	for _, dir := range []string{"a", "a/b"} {
		if f.fs.MkdirAll(f.ctx, f.path(dir)) == nil {
			f.Errorf("MkdirAll(%s) succeeds although a is a file", dir)
		}
	}
	f.wantContent("a", "x")
}
