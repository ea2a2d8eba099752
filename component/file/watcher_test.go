package file

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func awaitChange(t *testing.T, w *watcher) {
	t.Helper()
	select {
	case <-w.Changed():
	case <-time.After(time.Minute):
		t.Fatal("no change was reported")
	}
}

func TestWatchIsRenewedForADirectoryThatWasMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "in")
	w := newWatcher(slog.Default())
	defer w.Close()
	for range 20 {
		w.Watch(dir) // while it is missing
		if err := os.Mkdir(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		w.Watch(dir)
		if err := os.Mkdir(filepath.Join(dir, "new"), 0o777); err != nil {
			t.Fatal(err)
		}
		awaitChange(t, w)
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWatchThatCannotBeSetWarnsOnce(t *testing.T) {
	var log strings.Builder
	w := newWatcher(slog.New(slog.NewTextHandler(&log, nil)))
	defer w.Close()
	if err := w.events.Close(); err != nil {
		t.Fatal(err)
	}
	w.Watch(t.TempDir())
	w.Watch(t.TempDir())
	if strings.Count(log.String(), "polling alone") != 1 {
		t.Errorf("logged %q", log.String())
	}
}

func TestOverflowOfTheEventQueueBringsAPollForward(t *testing.T) {
	w := newWatcher(slog.Default())
	defer w.Close()
	w.events.Errors <- fsnotify.ErrEventOverflow
	awaitChange(t, w)
}
