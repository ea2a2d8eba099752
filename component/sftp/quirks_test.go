package sftp

import (
	"io/fs"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
)

const readOnce = int(filesys.ReadOnce)

func TestAMailboxFileIsReadWholeByOneOpenInOrderWithNoStat(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 5, 32 << 10, 300_000} {
		var reached atomic.Int64
		opens, stats := &tally{op: sftptest.Open}, &tally{op: sftptest.Stat}
		b := newBank(t, sftptest.Config{Mailbox: true, MaxRead: 16000, Before: func(request sftptest.Request) error {
			opens.matches(request)
			stats.matches(request)
			if request.Op == sftptest.Read && (request.Offset < reached.Swap(request.Offset+1) || request.Offset > int64(size)) {
				t.Errorf("a file of %d bytes was read at %d, out of turn", size, request.Offset)
			}
			return nil
		}})
		b.put(t, "a", noise(size))
		files := filesOf(t, b.uri(""))
		if got, err := read(t, files, "a", readOnce); err != nil || got != noise(size) {
			t.Errorf("read %d bytes of %d: %v", len(got), size, err)
		}
		wantCount(t, "opens", opens.count(), 1)
		wantCount(t, "stats", stats.count(), 0)
		wantError(t, files.Remove(t.Context(), "a"), fs.ErrNotExist)
	}
}

func TestAReadOnceFileIsNeverOpenedAgainAfterACut(t *testing.T) {
	t.Parallel()
	for _, cutAt := range []sftptest.Request{{Op: sftptest.Open, Path: "/a"}, {Op: sftptest.Read, Path: "/a", Offset: 128 << 10}} {
		var self later
		opens := &tally{op: sftptest.Open}
		b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
			if opens.matches(request); request == cutAt {
				self.Load().Cut()
			}
			return nil
		}})
		self.Store(b)
		b.put(t, "a", noise(300_000))
		_, err := read(t, filesOf(t, b.uri("")), "a", readOnce)
		wantError(t, err, ErrConnection)
		wantCount(t, "opens", opens.count(), 1)
	}
}

func TestAFileListedWithNoTypeSizeOrDateIsKeptAndReadToItsEnd(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{Lie: sftptest.Mainframe})
	b.put(t, "a", noise(100_000))
	files := filesOf(t, b.uri(""))
	entries := must(files.List(t.Context(), "."))
	if len(entries) != 1 || entries[0].IsDir || entries[0].Size != 0 || entries[0].Modified.Unix() != 0 {
		t.Fatalf("the listing is %+v", entries)
	}
	if got, err := read(t, files, "a", 0); err != nil || got != noise(100_000) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}
