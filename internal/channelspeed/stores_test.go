package channelspeed

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/datastore"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/retry/filestore"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/postgres"
)

var messageSizes = []int{kib, 10 * kib}

func BenchmarkQueueInSQLite(b *testing.B) {
	inserts(b, bareSQLite)
	queues(b, func(b *testing.B) (*state.State, component.Component) { return inSQLite(b), queue.New() }, 1, 64)
}

func BenchmarkQueueInPostgreSQL(b *testing.B) {
	inserts(b, func(b *testing.B) *sql.DB {
		return openSQL(b, "pgx", services.PostgreSQL(b), "id text PRIMARY KEY, body bytea")
	})
	queues(b, func(b *testing.B) (*state.State, component.Component) {
		st, err := postgres.Open(services.PostgreSQL(b))
		return closing(b, st, err), queue.New()
	}, 1, 64)
}

func BenchmarkQueueInFiles(b *testing.B) {
	atSizes(b, "os", messageSizes, func(b *testing.B, body []byte) {
		folder := b.TempDir()
		share(b, 1, func(n int) error { return writeDurably(folder, idOf(n), body) })
	})
	queues(b, func(b *testing.B) (*state.State, component.Component) {
		store, err := filestore.Open(b.TempDir(), "failed")
		must(b, err)
		b.Cleanup(func() { must(b, store.Close()) })
		return inMemory(b), queue.New(queue.WithStore(store))
	}, 1)
}

func inserts(b *testing.B, open func(*testing.B) *sql.DB) {
	atSizes(b, "INSERT", messageSizes, func(b *testing.B, body []byte) {
		statement := prepare(b, open(b), insert)
		share(b, 1, func(n int) error {
			_, err := statement.ExecContext(b.Context(), idOf(n), body)
			return err
		})
	})
}

func writeDurably(folder, name string, body []byte) error {
	file, err := os.CreateTemp(folder, "")
	if err != nil {
		return err
	}
	_, err = file.Write(body)
	if err = errors.Join(err, file.Sync(), file.Close(), os.Rename(file.Name(), filepath.Join(folder, name))); err != nil {
		return err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// queues times a lone sender with no consumer, and then senders until a consumer has had all.
func queues(b *testing.B, open func(*testing.B) (*state.State, component.Component), senders ...int) {
	const uri = "queue:orders"
	atSizes(b, "send", messageSizes, func(b *testing.B, body []byte) {
		st, c := open(b)
		engine := newEngine(b, st, []component.Component{c})
		share(b, 1, func(int) error { return engine.Send(b.Context(), uri, body) })
	})
	for _, count := range senders {
		atSizes(b, fmt.Sprint("through,senders=", count), messageSizes, func(b *testing.B, body []byte) {
			var left sync.WaitGroup
			left.Add(b.N)
			st, c := open(b)
			engine := newEngine(b, st, []component.Component{c}, route.From(uri).Process(func(context.Context, *caravan.Exchange) error {
				left.Done()
				return nil
			}))
			run(b, engine, uri)
			if share(b, count, func(int) error { return engine.Send(b.Context(), uri, body) }); !b.Failed() {
				b.StartTimer()
				left.Wait()
				b.StopTimer()
			}
		})
	}
}

func BenchmarkDataStore(b *testing.B) {
	const uri = "datastore:orders?entryId=${header.id}"
	inserts(b, bareSQLite)
	atSizes(b, "SELECT", messageSizes, func(b *testing.B, body []byte) {
		db := bareSQLite(b)
		_, err := db.ExecContext(b.Context(), insert, "a", body)
		must(b, err)
		statement := prepare(b, db, "SELECT body FROM messages WHERE id = $1")
		share(b, 1, func(int) error { return statement.QueryRowContext(b.Context(), "a").Scan(new([]byte)) })
	})
	atSizes(b, "write", messageSizes, func(b *testing.B, body []byte) {
		engine := newEngine(b, inSQLite(b), []component.Component{datastore.New()})
		share(b, 1, func(n int) error { return engine.Send(b.Context(), uri, body, route.WithHeader("id", idOf(n))) })
	})
	atSizes(b, "get", messageSizes, func(b *testing.B, body []byte) {
		engine := newEngine(b, inSQLite(b), []component.Component{datastore.New()})
		must(b, engine.Send(b.Context(), uri, body, route.WithHeader("id", "a")))
		share(b, 1, func(int) error {
			return engine.Send(b.Context(), uri+"&operation=get", nil, route.WithHeader("id", "a"))
		})
	})
}
