// Poll measures a poll that finds ten new files among many that were handled and
// left in place, against a bare listing with sizes. It does so on the local disk
// and over SFTP, with SQLite state, in an engine that is running and in one that
// starts afresh. Listing and poll alternate, so that they meet the same machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/bench/internal/rig"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

const newFiles = 10

func main() {
	handled := flag.Int("files", 100_000, "files that have been handled")
	runs := flag.Int("runs", 5, "polls of each kind")
	startServer := rig.ParseFlags()
	server, err := startServer()
	if err == nil {
		err = errors.Join(measure(server, *handled, *runs), server.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A folder is a directory of files whose contents are their names.
type folder struct {
	dir   string
	files int
}

func (f *folder) add(count int) error {
	for range count {
		name := fmt.Sprintf("%07d.ach", f.files)
		draft := filepath.Join(f.dir, ".draft")
		if err := errors.Join(os.WriteFile(draft, []byte(name), 0o644), os.Rename(draft, filepath.Join(f.dir, name))); err != nil {
			return err
		}
		f.files++
	}
	return nil
}

func (f *folder) list() ([]os.FileInfo, error) {
	dir, err := os.Open(f.dir)
	if err != nil {
		return nil, err
	}
	infos, err := dir.Readdir(0)
	return infos, errors.Join(err, dir.Close())
}

func measure(server *rig.Server, handled, runs int) error {
	listRemote, hangUp, err := server.Lister()
	if err != nil {
		return err
	}
	defer func() { _ = hangUp() }()
	states, err := os.MkdirTemp("", "caravan-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(states) }()

	in := &folder{dir: server.LocalDir}
	if err := in.add(handled); err != nil {
		return err
	}
	fmt.Printf("%d files handled and %d new, median of %d runs\n", handled, newFiles, runs)
	for _, t := range []*trial{
		{name: "local", uri: "file:" + in.dir + "?noop=true", list: in.list, state: filepath.Join(states, "local.db")},
		{name: server.Kind, uri: server.URI() + "&noop=true", list: listRemote, state: filepath.Join(states, "remote.db")},
	} {
		t.folder, t.runs, t.delivered = in, runs, map[string]bool{}
		if err := t.run(); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}

// A trial is the measurements on one endpoint.
type trial struct {
	name, uri, state string
	folder           *folder
	list             func() ([]os.FileInfo, error)
	runs             int
	delivered        map[string]bool
}

// take accepts each file once.
func (t *trial) take(_ context.Context, body string) error {
	if t.delivered[body] {
		return fmt.Errorf("%s has come twice", body)
	}
	t.delivered[body] = true
	return nil
}

func (t *trial) withEngine(options string, use func(*route.Engine) error) error {
	state, err := sqlite.Open(t.state)
	if err != nil {
		return err
	}
	engine := route.NewEngine(state, route.WithComponents(file.New(), sftp.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(route.From(t.uri + options).RouteID("r").Process(caravan.Handle(t.take)))
	return errors.Join(use(engine), state.Close())
}

func runOnce(engine *route.Engine) error {
	_, err := engine.RunOnce(context.Background())
	return err
}

func (t *trial) run() error {
	if err := t.withEngine("&readLockCheckInterval=1s", runOnce); err != nil {
		return err
	}
	// With no quiet period, the poll that finds a file also delivers it.
	const atOnce = "&readLock=none&delay=1h"
	if err := t.compare("fresh start", 0, func() error { return t.withEngine(atOnce, runOnce) }); err != nil {
		return err
	}
	return t.withEngine(atOnce, func(engine *route.Engine) error {
		ctx, stop := context.WithCancel(context.Background())
		ended := make(chan error)
		go func() { ended <- engine.Run(ctx) }()
		err := awaitPoll(engine, time.Time{}, 0)
		if err == nil {
			// The rest outlasts the further poll that the new files' events bring forward.
			err = t.compare("running", 8, func() error {
				began, before := time.Now(), engine.Counts()["r"].Completed
				return errors.Join(engine.PollNow("r"), awaitPoll(engine, began, before+newFiles))
			})
		}
		stop()
		return errors.Join(err, <-ended)
	})
}

// awaitPoll waits for a poll since the given time to end with so many files completed.
func awaitPoll(engine *route.Engine, since time.Time, completed int64) error {
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		health := engine.Health()["r"]
		if len(health.Problems) > 0 {
			return health.Problems[0].Err
		}
		if engine.Counts()["r"].Completed >= completed && health.LastPoll.After(since) && health.Backlog.Waiting == 0 {
			return nil
		}
	}
	return errors.New("no poll has ended in a minute")
}

// compare rests after each poll, for so many times as long as it took.
func (t *trial) compare(kind string, rest int, poll func() error) error {
	var listings, polls []time.Duration
	for range t.runs {
		took, err := timed(func() error {
			infos, err := t.list()
			if err == nil && len(infos) != t.folder.files {
				err = fmt.Errorf("a listing has %d of %d files", len(infos), t.folder.files)
			}
			return err
		})
		if listings = append(listings, took); err != nil {
			return err
		}
		runtime.GC()
		if err := t.folder.add(newFiles); err != nil {
			return err
		}
		took, err = timed(poll)
		if polls = append(polls, took); err != nil {
			return err
		}
		if len(t.delivered) != t.folder.files {
			return fmt.Errorf("%d of %d files were delivered", len(t.delivered), t.folder.files)
		}
		time.Sleep(time.Duration(rest) * took)
	}
	listing, polled := rig.Median(listings), rig.Median(polls)
	fmt.Printf("%-9s %-12s %7.1f ms, a bare listing %7.1f ms: %.1f times\n", t.name, kind, polled.Seconds()*1e3, listing.Seconds()*1e3, polled.Seconds()/listing.Seconds())
	return nil
}

func timed(work func() error) (time.Duration, error) {
	began := time.Now()
	err := work()
	return time.Since(began), err
}
