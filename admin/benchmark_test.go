package admin_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

var records = flag.Int("records", 2000, "how many entries, and how many turns in the history, BenchmarkPages has")

// fill makes its calls side by side, so that they share commits.
func fill(count int, add func(i int) error) error {
	const writers = 256
	var group errgroup.Group
	for first := range writers {
		group.Go(func() (err error) {
			for i := first; i < count && err == nil; i += writers {
				err = add(i)
			}
			return err
		})
	}
	return group.Wait()
}

// years is a source with a long history, of which only the first turn failed.
type years struct{ turns int }

func (years) Reference() component.Reference { return component.Reference{Scheme: "years"} }

func (y years) NewConsumer(*component.Endpoint) (component.Consumer, error) { return y, nil }

func (years) Address() string { return "years:" }

func (y years) Consume(ctx context.Context, intake component.Intake) {
	err := fill(y.turns, func(i int) error {
		receipt := component.Receipt{Name: fmt.Sprintf("pay-%d.ach", i), ID: fmt.Sprintf("%032x", i), Checksum: fmt.Sprintf("%064x", i), Started: time.Now()}
		if receipt.Outcome = caravan.Completed; i == 0 {
			receipt.Outcome, receipt.Err = caravan.DeadLettered, errors.New("no such account")
		}
		return intake.Record(ctx, receipt)
	})
	if err != nil {
		intake.Trouble("", err)
	}
}

// BenchmarkPages is meant for -records 1000000.
func BenchmarkPages(b *testing.B) {
	for _, count := range []int{*records / 10, *records} {
		b.Run(fmt.Sprint("records=", count), func(b *testing.B) { benchmarkPages(b, count) })
	}
}

func benchmarkPages(b *testing.B, count int) {
	st, err := sqlite.Open(filepath.Join(b.TempDir(), "state.db"))
	if err != nil {
		b.Fatal(err)
	}
	r := newRigOn(b, st, []route.Option{route.WithComponents(years{count})}, route.From("years:all").RouteID("files").To("queue:orders"))
	_, err = r.engine.RunOnce(b.Context())
	r.must(errors.Join(err, fill(count, func(i int) error {
		_, err := st.Retries().Add(b.Context(), retry.Message{Key: retry.Key{Queue: "orders", ID: fmt.Sprint(i)}, Body: make([]byte, 100)})
		return err
	})))
	for _, path := range []string{
		"routes", "queues", "entries?queue=orders", "entries?queue=orders&error=none", "entries?queue=orders&route=none", "entry?queue=orders&id=7",
		"messages", "messages?status=Failed", "messages?route=files", "messages?text=none",
		"history", "history?outcome=dead-lettered", "history?text=none",
	} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				if answer := r.call("GET /api/v1/"+path, nil); answer.Code != 200 {
					b.Fatal(answer.Body)
				}
			}
		})
	}
}
