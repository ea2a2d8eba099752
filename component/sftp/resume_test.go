package sftp

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/sftptest"
)

const resumableSize = 6 << 20 // so that a cut after the first MiB comes before the end of the read-ahead

func TestABrokenDownloadGoesOnFromWhereItWasOnRealServers(t *testing.T) {
	t.Parallel()
	for name, account := range realServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, content := account(t), noise(8<<20)
			server.Stage(t, "a", []byte(content))
			proxy := newProxy(t, server.Addr(), 0)
			r := must(filesOf(t, through(proxy, server)).Open(t.Context(), path.Join(server.Dir, "a"), int64(len(content))))
			defer r.Close()
			var got strings.Builder
			for _, piece := range []int64{7, 3<<20 + 1} {
				must(io.CopyN(&got, r, piece))
				proxy.Cut()
			}
			if _, err := io.Copy(&got, r); err != nil || got.String() != content {
				t.Errorf("read %d bytes: %v", got.Len(), err)
			}
			wantCount(t, "connections", proxy.Connections(), 3)
		})
	}
}

func TestAResumedDownloadAsksAgainOnlyForItsOverlaps(t *testing.T) {
	t.Parallel()
	var opens, repeats atomic.Int64
	b := newBank(t, sftptest.Config{MaxRead: 20_000, Before: func(request sftptest.Request) error {
		if request.Op == sftptest.Open {
			opens.Add(1)
		} else if request.Op == sftptest.Read && opens.Load() > 1 && request.Offset >= 32<<10 && request.Offset < 1<<20-32<<10 {
			repeats.Add(1)
		}
		return nil
	}})
	if got, err := readAcrossACut(t, b, "", func(string) {}); err != nil || got != noise(resumableSize) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	wantCount(t, "opens", int(opens.Load()), 2)
	wantCount(t, "reads of what had arrived", int(repeats.Load()), 0)
}

var lastYear = time.Now().AddDate(-1, 0, 0)

// readAcrossACut reads the first MiB of a file, cuts the link, lets meanwhile at the file, and reads on.
func readAcrossACut(t *testing.T, b *bank, options string, meanwhile func(local string)) (string, error) {
	b.put(t, "a", noise(resumableSize))
	local := filepath.Join(b.dir, "a")
	check(t, os.Chtimes(local, lastYear, lastYear))
	r := must(filesOf(t, b.uri(options)).Open(t.Context(), "a", resumableSize))
	defer r.Close()
	var got strings.Builder
	must(io.CopyN(&got, r, 1<<20))
	b.proxy.Cut()
	meanwhile(local)
	_, err := io.Copy(&got, r)
	return got.String(), err
}

func TestADownloadIsNotResumedUnlessTheFileIsProvablyTheSame(t *testing.T) {
	t.Parallel()
	alter := func(from, to int, modified time.Time) func(string) {
		return func(local string) {
			content := []byte(noise(resumableSize))
			clear(content[from:to])
			check(t, errors.Join(os.WriteFile(local+".new", content, 0o666), os.Chtimes(local+".new", modified, modified), os.Rename(local+".new", local)))
		}
	}
	for name, c := range map[string]struct {
		meanwhile     func(string)
		lie           func(*sftptest.Listed)
		options, says string
	}{
		"OtherTime":    {meanwhile: alter(0, 0, time.Now()), says: "has changed"},
		"OtherStart":   {meanwhile: alter(100, 110, lastYear), says: "has changed"},
		"OtherOverlap": {meanwhile: alter(64<<10, resumableSize, lastYear), says: "has changed"},
		"OtherSize": {says: "has changed", meanwhile: func(local string) {
			check(t, errors.Join(os.Truncate(local, resumableSize+1), os.Chtimes(local, lastYear, lastYear)))
		}},
		"Gone":        {meanwhile: func(local string) { check(t, os.Remove(local)) }, says: "not resumed"},
		"NoDate":      {meanwhile: func(string) {}, lie: func(file *sftptest.Listed) { file.Modified = time.Unix(0, 0) }},
		"SwitchedOff": {meanwhile: func(string) {}, options: "&maximumResumes=0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := readAcrossACut(t, newBank(t, sftptest.Config{Lie: c.lie}), c.options, c.meanwhile)
			if wantError(t, err, ErrConnection, c.says); errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(noise(resumableSize), got) {
				t.Errorf("after %d bytes: %v", len(got), err)
			}
		})
	}
}

func TestResumingIsBounded(t *testing.T) {
	t.Parallel()
	var self later
	opens := &tally{op: sftptest.Open}
	b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
		if opens.matches(request); request.Op == sftptest.Read && request.Offset == 0 {
			self.Load().Cut()
		}
		return nil
	}})
	self.Store(b)
	b.put(t, "a", noise(3<<20))
	_, err := read(t, filesOf(t, b.uri("&maximumResumes=2")), "a", 3<<20)
	wantError(t, err, ErrConnection, "maximumResumes (2)")
	wantCount(t, "opens", opens.count(), 3)
}
