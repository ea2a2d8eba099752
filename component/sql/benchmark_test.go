package sql_test

import (
	"testing"

	"github.com/caravan/caravan/route"
)

// BenchmarkRows takes a file from its pickup to its archive, with one insert for each line.
func BenchmarkRows(b *testing.B) {
	const rows = 50_000
	for _, kind := range kinds {
		b.Run(kind+"/transacted", func(b *testing.B) {
			r := newRig(b, kind)
			for b.Loop() {
				r.drop("f", numbers(rows)...)
				r.mustRun(r.perLine(route.Do().To(insertBody)))
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})

		// One transaction with no progress: the most that a round trip for each row allows.
		b.Run(kind+"/bare", func(b *testing.B) {
			r, insert := newRig(b, kind), "insert into payments (ref) values (?)"
			if kind == "postgresql" {
				insert = "insert into payments (ref) values ($1)"
			}
			for b.Loop() {
				r.insertBare(insert, numbers(rows))
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func (r *rig) insertBare(insert string, refs []string) {
	tx, err := r.db.Begin()
	must(r.t, err)
	ready, err := tx.Prepare(insert) //nolint:sqlclosecheck // the commit closes it
	for _, ref := range refs {
		if err == nil {
			_, err = ready.Exec(ref)
		}
	}
	must(r.t, err)
	must(r.t, tx.Commit())
}
