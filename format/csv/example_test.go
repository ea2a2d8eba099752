package csv_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/csv"
	"github.com/caravan/caravan/format/json"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

type Payment struct {
	Account string
	Cents   int64     `csv:"amount,decimals=2"`
	Due     time.Time `csv:"due date,pattern=02/01/2006"`
	Memo    string    `csv:",optional"`
}

func newEngine() *route.Engine {
	return route.NewEngine(memory.New(), route.WithComponents(direct.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
}

func show(_ context.Context, text string) error {
	fmt.Print(text)
	return nil
}

func Example() {
	engine := newEngine()
	engine.Add(
		route.From("direct:convert").Unmarshal(csv.New(csv.Numbers("amount"))).Marshal(json.Lines()).Process(caravan.Handle(show)),
	)
	if err := engine.Send(context.Background(), "direct:convert", "name,amount\r\nAnn,12.50\r\n,\r\nBob,-7\r\n"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"name":"Ann","amount":12.50}
	// {"name":"Bob","amount":-7}
}

func ExampleOf() {
	post := func(_ context.Context, p Payment) error {
		fmt.Println(p.Account, p.Cents, p.Due.Format(time.DateOnly))
		return nil
	}
	quarantine := func(_ context.Context, ex *caravan.Exchange) error {
		fmt.Println("quarantined line", ex.Record(), ex.Body())
		return nil
	}
	engine := newEngine()
	engine.Add(
		route.OnException(errorhandler.As[*csv.RecordError]()).Handled(true).Process(quarantine),
		route.From("direct:payments").Split(csv.Of[Payment](), route.Do().Process(caravan.Handle(post))),
	)
	const file = "ACCOUNT,Amount,Due Date\nNL-1,12.50,16/01/2026\nNL-2,twelve,16/01/2026\nNL-3,7,01/02/2026\n"
	if err := engine.Send(context.Background(), "direct:payments", file); err != nil {
		log.Fatal(err)
	}
	// Output:
	// NL-1 1250 2026-01-16
	// quarantined line 3 NL-2,twelve,16/01/2026
	// NL-3 700 2026-02-01
}

func ExampleFormat_Unmarshal() {
	engine := newEngine()
	engine.Add(
		route.From("direct:large").Unmarshal(csv.New()).Split(route.Body(), route.Do().
			Filter(route.Simple("${body.amount} > 10"), route.Do().Marshal(csv.New()).Process(caravan.Handle(show)))),
	)
	if err := engine.Send(context.Background(), "direct:large", "Name,Amount\n=Ann,12.50\nBob,7\n"); err != nil {
		log.Fatal(err)
	}
	// Output: '=Ann,12.50
}
