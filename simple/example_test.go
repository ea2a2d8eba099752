package simple_test

import (
	"fmt"
	"log"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/simple"
)

func ExampleCompile() {
	name, err := simple.Compile("${file:name.noext}-${header.branch ?: 'main'}.csv", simple.Env{})
	if err != nil {
		log.Fatal(err)
	}
	ex := caravan.NewExchange(nil)
	ex.SetHeader(caravan.HeaderFileName, "payroll.ach")
	fmt.Println(name.Evaluate(ex))
	// Output: payroll-main.csv <nil>
}

func ExampleCompilePredicate() {
	type Payment struct {
		Amount   int64
		Currency string
	}
	large, err := simple.CompilePredicate("${body.amount} > 1000 && ${body.currency} in 'EUR,USD'", simple.Env{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(large(caravan.NewExchange(Payment{2500, "EUR"})))
	// Output: true <nil>
}

func ExampleCompilePredicate_mistake() {
	_, err := simple.CompilePredicate("${header.type} = 'debit'", simple.Env{})
	fmt.Println(err)
	// Output: column 16: unknown operator "="; did you mean "=="?
}
