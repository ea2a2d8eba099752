package route_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func TestWaitsBetweenAttempts(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		clause *route.Clause
		waits  []time.Duration
	}{
		"none by default":     {route.OnException(), nil},
		"one second if unset": {route.OnException().MaximumRedeliveries(2), []time.Duration{s, s}},
		"no wait":             {route.OnException().MaximumRedeliveries(2).RedeliveryDelay(0), []time.Duration{0, 0}},
		"named profile":       {route.OnException().RedeliveryPolicyRef("patient"), []time.Duration{2 * s, 4 * s, 8 * s, 16 * s, 32 * s}},
		"adjusted profile":    {route.OnException().MaximumRedeliveryDelay(5 * s).RedeliveryPolicyRef("#patient"), []time.Duration{2 * s, 4 * s, 5 * s, 5 * s, 5 * s}},
		"capped at a minute":  {route.OnException().MaximumRedeliveries(3).RedeliveryDelay(20 * s).BackOffMultiplier(2), []time.Duration{20 * s, 40 * s, 60 * s}},
		"no cap":              {route.OnException().MaximumRedeliveries(2).RedeliveryDelay(50 * s).BackOffMultiplier(2).MaximumRedeliveryDelay(0), []time.Duration{50 * s, 100 * s}},
		"long fixed delay":    {route.OnException().MaximumRedeliveries(1).RedeliveryDelay(600 * s), []time.Duration{600 * s}},
		"pattern":             {route.OnException().MaximumRedeliveries(4).DelayPattern("2:1000;4:90000"), []time.Duration{0, s, s, 90 * s}},
		"retry while":         {route.OnException().MaximumRedeliveries(9).RetryWhile(route.Simple("${header.CamelRedeliveryCounter} < 3")), []time.Duration{s, s}},
		"whole policy": {
			route.OnException().RedeliveryPolicy(errorhandler.RedeliveryPolicy{MaximumRedeliveries: 1, RedeliveryDelay: 3 * s}), []time.Duration{3 * s}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				step := broken(errDown)
				r := newRig(t, test.clause, route.From("direct:in").Process(step.Process))
				r.Bind("patient", errorhandler.RedeliveryPolicy{MaximumRedeliveries: 5, RedeliveryDelay: 2 * s, BackOffMultiplier: 2})

				wantError(t, r.send("x"), errDown)

				equal(t, "waits", step.waits(), test.waits)
				equal(t, "counts", r.Counts()["direct:in"], route.Counts{Failed: 1, Redeliveries: int64(len(test.waits))})
			})
		})
	}
}

func TestAHeaderReplacesTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := failing(errDown)
		r := newRig(t, route.DefaultErrorHandler().MaximumRedeliveries(errorhandler.Forever), route.From("direct:in").Process(step.Process))
		r.mustSend("x", route.WithHeader("CamelRedeliveryDelay", "120000"))
		equal(t, "waits", step.waits(), []time.Duration{2 * time.Minute})
	})
}

func retrying(n int) *route.ErrorHandler {
	return route.DefaultErrorHandler().MaximumRedeliveries(n).RedeliveryDelay(0)
}

func TestOnlyTheFailedStepRunsAgainAndEachStepHasItsOwnAttempts(t *testing.T) {
	first, second, third := failing(), failing(errDown, errDown), failing(errDown, errDown)
	r := newRig(t, retrying(2), route.From("direct:in").Process(first.Process).Process(second.Process).Process(third.Process).To("mock:out"))

	r.mustSend("x")

	equal(t, "calls", []int{first.calls(), second.calls(), third.calls()}, []int{1, 3, 3})
	if err := r.only("out").Err(); err != nil {
		t.Errorf("a message that recovered still has the error %v", err)
	}
}

func TestARedeliverySeesTheMessageAsTheStepFirstGotIt(t *testing.T) {
	var seen []string
	r := newRig(t, retrying(2), route.From("direct:in").Process(func(_ context.Context, ex *caravan.Exchange) error {
		body, _ := caravan.BodyAs[io.Reader](ex)
		start := make([]byte, 4)
		_, _ = io.ReadFull(body, start)
		seen = append(seen, fmt.Sprint(string(start), " ", ex.Header("h"), " ", ex.Property("p"), " ",
			ex.Header("CamelRedelivered"), " ", ex.Header("CamelRedeliveryCounter"), "/", ex.Header("CamelRedeliveryMaxCounter")))
		ex.SetBody("spoilt")
		ex.SetHeader("h", "spoilt")
		ex.SetProperty("p", "kept")
		ex.Stop()
		return errDown
	}))

	wantError(t, r.send(io.MultiReader(strings.NewReader("read once")), route.WithHeader("h", "v")), errDown, "after 3 attempts")

	equal(t, "seen", seen, []string{"read v <nil> <nil> <nil>/<nil>", "read v kept true 1/2", "read v kept true 2/2"})
}

func TestHooksRunInCamelsOrder(t *testing.T) {
	var order []string
	note := func(name string, result error) caravan.Processor {
		return func(_ context.Context, ex *caravan.Exchange) error {
			order = append(order, fmt.Sprint(name, " ", ex.Err()))
			return result
		}
	}
	r := newRig(t,
		route.OnException().MaximumRedeliveries(1).RedeliveryDelay(0).Handled(true).
			OnExceptionOccurred(note("occurred", errInvalid)).OnRedelivery(note("redelivery", nil)).Process(note("clause", nil)),
		route.From("direct:in").Process(note("step", errDown)))

	r.mustSend("x")

	equal(t, "order", order, []string{"step <nil>", "occurred down", "redelivery down", "step <nil>", "occurred down", "clause down"})
	wantText(t, r.logs.String(), "OnExceptionOccurred failed")
}

func TestAFailingOnRedeliveryUsesUpAnAttemptOfTheSameClause(t *testing.T) {
	step, refresh := failing(errDown), failing(errInvalid, errInvalid)
	r := newRig(t,
		route.OnException(errorhandler.Is(errDown)).MaximumRedeliveries(3).RedeliveryDelay(0).OnRedelivery(refresh.Process),
		route.From("direct:in").Process(step.Process))

	r.mustSend("x")

	equal(t, "calls", []int{step.calls(), refresh.calls()}, []int{2, 3})
}

func TestAPermanentErrorIsNeverRedeliveredButStillMatches(t *testing.T) {
	step := broken(fmt.Errorf("posting: %w", errorhandler.Permanent(errInvalid)))
	r := newRig(t,
		route.OnException(errorhandler.Is(errInvalid)).RetryWhile(route.Constant(true)).Handled(true).To("mock:rejected"),
		route.From("direct:in").Process(step.Process))

	r.mustSend("x")

	equal(t, "calls", step.calls(), 1)
	r.wantBodies("rejected", "x")
}

func TestAttemptsDoNotMultiplyAcrossRoutesAndBlocks(t *testing.T) {
	step := broken(errDown)
	r := newRig(t, retrying(2),
		route.From("direct:in").Filter(route.Body(), route.Do().Split(route.Lines(), route.Do().To("direct:middle"))),
		route.From("direct:middle").IdempotentConsumer(route.Body(), route.Do().To("direct:last")),
		route.From("direct:last").Choice(route.Otherwise(route.Do().Process(step.Process))))

	wantError(t, r.send("x"), errDown)

	equal(t, "calls", step.calls(), 3)
}

func TestARouteWithNoErrorHandlerIsOneStepOfItsCaller(t *testing.T) {
	first, second := failing(), broken(errDown)
	r := newRig(t, route.DeadLetterChannel("mock:dead").MaximumRedeliveries(2).RedeliveryDelay(0),
		route.From("direct:in").To("direct:sub"),
		route.From("direct:sub").ErrorHandler(route.NoErrorHandler()).Process(first.Process).To("bean:second"))
	r.Bind("second", second)

	r.mustSend("x")

	equal(t, "calls", []int{first.calls(), second.calls()}, []int{3, 3})
	wantText(t, r.only("dead").Failure().Error(), "To(bean:second) at redelivery_test.go:", "after 3 attempts: down")
}

func TestAClauseInheritsThePolicyUnlessItOnlyHasSteps(t *testing.T) {
	for name, test := range map[string]struct {
		clause *route.Clause
		calls  int
	}{
		"no steps":             {route.OnException(), 4},
		"steps":                {route.OnException().Log("x"), 1},
		"steps and log level":  {route.OnException().Log("x").HandledLogLevel(slog.LevelInfo), 1},
		"steps and a delay":    {route.OnException().Log("x").RedeliveryDelay(time.Nanosecond), 4},
		"steps and own policy": {route.OnException().Log("x").MaximumRedeliveries(1), 2},
		"no retries asked for": {route.OnException().MaximumRedeliveries(0), 1},
	} {
		t.Run(name, func(t *testing.T) {
			step := broken(errDown)
			wantError(t, newRig(t, retrying(3), test.clause, route.From("direct:in").Process(step.Process)).send("x"), errDown)
			equal(t, "calls", step.calls(), test.calls)
		})
	}
}

func TestEachStageIsLoggedAtItsLevel(t *testing.T) {
	r := newRig(t,
		route.OnException(errorhandler.Is(errInvalid)).Handled(true),
		route.OnException(errorhandler.Is(errDown)).MaximumRedeliveries(1).RedeliveryDelay(0).
			RetryAttemptedLogLevel(slog.LevelInfo).RetriesExhaustedLogLevel(slog.LevelWarn),
		route.From("direct:in").Process(failing(errInvalid, errDown, errDown, io.EOF).Process))

	for range 3 {
		_ = r.send("confidential")
	}

	wantText(t, r.logs.String(), `WARN msg="Step failed and was handled"`, `INFO msg="Step failed and will be redelivered"`,
		`WARN msg="Step failed" `, "attempts=2 error=down", `ERROR msg="Step failed" `)
	if strings.Contains(r.logs.String(), "confidential") {
		t.Error("a body was logged")
	}
}
