package datastore_test

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/datastore"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

const byID = "datastore:s?entryId=${header.id}"

type rig struct {
	*testing.T
	engine *route.Engine
	store  *datastore.Store
}

func newRig(t *testing.T, st *state.State) rig {
	t.Cleanup(func() { st.Close() })
	engine := route.NewEngine(st, route.WithComponents(direct.New(), datastore.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	for name, uri := range map[string]string{
		"write": byID, "overwrite": byID + "&overwrite=true", "brief": byID + "&retention=1h", "unnamed": "datastore:s",
		"get": byID + "&operation=get", "peek": byID + "&operation=get&failIfMissing=false",
		"delete": byID + "&operation=delete", "list": "datastore:s?operation=list&maxEntries=2",
	} {
		engine.Add(route.From("direct:" + name).To(uri))
	}
	return rig{t, engine, datastore.Named(st, "s")}
}

func (r rig) try(operation, id string, body any, options ...route.SendOption) (*caravan.Exchange, error) {
	return r.engine.Request(r.Context(), "direct:"+operation, body, append(options, route.WithHeader("id", id))...)
}

func (r rig) do(operation, id string, body any, options ...route.SendOption) *caravan.Exchange {
	r.Helper()
	ex, err := r.try(operation, id, body, options...)
	if err != nil {
		r.Fatal(operation, err)
	}
	return ex
}

func (r rig) expect(id string, want any) {
	r.Helper()
	if ex := r.do("peek", id, nil); !reflect.DeepEqual(ex.Body(), want) || ex.Header(datastore.HeaderFound) != (want != nil) {
		r.Errorf("%s holds %#v, want %#v", id, ex.Body(), want)
	}
}

func TestMessagesComeBackAsTheyWentInAfterARestart(t *testing.T) {
	type payment struct{ Cents int64 }
	path, due := filepath.Join(t.TempDir(), "state.db"), time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
	open := func() *state.State {
		st, err := sqlite.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		return st
	}
	bodies := map[string]any{"text": "é", "empty": "", "bytes": []byte{0, 255}, "number": int32(7), "nil": nil, "large": strings.Repeat("x", 7<<20)}
	first := open()
	r := newRig(t, first)
	for id, body := range bodies {
		r.do("write", id, body, route.WithHeader("due", due))
	}
	r.do("write", "struct", payment{125})
	r.do("write", "stream", strings.NewReader("streamed"))
	first.Close()

	r = newRig(t, open())
	for id, body := range bodies {
		if ex := r.do("get", id, "other"); !reflect.DeepEqual(ex.Body(), body) || ex.Header("due") != due {
			t.Errorf("%s came back as %T, due %v", id, ex.Body(), ex.Header("due"))
		}
	}
	if got, err := caravan.BodyAs[payment](r.do("get", "struct", nil)); got.Cents != 125 {
		t.Error(got, err)
	}
	if got, err := caravan.BodyAs[string](r.do("get", "stream", nil)); got != "streamed" {
		t.Error(got, err)
	}
}

func TestAnotherSendIsRefusedOrOverwritesAndARepeatIsDropped(t *testing.T) {
	r := newRig(t, memory.New())
	first, removal := route.WithMessageID("first"), route.WithMessageID("removal")
	r.do("write", "a", "one", first)
	if _, err := r.try("write", "a", "two"); !errors.Is(err, datastore.ErrExists) {
		t.Error(err)
	}
	r.do("overwrite", "a", "two")
	r.do("write", "a", "one", first)
	r.expect("a", "two")

	r.do("delete", "a", nil, removal)
	r.do("write", "a", "one", first)
	r.expect("a", nil)

	r.do("write", "a", "three")
	r.do("delete", "a", nil, removal)
	r.expect("a", "three")
}

func TestOfConcurrentWritesOneWins(t *testing.T) {
	r := newRig(t, memory.New())
	var all sync.WaitGroup
	var refused atomic.Int32
	for i := range 16 {
		all.Go(func() {
			if _, err := r.try("write", "a", i); errors.Is(err, datastore.ErrExists) {
				refused.Add(1)
			}
		})
	}
	if all.Wait(); refused.Load() != 15 {
		t.Errorf("%d of 16 were refused", refused.Load())
	}
}

func TestListingLeavesOutWhatIsDeletedOrPastItsRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memory.New())
		expectList := func(want string) {
			if ex := r.do("list", "", nil); fmt.Sprint(ex.Body(), ex.Header(datastore.HeaderMore)) != want {
				t.Errorf("%v, more: %v; want %s", ex.Body(), ex.Header(datastore.HeaderMore), want)
			}
		}
		r.do("write", "c", 1)
		r.do("write", "b", 1)
		r.do("brief", "a", 1)
		expectList("[a b] true")
		if err := r.store.Delete(t.Context(), "b"); err != nil {
			t.Fatal(err)
		}
		expectList("[a c] false")
		time.Sleep(61 * time.Minute)
		expectList("[c] false")
		if _, err := r.try("get", "a", nil); !errors.Is(err, datastore.ErrNotFound) {
			t.Error(err)
		}
		r.expect(r.do("unnamed", "", "kept").Header(datastore.HeaderEntryID).(string), "kept")
	})
}

func TestWhatCannotBeStoredIsRefused(t *testing.T) {
	r := newRig(t, memory.New())
	for want, given := range map[string][2]any{
		"larger than 8 MiB": {"a", make([]byte, datastore.MaxSize)}, "this one has 0": {"", 1}, "func": {"a", func() {}},
	} {
		if _, err := r.try("write", given[0].(string), given[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
	r.expect("a", nil)

	r.engine = route.NewEngine(memory.New(), route.WithComponents(direct.New(), datastore.New()))
	r.engine.Add(route.From("direct:a").To("datastore:s?operation=get&retention=1d"))
	if err := r.engine.Check(); err == nil || !strings.Contains(err.Error(), "needs the option entryId") || !strings.Contains(err.Error(), "only for operation=write") {
		t.Error(err)
	}
}

func TestAGetBesideWritesSeesOneWholeEntry(t *testing.T) {
	st := memory.New()
	defer st.Close()
	engine := route.NewEngine(st, route.WithComponents(datastore.New()))
	write := func(size int) error {
		return engine.Send(t.Context(), "datastore:s?entryId=a&overwrite=true", strings.Repeat("x", size))
	}
	if err := write(0); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	go func() {
		var err error
		for size := 1; size < 500 && err == nil; size++ {
			err = write(size)
		}
		written <- err
	}()
	for len(written) == 0 && !t.Failed() {
		if _, err := datastore.Named(st, "s").Get(t.Context(), "a"); err != nil { // as one write's size with another's body would give
			t.Error(err)
		}
	}
	if err := <-written; err != nil {
		t.Error(err)
	}
}
