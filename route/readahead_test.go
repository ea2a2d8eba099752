package route_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

// A counting splitter gives numbers, whatever the body, and then ends as it is told.
type counting struct {
	parts int
	pause time.Duration
	end   func() error
	made  atomic.Int64
}

func (*counting) Name() string { return "counting" }

func (c *counting) Split(_ context.Context, _ *caravan.Exchange, yield func(caravan.Part) bool) error {
	for i := range c.parts {
		time.Sleep(c.pause)
		if c.made.Add(1); !yield(caravan.Part{Body: strconv.Itoa(i)}) {
			return nil
		}
	}
	return c.end()
}

func TestAllThatWasReadAheadRunsInOrderBeforeTheSplittersFault(t *testing.T) {
	for text, end := range map[string]func() error{errDown.Error(): func() error { return errDown }, "torn": func() error { panic("torn") }} {
		for _, parts := range []int{1, 33, 5000} {
			r := newRig(t, route.From("direct:in").Split(&counting{parts: parts, end: end}, sendTo("mock:out")))
			wantError(t, r.send(strings.NewReader("a stream")), nil, text, "cut short after "+strconv.Itoa(parts))
			r.wantBodies("out", numbers(parts)...)
		}
	}
}

func TestASplitterOfSlowPartsStaysAFewAheadAndEndsWithTheSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		splitter := &counting{parts: 1000, pause: time.Millisecond}
		r := newRig(t, route.From("direct:in").Split(splitter, route.Do().Process(func(_ context.Context, ex *caravan.Exchange) error {
			time.Sleep(time.Second)
			if ahead := int(splitter.made.Load()) - ex.Record(); ahead < 2 || ahead > 5 {
				t.Errorf("at record %d the splitter is %d ahead", ex.Record(), ahead)
			}
			return nil
		}).Process(failOn(errInvalid, "20")), route.StopOnException()))
		wantError(t, r.send(strings.NewReader("a stream")), errInvalid)
	})
}

func TestASplitterWhoseGoroutineExitsHasNotReachedTheEnd(t *testing.T) {
	exit := func() error { runtime.Goexit(); return nil }
	r := newRig(t, route.From("direct:in").Split(&counting{parts: 100, end: exit}, sendTo("mock:out")))
	wantError(t, r.send(strings.NewReader("a stream")), nil, "cut short")
}
