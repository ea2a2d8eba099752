package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/inbox"
	"github.com/caravan/caravan/internal/outbox"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

var errStaged = errors.New("staged fault")

// A world is the folder /in, a database and a ledger of what reached the route.
// Engines come and go in it. It lives in a synctest bubble.
type world struct {
	t        *testing.T
	disk     *disk
	db       *database
	remote   bool
	volatile bool // whether each engine starts with an empty state
	watcher  inbox.Watcher
	appends  outbox.Appends

	mu    sync.Mutex
	gate  gate
	step  func(ctx context.Context, body string) error // may refuse a message before it is taken
	calls []call
	taken []message
	log   strings.Builder
}

type message struct {
	body, id string
	ex       *caravan.Exchange
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, disk: &disk{nodes: map[string]node{}}, db: &database{rows: map[state.Key]*row{}}}
		w.disk.mkdirs("/in")
		test(w)
	})
}

// inBothWorlds runs a test on a local and on a remote folder.
func inBothWorlds(t *testing.T, test func(w *world)) {
	t.Helper()
	for _, kind := range []string{"local", "remote"} {
		t.Run(kind, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.remote = kind == "remote"
				test(w)
			})
		})
	}
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (*world) Reference() component.Reference { return component.Reference{Scheme: "folder"} }

func (w *world) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	var options inbox.Options
	if w.watcher != nil {
		options.NewWatcher = func() inbox.Watcher { return w.watcher }
	}
	optionsErr := endpoint.Decode(options.Declare(w.remote)...)
	dir := endpoint.Path
	folder := filesys.Folder{FS: mount{w.disk, w.pass}, Dir: dir, AbsoluteDir: dir, Address: "folder:" + dir, Remote: w.remote}
	consumer, err := inbox.New(endpoint, folder, options)
	return consumer, errors.Join(optionsErr, err)
}

func (w *world) pass(c call, do func() error) error {
	w.mu.Lock()
	w.calls = append(w.calls, c)
	g := w.gate
	w.mu.Unlock()
	if g == nil {
		return do()
	}
	return g(c, do)
}

func (w *world) setGate(g gate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gate = g
}

// refuse fails the calls whose operation and path start as given.
func (w *world) refuse(op, path string) {
	w.setGate(func(c call, do func() error) error {
		if strings.HasPrefix(c.op, op) && strings.HasPrefix(c.path, path) {
			return errStaged
		}
		return do()
	})
}

// justBefore runs act ahead of the first such call.
func (w *world) justBefore(op, path string, act func()) {
	var once sync.Once
	w.setGate(func(c call, do func() error) error {
		if c == (call{op, path}) {
			once.Do(act)
		}
		return do()
	})
}

// takeCalls counts the calls since it was last called, by operation.
func (w *world) takeCalls() map[string]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	counts := map[string]int{}
	for _, c := range w.calls {
		counts[c.op]++
	}
	w.calls = nil
	return counts
}

func (w *world) setStep(step func(ctx context.Context, body string) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.step = step
}

// on runs act when the route gets the given body.
func (w *world) on(body string, act func() error) {
	w.setStep(func(_ context.Context, got string) error {
		if got == body {
			return act()
		}
		return nil
	})
}

func (w *world) failOn(body string) { w.on(body, func() error { return errStaged }) }

func (w *world) take(ctx context.Context, ex *caravan.Exchange) error {
	body, err := caravan.BodyAs[string](ex)
	w.mu.Lock()
	step := w.step
	w.mu.Unlock()
	if err == nil && step != nil {
		err = step(ctx, body)
	}
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.taken = append(w.taken, message{body, ex.ID(), ex.Copy()})
	}
	return err
}

func (w *world) messages() []message {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.taken)
}

func (w *world) bodies() (bodies []string) {
	for _, m := range w.messages() {
		bodies = append(bodies, m.body)
	}
	return bodies
}

func (w *world) engine(definitions ...route.Definition) *route.Engine {
	if w.volatile {
		w.db = &database{rows: map[state.Key]*row{}}
	}
	st := state.New(connection{w.db, w.pass, !w.volatile})
	w.t.Cleanup(func() { _ = st.Close() })
	e := route.NewEngine(st, route.WithComponents(w), route.WithLogger(slog.New(slog.NewTextHandler(w, nil))))
	e.Bind("keys", st.Repository("keys"))
	e.Add(definitions...)
	return e
}

func from(options string) *route.Route { return route.From("folder:/in?" + options) }

// whole returns a new engine that takes each file as one message.
func (w *world) whole(options string) *route.Engine {
	return w.engine(from(options).RouteID("r").Process(w.take))
}

// byLine returns a new engine that takes each line as one message.
func (w *world) byLine(options string) *route.Engine {
	return w.engine(from(options).RouteID("r").Split(route.Lines(), route.Do().Process(w.take)))
}

func (w *world) once(e *route.Engine) route.Counts {
	w.t.Helper()
	report, err := e.RunOnce(w.t.Context())
	if err != nil {
		w.t.Fatalf("RunOnce: %v", err)
	}
	return report["r"]
}

func (w *world) onceFails(e *route.Engine, mentions ...string) {
	w.t.Helper()
	_, err := e.RunOnce(w.t.Context())
	w.wantMention(fmt.Sprint(err), mentions...)
}

// start runs an engine until stop is called or the test ends.
func (w *world) start(e *route.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- e.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			w.t.Errorf("Run: %v", err)
		}
	})
	w.t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// put writes files in /in, given as a name and its content in turn.
func (w *world) put(namesAndContents ...string) {
	for pair := range slices.Chunk(namesAndContents, 2) {
		w.disk.write("/in/"+pair[0], pair[1], time.Now())
	}
}

// putMany writes files whose contents are their names, and returns these in order.
func (w *world) putMany(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s%04d", prefix, i))
		w.put(names[i], names[i])
	}
	return names
}

// outsider is the disk as another program sees it.
func (w *world) outsider() mount {
	return mount{w.disk, func(_ call, do func() error) error { return do() }}
}

func (w *world) rename(from, to string) {
	w.t.Helper()
	if err := w.outsider().Replace(w.t.Context(), "/in/"+from, "/in/"+to); err != nil {
		w.t.Error(err)
	}
}

func (w *world) remove(name string) {
	w.t.Helper()
	if err := w.outsider().Remove(w.t.Context(), "/in/"+name); err != nil {
		w.t.Error(err)
	}
}

// files returns the content of every file by its path, which is relative if it is in /in.
func (w *world) files() map[string]string {
	w.disk.mu.Lock()
	defer w.disk.mu.Unlock()
	files := map[string]string{}
	for p, n := range w.disk.nodes {
		if !n.isDir {
			files[strings.TrimPrefix(p, "/in/")] = n.data
		}
	}
	return files
}

func (w *world) history(e *route.Engine) (entries []string) {
	w.t.Helper()
	for entry, err := range e.History(w.t.Context()) {
		if err != nil {
			w.t.Fatal(err)
		}
		entries = append(entries, entry.Name+" "+string(entry.Outcome))
	}
	slices.Sort(entries)
	return entries
}

func (w *world) want(what string, got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) wantTaken(bodies ...string) {
	w.t.Helper()
	w.want("messages", w.bodies(), bodies)
}

func (w *world) wantFiles(paths ...string) {
	w.t.Helper()
	var got []string
	for p := range w.files() {
		got = append(got, p)
	}
	w.want("files", sorted(got), sorted(paths))
}

func (w *world) wantProblems(e *route.Engine, inputs ...string) {
	w.t.Helper()
	var got []string
	for _, problem := range e.Health()["r"].Problems {
		got = append(got, problem.Input)
	}
	w.want("inputs with problems", got, inputs)
}

func (w *world) wantMention(text string, mentions ...string) {
	w.t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			w.t.Errorf("%q does not mention %q", text, mention)
		}
	}
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }
