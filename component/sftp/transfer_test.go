package sftp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
)

func TestADownloadIsExactWhateverTheSizesAndShortReads(t *testing.T) {
	t.Parallel()
	var banks []*bank
	var links []filesys.FS
	for _, most := range []int{0, 5000, 16 << 10, 32<<10 - 1} {
		b := newBank(t, sftptest.Config{MaxRead: most})
		banks, links = append(banks, b), append(links, filesOf(t, b.uri("")))
	}
	nearAChunk := rapid.Custom(func(r *rapid.T) int {
		return rapid.IntRange(0, 5).Draw(r, "chunks")*32<<10 + rapid.IntRange(-1, 1).Draw(r, "off by")
	})
	sizes, source := rapid.OneOf(nearAChunk, rapid.IntRange(-1, 200_000)), noise(200_000)
	rapid.Check(t, func(r *rapid.T) {
		server := rapid.IntRange(0, len(banks)-1).Draw(r, "server")
		want := source[:max(0, sizes.Draw(r, "size"))]
		banks[server].put(t, "a", want)
		if got, err := read(t, links[server], "a", sizes.Draw(r, "expected")); err != nil || got != want {
			r.Fatalf("read %d bytes of %d: %v", len(got), len(want), err)
		}
	})
}

func TestACutNeverPassesForTheEnd(t *testing.T) {
	var self later
	b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		if request.Op == sftptest.Read && request.Offset >= 512<<10 || request.Op == sftptest.ListMore && request.Offset > 0 {
			self.Load().Cut()
		}
		return nil
	}})
	self.Store(b)
	content := noise(1 << 20)
	b.put(t, "a", content)
	files := filesOf(t, b.uri(""))

	got, err := read(t, files, "a", len(content))
	wantError(t, err, ErrConnection, "read a")
	if errors.Is(err, io.EOF) || !strings.HasPrefix(content, got) {
		t.Errorf("after %d bytes: %v", len(got), err)
	}
	entries, err := files.List(t.Context(), ".")
	wantError(t, err, ErrConnection)
	wantCount(t, "entries", len(entries), 0)
}

func TestASmallFileIsReadAndFoundEndedAtOnceAndItsCloseIsNotAwaited(t *testing.T) {
	var reads sync.WaitGroup
	reads.Add(2)
	closing, stats := newTrap(sftptest.Close), &tally{op: sftptest.Stat}
	defer closing.open()
	b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		if stats.matches(request); request.Op == sftptest.Read {
			reads.Done() // a third read panics
			reads.Wait()
		}
		return closing.hold(request)
	}})
	b.put(t, "a", "content")
	if got, err := read(t, filesOf(t, b.uri("&soTimeout=10s")), "a", 7); err != nil || got != "content" {
		t.Errorf("got %q, %v", got, err)
	}
	<-closing.sprung
	wantCount(t, "stats", stats.count(), 0)
}

func TestReadingAheadIsBoundedAndStarvesNoFile(t *testing.T) {
	t.Parallel()
	const readers, size = 16, 3 << 20
	reads := &tally{op: sftptest.Read}
	b := newBank(t, sftptest.Config{After: func(request sftptest.Request) { reads.matches(request) }})
	want := noise(size)
	b.put(t, "a", want)
	b.put(t, "b", want[:100_000])
	files := filesOf(t, b.uri(""))
	var idle []io.ReadCloser
	for range readers {
		r := must(files.Open(t.Context(), "a", size))
		must(r.Read(make([]byte, 1)))
		idle = append(idle, r)
	}
	if got, err := read(t, files, "b", 100_000); err != nil || got != want[:100_000] {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	for _, r := range idle {
		check(t, r.Close())
	}
	check(t, files.Remove(t.Context(), "a")) // which waits for the readers' requests
	if asked := reads.count() * 32 << 10; asked < 4<<20 || asked > 9<<20 {
		t.Errorf("%d readers that took one byte each asked for %d bytes", readers, asked)
	}
}

func TestManyDownloadsKeepWithinTheServersHandles(t *testing.T) {
	b := newBank(t, sftptest.Config{MaxHandles: 4})
	b.put(t, "a", "content")
	files := filesOf(t, b.uri("&maxOpenFiles=4"))
	var downloads errgroup.Group
	for range 256 {
		downloads.Go(func() error {
			_, err := read(t, files, "a", 7)
			return err
		})
	}
	check(t, downloads.Wait())

	for range 3 {
		defer must(files.Open(t.Context(), "a", 7)).Close()
	}
	check(t, write(t, files, "b", "downloads leave a handle for this"))
}

func TestRunningOutOfHandlesNamesTheOption(t *testing.T) {
	b := newBank(t, sftptest.Config{MaxHandles: 1})
	b.put(t, "a", "content")
	files := filesOf(t, b.uri(""))
	defer must(files.Open(t.Context(), "a", 7)).Close()
	_, err := read(t, files, "a", 7)
	wantError(t, err, nil, "maxOpenFiles")
}

func TestWaitingForAHandleThatNobodyUsesFails(t *testing.T) {
	t.Parallel()
	files := filesOf(t, newBank(t, sftptest.Config{}).uri("&maxOpenFiles=1&soTimeout=1s&serverAliveInterval=400"))
	file := must(files.Create(t.Context(), "a", filesys.Append))
	_, err := files.List(t.Context(), ".")
	wantError(t, err, nil, "maxOpenFiles", "idle")
	check(t, file.Close())
}

func TestAFailedWriteSurfacesWhereverItIs(t *testing.T) {
	const size = 1<<20 + 10
	for _, failing := range []sftptest.Request{
		{Op: sftptest.Write, Path: "/a"},
		{Op: sftptest.Write, Path: "/a", Offset: 512 << 10},
		{Op: sftptest.Write, Path: "/a", Offset: 1 << 20},
		{Op: sftptest.Close, Path: "/a"},
	} {
		b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
			if request == failing && request.Offset == 512<<10 {
				return io.EOF // the answer that is most easily taken for success
			} else if request == failing {
				return errors.New("disk full")
			}
			return nil
		}})
		files := filesOf(t, b.uri(""))
		for _, mode := range []filesys.Mode{filesys.Append, filesys.Truncate} {
			file := must(files.Create(t.Context(), "a", mode))
			_, _ = io.WriteString(file, noise(size))
			if err := file.Sync(); (err == nil) != (failing.Op == sftptest.Close) {
				t.Errorf("%+v: Sync gives %v", failing, err)
			}
			wantError(t, file.Close(), nil, string(failing.Op)+" a")
			wantError(t, file.Close(), fs.ErrClosed)
		}
	}
}

func TestWritesOverlapAndGoOnAfterASync(t *testing.T) {
	var writes sync.WaitGroup
	var seen atomic.Int64
	writes.Add(4)
	b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		if request.Op == sftptest.Write && seen.Add(1) <= 4 {
			writes.Done()
			writes.Wait()
		}
		return nil
	}})
	want := noise(400_000)
	file := must(filesOf(t, b.uri("&soTimeout=10s")).Create(t.Context(), "a", filesys.Exclusive))
	for _, part := range []string{want[:200_001], want[200_001:]} {
		_, err := io.WriteString(file, part)
		check(t, errors.Join(err, file.Sync()))
	}
	check(t, file.Close())
	if contents(t, b.dir)["a"] != want {
		t.Error("the content differs")
	}
}

func TestAChangeWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	for _, op := range []sftptest.Op{sftptest.Rename, sftptest.PosixRename, sftptest.Remove, sftptest.Create} {
		var self later
		sent := &tally{op: op}
		b := newBank(t, sftptest.Config{After: func(request sftptest.Request) {
			if sent.matches(request) {
				self.Load().Cut()
			}
		}})
		self.Store(b)
		b.put(t, "a", "x")
		err := calls(filesOf(t, b.uri("")))[op](t.Context())
		wantError(t, err, ErrConnection)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			t.Errorf("%s claims to know what happened: %v", op, err)
		}
		wantCount(t, fmt.Sprint(op, " requests"), sent.count(), 1)
	}
}

func TestRenameRefusesToGuessWhetherTheNameIsFree(t *testing.T) {
	b := newBank(t, sftptest.Config{RenameOverwrites: true, Before: func(request sftptest.Request) error {
		if request.Op == sftptest.Stat {
			return fs.ErrPermission
		}
		return nil
	}})
	b.put(t, "a", "new")
	b.put(t, "b", "old")
	wantError(t, filesOf(t, b.uri("")).Rename(t.Context(), "a", "b"), fs.ErrPermission, "whether the name is free")
	if got := contents(t, b.dir)["b"]; got != "old" {
		t.Errorf("the target holds %q", got)
	}
}

func TestReplaceWithoutTheExtensionKeepsTheOldFileUntilItHasWorked(t *testing.T) {
	extension := &tally{op: sftptest.PosixRename}
	b := newBank(t, sftptest.Config{NoExtensions: true, Before: func(request sftptest.Request) error {
		if extension.matches(request); request.Op == sftptest.Rename && request.Path == "/stuck" {
			return fs.ErrPermission
		}
		return nil
	}})
	b.put(t, "stuck", "new")
	b.put(t, "final", "old")
	wantError(t, filesOf(t, b.uri("")).Replace(t.Context(), "stuck", "final"), fs.ErrPermission)
	if diff := cmp.Diff(map[string]string{"stuck": "new", "final": "old"}, contents(t, b.dir)); diff != "" {
		t.Error(diff)
	}
	wantCount(t, "posix-rename requests", extension.count(), 0)
}

func TestAMoveDoesNotOvertakeTheCloseOfItsDownload(t *testing.T) {
	var open atomic.Int64
	b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		switch {
		case request.Op == sftptest.Open:
			open.Add(1)
		case request.Op == sftptest.Close:
			open.Add(-1)
		case request.Op == sftptest.PosixRename && open.Load() > 0:
			return errors.New("sharing violation")
		}
		return nil
	}})
	b.put(t, "0", noise(200_000))
	files := filesOf(t, b.uri(""))
	for i := range 20 {
		r := must(files.Open(t.Context(), fmt.Sprint(i), 200_000))
		must(r.Read(make([]byte, 1)))
		check(t, errors.Join(r.Close(), files.Replace(t.Context(), fmt.Sprint(i), fmt.Sprint(i+1))))
	}
}
