package route_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

// numbers returns the lines "0" to n-1.
func numbers(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = strconv.Itoa(i)
	}
	return lines
}

func numberText(n int) string { return strings.Join(numbers(n), "\n") }

func TestPartsHaveTheirOwnMessageAndCamelsProperties(t *testing.T) {
	r := newRig(t, route.From("direct:in").
		Split(route.Lines(), route.Do().
			SetBody(route.Simple("${body} ${header.h} ${exchangeProperty.CamelSplitIndex} ${exchangeProperty.CamelSplitComplete} ${exchangeProperty.CamelSplitSize}")).
			SetHeader("h", route.Constant("part")).To("mock:parts").Stop()).
		SetBody(route.Simple("${header.h} ${exchangeProperty.CamelSplitIndex}")).To("mock:after"))

	r.mustSend("\uFEFFa\r\n\r\nb\rc\n \t\n", route.WithHeader("h", "parent"))

	r.wantBodies("parts", "a parent 0 false ", "b parent 1 false ", "c parent 2 true 3")
	r.wantBodies("after", "parent ")
	equal(t, "line number", r.mocks.Endpoint("parts").Received()[1].Record(), 3)
	equal(t, "counts", r.Counts()["direct:in"].Parts, caravan.PartCounts{Completed: 3})
}

func TestAnExpressionSplitsIntoItsItems(t *testing.T) {
	for name, test := range map[string]struct {
		value any
		want  []string
		err   string
	}{
		"slice":    {value: []any{1, nil, "b"}, want: []string{"1", "b"}},
		"iterator": {value: slices.Values([]int{1, 2}), want: []string{"1", "2"}},
		"text":     {value: "a,,b", want: []string{"a", "b"}},
		"empty":    {value: []int{}},
		"missing":  {err: "nothing to split"},
		"map":      {value: map[string]int{"a": 1}, err: "cannot split a map[string]int"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, route.From("direct:in").Split(route.Header("list"), route.Do().To("mock:parts")).To("mock:after"))
			if err := r.send("body", route.WithHeader("list", test.value)); test.err != "" {
				wantError(t, err, nil, test.err)
			} else {
				r.wantBodies("after", "body")
			}
			r.wantBodies("parts", test.want...)
		})
	}
}

func TestAFailedPartDoesNotStopTheOthersButFailsTheMessageOnce(t *testing.T) {
	r := newRig(t, route.OnException().To("mock:clause"),
		route.From("direct:in").Split(route.Lines(), route.Do().Process(failOn(errInvalid, "1", "3")).To("mock:parts")).To("mock:after"))

	wantError(t, r.send(numberText(5)), errInvalid, "2 of 5 parts failed, the last of them record 4")

	r.wantBodies("parts", "0", "2", "4")
	r.wantBodies("clause", "1", "3")
	r.wantBodies("after")
}

func TestADeadLetteredPartIsItsOriginalAndTheMessageGoesOn(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:dead"), route.From("direct:in").
		Split(route.Lines(), route.Do().SetBody(route.Simple("<${body}>")).Process(failOn(errInvalid, "<1>"))).To("mock:after"))

	r.mustSend(numberText(3))

	r.wantBodies("dead", "1")
	r.wantBodies("after", numberText(3))
	equal(t, "counts", r.Counts()["direct:in"], route.Counts{Completed: 1, Parts: caravan.PartCounts{Completed: 2, DeadLettered: 1}})
}

func TestASplitThatIsCutShortFailsWhateverTheClausesSay(t *testing.T) {
	allBut := func(good int) caravan.Processor {
		return failOn(errDown, slices.Delete(numbers(300), good, good+1)...)
	}
	for name, test := range map[string]struct {
		step         caravan.Processor
		redeliveries int
		options      []route.SplitOption
		want         caravan.PartCounts
		reason       string
	}{
		"default limit": {step: allBut(50), want: caravan.PartCounts{Completed: 1, Handled: 150}, reason: "100 failed parts in a row"},
		"own limit":     {allBut(2), 0, []route.SplitOption{route.FailureLimit(3)}, caravan.PartCounts{Completed: 1, Handled: 5}, "3 failed parts in a row"},
		"outage":        {allBut(4), 1, nil, caravan.PartCounts{Completed: 1, Handled: 9}, "5 parts in a row used up their redeliveries"},
		"own outage":    {allBut(9), 1, []route.SplitOption{route.ExhaustionLimit(2)}, caravan.PartCounts{Handled: 2}, "2 parts in a row used up"},
		"first failure": {allBut(0), 0, []route.SplitOption{route.StopOnException()}, caravan.PartCounts{Completed: 1, Handled: 1}, "by StopOnException, at record 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, route.DeadLetterChannel("mock:dead"),
				route.OnException().MaximumRedeliveries(test.redeliveries).RedeliveryDelay(0).Handled(true).To("mock:handled"),
				route.From("direct:in").Split(route.Lines(), route.Do().Process(test.step), test.options...).To("mock:after"))

			wantError(t, r.send(numberText(300)), errDown, test.reason)

			equal(t, "parts", r.Counts()["direct:in"].Parts, test.want)
			r.wantBodies("dead")
			r.wantBodies("after")
		})
	}
}

func TestTheFailureLimitsCanBeSwitchedOff(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:dead").MaximumRedeliveries(1).RedeliveryDelay(0), route.From("direct:in").
		Split(route.Lines(), route.Do().Process(broken(errDown).Process), route.FailureLimit(0), route.ExhaustionLimit(0)))
	r.mustSend(numberText(200))
	r.wantBodies("dead", numbers(200)...)
}

func TestACallerCannotSettleASplitThatWasCutShortButCanResumeIt(t *testing.T) {
	for failures, want := range map[int][]string{1: numbers(3), 9: {"0"}} {
		step := failing(append([]error{nil}, slices.Repeat([]error{errDown}, failures)...)...)
		r := newRig(t, route.DeadLetterChannel("mock:dead").MaximumRedeliveries(2).RedeliveryDelay(0),
			route.From("direct:in").To("direct:sub"),
			route.From("direct:sub").ErrorHandler(route.NoErrorHandler()).
				Split(route.Lines(), route.Do().Process(step.Process).To("mock:parts"), route.StopOnException()))

		err := r.send(numberText(3))

		equal(t, "failed", err != nil, failures > 2)
		r.wantBodies("parts", want...)
		r.wantBodies("dead")
	}
}

// cutStream is a body whose reading fails after some text.
type cutStream string

func (c cutStream) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader(string(c)), iotest.ErrReader(errDown))), nil
}

func (cutStream) Checksum() string { return "known" }

func TestAReadErrorIsNeverTheEndOfTheMessage(t *testing.T) {
	r := newRig(t, route.DeadLetterChannel("mock:dead"), route.From("direct:in").Split(route.Lines(), route.Do().To("mock:parts")))

	wantError(t, r.send(cutStream("one\ntwo\nthr")), errDown, "cut short after 2 parts", "line 3")
	r.wantBodies("parts", "one", "two")
	equal(t, "complete", r.mocks.Endpoint("parts").Received()[1].Property("CamelSplitComplete"), any(false))

	r.mustSend(cutStream("")) // with no part run, it is an ordinary failure
	equal(t, "dead letters", len(r.mocks.Endpoint("dead").Received()), 1)
}

// picky is a splitter that cannot read its second part.
type picky struct{}

func (picky) Name() string { return "picky" }

func (picky) Split(_ context.Context, _ *caravan.Exchange, yield func(caravan.Part) bool) error {
	_ = yield(caravan.Part{Body: "good"}) && yield(caravan.Part{Body: "raw", Record: 7, Err: errInvalid}) && yield(caravan.Part{Body: "fine"})
	return nil
}

func TestAPartThatCannotBeReadFailsAloneWithoutRedelivery(t *testing.T) {
	r := newRig(t, route.OnException(errorhandler.Is(errInvalid)).MaximumRedeliveries(3).Handled(true).To("mock:quarantine"),
		route.From("direct:in").Split(picky{}, route.Do().To("mock:parts")))

	r.mustSend("x")

	r.wantBodies("parts", "good", "fine")
	bad := r.only("quarantine")
	equal(t, "bad part", []any{bad.Body(), bad.Record(), bad.Failure().Attempts}, []any{"raw", 7, 1})
}

func TestParallelRunsThatManyPartsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, route.From("direct:in").Split(route.Lines(), route.Do().Process(sleep(time.Second)).To("mock:parts"), route.Parallel(10)))
		start := time.Now()

		r.mustSend(numberText(100))

		equal(t, "time", time.Since(start), 10*time.Second)
		equal(t, "parts", slices.Sorted(slices.Values(r.bodies("parts"))), slices.Sorted(slices.Values(numbers(100))))
	})
}

func sleep(d time.Duration) caravan.Processor {
	return func(ctx context.Context, _ *caravan.Exchange) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return fmt.Errorf("sleeping: %w", ctx.Err())
		}
	}
}

func TestASplitInAClauseIsNoFailure(t *testing.T) {
	r := newRig(t, route.OnException().Handled(true).Split(route.Lines(), route.Do().To("mock:parts")),
		route.From("direct:in").Process(broken(errDown).Process))

	r.mustSend(numberText(2))

	r.wantBodies("parts", "0", "1")
	equal(t, "counts", r.Counts()["direct:in"], route.Counts{Handled: 1, Parts: caravan.PartCounts{Completed: 2}})
	equal(t, "parts know the error", errors.Is(r.mocks.Endpoint("parts").Received()[0].Err(), errDown), true)
}

func TestTheFailureLimitsCountAcrossSplitsWithinASplit(t *testing.T) {
	batches := strings.Repeat("a,b,c\n", 200)
	nested := func(handler *route.ErrorHandler, step caravan.Processor) *rig {
		return newRig(t, handler, route.From("direct:in").Split(route.Lines(), route.Do().Split(route.Body(), route.Do().Process(step))))
	}

	r := nested(route.DeadLetterChannel("mock:dead"), broken(errDown).Process)
	wantError(t, r.send(batches), errDown, "100 failed parts in a row")
	equal(t, "dead letters", len(r.bodies("dead")), 100)

	step := broken(errDown)
	wantError(t, nested(retrying(1), step.Process).send(batches), errDown, "5 parts in a row used up")
	equal(t, "calls", step.calls(), 10)

	r = nested(route.DeadLetterChannel("mock:dead"), failOn(errInvalid, "a", "c"))
	r.mustSend(batches)
	equal(t, "scattered dead letters", len(r.bodies("dead")), 400)
}

func TestACallerCannotSettleAMessageOfWhichAnInnerSplitWasCutShort(t *testing.T) {
	r := newRig(t, route.OnException().Handled(true),
		route.From("direct:in").To("direct:sub"),
		route.From("direct:sub").ErrorHandler(route.NoErrorHandler()).
			Split(route.Lines(), route.Do().Split(route.Body(), route.Do().Process(failOn(errInvalid, "bad")), route.StopOnException())))
	wantError(t, r.send("a,bad,c"), errInvalid)
}

func TestAnIteratorMayReuseItsSliceAndMayFail(t *testing.T) {
	r := newRig(t, route.From("direct:in").Split(route.Body(), route.Do().To("mock:parts")))

	err := r.send(func(yield func([]byte, error) bool) {
		buffer := []byte{0}
		for _, digit := range []byte("123") {
			if buffer[0] = digit; !yield(buffer, nil) {
				return
			}
		}
		yield(nil, errDown)
	})

	wantError(t, err, errDown, "cut short after 3 parts")
	r.wantBodies("parts", "1", "2", "3")
}

func TestAnIteratorOverAClosedReaderIsRefused(t *testing.T) {
	r := newRig(t, route.From("direct:in").Process(caravan.Map(func(context.Context, io.Reader) (iter.Seq[string], error) {
		return strings.Lines(""), nil
	})))
	wantError(t, r.send("x"), nil, "after its reader is closed")
}

func TestAHandlerMayKeepItsContextWhileThePartGoesOn(t *testing.T) {
	ids := make(chan string)
	r := newRig(t, route.From("direct:in").Split(route.Lines(), route.Do().
		Process(caravan.Handle(func(ctx context.Context, _ string) error {
			go func() { ids <- caravan.MessageID(ctx) }()
			return nil
		})).SetHeader("h", route.Body()).To("mock:parts")))

	r.mustSend("x")

	equal(t, "id", <-ids, r.only("parts").ID())
}
