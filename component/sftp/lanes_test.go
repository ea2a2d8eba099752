package sftp

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
)

const (
	farAway  = 8 * time.Millisecond // a round trip that calls for lanes
	twoLanes = "&maxChannels=4"
	probedAt = 8<<20 + 1 // or later, but always at an odd offset
)

var wide = sync.OnceValue(func() string { return noise(16<<20 + 11) })

// newFarBank returns a server that passes for OpenSSH, at the end of a long link.
func newFarBank(t *testing.T, config sftptest.Config) *bank {
	config.AsOpenSSH = true
	b := newBank(t, config)
	b.proxy = newProxy(t, b.Addr(), farAway)
	return b
}

func sendTemporary(t *testing.T, files filesys.FS, name string) error {
	return fillTemporary(t, files, name, wide())
}

// fillTemporary writes a file as a producer does.
func fillTemporary(t testing.TB, files filesys.FS, name, content string) error {
	file, err := files.Create(t.Context(), name, filesys.Temporary)
	if err != nil {
		return err
	}
	err = filesys.WritingBack(file, func(w io.Writer) error {
		_, err := io.CopyBuffer(w, struct{ io.Reader }{strings.NewReader(content)}, make([]byte, 250_000))
		return err
	})
	return errors.Join(err, file.Sync(), file.Close())
}

// wantWide reads so many bytes of a file, or all and its end, and compares them with [wide].
func wantWide(t *testing.T, files filesys.FS, name string, size int) {
	t.Helper()
	r, err := files.Open(t.Context(), name, int64(len(wide())))
	check(t, err)
	defer r.Close()
	wantRest(t, r, 0, size)
}

func wantRest(t *testing.T, r io.Reader, from, to int) {
	t.Helper()
	got := make([]byte, to-from)
	if n, err := io.ReadFull(r, got); err != nil || string(got) != wide()[from:to] {
		t.Fatalf("%d bytes from %d on are not the file's: %v", n, from, err)
	}
	if to == len(wide()) {
		_, err := r.Read(got)
		wantError(t, err, io.EOF)
	}
}

func wantUploaded(t *testing.T, local string) {
	t.Helper()
	if got := must(os.ReadFile(local)); string(got) != wide() {
		t.Errorf("the %d bytes on the server are not what was sent", len(got))
	}
}

func isProbe(request sftptest.Request) bool {
	return request.Op == sftptest.Write && request.Offset >= probedAt && request.Offset%2 == 1
}

func TestALargeFileGoesBothWaysOverALongLinkThatIsCutOnRealServers(t *testing.T) {
	t.Parallel()
	for name, account := range realServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := account(t)
			proxy := newProxy(t, server.Addr(), farAway)
			files, name := filesOf(t, through(proxy, server)), path.Join(server.Dir, "a")
			broken := must(files.Create(t.Context(), name+".broken", filesys.Temporary))
			must(io.WriteString(broken, wide()))
			proxy.Cut()
			wantError(t, errors.Join(broken.Sync(), broken.Close()), ErrConnection)
			check(t, sendTemporary(t, files, name))

			r := must(files.Open(t.Context(), name, int64(len(wide()))))
			defer r.Close()
			wantRest(t, r, 0, 1<<20)
			proxy.Cut()
			wantRest(t, r, 1<<20, len(wide()))
			wantCount(t, "connections", proxy.Connections(), 3)
		})
	}
}

func TestTransfersGoOnWhenTheirLanesAreClosed(t *testing.T) {
	t.Parallel()
	var self later
	opens, creates := &tally{op: sftptest.Open}, &tally{op: sftptest.Create}
	b := newFarBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		opens.matches(request)
		if creates.matches(request); request.Offset == 15<<20 {
			self.Load().CutFurtherChannels()
		}
		return nil
	}})
	self.Store(b)
	files := filesOf(t, b.uri(twoLanes))
	b.put(t, "a", wide())
	wantWide(t, files, "a", len(wide()))
	wantCount(t, "handles of the download", opens.count(), 3)

	primed(t, b, files)
	check(t, sendTemporary(t, files, "b"))
	wantUploaded(t, filepath.Join(b.dir, "b"))
	wantCount(t, "handles of the upload", creates.count(), 3)
	wantCount(t, "connections", b.Connections(), 1)
}

// primed has the lanes started, so that an upload does not end before they are.
func primed(t *testing.T, b *bank, files filesys.FS) {
	b.put(t, "primer", "")
	check(t, must(files.Open(t.Context(), "primer", 1<<30)).Close())
}

func TestAFileReplacedBetweenTheOpensOfItsLanesIsNeverMixed(t *testing.T) {
	t.Parallel()
	size := len(wide())
	for name, c := range map[string]struct {
		alsoAt        int // each differs in its first MiB, past what is compared
		modified, dir time.Time
	}{
		"OtherTime":          {40_000, time.Now(), lastYear},
		"OtherStart":         {0, lastYear, lastYear},
		"OtherEnd":           {size - 8, lastYear, lastYear},
		"OnlyItsFolderShows": {40_000, lastYear, time.Now()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var self later
			opens, replaced := &tally{op: sftptest.Open}, make(chan struct{})
			replace := sync.OnceFunc(func() {
				defer close(replaced)
				dir := self.Load().dir
				if err := errors.Join(os.Rename(dir+"/new", dir+"/a"), os.Chtimes(dir, c.dir, c.dir)); err != nil {
					t.Error(err)
				}
			})
			var first, told atomic.Bool
			b := newFarBank(t, sftptest.Config{
				// This server describes a handle by its name, where OpenSSH would give the old time for one of them.
				Lie: func(file *sftptest.Listed) {
					if opens.count() > 0 && !told.Swap(true) {
						file.Modified = lastYear
					}
				},
				Before: func(request sftptest.Request) error {
					if opens.matches(request) && first.Swap(true) {
						<-replaced
					}
					return nil
				},
				After: func(request sftptest.Request) {
					if request.Op == sftptest.Open {
						replace()
					}
				},
			})
			self.Store(b)
			other := []byte(wide())
			clear(other[40_000 : 1<<20])
			clear(other[c.alsoAt : c.alsoAt+8])
			b.put(t, "a", wide())
			b.put(t, "new", string(other))
			check(t, errors.Join(os.Chtimes(b.dir+"/a", lastYear, lastYear), os.Chtimes(b.dir+"/new", c.modified, c.modified), os.Chtimes(b.dir, lastYear, lastYear)))

			r := must(filesOf(t, b.uri(twoLanes)).Open(t.Context(), "a", int64(size)))
			defer r.Close()
			got := string(must(io.ReadAll(io.LimitReader(r, 1<<20))))
			if got != wide()[:1<<20] && got != string(other[:1<<20]) {
				t.Error("what was read is neither file")
			}
			wantCount(t, "opens", opens.count(), 3)
		})
	}
}

func TestADownloadMakesDoWithOneChannel(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		op          sftptest.Op
		further     func(*bank, *trap) error // what meets each such request but the first
		connections int
	}{
		"OneHandleForAFile":      {sftptest.Open, func(*bank, *trap) error { return errors.New("busy") }, 1},
		"ChannelsEndAtOnce":      {sftptest.Session, func(*bank, *trap) error { return errors.New("no") }, 1},
		"ChannelsNeverStart":     {sftptest.Session, func(_ *bank, hang *trap) error { <-hang.release; return nil }, 1},
		"AChannelEndsEverything": {sftptest.Session, func(b *bank, _ *trap) error { b.Cut(); return nil }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var self later
			var taken atomic.Bool
			hang := newTrap("")
			defer hang.open()
			b := newFarBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
				switch {
				case request.Op == sftptest.Login || request.Op == sftptest.Close:
					taken.Store(false)
				case request.Op == c.op && taken.Swap(true):
					return c.further(self.Load(), hang)
				}
				return nil
			}})
			self.Store(b)
			b.put(t, "a", wide())
			wantWide(t, filesOf(t, b.uri(twoLanes)), "a", 1<<20)
			wantCount(t, "connections", b.Connections(), c.connections)
		})
	}
}

func TestAnUploadIsSpreadOnlyOverWhatBearsIt(t *testing.T) {
	t.Parallel()
	refuse := errors.New("in order only")
	for name, c := range map[string]struct {
		before   func(request sftptest.Request, local string, creates int) error
		failsFor string
	}{
		"OneHandleForAFile": {before: func(request sftptest.Request, _ string, creates int) error {
			if request.Op == sftptest.Create && creates > 1 {
				return refuse
			}
			return nil
		}},
		"NoGaps": {before: func(request sftptest.Request, _ string, _ int) error {
			if isProbe(request) {
				return refuse
			}
			return nil
		}},
		"OffsetsAreIgnored": {failsFor: "maxChannels=1", before: func(request sftptest.Request, local string, _ int) error {
			if isProbe(request) {
				return os.Truncate(local, 1<<30) // so that the size is not what the offset implies
			}
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var self later
			creates := &tally{op: sftptest.Create}
			b := newFarBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
				creates.matches(request)
				return c.before(request, self.Load().dir+request.Path, creates.count())
			}})
			self.Store(b)
			files := filesOf(t, b.uri(twoLanes))
			primed(t, b, files)
			err := sendTemporary(t, files, "a")
			if c.failsFor != "" {
				wantError(t, err, nil, c.failsFor)
				err = errors.Join(files.Remove(t.Context(), "a"), sendTemporary(t, files, "a"))
			}
			check(t, err)
			wantUploaded(t, filepath.Join(b.dir, "a"))
			if creates.count() < 3 {
				t.Error("lanes were never tried")
			}
		})
	}
}

func TestLanesWriteNothingToAFileThatHasTakenTheUploadsName(t *testing.T) {
	t.Parallel()
	var self later
	b := newFarBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		if dir := self.Load().dir; request.Op == sftptest.Write && request.Offset == 0 {
			return errors.Join(os.Rename(dir+"/a", dir+"/ours"), os.WriteFile(dir+"/a", []byte("theirs"), 0o666))
		}
		return nil
	}})
	self.Store(b)
	files := filesOf(t, b.uri(twoLanes))
	primed(t, b, files)
	check(t, sendTemporary(t, files, "a"))
	wantUploaded(t, b.dir+"/ours")
	wantCount(t, "bytes in the other file", len(must(os.ReadFile(b.dir+"/a"))), len("theirs"))
}

func TestASpreadUploadFailsIfAWriteOrTheLinkDoes(t *testing.T) {
	t.Parallel()
	for kind, fault := range map[error]func(*bank) error{
		nil:           func(*bank) error { return io.EOF }, // the answer that is most easily taken for success
		ErrConnection: func(b *bank) error { b.Cut(); return io.ErrClosedPipe },
	} {
		var self later
		b := newFarBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
			if request.Op == sftptest.Write && request.Offset == 15<<20 {
				return fault(self.Load())
			}
			return nil
		}})
		self.Store(b)
		files := filesOf(t, b.uri(twoLanes))
		primed(t, b, files)
		wantError(t, sendTemporary(t, files, "a"), kind, "write a")
	}
}

func TestAFileUnderItsFinalNameIsOpenedOnce(t *testing.T) {
	t.Parallel()
	creates := &tally{op: sftptest.Create}
	b := newFarBank(t, sftptest.Config{After: func(request sftptest.Request) { creates.matches(request) }})
	files := filesOf(t, b.uri(twoLanes))
	primed(t, b, files)
	check(t, write(t, files, "a", wide()))
	wantCount(t, "opens", creates.count(), 1)
}
