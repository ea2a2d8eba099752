package ach_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

func ExampleEntries() {
	post := func(_ context.Context, entry ach.Entry) error {
		fmt.Println(entry.Batch.CompanyName, entry.TraceNumber, entry.IsDebit(), entry.Amount)
		return nil
	}
	quarantine := func(_ context.Context, ex *caravan.Exchange) error {
		fmt.Println(ex.Err())
		return nil
	}

	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(
		route.OnException(errorhandler.As[*ach.RecordError]()).Handled(true).Process(quarantine),
		route.From("direct:ach").Split(ach.Entries(), route.Do().Process(caravan.Handle(post))),
	)

	content, _ := achtest.Bytes(achtest.Spec{Entries: 3, BatchSize: 3, Unreadable: []int{2}})
	if err := engine.Send(context.Background(), "direct:ach", content); err != nil {
		log.Fatal(err)
	}
	// Output:
	// SAMPLE COMPANY 121042880000001 false 8554
	// SAMPLE COMPANY 121042880000002 true 70508
	// malformed ACH entry: record 5: the amount (columns 30-39) is not a number
}

func ExampleFileError() {
	content, _ := achtest.Bytes(achtest.Spec{Entries: 3, BatchSize: 3})
	truncated := caravan.NewExchange(content[:4*95])

	err := ach.Entries().Split(context.Background(), truncated, func(caravan.Part) bool {
		fmt.Println("never reached")
		return true
	})
	fmt.Println(err)
	// Output: invalid ACH file: record 4: the file is cut short: an entry or the batch control should follow
}
