// Caravan-sql is Caravan writing a file's records to PostgreSQL exactly once.
package main

import (
	"context"

	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/postgres"
)

func main() { job.Main(map[string]job.Task{"insert": insert}) }

func insert(ctx context.Context, j job.Job) (job.Result, error) {
	state, err := postgres.Open(j.DatabaseURL())
	if err != nil {
		return job.Result{}, err
	}
	defer state.Close()
	return job.Timed(func() error {
		engine := route.NewEngine(state, route.WithComponents(file.New(), sql.New()))
		engine.Add(route.From("file:" + j.From + "?readLock=none").
			Transacted(route.Do().
				Split(route.Lines(), route.Do().
					To("sql:insert into records (n) values (:#${body})"))))
		_, err := engine.RunOnce(ctx)
		return err
	})
}
