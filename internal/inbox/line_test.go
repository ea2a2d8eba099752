package inbox_test

import (
	"context"
	"maps"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/route"
)

// slowLink makes each call on the folder a round trip of 20 ms, and each on the state 1 ms.
func (w *world) slowLink() {
	w.remote = true
	w.setGate(func(c call, do func() error) error {
		if strings.HasPrefix(c.op, "state") {
			time.Sleep(time.Millisecond)
		} else if c.op != "sync" {
			time.Sleep(20 * time.Millisecond)
		}
		return do()
	})
}

func TestRoundTripsOverlapWhileStepsKeepTheirOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		w.slowLink()
		names := w.putMany("f", 1000)
		began := time.Now()
		w.once(w.whole("readLockCheckInterval=1s"))
		w.wantTaken(names...)
		if roundTrips := (time.Since(began) - time.Second) / (20 * time.Millisecond); roundTrips > 50 {
			t.Errorf("1,000 files took as long as %d round trips", roundTrips)
		}
	})
}

func TestMovesShareSyncsAndEachIsSyncedBeforeItIsSettled(t *testing.T) {
	inWorld(t, func(w *world) {
		w.putMany("f", 100)
		var mu sync.Mutex
		moved, synced := map[string]bool{}, map[string]bool{}
		w.setGate(func(c call, do func() error) error {
			if c.op == "rename" {
				time.Sleep(time.Duration(c.path[len(c.path)-1]-'0') * time.Millisecond) // so that some land during a sync
			} else if c == (call{"sync", "/in/.camel"}) {
				time.Sleep(5 * time.Millisecond)
			}
			mu.Lock()
			defer mu.Unlock()
			err := do()
			switch {
			case c.op == "rename" && err == nil:
				moved[path.Base(c.path)] = true
			case c == call{"sync", "/in"}:
				covered := maps.Clone(moved)
				mu.Unlock()
				time.Sleep(5 * time.Millisecond)
				mu.Lock()
				maps.Copy(synced, covered)
			case c.op == "state release" && !synced[c.path]:
				t.Errorf("%s was settled before its move was durable", c.path)
			}
			return err
		})
		w.once(w.whole(""))
		if syncs := w.takeCalls()["sync"]; syncs > 20 {
			t.Errorf("%d syncs for 100 files", syncs)
		}
	})
}

func TestSlowStepsAreNotSlowedFurtherByReadingAhead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.slowLink()
		w.putMany("f", 400)
		w.setStep(func(context.Context, string) error {
			time.Sleep(15 * time.Millisecond)
			return nil
		})
		began := time.Now()
		w.once(w.whole("readLockCheckInterval=1s"))
		if extra := time.Since(began) - time.Second - 400*15*time.Millisecond; extra > time.Second/2 {
			t.Errorf("the steps waited for %v", extra)
		}
		w.want("downloads", w.takeCalls()["open"], 400)
	})
}

func TestConcurrencyBoundsTheFilesInTheSteps(t *testing.T) {
	inWorld(t, func(w *world) {
		names := w.putMany("f", 12)
		w.setStep(func(context.Context, string) error {
			time.Sleep(time.Minute)
			return nil
		})
		began := time.Now()
		w.once(w.whole("concurrency=4&readLock=none"))
		w.want("duration", time.Since(began).Round(time.Second), 3*time.Minute)
		w.want("messages", sorted(w.bodies()), names)
	})
}

func TestReadingAheadIsBoundedInBytes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.remote = true
		large := strings.Repeat("x", 12<<20)
		w.put("a", "a", "b", large, "c", large, "d", large)
		w.on("a", func() error {
			wait(time.Second)
			w.want("claims", w.db.leased(), []string{"a", "b", "c"})
			w.remove("d")
			return nil
		})
		w.once(w.whole(""))
	})
}

func TestFileReplacedWhileItWaitsInLineIsDeliveredAsItIsNow(t *testing.T) {
	for _, stepTakes := range []time.Duration{300 * time.Millisecond, time.Minute} {
		inBothWorlds(t, func(w *world) {
			w.put("a", "a", "b", "stale", "c", "withdrawn")
			w.on("a", func() error {
				time.Sleep(stepTakes - 280*time.Millisecond)
				w.put("b", "fresh")
				w.remove("c")
				time.Sleep(280 * time.Millisecond)
				return nil
			})
			w.once(w.whole(""))
			w.wantTaken("a", "fresh")
		})
	}
}

func TestFilesBehindASlowOneGoToAnotherInstance(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		names := w.putMany("f", 100)
		w.on("a", func() error {
			time.Sleep(90 * time.Second) // three leases
			return nil
		})
		first, second := w.whole(""), w.whole("")
		w.start(first)
		wait(1500 * time.Millisecond)
		w.start(second)
		wait(3 * time.Second)
		w.want("messages", sorted(w.bodies()), names)
		wait(2 * time.Minute)
		w.want("messages", sorted(w.bodies()), append([]string{"a"}, names...))
		w.want("faults", first.Counts()["r"].Faults+second.Counts()["r"].Faults, int64(0))
	})
}

func TestInstancesThatListTogetherRunEachFileOnce(t *testing.T) {
	for _, options := range []string{"", "noop=true", "delete=true&doneFileName=ready", "readLock=markerFile", "readLock=rename", "preMove=work"} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.slowLink()
				names := w.putMany("f", 60)
				if strings.Contains(options, "ready") {
					w.put("ready", "")
				}
				engines := []*route.Engine{w.whole(options), w.whole(options), w.whole(options)}
				for _, e := range engines {
					w.start(e)
				}
				wait(20 * time.Second)
				w.want("messages", sorted(w.bodies()), names)
				for _, e := range engines {
					w.want("faults", e.Counts()["r"].Faults, int64(0))
				}
				_, stale := w.files()["ready"]
				w.want("done file left", stale, false)
			})
		})
	}
}

func TestInstanceThatLostItsClaimMovesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.put("a", "a")
		var turns atomic.Int32
		w.on("a", func() error {
			if turns.Add(1) == 1 {
				w.db.dropLeases()
			}
			return nil
		})
		w.onceFails(w.whole(""), "claim was lost")
		w.wantFiles("a")
		w.once(w.whole(""))
		w.want("id of the repeat", w.messages()[1].id, w.messages()[0].id)
	})
}
