package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/route"
)

var errDead = errors.New("the process is dead")

// A mishap strikes one call on the folder or the state.
type mishap struct {
	at      int
	applied bool // whether the call took effect, with its answer lost
	fatal   bool // whether the process dies there
}

// suffer makes a run with a mishap, and reports whether the run was long enough for it.
func (w *world) suffer(m mishap, e *route.Engine) (struck bool) {
	ctx, kill := context.WithCancel(w.t.Context())
	defer kill()
	var mu sync.Mutex
	calls := 0
	w.setGate(func(_ call, do func() error) error {
		mu.Lock()
		defer mu.Unlock()
		calls++
		switch {
		case ctx.Err() != nil:
			return errDead
		case calls-1 != m.at:
			return do()
		case m.applied:
			_ = do()
		}
		if m.fatal {
			kill()
		}
		return errDead
	})
	_, _ = e.RunOnce(ctx)
	w.setGate(nil)
	w.db.dropLeases()
	return calls > m.at
}

// crashAfterMove makes a run whose files are moved but not recorded as settled.
func (w *world) crashAfterMove(e *route.Engine) {
	w.t.Helper()
	w.refuse("state release", "")
	w.onceFails(e, errStaged.Error())
	w.setGate(nil)
	w.db.dropLeases()
}

// finished returns the names that the state knows to have been processed.
func (w *world) finished() (names []string) {
	for key, r := range w.db.rows {
		for _, phase := range []string{"processed", "settled", "kept"} {
			if strings.Contains(string(r.value), `"phase":"`+phase+`"`) {
				names = append(names, key.Name)
			}
		}
	}
	return names
}

// A trial takes files through runs with mishaps and then without, and checks the promises.
type trial struct {
	options string
	remote  bool
	split   bool
	names   []string // "bad" always fails
}

var crashOptions = []string{
	"move=/done",
	"move=/done&readLock=none",
	"delete=true&doneFileName=${file:name}.ok",
	"noop=true",
	"move=/done&readLock=markerFile",
	"move=/done&readLock=idempotent-rename",
	"move=/done&preMove=work&doneFileName=${file:name}.ok",
	"move=/done/${file:name}&idempotentKey=${file:hash}",
}

func (tr trial) run(t *testing.T, mishaps ...mishap) (struck bool) {
	t.Helper()
	inWorld(t, func(w *world) {
		w.remote = tr.remote
		w.failOn("bad")
		for _, name := range tr.names {
			w.put(name, name)
			if strings.Contains(tr.options, ".ok") {
				w.put(name+".ok", "")
			}
		}
		engine := func() *route.Engine {
			return map[bool]func(string) *route.Engine{false: w.whole, true: w.byLine}[tr.split](tr.options + "&moveFailed=/failed")
		}

		for _, m := range append(mishaps, mishap{at: -1}) {
			finished, earlier := w.finished(), len(w.messages())
			struck = w.suffer(m, engine()) && m.at >= 0 || struck
			again := w.bodies()[earlier:]
			for i, name := range again {
				if slices.Contains(finished, name) || slices.Contains(again[:i], name) {
					w.t.Errorf("%s ran again", name)
				}
			}
		}
		tr.check(w)

		if strings.Contains(tr.options, "noop") { // a file that was read when it was new is read once more
			w.once(engine())
		}
		w.takeCalls()
		w.once(engine())
		if calls := w.takeCalls(); calls["state acquire"] > 0 {
			w.t.Errorf("work is left over: %v", calls)
		}
		if w.t.Failed() {
			w.t.Logf("%+v with %+v\n%s", tr, mishaps, w.logged())
		}
	})
	return struck
}

func (tr trial) check(w *world) {
	ids := map[string]string{}
	for _, m := range w.messages() {
		if id, repeated := ids[m.body]; repeated && id != m.id {
			w.t.Errorf("%s came again with another id", m.body)
		}
		ids[m.body] = m.id
	}

	history := w.history(w.whole(""))
	var files []string
	for _, name := range tr.names {
		outcome, place := "completed", path.Join("/done", name)
		switch {
		case name == "bad":
			outcome, place = "failed", "/failed/bad"
		case ids[name] == "":
			w.t.Errorf("%s was lost", name)
		case strings.Contains(tr.options, "noop"):
			place = name
		case strings.Contains(tr.options, "delete"):
			place = ""
		}
		if !slices.Contains(history, name+" "+outcome) {
			w.t.Errorf("the history lacks %s: %v", name, history)
		}
		if place != "" {
			files = append(files, place)
		}
	}

	var found []string
	for p := range w.files() {
		if !strings.Contains(p, "reason") {
			found = append(found, p)
		}
	}
	w.want("files", sorted(found), sorted(files))
}

func TestCrashOrFaultAtAnyCallLosesNothingAndRepeatsNothingRecorded(t *testing.T) {
	for i, options := range crashOptions {
		for _, name := range []string{"good", "bad"} {
			t.Run(fmt.Sprint(options, " ", name), func(t *testing.T) {
				tr := trial{options: options, remote: i%2 == 1, split: i%3 == 0, names: []string{name}}
				for _, m := range []mishap{{fatal: true}, {fatal: true, applied: true}, {}, {applied: true}} {
					for tr.run(t, m) && !t.Failed() {
						m.at++
					}
					if m.at < 8 && !t.Failed() {
						t.Errorf("only %d calls were tried", m.at)
					}
				}
			})
		}
	}
}

func TestSeriesOfCrashesOverSeveralFilesKeepsThePromises(t *testing.T) {
	trials := rapid.Custom(func(t *rapid.T) trial {
		return trial{
			options: rapid.SampledFrom(crashOptions).Draw(t, "options") + rapid.SampledFrom([]string{"", "&concurrency=2"}).Draw(t, "concurrency"),
			remote:  rapid.Bool().Draw(t, "remote"),
			split:   rapid.Bool().Draw(t, "split"),
			names:   []string{"a", "bad", "c"},
		}
	})
	mishaps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) mishap {
		return mishap{rapid.IntRange(0, 60).Draw(t, "at"), rapid.Bool().Draw(t, "applied"), rapid.Bool().Draw(t, "fatal")}
	}), 2, 6)
	for seed := 0; seed < 200 && !t.Failed(); seed++ {
		trials.Example(seed).run(t, mishaps.Example(seed)...)
	}
}
