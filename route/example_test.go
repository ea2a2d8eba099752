package route_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/bean"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/mock"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

var (
	errUnavailable = errors.New("the ledger is unavailable")
	errMalformed   = errors.New("malformed record")

	quiet = route.WithLogger(slog.New(slog.DiscardHandler))
)

// say is a step that prints the body after a word.
func say(word string) caravan.Processor {
	return caravan.Handle(func(_ context.Context, body string) error {
		fmt.Println(word, body)
		return nil
	})
}

func ExampleSteps_Choice() {
	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New()))
	engine.Add(route.From("direct:payments").
		Choice(
			route.When(route.Simple("${header.cents} >= 1000000"), route.Do().Process(say("review"))),
			route.Otherwise(route.Do().Process(say("post"))),
		))

	for _, cents := range []int{250, 2_000_000} {
		if err := engine.Send(context.Background(), "direct:payments", cents, route.WithHeader("cents", cents)); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// post 250
	// review 2000000
}

func ExampleSteps_IdempotentConsumer() {
	state := memory.New()
	engine := route.NewEngine(state, route.WithComponents(direct.New()), quiet)
	engine.Bind("payments", state.Repository("payments"))
	engine.Add(route.From("direct:payments").
		IdempotentConsumer(route.Header("reference"), route.Do().Process(say("post")), route.Repository("#payments")))

	for _, reference := range []string{"A-1", "A-2", "A-1"} {
		if err := engine.Send(context.Background(), "direct:payments", reference, route.WithHeader("reference", reference)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(engine.Counts())
	// Output:
	// post A-1
	// post A-2
	// direct:payments: 3 completed, 1 duplicate
}

func ExampleOnException() {
	outage := 2
	post := caravan.Handle(func(_ context.Context, record string) error {
		if outage--; outage >= 0 {
			return errUnavailable
		}
		if strings.Contains(record, "?") {
			return fmt.Errorf("column 3: %w", errMalformed)
		}
		fmt.Println("post", record)
		return nil
	})

	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New(), bean.New()), quiet)
	engine.Bind("ledger", post)
	engine.Bind("quarantine", say("quarantine"))
	engine.Bind("patient", errorhandler.RedeliveryPolicy{
		MaximumRedeliveries: 5, RedeliveryDelay: 2 * time.Millisecond, BackOffMultiplier: 2})

	engine.Add(
		route.OnException(errorhandler.Is(errUnavailable)).
			RedeliveryPolicyRef("patient"),

		route.OnException(errorhandler.Is(errMalformed)).
			Handled(true).
			To("bean:quarantine"),

		route.From("direct:records").
			Split(route.Lines(), route.Do().To("bean:ledger")),
	)

	if err := engine.Send(context.Background(), "direct:records", "100\n20?\n300"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Counts())
	// Output:
	// post 100
	// quarantine 20?
	// post 300
	// direct:records: 1 completed, 2 redelivered; parts: 2 completed, 1 handled
}

func ExampleDeadLetterChannel() {
	mocks := mock.New()
	mocks.Endpoint("ledger").Whenever(func(context.Context, *caravan.Exchange) error { return errUnavailable })

	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New(), mocks), quiet)
	engine.Add(
		route.DeadLetterChannel("mock:dead").MaximumRedeliveries(2).RedeliveryDelay(time.Millisecond),
		route.From("direct:payments").SetBody(route.Simple("<payment>${body}</payment>")).To("mock:ledger"),
	)
	if err := engine.Send(context.Background(), "direct:payments", "100"); err != nil {
		log.Fatal(err)
	}

	letter := mocks.Endpoint("dead").Received()[0]
	fmt.Println(letter.Body(), "after", letter.Failure().Attempts, "attempts:", letter.Err())
	// Output: 100 after 3 attempts: the ledger is unavailable
}

func ExampleEngine_Request() {
	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New()))
	engine.Add(route.From("direct:cents").Process(caravan.Map(func(_ context.Context, dollars int) (int, error) {
		return 100 * dollars, nil
	})))

	reply, err := engine.Request(context.Background(), "direct:cents", "42")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Body())
	// Output: 4200
}

func ExampleEngine_Check() {
	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New(), bean.New()))
	engine.Bind("ledger", say("post"))
	engine.Add(
		route.From("direct:payments").To("direct:pots"),
		route.From("direct:post").To("bean:legder"),
	)

	if problems, ok := errors.AsType[*route.CompileError](engine.Check()); ok {
		for _, mistake := range problems.Mistakes {
			fmt.Println(filepath.Base(mistake.File), mistake.Verb, mistake.Err)
		}
	}
	// Output:
	// example_test.go To(direct:pots) no route starts with From("direct:pots"); did you mean "direct:post"?
	// example_test.go To(bean:legder) nothing is bound as "legder"; did you mean "ledger"?
}
