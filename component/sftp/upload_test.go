package sftp

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
)

// payThrice has a route send a file to uri, on an input that gets three turns
// unless it succeeds. It returns the last turn's error.
func payThrice(t *testing.T, uri string, after ...string) (err error) {
	source := newBank(t, sftptest.Config{})
	source.put(t, "a.txt", "payment")
	pay := route.From(source.uri("&readLock=none&delete=true")).To(uri)
	for _, next := range after {
		pay = pay.To(next)
	}
	engine := newEngine(t)
	engine.Add(pay)
	for range 3 {
		_, err = engine.RunOnce(t.Context())
	}
	return err
}

func TestADropBoxGetsAFileOnceThoughItsInputFailsAndComesAgain(t *testing.T) {
	t.Parallel()
	collected := t.TempDir()
	box := newBank(t, sftptest.Config{DropBox: true, Collected: collected, Before: func(request sftptest.Request) error {
		if !slices.Contains([]sftptest.Op{sftptest.Login, sftptest.Session, sftptest.Create, sftptest.Write, sftptest.Close}, request.Op) {
			t.Errorf("the drop box was asked to %s", request.Op)
		}
		return nil
	}})
	full := newBank(t, sftptest.Config{Before: refusing(errors.New("disk full"), sftptest.Write)})
	wantError(t, payThrice(t, box.uri("&writeDirectly=true&doneFileName=ready"), full.uri("")), nil, "SSH_FX_FAILURE")
	wantFiles(t, collected, map[string]string{"1-a.txt": "payment", "2-ready": ""})
}

func refusing(err error, ops ...sftptest.Op) func(sftptest.Request) error {
	return func(request sftptest.Request) error {
		if slices.Contains(ops, request.Op) {
			return err
		}
		return nil
	}
}

func TestADropBoxIsSentNothingUntilTheEndpointSaysToWriteDirectly(t *testing.T) {
	t.Parallel()
	collected := t.TempDir()
	box := newBank(t, sftptest.Config{DropBox: true, Collected: collected})
	wantError(t, payThrice(t, box.uri("")), fs.ErrPermission, "writeDirectly=true")
	wantFiles(t, collected, map[string]string{})
}

func TestATemporaryFileThatADropBoxTookIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for options, fails := range map[string]bool{"": true, "&inDoubt=AssumeSent": false} {
		collected := t.TempDir()
		box := newBank(t, sftptest.Config{DropBox: true, Collected: collected})
		if err := payThrice(t, box.uri("&fileExist=Override"+options)); fails {
			wantError(t, err, nil, "writeDirectly=true", "inDoubt")
		} else {
			check(t, err)
		}
		wantCount(t, "files that the bank got", len(contents(t, collected)), 1)
	}
}

func TestADropBoxWhoseAnswerToTheCloseIsLostIsNotSentTheFileAgain(t *testing.T) {
	t.Parallel()
	var self later
	collected := t.TempDir()
	box := newBank(t, sftptest.Config{DropBox: true, Collected: collected, After: func(request sftptest.Request) {
		if request.Op == sftptest.Close {
			self.Load().Cut()
		}
	}})
	self.Store(box)
	wantError(t, payThrice(t, box.uri("&writeDirectly=true")), nil, "broken off", "inDoubt")
	wantFiles(t, collected, map[string]string{"1-a.txt": "payment"})
}

func TestAServerThatBansRenamesIsWrittenDirectly(t *testing.T) {
	t.Parallel()
	for _, refusal := range []error{fs.ErrPermission, errors.ErrUnsupported} {
		b := newBank(t, sftptest.Config{Before: refusing(refusal, sftptest.Rename, sftptest.PosixRename)})
		engine := newEngine(t)
		wantError(t, send(t, engine, b.uri(""), "payment"), refusal, "writeDirectly=true")
		check(t, send(t, engine, b.uri("&writeDirectly=true"), "payment"))
		wantFiles(t, b.dir, map[string]string{"a.txt": "payment"})
	}
}

func TestAFailedUploadNeverShowsUnderItsNameAndIsRetriedFromByteZero(t *testing.T) {
	t.Parallel()
	content := noise(1<<20 + 10)
	for _, failing := range []sftptest.Request{{Op: sftptest.Write, Offset: 512 << 10}, {Op: sftptest.Write, Offset: 1 << 20}, {Op: sftptest.Close}} {
		var self later
		var failed atomic.Bool
		var starts atomic.Int64
		b := newBank(t, sftptest.Config{Before: func(request sftptest.Request) error {
			if seen, err := os.ReadFile(filepath.Join(self.Load().dir, "a.txt")); err == nil && string(seen) != content {
				t.Errorf("a partner sees %d bytes", len(seen))
			}
			if request.Op == sftptest.Write && request.Offset == 0 {
				starts.Add(1)
			}
			if request.Op == failing.Op && request.Offset == failing.Offset && !failed.Swap(true) {
				return errors.New("disk full")
			}
			return nil
		}})
		self.Store(b)
		engine := newEngine(t)
		engine.Add(
			route.OnException(errorhandler.As[*fs.PathError]()).RedeliveryPolicy(errorhandler.RedeliveryPolicy{MaximumRedeliveries: 1, RedeliveryDelay: time.Millisecond}),
			route.From("direct:pay").To(b.uri("")),
		)
		check(t, send(t, engine, "direct:pay", content))
		wantCount(t, "uploads from byte zero", int(starts.Load()), 2)
		wantFiles(t, b.dir, map[string]string{"a.txt": content})
	}
}

func TestARefusedAppendSaysThatServersMayBanIt(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{Before: refusing(fs.ErrPermission, sftptest.Create)})
	wantError(t, send(t, newEngine(t), b.uri("&fileExist=Append"), "x"), fs.ErrPermission, "AllowStoreRestart")
}
