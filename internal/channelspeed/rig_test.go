package channelspeed

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func sizeName(size int) string {
	if size >= mib {
		return fmt.Sprint(size/mib, "MiB")
	}
	return fmt.Sprint(size/kib, "KiB")
}

// atSizes runs a sub-benchmark with a body of each size.
func atSizes(b *testing.B, name string, sizes []int, run func(b *testing.B, body []byte)) {
	for _, size := range sizes {
		b.Run(name+"/"+sizeName(size), func(b *testing.B) {
			body := make([]byte, size)
			for i := range body {
				body[i] = "lorem ipsum dolor sit amet\n"[i%27]
			}
			run(b, body)
		})
	}
}

// share times b.N calls, which some goroutines divide among them.
func share(b *testing.B, callers int, call func(n int) error) {
	var started atomic.Int64
	var running sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for range callers {
		running.Go(func() {
			for n := int(started.Add(1)); n <= b.N; n = int(started.Add(1)) {
				if err := call(n); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	b.StopTimer()
}

func closing(b *testing.B, st *state.State, err error) *state.State {
	must(b, err)
	b.Cleanup(func() { must(b, st.Close()) })
	return st
}

func inMemory(b *testing.B) *state.State { return closing(b, memory.New(), nil) }

func inSQLite(b *testing.B) *state.State {
	st, err := sqlite.Open(filepath.Join(b.TempDir(), "state.db"))
	return closing(b, st, err)
}

func openSQL(b *testing.B, driver, dsn, table string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	_, err = db.ExecContext(b.Context(), "CREATE TABLE messages ("+table+")")
	must(b, err)
	return db
}

// bareSQLite is as durable as a state.
func bareSQLite(b *testing.B) *sql.DB {
	dsn := "file:" + filepath.Join(b.TempDir(), "bare.db") + "?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	db := openSQL(b, "sqlite", dsn, "id TEXT PRIMARY KEY, body BLOB")
	db.SetMaxOpenConns(1)
	return db
}

const insert = "INSERT INTO messages (id, body) VALUES ($1, $2)"

func prepare(b *testing.B, db *sql.DB, text string) *sql.Stmt {
	statement, err := db.PrepareContext(b.Context(), text) // it ends with its database
	must(b, err)
	return statement
}

func idOf(n int) string { return fmt.Sprintf("order-%012d", n) }

func newEngine(b *testing.B, st *state.State, components []component.Component, definitions ...route.Definition) *route.Engine {
	engine := route.NewEngine(st, route.WithComponents(components...), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(definitions...)
	must(b, engine.Check())
	return engine
}

// run returns once the route runs, and has the engine stop when the benchmark ends.
func run(b *testing.B, engine *route.Engine, routeID string) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- engine.Run(ctx) }()
	b.Cleanup(func() {
		cancel()
		must(b, <-ended)
	})
	for len(ended) == 0 && !engine.Health()[routeID].Running {
		time.Sleep(time.Millisecond)
	}
}
