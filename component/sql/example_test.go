package sql_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Each line of a file is inserted exactly once, and one that the table refuses is quarantined.
func Example_transacted() {
	ctx, quiet := context.Background(), route.WithLogger(slog.New(slog.DiscardHandler))
	dir, err := os.MkdirTemp("", "caravan-sql-")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	check(os.Mkdir(filepath.Join(dir, "inbox"), 0o750))
	check(os.WriteFile(filepath.Join(dir, "inbox", "payments.txt"), []byte("1200\n-5\n300\n"), 0o600))

	state, err := sqlite.Open(filepath.Join(dir, "caravan.db"))
	check(err)
	defer state.Close()
	engine := route.NewEngine(state, route.WithComponents(file.New(), sql.New()), quiet,
		route.WithProperties(map[string]string{"dir": dir}))
	engine.Add(
		route.OnException().Handled(true).To("file:{{dir}}/quarantine"),

		route.From("file:{{dir}}/inbox?readLock=none").
			Transacted(route.Do().
				Split(route.Lines(), route.Do().
					To("sql:insert into payments (id, cents) values (:#${exchangeId}, :#${body})"))),
	)

	check(engine.Send(ctx, "sql:create table payments (id text, cents integer check (cents > 0))", nil))
	_, err = engine.RunOnce(ctx)
	check(err)
	total, err := engine.Request(ctx, "sql:select count(*) as payments, sum(cents) as cents from payments?outputType=SelectOne", nil)
	check(err)
	fmt.Println(total.Body())
	// Output: {"payments":2,"cents":1500}
}

// A table is polled, and each row is marked once its work is durable.
func Example_consumer() {
	ctx, quiet := context.Background(), route.WithLogger(slog.New(slog.DiscardHandler))
	dir, err := os.MkdirTemp("", "caravan-sql-")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	state, err := sqlite.Open(filepath.Join(dir, "caravan.db"))
	check(err)
	defer state.Close()

	notify := func(_ context.Context, row caravan.Fields) error {
		fmt.Println("notify", row.Get("customer"))
		return nil
	}
	engine := route.NewEngine(state, route.WithComponents(sql.New()), quiet)
	engine.Add(
		route.From("sql:select id, customer from notices where not sent order by id" +
			"?onConsume=update notices set sent = true where id = :#id").
			Process(caravan.Handle(notify)),
	)

	check(engine.Send(ctx, "sql:create table notices (id integer primary key, customer text, sent boolean default false)", nil))
	check(engine.Send(ctx, "sql:insert into notices (customer) values (:#${body})?batch=true", []string{"C-17", "C-42"}))
	for range 2 {
		_, err = engine.RunOnce(ctx)
		check(err)
	}
	// Output:
	// notify C-17
	// notify C-42
}
