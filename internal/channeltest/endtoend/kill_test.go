package endtoend

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/retry"
)

// Queues have the crash test for this.
func TestAKilledConsumerAndARestartedBrokerLoseNothing(t *testing.T) {
	aloneOn(t, brokers, outliveKills) // a broker is slow to start beside other tests
}

func outliveKills(m medium) {
	server, total := m.own(), *messages
	r, path := m.durableRig()
	j := job{State: path, In: r.in, Again: r.again, Failed: r.failed, Out: r.newChannel(), Allowance: int64(total / 10)}
	victim, survivor := r.spawn(j), r.spawn(j)
	r.send(r.in, payments()...)
	r.until("both are at work", func() bool { return victim.crawling.Load() && survivor.crawling.Load() })

	victim.kill()
	survivor.allow(total / 10)
	r.until("the survivor has gone on", survivor.crawling.Load)
	survivor.allow(math.MaxInt32)
	server.Kill()
	r.must(server.Start(r.Context()))

	// A send that the outage made fail counts as an attempt, so a flaky message may have run out of them.
	arrived, failures := r.read(j.Out), r.failures()
	for n := range total {
		r.until(fmt.Sprintf("%q has arrived or is given up", payment(n)), func() bool { return arrived.has(payment(n)) || failures().has(payment(n)) })
	}
	failed := failures()
	for n := range total {
		body := payment(n)
		for _, letter := range failed.of(body) {
			if isRefused := letter.headers[caravan.HeaderCause] == errRefused.Error(); letter.retries() != allowed || isRefused != strings.HasPrefix(body, "hopeless") {
				r.Fatalf("%q was given up with %v", body, letter.headers)
			}
		}
		for _, copied := range arrived.of(body) {
			if first := arrived.of(body)[0]; copied.id != first.id {
				r.Fatalf("%q arrived as %s and as %s", body, first.id, copied.id)
			}
		}
	}
	r.Logf("%d arrived, and %d were given up", arrived.distinct(), failed.distinct())
}

func TestAMessageThatKillsTheProcessIsPutAsideAndItsNeighboursAreNot(t *testing.T) {
	for name, body := range map[string]string{"at once": killer, "in its retry": killerOnRetry} {
		t.Run(name, func(t *testing.T) { on(t, all, func(m medium) { outliveKiller(m, body) }) })
	}
}

func outliveKiller(m medium, body string) {
	const neighbours = 40
	r, path := m.durableRig()
	j := job{State: path, In: r.in, Again: r.again, Failed: r.failed, Out: r.newChannel(), Allowance: math.MaxInt32}
	var bodies []any
	for n := range neighbours {
		if bodies = append(bodies, fmt.Sprint([]string{"healthy ", "flaky "}[n%2], n)); n == neighbours/2 {
			bodies = append(bodies, body)
		}
	}
	r.send(r.in, bodies...)

	arrived, aside := r.read(j.Out), r.failures()
	if r.kind == kindQueue { // a queue blocks it where it is
		at := map[string]channel{killer: r.in, killerOnRetry: r.again}[body]
		aside = func() *sightings { return r.entries(at.Name, retry.Parked) }
	}
	w, deaths, most := r.spawn(j), 0, 3
	if body == killerOnRetry {
		most = 12 // a death before the source is acknowledged makes another copy of the retry, which is counted afresh
	}
	r.until("the killer is put aside, and the others have arrived", func() bool {
		if w.hasEnded() {
			w, deaths = r.spawn(j), deaths+1
		}
		return deaths > most || aside().has(body) && arrived.distinct()+aside().distinct() > neighbours
	})
	if deaths < 2 || deaths > most || aside().distinct() != 1 || arrived.has(body) {
		r.Fatalf("after %d deaths, %d have arrived, and these are put aside: %v", deaths, arrived.distinct(), aside().byText)
	}
	if cause := fmt.Sprint(aside().of(body)[0].headers[caravan.HeaderCause]); r.kind != kindQueue && !strings.Contains(cause, "the process died 2 times") {
		r.Errorf("the cause is %q", cause)
	}
}
