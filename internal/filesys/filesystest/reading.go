package filesystest

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/internal/filesys"
)

var readingCases = []testCase{
	{"ListDescribesFilesAndDirectories", listDescribes},
	{"ListOfALargeDirectoryIsComplete", listIsComplete},
	{"ListOfAFileIsAnError", listOfAFile},
	{"WhatIsMissingIsErrNotExist", missing},
	{"NamesAreTakenLiterally", literalNames},
	{"OpenReadsToTheRealEndWhateverSizeIsExpected", readsToRealEnd},
	{"AReaderMayBeClosedEarly", closedEarly},
	{"ADirectoryNeverReadsAsAnEmptyFile", directoryIsNoFile},
}

// noise returns bytes in which a gap, a repeat or a swap shows.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func listDescribes(f *fixture) {
	f.wantNames(".")
	f.write(".hidden", "")
	f.write("a.txt", "12345")
	f.mkdir("sub")
	f.write("sub/inner.txt", "x")
	f.wantNames(".", ".hidden", "a.txt", "sub")

	sizes := map[string]int64{".hidden": 0, "a.txt": 5}
	for _, listed := range f.list(".") {
		size, isFile := sizes[listed.Name]
		if listed.IsDir == isFile || isFile && listed.Size != size || time.Since(listed.Modified).Abs() > time.Hour {
			f.Errorf("List gives %+v", listed)
		}
		got, err := f.fs.Stat(f.ctx, f.path(listed.Name))
		f.must(err)
		if got.Name != listed.Name || got.IsDir != listed.IsDir || isFile && (got.Size != size || !got.Modified.Equal(listed.Modified)) {
			f.Errorf("Stat gives %+v, and List %+v", got, listed)
		}
	}
}

func listIsComplete(f *fixture) {
	var names []string
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range 1100 { // more than one batch of any system
		name := fmt.Sprintf("file-%04d", i)
		names = append(names, name)
		writers.Go(func() error {
			file, err := f.fs.Create(f.ctx, f.path(name), filesys.Exclusive)
			if err != nil {
				return err
			}
			return file.Close()
		})
	}
	f.must(writers.Wait())
	f.wantNames(".", names...)
}

func listOfAFile(f *fixture) {
	f.write("a", "x")
	if entries, err := f.fs.List(f.ctx, f.path("a")); err == nil {
		f.Errorf("List of a file gives %v and no error", entries)
	}
}

func missing(f *fixture) {
	gone := f.path("gone")
	_, err := f.fs.List(f.ctx, gone)
	f.wantError("List", err, fs.ErrNotExist, "gone")
	_, err = f.fs.Stat(f.ctx, gone)
	f.wantError("Stat", err, fs.ErrNotExist, "gone")
	_, err = f.fs.Open(f.ctx, gone, 10)
	f.wantError("Open", err, fs.ErrNotExist, "gone")
	f.wantError("Remove", f.fs.Remove(f.ctx, gone), fs.ErrNotExist, "gone")
	f.wantError("Rename", f.fs.Rename(f.ctx, gone, f.path("b")), fs.ErrNotExist, "gone")
	f.wantError("Replace", f.fs.Replace(f.ctx, gone, f.path("b")), fs.ErrNotExist, "gone")
	for _, mode := range []filesys.Mode{filesys.Exclusive, filesys.Truncate, filesys.Append} {
		f.wantError(fmt.Sprint("Create in mode ", mode), f.tryWrite("gone/a", mode, "x"), fs.ErrNotExist, "gone")
	}
	f.wantNames(".")
}

func literalNames(f *fixture) {
	names := []string{"a1", "a[1]", "a b (2)", "{a1,b}", "%41", "-rf", "~", "${x}", "日本.csv"}
	f.mkdir("d [0-9]")
	for _, name := range names {
		f.write(name, name)
		f.must(f.fs.Rename(f.ctx, f.path(name), f.path("d [0-9]/"+name)))
	}
	f.wantNames("d [0-9]", names...)
	for _, name := range names[1:] {
		f.wantContent("d [0-9]/"+name, name)
		f.must(f.fs.Remove(f.ctx, f.path("d [0-9]/"+name)))
	}
	f.wantNames("d [0-9]", "a1")
}

func readsToRealEnd(f *fixture) {
	for _, size := range []int{0, 1, 32 << 10, 32<<10 + 1, 1<<20 + 7} {
		name, content := fmt.Sprint(size), noise(size)
		f.write(name, content)
		for _, expected := range []int{int(filesys.ReadOnce), -1, 0, size / 2, size, size + 1, size + 1<<20} {
			got, err := f.tryRead(name, int64(expected))
			if err != nil || got != content {
				f.Errorf("a file of %d bytes, expected to have %d: read %d, equal %t, error %v", size, expected, len(got), got == content, err)
			}
		}
	}
}

func closedEarly(f *fixture) {
	content := noise(2 << 20)
	f.write("a", content)
	r, err := f.fs.Open(f.ctx, f.path("a"), int64(len(content)))
	f.must(err)
	_, err = io.ReadFull(r, make([]byte, 10))
	f.must(err)
	f.must(r.Close())
	f.wantContent("a", content)
}

func directoryIsNoFile(f *fixture) {
	f.mkdir("sub")
	if content, err := f.tryRead("sub", 0); err == nil {
		f.Errorf("a directory reads as %q", content)
	}
}
