package retry_test

import (
	"errors"
	"iter"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/retry/filestore"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/mysql"
	"github.com/caravan/caravan/state/postgres"
	"github.com/caravan/caravan/state/sqlite"
)

func TestTheOperatorOnEveryStore(t *testing.T) {
	ofState := func(open func(*testing.T) (*state.State, error)) func(*testing.T) retry.Store {
		return func(t *testing.T) retry.Store {
			st, err := open(t)
			succeeds(t, err)
			t.Cleanup(func() { _ = st.Close() })
			return st.Retries()
		}
	}
	for name, open := range map[string]func(*testing.T) retry.Store{
		"Memory":     ofState(func(*testing.T) (*state.State, error) { return memory.New(), nil }),
		"SQLite":     ofState(func(t *testing.T) (*state.State, error) { return sqlite.Open(filepath.Join(t.TempDir(), "state.db")) }),
		"PostgreSQL": ofState(func(t *testing.T) (*state.State, error) { return postgres.Open(services.PostgreSQL(t)) }),
		"MariaDB":    ofState(func(t *testing.T) (*state.State, error) { return mysql.Open(services.MariaDB(t)) }),
		"Folder": func(t *testing.T) retry.Store {
			store, err := filestore.Open(t.TempDir(), "written")
			succeeds(t, err)
			t.Cleanup(func() { _ = store.Close() })
			return store
		},
	} {
		t.Run(name, func(t *testing.T) {
			operator := retry.NewOperator(open(t), nil)
			t.Run("WritesBuildsReportsAndDeletes", func(t *testing.T) { writesBuildsReportsAndDeletes(t, operator) })
			t.Run("ObtainsCountsAndAcknowledges", func(t *testing.T) { obtainsCountsAndAcknowledges(t, operator) })
			t.Run("Corrects", func(t *testing.T) { corrects(t, operator) })
			t.Run("ActsByFilter", func(t *testing.T) { actsByFilter(t, operator) })
		})
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got T, err error, want T) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, %v, want %#v", got, err, want)
	}
}

func refuses(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func yields(t *testing.T, entries iter.Seq2[retry.Entry, error], want ...string) {
	t.Helper()
	var ids []string
	for entry, err := range entries {
		succeeds(t, err)
		ids = append(ids, entry.ID)
	}
	if !slices.Equal(ids, want) {
		t.Fatalf("got %q, want %q", ids, want)
	}
}

func failed(id string, body any, cause string) *caravan.Exchange {
	ex := caravan.NewUnit(caravan.Input{ID: id}).NewExchange(caravan.NewMessage(body).WithHeader("Count", 3).WithHeader("kind", "x"))
	ex.SetFailure(&caravan.Failure{RouteID: "in", Attempts: 2, Cause: errors.New(cause)})
	return ex
}

type order struct{ Cents int64 }

func writesBuildsReportsAndDeletes(t *testing.T, o *retry.Operator) {
	ctx, key := t.Context(), retry.Key{Queue: "written", ID: "a"}
	large := strings.Repeat("x", 3*retry.MaxSmallBody)
	succeeds(t, o.Write(ctx, "written", failed("a", "replaced", "first")))
	succeeds(t, o.Write(ctx, "written", failed("a", order{5}, "second")))
	succeeds(t, o.Write(ctx, "written", failed("b", strings.NewReader(large), "third")))
	refuses(t, o.Write(ctx, "../x", failed("a", "", "")), retry.ErrInvalid)
	yields(t, o.Report(ctx, "written"), "a", "b")

	entry, err := o.Get(ctx, key)
	same(t, []any{entry.Status, entry.Route, entry.Attempts, entry.LastError}, err, []any{retry.Parked, "in", 2, "second"})
	headers, err := o.Headers(ctx, key)
	same(t, headers, err, map[string]any{"Count": 3, "kind": "x"})

	ex, err := o.BuildForRetry(ctx, key, nil)
	succeeds(t, err)
	same(t, []any{ex.ID(), ex.Body(), ex.Header("count")}, nil, []any{"a", order{5}, 3})
	ex, err = o.BuildForRetry(ctx, retry.Key{Queue: "written", ID: "b"}, map[string]any{"new": true})
	succeeds(t, err)
	_, isStream := ex.Body().(caravan.Stream)
	text, err := caravan.BodyAs[string](ex)
	same(t, []any{isStream, text == large, ex.Header("count"), ex.Header("new")}, err, []any{true, true, nil, true})

	succeeds(t, o.Delete(ctx, key))
	refuses(t, o.Delete(ctx, key), retry.ErrNotFound)
	_, err = o.BuildForRetry(ctx, key, nil)
	refuses(t, err, retry.ErrNotFound)
	yields(t, o.Report(ctx, "written"), "b")
}

func obtainsCountsAndAcknowledges(t *testing.T, o *retry.Operator) {
	ctx, past, future := t.Context(), time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for _, m := range []retry.Message{
		{AckID: "due", Due: past}, {AckID: "later", Due: future}, {AckID: "expired", Due: past, Expires: past},
	} {
		m.Key, m.Status = retry.Key{Queue: "sent", ID: m.AckID}, retry.AwaitingAck
		_, err := o.Store().Add(ctx, m)
		succeeds(t, err)
	}
	yields(t, o.Due(ctx, "sent"), "due")
	yields(t, o.Expired(ctx, "sent"), "expired")

	key := retry.Key{Queue: "sent", ID: "due"}
	succeeds(t, o.UpdateRetryCount(ctx, key, 7))
	refuses(t, o.UpdateRetryCount(ctx, key, -1), retry.ErrInvalid)
	entry, err := o.Get(ctx, key)
	same(t, []int{entry.Attempts, entry.Revision}, err, []int{7, 0})

	found, err := o.Acknowledge(ctx, "due")
	same(t, found, err, true)
	yields(t, o.Due(ctx, "sent"))
	succeeds(t, o.Resolve(ctx, retry.Key{Queue: "sent", ID: "later"}))
	removed, err := o.DeleteAcknowledged(ctx, "sent")
	same(t, removed, err, 1)
}

func corrects(t *testing.T, o *retry.Operator) {
	ctx, key := t.Context(), retry.Key{Queue: "edited", ID: "a"}
	succeeds(t, o.Write(ctx, "edited", failed("a", []byte("old"), "cause")))
	succeeds(t, o.Edit(ctx, key, retry.Correction{Content: strings.NewReader("new"), Headers: map[string]any{"COUNT": nil, "wait": time.Second}, Revision: new(0)}))
	body, err := o.Body(ctx, key)
	same(t, body, err, any([]byte("new")))
	headers, err := o.Headers(ctx, key)
	same(t, headers, err, map[string]any{"kind": "x", "wait": time.Second})

	refuses(t, o.Edit(ctx, key, retry.Correction{Body: "late", Revision: new(0)}), retry.ErrRevised)
	refuses(t, o.Edit(ctx, key, retry.Correction{Body: func() {}}), retry.ErrInvalid)
	succeeds(t, o.EditAndRetry(ctx, key, retry.Correction{Body: order{1}}))
	refuses(t, o.Edit(ctx, key, retry.Correction{Content: strings.NewReader("{}")}), retry.ErrInvalid)
	entry, err := o.Get(ctx, key)
	same(t, []any{entry.Status, entry.Revision}, err, []any{retry.Waiting, 2})
}

func actsByFilter(t *testing.T, o *retry.Operator) {
	ctx, all := t.Context(), retry.Filter{Queue: "bulk"}
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		succeeds(t, o.Write(ctx, "bulk", failed(id, id, "cause "+id)))
	}
	tally, err := o.RetryAll(ctx, retry.Filter{Queue: "bulk", Limit: 1})
	same(t, tally, err, retry.Tally{Changed: 1})
	_, err = o.Store().Take(ctx, retry.Demand{Queue: "bulk", Limit: 1, Lease: time.Hour})
	succeeds(t, err)

	tally, err = o.ResolveAll(ctx, retry.Filter{Queue: "bulk", ErrorText: "cause b"})
	same(t, tally, err, retry.Tally{Changed: 1})
	tally, err = o.MoveAll(ctx, retry.Filter{Queue: "bulk", IDPrefix: "c"}, "moved")
	same(t, tally, err, retry.Tally{Changed: 1})
	tally, err = o.DeleteAll(ctx, all)
	same(t, tally, err, retry.Tally{Changed: 2, Skipped: 1})
	yields(t, o.Entries(ctx, all), "a")
	yields(t, o.Entries(ctx, retry.Filter{Queue: "bulk", Statuses: []retry.Status{retry.Done}}), "b")
	yields(t, o.Report(ctx, "moved"), "c")
}
