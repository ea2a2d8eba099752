package file

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// A watcher brings a poll forward when a file appears or is written. Its
// methods are for one goroutine.
type watcher struct {
	logger     *slog.Logger
	events     *fsnotify.Watcher // nil once watching has been given up
	changed    chan struct{}
	forwarding sync.WaitGroup
}

func newWatcher(logger *slog.Logger) *watcher {
	w := &watcher{logger: logger, changed: make(chan struct{}, 1)}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		w.giveUp(err)
		return w
	}
	w.events = events
	w.forwarding.Go(func() { w.forward(events) })
	return w
}

// forward passes over files that go, so that putting one away causes no poll.
func (w *watcher) forward(events *fsnotify.Watcher) {
	for open := true; open; {
		var event fsnotify.Event
		var missed error // such as an overflow, which a poll makes up for
		select {
		case event, open = <-events.Events:
		case missed, open = <-events.Errors:
		}
		if missed != nil || event.Has(fsnotify.Create) || event.Has(fsnotify.Write) {
			select {
			case w.changed <- struct{}{}:
			default:
			}
		}
	}
}

// Watch is cheap for a directory that is watched already, and renews the watch
// of one that was removed and made again.
func (w *watcher) Watch(dir string) {
	if w.events == nil {
		return
	}
	// The listing that follows reports a directory that is missing or closed to us.
	if err := w.events.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		w.giveUp(err)
	}
}

func (w *watcher) giveUp(cause error) {
	w.logger.Warn("The directory cannot be watched, so new files are found by polling alone", "error", cause)
	w.Close()
}

func (w *watcher) Changed() <-chan struct{} { return w.changed }

func (w *watcher) Close() {
	if w.events != nil {
		_ = w.events.Close() // nothing was written through it
		w.events = nil
	}
	w.forwarding.Wait()
}
