package sql_test

import (
	"context"
	stdsql "database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/mysql"
	"github.com/caravan/caravan/state/postgres"
	"github.com/caravan/caravan/state/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	errDown = errors.New("down")
	kinds   = []string{"sqlite", "postgresql", "mysql"}
	serial  = map[string]string{"sqlite": "integer primary key", "postgresql": "serial primary key", "mysql": "integer primary key auto_increment"}
)

const insertBody = "sql:insert into payments (ref) values (:#${body})"

// A rig is a state, a folder, and a look at the state's database from outside. Its
// table payments has no unique key, and refuses the ref "bad".
type rig struct {
	t     testing.TB
	kind  string
	dsn   string
	dir   string
	db    *stdsql.DB
	state *state.State
}

// onEach gives each database one rig, as making one is the larger part of a test.
func onEach(t *testing.T, tests map[string]func(*testing.T, *rig)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			shared := newRig(t, kind)
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					r := *shared
					r.t, r.dir = t, t.TempDir()
					r.exec("delete from payments", "delete from rejects", "delete from caravan_records", "delete from caravan_notes")
					test(t, &r)
				})
			}
		})
	}
}

func newRig(t testing.TB, kind string, options ...state.Option) *rig {
	r := &rig{t: t, kind: kind, dir: t.TempDir()}
	var err error
	switch kind {
	case "sqlite":
		r.dsn = filepath.Join(t.TempDir(), "state.db")
		r.db, err = stdsql.Open("sqlite", r.dsn+"?_pragma=busy_timeout(20000)")
	case "postgresql":
		r.dsn = services.PostgreSQL(t)
		r.db, err = stdsql.Open("pgx", r.dsn)
	default:
		r.dsn = services.MariaDB(t)
		r.db, err = stdsql.Open("mysql", r.dsn)
	}
	must(t, err)
	t.Cleanup(func() { _ = r.db.Close() })
	r.state = r.open(r.dsn, options...)
	r.exec("create table payments (id "+serial[kind]+", ref varchar(200) check (ref <> 'bad'), cents bigint)",
		"create table rejects (ref varchar(200))")
	return r
}

func (r *rig) open(dsn string, options ...state.Option) *state.State {
	open := map[string]func(string, ...state.Option) (*state.State, error){"sqlite": sqlite.Open, "postgresql": postgres.Open, "mysql": mysql.Open}
	opened, err := open[r.kind](dsn, options...)
	must(r.t, err)
	r.t.Cleanup(func() { _ = opened.Close() })
	return opened
}

func (r *rig) exec(statements ...string) {
	r.t.Helper()
	for _, statement := range statements {
		_, err := r.db.ExecContext(r.t.Context(), statement)
		must(r.t, err)
	}
}

func (r *rig) column(query string) (values []string) {
	r.t.Helper()
	rows, err := r.db.QueryContext(r.t.Context(), query)
	must(r.t, err)
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var value stdsql.NullString
		must(r.t, rows.Scan(&value))
		values = append(values, value.String)
	}
	must(r.t, rows.Err())
	return values
}

func (r *rig) payments() []string { return r.column("select ref from payments order by id") }

func (r *rig) wantPayments(want ...string) {
	r.t.Helper()
	equal(r.t, "payments", r.payments(), want)
}

func (r *rig) wantRejects(want ...string) {
	r.t.Helper()
	equal(r.t, "rejects", r.column("select ref from rejects order by ref"), want)
}

func (r *rig) engine(definitions ...route.Definition) *route.Engine {
	engine := route.NewEngine(r.state, route.WithComponents(sql.New(), file.New(), direct.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(definitions...)
	return engine
}

// drop puts a file with these lines into the folder that [rig.fromFile] reads.
func (r *rig) drop(name string, lines ...string) {
	must(r.t, os.MkdirAll(filepath.Join(r.dir, "in"), 0o750))
	must(r.t, os.WriteFile(filepath.Join(r.dir, "in", name), []byte(strings.Join(lines, "\n")), 0o600))
}

func (r *rig) fromFile() *route.Route { return route.From("file:" + r.dir + "/in?readLock=none") }

// perLine is the route that this package is for.
func (r *rig) perLine(part *route.Block, options ...route.SplitOption) *route.Route {
	return r.fromFile().Transacted(route.Do().Split(route.Lines(), part, options...))
}

func (r *rig) run(definitions ...route.Definition) error {
	_, err := r.engine(definitions...).RunOnce(r.t.Context())
	return err
}

func (r *rig) mustRun(definitions ...route.Definition) {
	r.t.Helper()
	must(r.t, r.run(definitions...))
}

func (r *rig) request(uri string, body any, options ...route.SendOption) *caravan.Exchange {
	r.t.Helper()
	ex, err := r.engine().Request(r.t.Context(), uri, body, options...)
	must(r.t, err)
	return ex
}

// failing fails the message with the given body, or any if that is empty, so many times.
func failing(body string, times int) caravan.Processor {
	return func(_ context.Context, ex *caravan.Exchange) error {
		if times > 0 && (body == "" || ex.Body() == body) {
			times--
			return errDown
		}
		return nil
	}
}

// at calls do for the message with the given body.
func at(body string, do func(context.Context) error) caravan.Processor {
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if ex.Body() == body {
			return do(ctx)
		}
		return nil
	}
}

// eventually is for what a real database shows a moment later.
func eventually(holds func() bool) error {
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("it never happened")
		}
	}
	return nil
}

func numbers(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = strconv.Itoa(i + 1)
	}
	return all
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t testing.TB, err error, piece string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), piece) {
		t.Errorf("the error lacks %q: %v", piece, err)
	}
}
