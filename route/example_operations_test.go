package route_test

import (
	"fmt"
	"time"
	_ "time/tzdata"

	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

func ExampleRoute_PollDuring() {
	engine := route.NewEngine(memory.New(), route.WithComponents(file.New()), quiet)
	engine.Add(
		route.From("file:inbox").RouteID("payments").
			PollDuring("* 6-17 * * MON-FRI", "America/New_York").
			ExpectArrival(route.Arrival{Name: "pay-*.ach", By: "30 6 * * MON-FRI", Zone: "America/New_York", Within: 6 * time.Hour}).
			To("file:outbox"))

	fmt.Println(engine.Pause("payments"), engine.Health()["payments"].Paused)
	// Output: <nil> true
}
