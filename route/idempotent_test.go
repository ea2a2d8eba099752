package route_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

func TestADuplicateSkipsOnlyTheBlock(t *testing.T) {
	r := newRig(t, route.From("direct:in").
		IdempotentConsumer(route.Body(), route.Do().To("mock:once")).
		SetBody(route.Simple("${body} ${exchangeProperty.CamelDuplicateMessage}")).To("mock:after"))

	for _, body := range []string{"a", "A", "a"} {
		r.mustSend(body)
	}

	r.wantBodies("once", "a", "A")
	r.wantBodies("after", "a ", "A ", "a true")
	equal(t, "duplicates", r.Counts()["direct:in"].Duplicates, 1)
	wantText(t, r.logs.String(), "Duplicate message")
}

func TestAKeyIsReleasedOnlyIfItsBlockFailsUnhandled(t *testing.T) {
	inside, after := failing(errDown, errInvalid), broken(errDown)
	r := newRig(t, route.OnException(errorhandler.Is(errInvalid)).Handled(true),
		route.From("direct:in").IdempotentConsumer(route.Body(), route.Do().To("mock:tried").Process(inside.Process)).Process(after.Process))

	for _, body := range []string{"fails, then is handled", "fails, then is handled", "fails, then is handled", "fails later", "fails later"} {
		_ = r.send(body)
	}

	r.wantBodies("tried", "fails, then is handled", "fails, then is handled", "fails later")
}

func TestACopyWaitsToSeeWhetherTheFirstSucceeds(t *testing.T) {
	for _, first := range []error{nil, errDown} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, route.From("direct:in").IdempotentConsumer(route.Body(),
				route.Do().Process(sleep(time.Hour)).Process(failing(first).Process).To("mock:posted")))

			var senders sync.WaitGroup
			for range 3 {
				senders.Go(func() { _ = r.send("payment") })
			}
			senders.Wait()

			r.wantBodies("posted", "payment")
		})
	}
}

func TestKeysSurviveChangesToTheRoutesAndStayApartFromThoseOfOthers(t *testing.T) {
	first := newRig(t, route.From("direct:in").IdempotentConsumer(route.Header("id"), route.Do().To("mock:posted")))
	first.mustSend("1", route.WithHeader("id", "1"))

	second := first.with(nil,
		route.From("direct:other").IdempotentConsumer(route.Header("id"), route.Do().To("mock:other")),
		route.From("direct:in").RouteID("renamed").
			IdempotentConsumer(route.Body(), route.Do().To("mock:ahead")).
			IdempotentConsumer(route.Header("id"), route.Do().Log("new").To("mock:posted")).To("direct:other"))
	second.mustSend("1", route.WithHeader("id", "1"))

	second.wantBodies("posted")
	second.wantBodies("ahead", "1")
	second.wantBodies("other", "1")
}

func TestANamedRepositoryIsSharedAndForgetsAfterItsRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guarded := func(uri string) *route.Route {
			return route.From(uri).IdempotentConsumer(route.Body(), route.Do().To("mock:posted"), route.Repository("#seen"))
		}
		r := newRig(t, guarded("direct:in").To("direct:other"), guarded("direct:other"))
		r.Bind("seen", r.state.Repository("seen", state.Retention(time.Hour)))

		for range 3 {
			r.mustSend("x")
			time.Sleep(40 * time.Minute)
		}

		r.wantBodies("posted", "x", "x")
	})
}

func TestDuplicatesCanBeLetIntoTheBlock(t *testing.T) {
	r := newRig(t, route.From("direct:in").IdempotentConsumer(route.Body(),
		route.Do().To("mock:all").Filter(route.Property("CamelDuplicateMessage"), route.Do().Process(broken(errDown).Process)),
		route.SkipDuplicate(false)))

	r.mustSend("x")
	wantError(t, r.send("x"), errDown)
	wantError(t, r.send("x"), errDown) // the duplicate's failure did not erase the key

	r.wantBodies("all", "x", "x", "x")
}

func TestAMissingKeyIsAnError(t *testing.T) {
	r := newRig(t, route.From("direct:in").IdempotentConsumer(route.Simple("${header.id}"), route.Do().To("mock:posted")))
	wantError(t, r.send("x"), caravan.ErrNoValue, "idempotent key")
	wantError(t, r.send("x", route.WithHeader("id", "")), nil, "it is empty")
	r.wantBodies("posted")
}

func TestAKeyIsNotConfirmedBeforeTheBlocksOutputIsDurable(t *testing.T) {
	out := &sink{err: errDown}
	r := newRig(t, retrying(3), route.From("direct:in").IdempotentConsumer(route.Body(), route.Do().To("mock:tried").Process(out.Process)))
	wantError(t, r.send("x"), errDown)

	out.err = nil
	r.mustSend("x")

	r.wantBodies("tried", "x", "x")
	equal(t, "durable", out.durable, []string{"x"})
}

// losing is a repository whose claims are lost when its function is called.
type losing struct {
	idempotent.Repository
	lose context.CancelCauseFunc
}

func (l *losing) Claim(ctx context.Context, key idempotent.Key) (idempotent.Claim, error) {
	ctx, l.lose = context.WithCancelCause(ctx)
	return l.Repository.Claim(ctx, key)
}

func TestAnOwnerThatLostItsClaimStartsNoFurtherStepAndHasNotFailed(t *testing.T) {
	r := newRig(t)
	keys := &losing{Repository: r.state.Repository("keys")}
	r.Bind("keys", keys)
	r.Add(route.DeadLetterChannel("mock:dead"), route.From("direct:in").IdempotentConsumer(route.Body(),
		route.Do().Process(func(context.Context, *caravan.Exchange) error {
			keys.lose(idempotent.ErrLost)
			return nil
		}).To("mock:next"), route.Repository("keys")))

	wantError(t, r.send("x"), caravan.ErrInterrupted, "the claim was lost")

	r.wantBodies("next")
	r.wantBodies("dead")
}

func TestAKeyThatWaitsForItselfFailsInsteadOfHanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		same := route.Repository("keys")
		r := newRig(t, route.From("direct:in").
			IdempotentConsumer(route.Body(), route.Do().IdempotentConsumer(route.Body(), route.Do().To("mock:out"), same), same))
		r.Bind("keys", r.state.Repository("keys"))
		wantError(t, r.send("x"), idempotent.ErrBusy, "inside another IdempotentConsumer")
	})
}
