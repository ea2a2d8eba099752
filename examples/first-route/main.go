// First-route copies each file that appears in ./inbox to ./outbox in upper
// case, and archives it in ./inbox/.done, until it is interrupted.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	state, err := sqlite.Open("caravan.db")
	if err != nil {
		return err
	}
	defer state.Close()

	engine := route.NewEngine(state, route.WithComponents(file.New()))
	engine.Add(route.From("file:inbox?move=.done&moveFailed=.error").
		RouteID("shout").
		Process(caravan.Map(shout)).
		To("file:outbox"))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return engine.Run(ctx)
}

func shout(_ context.Context, text string) (string, error) {
	return strings.ToUpper(text), nil
}
