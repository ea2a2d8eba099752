// Redelivery is Camel's redelivery tutorial in three stages. Each reads a file
// that holds "test" and hands it to a processor that fails on just that.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/examples/internal/demo"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

var errBadBody = errors.New(`the body is "test"`)

func main() {
	stages := []struct {
		title  string
		clause *route.Clause
	}{
		{"(a) A clause handles the failure",
			route.OnException(errorhandler.Is(errBadBody)).
				Process(alert).
				Log("Gave up on ${file:name}: ${exception.message}").
				Handled(true)},

		{"(b) A named profile redelivers five times first",
			route.OnException(errorhandler.Is(errBadBody)).
				RedeliveryPolicyRef("testRedeliveryPolicyProfile").
				Process(alert).
				Log("Gave up on ${file:name}: ${exception.message}").
				Handled(true)},

		{"(c) OnRedelivery repairs the message",
			route.OnException(errorhandler.Is(errBadBody)).
				RedeliveryPolicyRef("testRedeliveryPolicyProfile").
				OnRedelivery(repair).
				Process(alert).
				Log("Gave up on ${file:name}: ${exception.message}").
				Handled(true)},
	}
	for _, stage := range stages {
		fmt.Println(stage.title)
		if err := demo.InScratchFolder(func() error { return play(stage.clause) }); err != nil {
			log.Fatal(err)
		}
	}
}

func play(clause *route.Clause) error {
	if err := errors.Join(os.Mkdir("inbox", 0o755), os.WriteFile("inbox/message.txt", []byte("test"), 0o644)); err != nil {
		return err
	}
	state, err := sqlite.Open("caravan.db")
	if err != nil {
		return err
	}
	defer state.Close()

	calls := 0
	check := caravan.Handle(func(_ context.Context, body string) error {
		calls++
		if body == "test" {
			return errBadBody
		}
		return nil
	})

	engine := route.NewEngine(state, route.WithComponents(file.New()), route.WithLogger(demo.Logger(os.Stdout)))
	engine.Bind("testRedeliveryPolicyProfile", errorhandler.RedeliveryPolicy{
		MaximumRedeliveries:    5,
		RedeliveryDelay:        5 * time.Millisecond,
		RetryAttemptedLogLevel: slog.LevelWarn,
	})
	engine.Add(clause, route.From("file:inbox?noop=true").RouteID("tutorial").Process(check).To("file:outbox"))

	if _, err := engine.RunOnce(context.Background()); err != nil {
		return err
	}

	if output, err := os.ReadFile("outbox/message.txt"); err == nil {
		fmt.Printf("Calls: %d. The output file holds %q.\n\n", calls, output)
	} else {
		fmt.Printf("Calls: %d. There is no output file.\n\n", calls)
	}
	return nil
}

func alert(_ context.Context, ex *caravan.Exchange) error {
	fmt.Printf("The clause's processor runs after attempt %d.\n", ex.Failure().Attempts)
	return nil
}

func repair(_ context.Context, ex *caravan.Exchange) error {
	ex.SetBody("test1")
	return nil
}
