package route_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func TestClausesMatchLikeASwitch(t *testing.T) {
	marks := func(name string, matchers ...errorhandler.Matcher) *route.Clause {
		return route.OnException(matchers...).Handled(true).SetBody(route.Constant(name))
	}
	pathErr := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrPermission}
	engine := newRig(t,
		marks("engine catch-all", errorhandler.As[error]()),
		marks("engine path", errorhandler.As[*fs.PathError]()),
		marks("engine permission", errorhandler.Is(fs.ErrPermission)),
		marks("engine down", errorhandler.Is(errDown)),
		marks("engine urgent", errorhandler.Any()).OnWhen(route.Header("urgent")),
		route.From("direct:in").Process(failWithBody).OnException(
			marks("route catch-all"),
			marks("route down or short", errorhandler.Is(errDown), errorhandler.When(func(err error) bool { return err.Error() == "a" }))),
		route.From("direct:plain").Process(failWithBody))

	for _, test := range []struct {
		uri    string
		err    error
		urgent bool
		want   string
	}{
		{"direct:in", fmt.Errorf("wrapped: %w", errDown), false, "route down or short"},
		{"direct:in", errors.New("a"), false, "route down or short"},
		{"direct:in", errors.Join(errInvalid, pathErr), false, "engine path"},
		{"direct:in", fs.ErrPermission, true, "engine permission"},
		{"direct:in", errInvalid, true, "engine urgent"},
		{"direct:in", errInvalid, false, "route catch-all"},
		{"direct:plain", errDown, false, "engine down"},
		{"direct:plain", errInvalid, false, "engine catch-all"},
	} {
		reply, err := engine.Request(t.Context(), test.uri, test.err, route.WithHeader("urgent", test.urgent))
		if err != nil || reply.Body() != test.want || !errors.Is(reply.Err(), test.err) {
			t.Errorf("%v in %s: got %v and error %v, want %q", test.err, test.uri, reply.Body(), err, test.want)
		}
	}
}

func failWithBody(_ context.Context, ex *caravan.Exchange) error { return ex.Body().(error) }

func TestWhatAClauseMakesOfAFailure(t *testing.T) {
	clause := func() *route.Clause { return route.OnException().To("mock:clause") }
	for name, test := range map[string]struct {
		clause             *route.Clause
		plain, withChannel route.Counts
	}{
		"handled":         {clause().Handled(true), route.Counts{Handled: 1}, route.Counts{Handled: 1}},
		"continued":       {clause().Continued(true), route.Counts{Completed: 1, Continued: 1}, route.Counts{Completed: 1, Continued: 1}},
		"neither":         {clause(), route.Counts{Failed: 1}, route.Counts{DeadLettered: 1}},
		"condition fails": {clause().HandledWhen(route.Header("no")), route.Counts{Failed: 1}, route.Counts{DeadLettered: 1}},
		"steps fail":      {clause().Process(broken(errInvalid).Process).Handled(true), route.Counts{Failed: 1}, route.Counts{DeadLettered: 1}},
		"has no steps":    {route.OnException().Handled(true), route.Counts{Handled: 1}, route.Counts{DeadLettered: 1}},
		"matcher panics": {
			route.OnException(errorhandler.When(func(error) bool { panic("bug") })).Handled(true),
			route.Counts{Failed: 1}, route.Counts{DeadLettered: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			for handler, want := range map[*route.ErrorHandler]route.Counts{
				route.DefaultErrorHandler(): test.plain, route.DeadLetterChannel("mock:dead"): test.withChannel,
			} {
				r := newRig(t, test.clause, handler, route.From("direct:in").Process(broken(errDown).Process).To("mock:after"))

				err := r.send("x")

				equal(t, "counts", r.Counts()["direct:in"], want)
				equal(t, "failed with its cause", errors.Is(err, errDown), want.Failed == 1)
				equal(t, "went on", len(r.bodies("after")), int(want.Completed))
				equal(t, "dead letters", len(r.bodies("dead")), int(want.DeadLettered))
			}
		})
	}
}

func TestAContinuedMessageRemembersItsErrorWithoutStillHavingIt(t *testing.T) {
	r := newRig(t, route.OnException().Continued(true),
		route.From("direct:in").Process(broken(errDown).Process).SetBody(route.Simple("after ${exception.message}")).To("mock:out"))

	r.mustSend("x")

	r.wantBodies("out", "after down")
	if err := r.only("out").Err(); err != nil {
		t.Errorf("Err is still %v", err)
	}
}

func TestHandlingInACalledRouteEndsTheCallerToo(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:dead"),
		route.From("direct:in").To("direct:sub").To("mock:after"),
		route.From("direct:sub").OnException(route.OnException().Handled(true).To("mock:clause")).Process(broken(errDown).Process))

	r.mustSend("x")

	r.wantBodies("clause", "x")
	r.wantBodies("after")
	r.wantBodies("dead")
}

func TestUseOriginalMessage(t *testing.T) {
	spoil := func(uri string, clause *route.Clause) *route.Route {
		return route.From(uri).OnException(clause.Handled(true).SetBody(route.Simple("${body} ${header.h} ${header.CamelRedeliveryCounter}"))).
			SetBody(route.Constant("changed")).SetHeader("h", route.Constant("changed")).Process(broken(errDown).Process)
	}
	r := newRig(t, spoil("direct:current", route.OnException()), spoil("direct:original", route.OnException().UseOriginalMessage()))

	for uri, want := range map[string]string{"direct:current": "changed changed 0", "direct:original": "body header 0"} {
		reply, _ := r.Request(t.Context(), uri, "body", route.WithHeader("h", "header"))
		equal(t, uri, reply.Body(), any(want))
	}
}

func TestADeadLetterCarriesTheOriginalTheStepTheCauseAndTheAttempts(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:engine"),
		route.From("direct:in").RouteID("payments").
			ErrorHandler(route.DeadLetterChannel("mock:dead").MaximumRedeliveries(2).RedeliveryDelay(0)).
			SetBody(route.Constant("half done")).SetHeader("h", route.Constant("changed")).To("bean:ledger"))
	r.Bind("ledger", broken(errDown))

	r.mustSend("original", route.WithHeader("h", "v"))

	letter := r.only("dead")
	equal(t, "letter", []any{
		letter.Body(), letter.Header("h"), letter.Failure().Attempts, letter.Header("CamelRedeliveryCounter"), letter.Header("CamelRedeliveryMaxCounter"),
		letter.Property("CamelFailureRouteId"), letter.Property("CamelFailureEndpoint"),
	}, []any{"original", "v", 3, 2, 2, "payments", "bean:ledger"})
	wantError(t, letter.Property("CamelExceptionCaught").(error), errDown)
	wantText(t, letter.Failure().Step, "To(bean:ledger) at clause_test.go:")
	r.wantBodies("engine")
}

func TestIfADeadLetterCannotBeWrittenTheSourceStays(t *testing.T) {
	for name, quarantine := range map[string]interface {
		Process(context.Context, *caravan.Exchange) error
	}{"at once": broken(errInvalid), "when flushed": &sink{err: errInvalid}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, route.DeadLetterChannel("bean:dead"), route.From("tray:in").Process(broken(errDown).Process))
			r.Bind("dead", quarantine)
			r.tray.body = "x"

			_, err := r.once()

			wantError(t, err, errInvalid)
			wantText(t, r.logs.String(), "down")
			equal(t, "settled", r.tray.settled, false)
		})
	}
}

func TestAFailureInARouteThatAClauseCallsStartsNoClauseAgain(t *testing.T) {
	step := broken(errInvalid)
	r := newRig(t, route.OnException().MaximumRedeliveries(1).RedeliveryDelay(0).Handled(true).To("direct:errors"),
		route.From("direct:in").Process(broken(errDown).Process),
		route.From("direct:errors").Process(step.Process))

	err := r.send("x")

	wantError(t, err, errDown, "its exception clause failed")
	wantError(t, err, errInvalid)
	equal(t, "calls", step.calls(), 1)
}

func TestAPanicIsAnError(t *testing.T) {
	r := newRig(t, route.OnException(errorhandler.As[*errorhandler.PanicError]()).Handled(true).To("mock:panics"),
		route.From("direct:in").Split(route.Lines(), route.Do().Process(func(context.Context, *caravan.Exchange) error {
			panic("boom")
		}), route.Parallel(2)))

	r.mustSend("x")

	wantError(t, r.only("panics").Err(), nil, "panic: boom")
	wantText(t, r.logs.String(), "TestAPanicIsAnError")
}

func TestASendThatAStepMakesIsThatStepsOwnAffair(t *testing.T) {
	r := newRig(t)
	r.Add(
		route.From("direct:in").ErrorHandler(route.DeadLetterChannel("mock:dead")).Process(func(ctx context.Context, ex *caravan.Exchange) error {
			if ex.Body() == "times out" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, -time.Second)
				defer cancel()
			}
			return r.Send(ctx, "direct:other", "inner")
		}),
		route.From("direct:other").Process(broken(errDown).Process))

	r.mustSend("fails")
	r.mustSend("times out")

	r.wantBodies("dead", "fails", "times out")
}

func TestANilPointerAsAnErrorFailsOnlyItsMessage(t *testing.T) {
	r := newRig(t, route.From("direct:in").Process(broken((*fs.PathError)(nil)).Process))
	wantError(t, r.send("x"), nil, "a nil *fs.PathError")
}
