package broker_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
)

func TestAMessageThatComesAgainUnannouncedAfterItsDeadLetterDoesNotRun(t *testing.T) {
	onBoth(t, func(b *bench) {
		b.ackErr = errRefused
		b.put("", list("bad"))
		failOnce := func(context.Context, *caravan.Exchange) error {
			if b.times("bad") == 1 {
				return errRefused
			}
			return nil
		}
		engine := route.NewEngine(b.state, route.WithComponents(b.fake, queue.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
		engine.Add(route.DeadLetterChannel("queue:failed"), b.from().Process(failOnce))
		ended := make(chan error)
		go func() { ended <- engine.Run(b.Context()) }()
		b.Cleanup(func() { <-ended })

		after(time.Minute)
		b.want("unacknowledged", b.unacknowledged())
		b.want("runs", b.saw(), "bad")
		if tally, err := engine.Queues()["queue"].RetryAll(b.Context(), retry.Filter{Queue: "failed"}); err != nil || tally.Changed != 1 {
			b.Errorf("replayed %+v, %v", tally, err)
		}
		after(time.Minute)
		b.want("runs", b.saw(), "bad", "bad")
		for record := range b.state.List(b.Context(), "broker-messages/fake:in#") {
			b.Errorf("the state still has %s", record.Name)
		}
	})
}
