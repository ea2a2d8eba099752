package route_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
)

// A scriptedStore has its own way to add a message.
type scriptedStore struct {
	retry.Store
	add func(context.Context, retry.Message) error
}

func (s scriptedStore) Add(ctx context.Context, m retry.Message) (bool, error) {
	return false, s.add(ctx, m)
}

func (r *rig) withAdd(add func(context.Context, retry.Message) error, definitions ...route.Definition) *rig {
	return r.with(withQueuesAndSeda(queue.WithStore(scriptedStore{r.state.Retries(), add})), definitions...)
}

func TestLetterInDoubtIsNotWithdrawnByALaterRefusal(t *testing.T) {
	handlers := map[string]func() *route.ErrorHandler{
		"dead letter": func() *route.ErrorHandler { return route.DeadLetterChannel("queue:failed?blockTimeout=0") },
		"retry":       func() *route.ErrorHandler { return route.ChannelRetry("queue:again?blockTimeout=0", "queue:failed") },
	}
	for place, from := range placesOfFailure() {
		for kind, handler := range handlers {
			for _, refusal := range []error{retry.ErrInvalid, component.ErrFull, component.ErrTooLarge} {
				t.Run(place+", "+kind+", "+refusal.Error(), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						down, r := &outage{}, newQueueRig(t, "a")
						routes := func() []route.Definition { return postingRoutes(handler(), down, from("tray:in")) }
						r.withAdd(func(ctx context.Context, m retry.Message) error {
							_, _ = r.state.Retries().Add(ctx, m)
							return errDown
						}, routes()...).runUntilEnd()()
						r.withAdd(func(context.Context, retry.Message) error { return refusal }, routes()...).runUntilEnd()()
						refused := r.tray.last.Err

						down.over.Store(true)
						r = r.with(withQueuesAndSeda(), routes()...)
						r.runUntilEnd()
						time.Sleep(time.Minute)
						r.replayAll()
						r.wantBodies("posted", "a")
						wantError(t, refused, refusal, "may have arrived")
						equal(t, "settled", r.tray.settled, true)
					})
				})
			}
		}
	}
}

func TestLetterIsNotWithdrawnForWhatHasInterruptedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var unit *caravan.Unit
		down, r := &outage{}, newQueueRig(t, "good\nbad")
		routes := func() []route.Definition {
			return postingRoutes(parking(), down, inSplit(route.From("tray:in"), route.Do().Filter(route.Simple("${body} == 'bad'"), route.Do().
				Process(func(_ context.Context, ex *caravan.Exchange) error {
					unit = ex.Unit()
					return nil
				}).To("direct:post"))))
		}
		halt := r.withAdd(func(ctx context.Context, m retry.Message) error {
			_, _ = r.state.Retries().Add(ctx, m)
			unit.FlushLater(&sink{err: component.ErrTooLarge}) // another send's late failure, which ends the split
			<-ctx.Done()
			return ctx.Err()
		}, routes()...).runUntilEnd()
		time.Sleep(time.Second)
		halt()

		down.over.Store(true)
		r = r.with(withQueuesAndSeda(), routes()...)
		r.runUntilEnd()
		r.replayAll()
		r.wantBodies("posted", "bad")
	})
}

func TestMessageWhoseLetterIsInDoubtRunsOnceItsChannelIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, r := &outage{}, newQueueRig(t, "a")
		from := func() *route.Route { return route.From("tray:in").To("direct:post") }
		r.withAdd(func(context.Context, retry.Message) error { return errDown }, postingRoutes(parking(), down, from())...).runUntilEnd()()

		down.over.Store(true)
		r = r.with(withQueuesAndSeda(), postingRoutes(route.DeadLetterChannel("queue:other"), down, from())...)
		r.runUntilEnd()
		r.wantBodies("posted", "a")
	})
}
