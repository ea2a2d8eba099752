package endtoend

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

const (
	allowed = 3
	delay   = 300 * time.Millisecond
)

var messages = flag.Int("messages", 2000, "how many messages the tests under load send, in whole hundreds")

var errRefused = errors.New("the bank refuses it")

// payment returns a body that is not text, and that starts with its fate.
func payment(n int) string {
	fate := "healthy"
	if n%100 == 7 {
		fate = "hopeless"
	} else if n%20 == 3 {
		fate = "flaky"
	}
	return fmt.Sprintf("%s %d \x00\xff\xfe\r\n", fate, n)
}

func payments() (bodies []any) {
	for n := range *messages {
		bodies = append(bodies, []byte(payment(n)))
	}
	return bodies
}

// post refuses a flaky message twice, and a hopeless one always.
func post(body string, retries int) error {
	if strings.HasPrefix(body, "hopeless") || strings.HasPrefix(body, "flaky") && retries < 2 {
		return errRefused
	}
	return nil
}

func TestOfThousandsOfMessagesOnlyTheHopelessAreGivenUp(t *testing.T) {
	total, flaky, hopeless := *messages, *messages/20, *messages/100
	on(t, all, func(m medium) {
		r := m.rig()
		var tries, healthy, arrived sightings
		// No retry ends before every healthy message has arrived, so one that waited for a retry would wait for ever.
		healthyAreThrough := make(chan struct{})
		open := sync.OnceFunc(func() { close(healthyAreThrough) })
		failures := r.failures()
		r.start(route.From(r.in.From).RouteID("payments").
			ErrorHandler(r.handler().MaximumAttempts(allowed).RetryDelay(delay)).
			Process(func(ctx context.Context, ex *caravan.Exchange) error {
				try := tries.see(ex)
				if try.retries() > 0 {
					select {
					case <-healthyAreThrough:
					case <-ctx.Done():
						return ctx.Err()
					}
				}
				if strings.HasPrefix(try.text(), "healthy") {
					if healthy.add(try); healthy.distinct() == total-flaky-hopeless {
						open()
					}
				}
				return post(try.text(), try.retries())
			}).
			Process(arrived.take))
		r.send(r.in, payments()...)
		r.until("all have ended", func() bool { return arrived.distinct() >= total-hopeless && failures().distinct() >= hopeless })

		failed := failures()
		for n := 0; n < total && !r.Failed(); n++ {
			body := payment(n)
			fate, _, _ := strings.Cut(body, " ")
			if isHopeless := fate == "hopeless"; arrived.has(body) == isHopeless || failed.has(body) != isHopeless {
				r.Fatalf("%q: arrived %v, given up %v", body, arrived.has(body), failed.has(body))
			}
			r.wantRetries(tries.of(body), []time.Duration{delay, delay, delay}[:map[string]int{"flaky": 2, "hopeless": allowed}[fate]]...)
			if fate == "hopeless" {
				r.wantLetter(failed.of(body)[0], tries.of(body))
			}
		}
	})
}

// wantRetries checks the count, the id and the least wait of each retry. A
// rebalance may repeat a try, so the first with each count is what is judged.
func (r *rig) wantRetries(tries []sighting, waits ...time.Duration) {
	r.Helper()
	firsts := tries[:1:1]
	for _, try := range tries {
		if try.id != tries[0].id {
			r.Errorf("%q came as %s and as %s", try.text(), tries[0].id, try.id)
		}
		if try.retries() >= len(firsts) {
			firsts = append(firsts, try)
		}
	}
	if len(firsts) != len(waits)+1 {
		r.Fatalf("%q had %d retries, want %d", tries[0].text(), len(firsts)-1, len(waits))
	}
	for i, wait := range waits {
		if waited := firsts[i+1].at.Sub(firsts[i].at); waited < wait || firsts[i+1].retries() != i+1 {
			r.Errorf("retry %d of %q has the count %d and came after %v, want at least %v", i+1, tries[0].text(), firsts[i+1].retries(), waited, wait)
		}
	}
}

func (r *rig) wantLetter(letter sighting, tries []sighting) {
	r.Helper()
	first, last := letter.number(caravan.HeaderFirstFailure), letter.number(caravan.HeaderLastFailure)
	origin, _ := letter.headers[caravan.HeaderOrigin].(string)
	_, isBytes := letter.body.([]byte)
	for what, holds := range map[string]bool{
		"a body of bytes": isBytes,
		"the count":       letter.retries() == allowed,
		"the first time":  first >= tries[0].at.UnixMilli() && first == tries[len(tries)-1].number(caravan.HeaderFirstFailure),
		"the last time":   last >= first+allowed*delay.Milliseconds() && last <= letter.at.UnixMilli(),
		"the cause":       letter.headers[caravan.HeaderCause] == errRefused.Error(),
		"the route":       letter.headers[caravan.HeaderFailedRoute] == "payments",
		"the origin":      strings.Contains(origin, tries[0].id),
		"no due time":     letter.headers[caravan.HeaderDue] == nil,
	} {
		if !holds {
			r.Errorf("the failure channel's %q should have %s: %v", letter.text(), what, letter.headers)
		}
	}
}
