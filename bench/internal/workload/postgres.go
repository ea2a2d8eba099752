package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/internal/services"
)

func postgres() harness.Workload {
	ours := caravan("caravan-sql", "insert")
	ours.Setup = "`Transacted` around a split with one `sql:` insert, and the state in that database"
	return harness.Workload{
		Name: "postgres", Title: "Records into PostgreSQL", Unit: "rows", Small: 2000, Full: 500_000, Stage: stageRecords,
		About: "Each line of a file becomes a row with one `bigint`. Every contender has a connection before its clock starts.",
		Contenders: []harness.Contender{
			ours,
			{
				Name: "camel-idempotent", Label: "Camel, idempotent", Program: harness.Java("insert-idempotent"), Share: 125, Warmups: []int{1},
				Setup:  "The JDBC idempotent consumer and an insert for each record, on a HikariCP pool",
				Weaker: "A crash between the key and the row loses that record",
			},
			{
				Name: "camel-batches", Label: "Camel, batches", Program: harness.Java("insert-batches"), Warmups: []int{2},
				Setup: "Aggregated into batches of 1,000, with `reWriteBatchedInserts`", Weaker: "A crash repeats the file's rows",
			},
			bare("bare-clients", "insert", "pgx, with one `COPY`", "A crash before the file is archived repeats its rows. One bad record fails all"),
		},
		Targets: []harness.Target{harness.Times(100, "camel-idempotent"), harness.Times(1, "camel-batches")},
	}
}

func stageRecords(ctx context.Context, t *harness.Trial) (harness.Check, error) {
	conn, err := newDatabase(ctx, t)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "create table records (n bigint not null)"); err != nil {
		return nil, err
	}
	want := make([]int64, t.Count) // ascending, so all differ
	f, err := stageInput(t, func(w io.Writer) {
		random := randomNumbers(t.Seed)
		for i := range want {
			want[i] = int64(i)*1_000_000 + random.Int64N(1_000_000)
			_, _ = fmt.Fprintln(w, want[i])
		}
	})
	return func(job.Result) error {
		rows, _ := conn.Query(ctx, "select n from records order by n") // CollectRows reports it
		got, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("the table's %d rows are not the file's %d records", len(got), len(want))
		}
		return errors.Join(err, f.checkSource(t))
	}, err
}

// newDatabase gives the trial a database of its own, and connects to it.
func newDatabase(ctx context.Context, t *harness.Trial) (*pgx.Conn, error) {
	var server struct {
		Host, User, Password string
		Port                 int
	}
	if err := services.Find("postgresql", &server); err != nil {
		return nil, err
	}
	t.Addr, t.User, t.Password = net.JoinHostPort(server.Host, strconv.Itoa(server.Port)), server.User, server.Password
	later := context.WithoutCancel(ctx)
	connect := func(database string) (*pgx.Conn, error) {
		t.Database = database
		conn, err := pgx.Connect(ctx, t.DatabaseURL())
		if err == nil {
			t.Cleanup(func() error { return conn.Close(later) })
		}
		return conn, err
	}

	admin, err := connect("postgres")
	if err != nil {
		return nil, err
	}
	name := services.UniqueName("bench")
	quoted := pgx.Identifier{name}.Sanitize()
	if _, err := admin.Exec(ctx, "create database "+quoted); err != nil {
		return nil, err
	}
	t.Cleanup(func() error {
		_, err := admin.Exec(later, "drop database "+quoted+" with (force)")
		return err
	})
	return connect(name)
}
