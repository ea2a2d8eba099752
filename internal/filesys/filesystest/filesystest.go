// Package filesystest checks a file system against the contract of package filesys.
package filesystest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/caravan/caravan/internal/filesys"
)

// Run runs the whole suite. For each case, fresh returns the file system and
// an empty directory in it that can be written.
func Run(t *testing.T, fresh func(t *testing.T) (fsys filesys.FS, dir string)) {
	for _, c := range slices.Concat(readingCases, writingCases, movingCases) {
		t.Run(c.name, func(t *testing.T) {
			fsys, dir := fresh(t)
			c.run(&fixture{T: t, ctx: t.Context(), fs: fsys, dir: dir})
		})
	}
}

type testCase struct {
	name string
	run  func(f *fixture)
}

// A fixture is one case's directory. Its methods take names inside it.
type fixture struct {
	*testing.T
	ctx context.Context
	fs  filesys.FS
	dir string
}

func (f *fixture) path(name string) string { return path.Join(f.dir, name) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) mkdir(name string) {
	f.Helper()
	f.must(f.fs.MkdirAll(f.ctx, f.path(name)))
}

func (f *fixture) tryWrite(name string, mode filesys.Mode, content string) error {
	file, err := f.fs.Create(f.ctx, f.path(name), mode)
	if err != nil {
		return err
	}
	return filesys.Fill(file, strings.NewReader(content))
}

func (f *fixture) write(name, content string) {
	f.Helper()
	f.must(f.tryWrite(name, filesys.Exclusive, content))
}

func (f *fixture) tryRead(name string, expectedSize int64) (string, error) {
	r, err := f.fs.Open(f.ctx, f.path(name), expectedSize)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(r)
	return string(content), errors.Join(err, r.Close())
}

func (f *fixture) wantContent(name, want string) {
	f.Helper()
	got, err := f.tryRead(name, -1)
	f.must(err)
	if got != want {
		f.Errorf("%s holds %d bytes, %.40q; want %d bytes, %.40q", name, len(got), got, len(want), want)
	}
}

func (f *fixture) list(dir string) []filesys.Entry {
	f.Helper()
	entries, err := f.fs.List(f.ctx, f.path(dir))
	f.must(err)
	slices.SortFunc(entries, func(a, b filesys.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

func (f *fixture) wantNames(dir string, want ...string) {
	f.Helper()
	var got []string
	for _, entry := range f.list(dir) {
		got = append(got, entry.Name)
	}
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		f.Errorf("%s lists %q, want %q", dir, got, want)
	}
}

// wantError checks that err has the cause, no other of the contract's, and names the file.
func (f *fixture) wantError(call string, err, cause error, name string) {
	f.Helper()
	for _, known := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission} {
		if errors.Is(err, known) != errors.Is(cause, known) {
			f.Errorf("%s: got %v, want an error that is %q and nothing else", call, err, cause)
			return
		}
	}
	if !strings.Contains(err.Error(), name) {
		f.Errorf("%s: the error %q does not name %s", call, err, name)
	}
}
