package sftp

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
)

func TestADownloadReadsAheadWhileAnotherFillsTheLanes(t *testing.T) {
	t.Parallel()
	ahead := newTrap(sftptest.Read)
	b := newFarBank(t, sftptest.Config{After: func(request sftptest.Request) {
		if request.Path == "/b" && request.Offset == 1<<20 {
			ahead.spring()
		}
	}})
	files := filesOf(t, b.uri(twoLanes))
	var readers []io.ReadCloser
	for _, name := range []string{"a", "b"} {
		b.put(t, name, wide())
		r := must(files.Open(t.Context(), name, int64(len(wide()))))
		defer r.Close()
		wantRest(t, r, 0, 1)
		readers = append(readers, r)
	}
	select {
	case <-ahead.sprung:
	case <-time.After(10 * time.Second):
		t.Fatal("the second download asks for one piece in each round trip")
	}
	check(t, readers[0].Close())
	wantRest(t, readers[1], 1, 3<<20) // as the lanes come free
}

func TestASpreadDownloadEndsWhereItsFileNowDoes(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"Shrunk": 5<<20 + 3, "Grown": len(wide()) + 300_001} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opens := &tally{op: sftptest.Open}
			b := newFarBank(t, sftptest.Config{MaxRead: 50_000, After: func(request sftptest.Request) { opens.matches(request) }})
			b.put(t, "a", wide())
			r := must(filesOf(t, b.uri(twoLanes)).Open(t.Context(), "a", int64(len(wide()))))
			defer r.Close()
			want := (wide() + wide()[:1<<20])[:size]
			b.put(t, "a", want)
			if got, err := io.ReadAll(r); err != nil || string(got) != want {
				t.Errorf("got %d bytes of %d, or other ones: %v", len(got), size, err)
			}
			wantCount(t, "handles", opens.count(), 3)
		})
	}
}

func TestAnEarlySyncFailsOnlyIfDataMayBeLost(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first func(*bank) error // the answer to the first sync: a system may report a loss only once
		fails bool
	}{
		"DiskFault": {func(*bank) error { return errors.New("input/output error") }, true},
		"Forbidden": {func(*bank) error { return fs.ErrPermission }, false},
		"LaneEnds":  {func(b *bank) error { b.CutFurtherChannels(); return nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var self later
			syncs := &tally{op: sftptest.Sync}
			b := newBank(t, sftptest.Config{AsOpenSSH: true, OffersSync: true, Before: func(request sftptest.Request) error {
				if syncs.matches(request) && syncs.count() == 1 {
					return c.first(self.Load())
				}
				return nil
			}})
			self.Store(b)
			file := must(filesOf(t, b.uri("")).Create(t.Context(), "a", filesys.Temporary))
			must(io.WriteString(file, "before, "))
			if err := file.(filesys.WriteBacker).WriteBack(); c.fails {
				wantError(t, err, nil, "sync a")
			} else {
				check(t, err)
			}
			check(t, filesys.Fill(file, strings.NewReader("after")))
			if got := contents(t, b.dir)["a"]; got != "before, after" {
				t.Errorf("the server has %q", got)
			}
			wantCount(t, "syncs", syncs.count(), 2)
			wantCount(t, "connections", b.Connections(), 1)
		})
	}
}
