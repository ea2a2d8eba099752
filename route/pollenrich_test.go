package route_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

// A pile is a source whose messages are locked while they are delivered, and gone once they settle.
type pile struct {
	mu               sync.Mutex
	waiting, settled []string
	down             error
}

func (*pile) Reference() component.Reference { return component.Reference{Scheme: "pile"} }

func (p *pile) NewConsumer(*component.Endpoint) (component.Consumer, error) { return p, nil }

func (*pile) Address() string { return "pile:in" }

func (p *pile) add(list *[]string, body string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, body)
}

func (p *pile) take() (body string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) > 0 {
		body, p.waiting = p.waiting[0], p.waiting[1:]
	}
	return body
}

func (p *pile) Consume(ctx context.Context, intake component.Intake) {
	for {
		if body := p.take(); body != "" {
			list := &p.waiting
			if intake.Deliver(ctx, caravan.NewExchange(body))().Settles() {
				list = &p.settled
			}
			p.add(list, body)
			return
		}
		if p.down != nil {
			intake.Trouble("", p.down)
		}
		if intake.Once() {
			return
		}
		select {
		case <-intake.Stopping():
			return
		case <-time.After(time.Second):
		}
	}
}

func newPileRig(t testing.TB, p *pile, definitions ...route.Definition) *rig {
	st := memory.New()
	t.Cleanup(func() { _ = st.Close() })
	return newRigOn(t, st, &tray{}, []route.Option{route.WithComponents(p)}, definitions...)
}

func TestAPolledFileIsMovedOnlyOnceTheMessageHasCompleted(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.txt", "b.txt"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("in "+name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	left := func() []string { names, _ := filepath.Glob(filepath.Join(dir, "*.txt")); return names }
	out := &sink{}
	r, _ := newRoutingRig(t, route.DeadLetterChannel("mock:dead"), route.From("direct:in").
		PollEnrich("file:"+filepath.ToSlash(dir)+"?readLock=none&fileName=${body}.txt").Process(failing(errDown).Process).Process(out.Process))

	r.mustSend("b")
	equal(t, "left after a dead letter", len(left()), 2)
	out.err = errInvalid
	wantError(t, r.send("b"), errInvalid)
	equal(t, "left after a failed flush", len(left()), 2)
	out.err = nil
	r.mustSend("b")
	equal(t, "left", left(), []string{filepath.Join(dir, "a.txt")})
	equal(t, "written", out.durable, []string{"in b.txt"})
	r.mustSend("../a")
	wantError(t, r.mocks.Endpoint("dead").Received()[1].Err(), route.ErrInvalidEndpoint)
}

func TestEachPollTakesOneOfTheWaitingMessages(t *testing.T) {
	for _, uri := range []string{"queue:waiting", "file:" + filepath.ToSlash(t.TempDir())} {
		for _, timeout := range []time.Duration{0, time.Minute} {
			st := memory.New()
			from := uri
			if uri != "queue:waiting" {
				from += "?readLock=none&initialDelay=0"
			}
			r := newRigOn(t, st, &tray{}, []route.Option{route.WithComponents(file.New(), queue.New())},
				route.From("direct:in").PollEnrich(from, route.Timeout(timeout)).Process(failing(errDown).Process).
					SetBody(route.Simple("got ${body}")).To("mock:got"))
			for _, body := range numbers(3) {
				if err := r.Send(t.Context(), uri, body); err != nil {
					t.Fatal(err)
				}
			}
			wantError(t, r.send("m"), errDown)
			for range 3 {
				r.mustSend("m")
			}
			equal(t, from, slices.Sorted(slices.Values(r.bodies("got"))), []string{"got 0", "got 1", "got 2"})
			_ = st.Close()
		}
	}
}

func TestEveryPartReadsATableThatStaysInPlace(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "rates"), []byte("1.08"), 0o644); err != nil {
		t.Fatal(err)
	}
	r, _ := newRoutingRig(t, route.From("direct:in").Split(route.Lines(),
		route.Do().PollEnrich("file:"+filepath.ToSlash(dir)+"?noop=true&idempotent=false&readLock=none").To("mock:got"), route.Parallel(2)))
	r.mustSend(numberText(5))
	r.wantBodies("got", slices.Repeat([]string{"1.08"}, 5)...)
}

func TestAPollWaitsOnlyAsLongAsItIsToldAndTroubleIsNotEmptiness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pile{}
		r := newPileRig(t, p, route.From("direct:in").PollEnrich("pile:in").To("mock:now"),
			route.From("tray:in").PollEnrich("pile:in", route.Timeout(time.Minute)).To("mock:later"))
		began := time.Now()
		r.mustSend("m")
		equal(t, "at once", []any{r.only("now").Body(), time.Since(began)}, []any{nil, time.Duration(0)})

		r.tray.body = "m"
		r.stopAfter(time.Second / 2)
		equal(t, "at a stop", []any{r.tray.last.Outcome, time.Since(began)}, []any{caravan.Interrupted, time.Second / 2})
		time.AfterFunc(5*time.Second, func() { p.add(&p.waiting, "late") })
		r.mustRunOnce()
		r.wantBodies("later", "late")

		p.down = errDown
		wantError(t, r.send("m"), errDown)
	})
}

func TestWhatAPartPolledIsSettledWithThatPart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pile{waiting: []string{"a", "b", "c"}}
		r := newPileRig(t, p, route.From("tray:in").Split(route.Lines(), route.Do().PollEnrich("pile:in").Process(failOn(errDown, "b"))))
		r.tray.body = "1\n2\n3"
		r.mustFailOnce(errDown)
		equal(t, "settled", slices.Sorted(slices.Values(p.settled)), []string{"a", "c"})
		equal(t, "waiting", p.waiting, []string{"b"})
	})
}

func TestARedeliveredPollTakesNoSecondMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pile{waiting: []string{"a", "b"}}
		r := newPileRig(t, p, route.From("direct:in").ErrorHandler(route.DefaultErrorHandler().MaximumRedeliveries(1)).To("direct:poll"),
			route.From("direct:poll").ErrorHandler(route.NoErrorHandler()).PollEnrich("pile:in").To("mock:got").Process(failing(errDown).Process))
		r.mustSend("m")
		r.wantBodies("got", "a", "a")
		equal(t, "settled", p.settled, []string{"a"})
	})
}

func BenchmarkPollEnrich(b *testing.B) {
	p := &pile{}
	r := newPileRig(b, p, route.From("direct:in").PollEnrich("pile:in"))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		p.waiting, p.settled = []string{strconv.Itoa(i)}, nil
		if err := r.Send(b.Context(), "direct:in", "m"); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSendWithAnotherPolledMessageIsNoRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, route.From("direct:in").PollEnrich("queue:pile").To("queue:out").Process(failing(errDown, errDown).Process))
		queueUp := func(id string) {
			if err := r.Send(t.Context(), "queue:pile", id, route.WithMessageID(id)); err != nil {
				t.Fatal(err)
			}
		}
		queueUp("first")
		for range 2 {
			wantError(t, r.send("", route.WithMessageID("m")), errDown)
			equal(t, "sent with the same one", len(r.entries("out")), 1)
		}

		if err := r.operator().Resolve(t.Context(), r.onlyEntry("pile").Key); err != nil {
			t.Fatal(err)
		}
		queueUp("second")
		r.mustSend("", route.WithMessageID("m"))
		equal(t, "left to poll", len(r.entries("pile")), 0)
		equal(t, "sent with another", len(r.entries("out")), 2)
	})
}

func TestSendAfterABlockThatPolledAnotherMessageIsNoRepeat(t *testing.T) {
	poll, other := route.Do().To("direct:poll"), route.Do().To("mock:other")
	for name, steps := range map[string]func(*route.Route) *route.Route{
		"Multicast": func(r *route.Route) *route.Route { return r.Multicast(other, poll) },
		"nested": func(r *route.Route) *route.Route {
			return r.Multicast(other, route.Do().Multicast(other, poll), route.Parallel(2))
		},
		"RecipientList":  func(r *route.Route) *route.Route { return r.RecipientList(route.Constant("mock:other,direct:poll")) },
		"Enrich":         func(r *route.Route) *route.Route { return r.Enrich("direct:poll") },
		"Enrich by seda": func(r *route.Route) *route.Route { return r.Enrich("seda:poll?waitForTaskToComplete=Always") },
		"Split": func(r *route.Route) *route.Route {
			return r.Split(route.Lines(), poll, route.AggregationStrategy(aggregate.UseLatest()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				st := memory.New()
				t.Cleanup(func() { _ = st.Close() })
				r := newRigOn(t, st, &tray{}, withQueuesAndSeda(), route.From("seda:poll").To("direct:poll"), route.From("direct:poll").PollEnrich("queue:pile"),
					steps(route.From("direct:in")).To("queue:out").Process(failing(errDown).Process))
				for _, body := range []string{"first", "second"} {
					for _, left := range r.entries("pile") { // another consumer takes it
						if err := r.operator().Resolve(t.Context(), left.Key); err != nil {
							t.Fatal(err)
						}
					}
					if err := r.Send(t.Context(), "queue:pile", body); err != nil {
						t.Fatal(err)
					}
					equal(t, "failed", r.send("m", route.WithMessageID("m")) != nil, body == "first")
				}
				equal(t, "left to poll, and sent", []int{len(r.entries("pile")), len(r.entries("out"))}, []int{0, 2})
			})
		})
	}
}

func TestSendAfterAFinishedBranchThatPolledIsARepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "m", route.From("tray:in").Multicast(route.Do().To("mock:other"), route.Do().PollEnrich("queue:pile")).
			To("queue:out").Process(failing(errDown).Process))
		for _, body := range []string{"first", "second"} {
			if err := r.Send(t.Context(), "queue:pile", body); err != nil {
				t.Fatal(err)
			}
		}
		r.mustFailOnce(errDown)
		r.mustRunOnce()
		equal(t, "left to poll, and sent", []int{len(r.entries("pile")), len(r.entries("out"))}, []int{1, 1})
	})
}

func TestSendThatLacksWhatABranchPolledIsARepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, route.From("direct:in").Multicast(route.Do().PollEnrich("queue:pile"), route.Do().To("mock:other")).To("queue:out"))
		for _, body := range []string{"first", "second"} {
			if err := r.Send(t.Context(), "queue:pile", body); err != nil {
				t.Fatal(err)
			}
			r.mustSend("m", route.WithMessageID("m"))
		}
		equal(t, "sent", len(r.entries("out")), 1)
	})
}

// inHeader leaves the body as it is.
func inHeader() route.VerbOption {
	return route.AggregationStrategy(aggregate.Func(func(old, polled caravan.Message, count int) (caravan.Message, error) {
		if count == 0 {
			return polled, nil
		}
		return old.WithHeader("polled", polled.Body()), nil
	}))
}

func TestSplitDoesNotResumeWithAnotherPolledMessage(t *testing.T) {
	poll := func() *route.Block { return route.Do().PollEnrich("queue:pile", inHeader()) }
	post := func() *route.Block { return route.Do().To("queue:out") }
	for name, steps := range map[string]func(*route.Route, caravan.Processor) *route.Route{
		"split": func(r *route.Route, then caravan.Processor) *route.Route {
			return r.PollEnrich("queue:pile", inHeader()).Split(route.Lines(), post()).Process(then)
		},
		"inner split": func(r *route.Route, then caravan.Processor) *route.Route {
			return r.Split(route.Body(), poll().Split(route.Lines(), post()).Process(then))
		},
		"groups": func(r *route.Route, then caravan.Processor) *route.Route {
			return r.Transacted(poll().Split(route.Lines(), post())).Process(then)
		},
		"a poll ahead of one commit": func(r *route.Route, then caravan.Processor) *route.Route {
			return r.PollEnrich("queue:pile", inHeader()).Transacted(route.Do().Split(route.Lines(), post()), route.SingleCommit()).Process(then)
		},
		"one commit": func(r *route.Route, then caravan.Processor) *route.Route {
			return r.Transacted(poll().Split(route.Lines(), post()), route.SingleCommit()).Process(then)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newQueueRig(t, "1\n2", steps(route.From("tray:in"), failing(errDown, errDown).Process))
				queueUp := func() {
					if err := r.Send(t.Context(), "queue:pile", "polled"); err != nil {
						t.Fatal(err)
					}
				}
				takeAway := func() {
					if err := r.operator().Resolve(t.Context(), r.onlyEntry("pile").Key); err != nil {
						t.Fatal(err)
					}
				}
				queueUp()
				r.mustFailOnce(errDown)
				r.mustFailOnce(errDown) // with the same one

				takeAway()
				queueUp()
				r.mustFailOnce(progress.ErrCannotResume)

				takeAway()
				r.mustRunOnce()
				equal(t, "sent", len(r.entries("out")), 2)
			})
		})
	}
}

func TestSplitResumesWithTheSamePolledFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a"), []byte("1\n2"), 0o644); err != nil {
		t.Fatal(err)
	}
	st := memory.New()
	t.Cleanup(func() { _ = st.Close() })
	r := newRigOn(t, st, &tray{body: "m"}, []route.Option{route.WithComponents(file.New())}, route.From("tray:in").
		PollEnrich("file:"+filepath.ToSlash(dir)+"?readLock=none").Split(route.Lines(), route.Do().Process(failing(errDown).Process).To("mock:out")))
	r.mustFailOnce(errDown)
	r.mustRunOnce()
	r.wantBodies("out", "2", "1")
}

func TestSendOfAPartWithAnotherPolledMessageIsNoRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, nil, route.From("direct:in").PollEnrich("queue:pile", inHeader()).Split(route.Lines(), route.Do().To("queue:out")))
		for _, body := range []string{"first", "second"} {
			if err := r.Send(t.Context(), "queue:pile", body); err != nil {
				t.Fatal(err)
			}
			r.mustSend("m", route.WithMessageID("m"))
		}
		equal(t, "left to poll, and sent", []int{len(r.entries("pile")), len(r.entries("out"))}, []int{0, 2})
	})
}

func TestPartWithALetterDoesNotRunWithAnotherPolledMessage(t *testing.T) {
	for _, waiting := range []int{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			st, down := memory.New(), &outage{}
			t.Cleanup(func() { _ = st.Close() })
			routes := func() []route.Definition {
				return postingRoutes(parking(), down, route.From("tray:in").PollEnrich("pile:in", inHeader()).Split(route.Lines(), route.Do().To("direct:post")))
			}
			p := &pile{waiting: []string{"first"}}
			inDoubt := queue.WithStore(&crashingStore{Store: st.Retries(), stores: true})
			r := newRigOn(t, st, &tray{body: "a"}, append(withQueuesAndSeda(inDoubt), route.WithComponents(p)), routes()...)
			r.runUntilEnd()()

			down.over.Store(true)
			p.waiting = slices.Repeat([]string{"second"}, waiting)
			r = r.with(append(withQueuesAndSeda(), route.WithComponents(p)), routes()...)
			r.mustFailOnce(progress.ErrCannotResume)
			r.wantBodies("posted")
			equal(t, "left to poll", len(p.waiting), waiting)
		})
	}
}
