package json_test

import (
	"context"
	"fmt"
	"log"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/json"
)

func Example() {
	ctx, ex := context.Background(), caravan.NewExchange(`[{"name": "Ann", "amount": 12.50}, {"name": "Bob", "amount": 1e3}]`)
	if err := json.New().Unmarshal(ctx, ex); err != nil {
		log.Fatal(err)
	}
	if err := json.Lines().Marshal(ctx, ex); err != nil {
		log.Fatal(err)
	}
	text, _ := caravan.BodyAs[string](ex)
	fmt.Print(text)
	// Output:
	// {"name":"Ann","amount":12.50}
	// {"name":"Bob","amount":1e3}
}

func ExampleLinesOf() {
	type Payment struct {
		Account string `json:"account"`
		Cents   int64  `json:"cents"`
		Memo    string `json:"memo,omitempty"`
	}
	const body = `{"account": "NL-1", "cents": 1250}
{"account": "NL-2"}`
	for payment, err := range json.LinesOf[Payment]().All(context.Background(), body) {
		fmt.Println(payment.Cents, err)
	}
	// Output:
	// 1250 <nil>
	// 0 record 2, column 1, field "cents": it is missing or null, and its field is neither a pointer nor omitempty
}

func Example_fields() {
	payment := caravan.Fields{}.With("id", 7).With("name", "Ann").With("amount", "12.50")
	fmt.Println(payment.Get("Amount"))
	fmt.Println(payment.With("paid", true).Without("name"))
	// Output:
	// 12.50
	// {"id":7,"amount":"12.50","paid":true}
}
