package sql_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

const insertNumber = "sql:insert into numbers (n) values (:#${body})"

func benchmarkOnEach(b *testing.B, name string, rows int, prepare func(r *rig) (run func())) {
	for _, kind := range kinds {
		b.Run(kind+"/"+name, func(b *testing.B) {
			r := newRig(b, kind)
			r.exec("create table numbers (n bigint check (n > 0))")
			run := prepare(r)
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

// BenchmarkRows takes a file from its pickup to its archive, with one statement for each line.
func BenchmarkRows(b *testing.B) {
	perLine := func(name, statement string, rows, badEvery int) {
		lines := numbers(rows)
		for i := badEvery; badEvery > 0 && i < rows; i += badEvery {
			lines[i] = "0"
		}
		benchmarkOnEach(b, name, rows, func(r *rig) func() {
			return func() {
				r.drop("f", lines...)
				r.mustRun(route.OnException().Handled(true), r.perLine(route.Do().To(statement)))
			}
		})
	}
	perLine("insert", insertNumber, 100_000, 0)
	perLine("computed", "sql:insert into numbers (n) values (cast(:#${body} as integer) + 0)", 50_000, 0)
	perLine("bad-1-in-1000", insertNumber, 50_000, 1000)
	perLine("bad-1-in-10", insertNumber, 5000, 10)

	// One transaction with no progress, and a round trip for each row.
	benchmarkOnEach(b, "bare", 20_000, func(r *rig) func() { return func() { r.insertBare(numbers(20_000)) } })
}

func (r *rig) insertBare(values []string) {
	insert := "insert into numbers (n) values (?)"
	if r.kind == "postgresql" {
		insert = "insert into numbers (n) values ($1)"
	}
	tx, err := r.db.Begin()
	must(r.t, err)
	ready, err := tx.Prepare(insert) //nolint:sqlclosecheck // the commit closes it
	for _, value := range values {
		if err == nil {
			_, err = ready.Exec(value)
		}
	}
	must(r.t, err)
	must(r.t, tx.Commit())
}

func BenchmarkBatch(b *testing.B) {
	const rows = 20_000
	benchmarkOnEach(b, "batch", rows, func(r *rig) func() {
		items := numbers(rows)
		return func() { r.request(insertNumber+"?batch=true", items) }
	})
}

func (r *rig) fillPayments(rows int) {
	items := make([]map[string]any, rows)
	for i := range items {
		items[i] = map[string]any{"ref": "payment " + strconv.Itoa(i)}
	}
	r.request("sql:insert into payments (ref) values (:#ref)?batch=true", items)
}

func BenchmarkSelect(b *testing.B) {
	const rows, query = 50_000, "select id, ref, id * 100 as cents from payments"
	benchmarkOnEach(b, "list", rows, func(r *rig) func() {
		r.fillPayments(rows)
		return func() { r.request("sql:"+query, nil) }
	})
	benchmarkOnEach(b, "bare", rows, func(r *rig) func() {
		r.fillPayments(rows)
		return func() {
			found, err := r.db.Query(query)
			must(r.t, err)
			defer func() { _ = found.Close() }()
			var all [][]any
			for found.Next() && err == nil {
				row := make([]any, 3)
				all, err = append(all, row), found.Scan(&row[0], &row[1], &row[2])
			}
			must(r.t, found.Err())
			equal(r.t, "rows", len(all), rows)
		}
	})
}

// BenchmarkPoll delivers rows and marks each, against a loop that commits an update for each.
func BenchmarkPoll(b *testing.B) {
	const rows = 300
	fill := func(r *rig) {
		r.exec("delete from payments")
		r.fillPayments(rows)
	}
	benchmarkOnEach(b, "route", rows, func(r *rig) func() {
		return func() {
			fill(r)
			r.mustRun(route.From(unsent + markSent).Process(func(context.Context, *caravan.Exchange) error { return nil }))
		}
	})
	benchmarkOnEach(b, "bare", rows, func(r *rig) func() {
		return func() {
			fill(r)
			for _, id := range r.column("select id from payments where cents is null") {
				r.exec(fmt.Sprintf("update payments set cents = 1 where id = %s", id))
			}
		}
	})
}
