package fixed_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/format/fixed"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

type Payment struct {
	Account string    `fixed:"pos=1,length=10,required"`
	Cents   int64     `fixed:"pos=11,length=9"`
	Due     time.Time `fixed:"pos=20,length=8,pattern=20060102"`
}

var payments = fixed.MustLayout[Payment]()

func Example() {
	payment, err := payments.Decode("NL-4711   00001234520260116")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(payment.Account, payment.Cents, payment.Due.Format(time.DateOnly))

	payment.Cents = 1_000_000_000
	_, err = payments.Encode(payment)
	fmt.Println(err)
	// Output:
	// NL-4711 12345 2026-01-16
	// record, columns 11-19: Cents needs 10 characters and has room for 9
}

func ExampleLayout_Records() {
	addFee := func(_ context.Context, p Payment) (Payment, error) {
		p.Cents += 25
		return p, nil
	}
	show := func(_ context.Context, record string) error {
		fmt.Print(record)
		return nil
	}

	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(
		route.From("direct:payments").Split(payments.Records(), route.Do().
			Process(caravan.Map(addFee)).
			Process(payments.Marshal).
			Process(caravan.Handle(show))),
	)

	const file = "NL-4711   00001234520260116\r\nNL-4712   00000010020260117\r\n"
	if err := engine.Send(context.Background(), "direct:payments", file); err != nil {
		log.Fatal(err)
	}
	// Output:
	// NL-4711   00001237020260116
	// NL-4712   00000012520260117
}

func ExampleColumns() {
	type Price struct{ Item, Amount string }
	prices, err := fixed.NewLayout[Price](fixed.Columns(
		fixed.Column{Field: "Item", Length: 6},
		fixed.Column{Field: "Amount", Length: 7, Decimals: 2},
	))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(prices.Decode("tea   0000350"))
	// Output: {tea 3.50} <nil>
}
