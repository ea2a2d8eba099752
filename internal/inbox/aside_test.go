package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/outbox"
	"github.com/caravan/caravan/route"
)

func (w *world) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	options := outbox.Options{Appends: &w.appends}
	optionsErr := endpoint.Decode(options.Declare()...)
	producer, err := outbox.New(endpoint, filesys.Folder{FS: mount{w.disk, w.pass}, Dir: endpoint.Path, Address: "folder:" + endpoint.Path}, options)
	return producer, errors.Join(optionsErr, err)
}

// A stage watches a route that sends to /out, where a sync takes 10 ms.
type stage struct {
	*world
	inSteps  atomic.Int32
	refusals map[string]int // by body, how many renames are yet to fail
	events   []string
}

func onStage(t *testing.T, test func(s *stage)) {
	t.Helper()
	inWorld(t, func(w *world) {
		s := &stage{world: w, refusals: map[string]int{}}
		w.setGate(func(c call, do func() error) error {
			if c.op == "sync" && strings.HasPrefix(c.path, "/out") {
				time.Sleep(10 * time.Millisecond)
			} else if c.op == "rename" && strings.HasPrefix(c.path, "/out") {
				return s.show(w.files()[c.path], do)
			}
			return do()
		})
		test(s)
	})
}

func (s *stage) show(body string, rename func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusals[body]--; s.refusals[body] >= 0 {
		return errStaged
	}
	s.events = append(s.events, "shown "+body)
	return rename()
}

// step returns one that takes a while, and objects to company.
func (s *stage) step(name string) caravan.Processor {
	return caravan.Handle(func(_ context.Context, body string) error {
		if s.inSteps.Add(1) > 1 {
			s.t.Errorf("%s %s runs beside another step", name, body)
		}
		defer s.inSteps.Add(-1)
		time.Sleep(700 * time.Microsecond)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, name+" "+body)
		return nil
	})
}

func (s *stage) seen(name string) (bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range s.events {
		if body, ok := strings.CutPrefix(event, name+" "); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func (s *stage) from(options string) *route.Route {
	return from("readLock=none" + options).RouteID("r").Process(s.step("step"))
}

func TestFilesShareTheSyncsOfALastSendAndKeepTheirOrder(t *testing.T) {
	onStage(t, func(s *stage) {
		names, began := s.putMany("f", 200), time.Now()
		s.once(s.engine(s.from("").To("folder:/out")))
		s.want("steps", s.seen("step"), names)
		s.want("files", s.seen("shown"), names)
		if took := time.Since(began); took > 250*time.Millisecond {
			t.Errorf("140 ms of steps took %v", took)
		}
	})
}

func TestWhatFollowsASendFindsItsFileAndComesBeforeTheNextInput(t *testing.T) {
	for name, build := range map[string]func(*stage) *route.Route{
		"a step": func(s *stage) *route.Route { return s.from("").To("folder:/out").Process(s.step("after")) },
		"a completion": func(s *stage) *route.Route {
			return s.from("").To("folder:/out").OnCompletion(route.OnCompletion().Process(s.step("after")))
		},
		"a step after a block": func(s *stage) *route.Route {
			return s.from("").Filter(route.Constant(true), route.Do().To("folder:/out")).Process(s.step("after"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(s *stage) {
				s.put("a", "a", "b", "b")
				s.once(s.engine(build(s)))
				s.want("events", s.events, []string{"step a", "shown a", "after a", "step b", "shown b", "after b"})
			})
		})
	}
}

func TestASendThatFailsAsideIsRedeliveredAndHandledInATurn(t *testing.T) {
	onStage(t, func(s *stage) {
		names := s.putMany("f", 160)
		s.refusals = map[string]int{names[1]: 2, names[2]: 3, names[3]: 1, names[40]: 3}
		counts := s.once(s.engine(s.from("").To("folder:/out"),
			route.OnException().MaximumRedeliveries(2).RedeliveryDelay(0).OnRedelivery(s.step("again")).Handled(true).Process(s.step("clause"))))
		s.want("steps", s.seen("step"), names)
		s.want("redeliveries", s.seen("again"), []string{names[1], names[1], names[2], names[2], names[3], names[40], names[40]})
		s.want("clauses", s.seen("clause"), []string{names[2], names[40]})
		s.want("files", s.seen("shown"), slices.Concat(names[:2], names[3:40], names[41:]))
		s.want("outcomes", []int64{counts.Completed, counts.Handled}, []int64{158, 2})
	})
}

func TestASendInTheMiddleOfARouteWaitsForAnEarlierFileThatIsRedelivered(t *testing.T) {
	onStage(t, func(s *stage) {
		s.put("a", "a", "b", "b", "c", "c")
		s.refusals["a"] = 1
		s.once(s.engine(route.DefaultErrorHandler().MaximumRedeliveries(1).OnRedelivery(s.step("again")), s.from("").Choice(
			route.When(route.Simple("${body} == 'b'"), route.Do().To("folder:/out").Process(s.step("after"))),
			route.Otherwise(route.Do().To("folder:/out")))))
		s.want("events", s.events, []string{"step a", "step b", "again a", "shown a", "shown b", "after b", "step c", "shown c"})
	})
}

func TestAnAppendIsNotOverwrittenByTheSendOfAnEarlierFile(t *testing.T) {
	onStage(t, func(s *stage) {
		e := s.engine(s.from("").Choice(
			route.When(route.Simple("${body} contains 'head'"), route.Do().To("folder:/out?fileName=day&fileExist=Override")),
			route.Otherwise(route.Do().To("folder:/out?fileName=day&fileExist=Append"))))
		s.put("a", "head 1,", "b", "b,", "c", "head 2,", "d", "d,", "e", "e")
		s.once(e)
		s.want("the file", s.files()["/out/day"], "head 2,d,e")
	})
}

func TestTheWaitForAnEarlierFileCountsAgainstNoTimeLimit(t *testing.T) {
	audit := route.Do().To("folder:/audit")
	for name, limited := range map[string]func(*route.Route) *route.Route{
		"Timeout":        func(r *route.Route) *route.Route { return r.Timeout(time.Second, audit) },
		"CircuitBreaker": func(r *route.Route) *route.Route { return r.CircuitBreaker(audit, route.CallTimeout(time.Second)) },
		"RecipientList": func(r *route.Route) *route.Route {
			return r.RecipientList(route.Constant("folder:/audit"), route.Timeout(time.Second))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(s *stage) {
				s.put("a", "a", "b", "b")
				s.refusals["a"] = 1
				patient := route.OnException(errorhandler.Is(errStaged)).MaximumRedeliveries(1).RedeliveryDelay(time.Minute)
				s.want("completed", s.once(s.engine(patient, limited(s.from("")).To("folder:/out"))).Completed, int64(2))
			})
		})
	}
}

func TestAFileHoldsNoKeyOrTransactionWhileItWaitsForAnEarlierOne(t *testing.T) {
	for name, holding := range map[string]func(*route.Route, *route.Block) *route.Route{
		"Transacted":         func(r *route.Route, b *route.Block) *route.Route { return r.Transacted(b) },
		"IdempotentConsumer": func(r *route.Route, b *route.Block) *route.Route { return r.IdempotentConsumer(route.Body(), b) },
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(s *stage) {
				s.put("a", "a", "b", "b")
				s.refusals["a"] = 1
				s.once(s.engine(route.OnException().Handled(true).Process(s.step("clause")),
					holding(s.from(""), route.Do().Process(s.step("held")).To("folder:/audit")).To("folder:/out")))
				s.want("events", s.events, []string{"step a", "held a", "step b", "clause a", "held b", "shown b"})
			})
		})
	}
}

func TestAFileComesBackPastOneThatWaitsForItsKey(t *testing.T) {
	onStage(t, func(s *stage) {
		s.put("a", "same", "b", "same")
		s.refusals["same"] = 1
		counts := s.once(s.engine(route.DefaultErrorHandler().MaximumRedeliveries(1), s.from("&idempotentKey=${file:hash}").To("folder:/out")))
		s.want("events", s.events, []string{"step same", "shown same"})
		s.want("skips", counts.Skipped, int64(1))
	})
}

func TestAStopLetsWaitingSendsEndAndRepeatsNoStep(t *testing.T) {
	onStage(t, func(s *stage) {
		names := s.putMany("f", 60)
		stop := s.start(s.engine(s.from("&initialDelay=0").To("folder:/out")))
		wait(25 * time.Millisecond)
		if len(s.seen("step")) < len(s.seen("shown"))+2 {
			t.Errorf("no sends are waiting: %v", s.seen("step"))
		}
		stop()
		s.want("files at the stop", s.seen("shown"), s.seen("step"))
		s.once(s.engine(s.from("").To("folder:/out")))
		s.want("steps", s.seen("step"), names)
		s.want("files", s.seen("shown"), names)
	})
}

// stallSyncsOfOut has them wait until the channel is closed, and then fail.
func (w *world) stallSyncsOfOut() chan<- struct{} {
	stalled := make(chan struct{})
	w.setGate(func(c call, do func() error) error {
		if c.op == "sync" && path.Clean(c.path) == "/out" {
			<-stalled
			return errStaged
		}
		return do()
	})
	return stalled
}

func TestAStalledSendLetsLittleWorkPastThatACrashWouldRepeat(t *testing.T) {
	for _, c := range []struct {
		stepTakes  time.Duration
		size, want int
	}{{0, 1, 128}, {30 * time.Millisecond, 1, 5}, {0, 17 << 20, 2}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.putMany("f", c.want+3)
				w.setStep(func(context.Context, string) error {
					time.Sleep(c.stepTakes)
					return nil
				})
				stalled := w.stallSyncsOfOut()
				w.start(w.engine(from("readLock=none").Process(w.take).SetBody(route.Constant(strings.Repeat("x", c.size))).To("folder:/out")))
				defer close(stalled)
				wait(time.Minute)
				w.want("files that had their steps", len(w.messages()), c.want)
			})
		})
	}
}

// copyThrough copies files in a run with a mishap and one without, after each of which a partner collects.
func copyThrough(t *testing.T, m mishap) (struck bool) {
	t.Helper()
	inWorld(t, func(w *world) {
		names := w.putMany("f", 2)
		var collected []string
		for _, m := range []mishap{m, {at: -1}} {
			struck = w.suffer(m, w.engine(from("readLock=none&move=/done").To("folder:/out"))) && m.at >= 0 || struck
			files := w.files()
			for _, name := range names {
				if body, shown := files["/out/"+name]; shown && w.outsider().Remove(t.Context(), "/out/"+name) == nil {
					collected = append(collected, body)
				}
				if _, archived := files["/done/"+name]; archived && !slices.Contains(collected, name) {
					w.t.Errorf("%s was archived before it was sent", name)
				}
			}
		}
		w.want(fmt.Sprintf("collected after %+v", m), sorted(collected), names)
		w.wantFiles("/done/f0000", "/done/f0001")
	})
	return struck
}

func TestCrashOrFaultAtAnyCallOfACopySendsEachFileOnce(t *testing.T) {
	for _, m := range []mishap{{fatal: true}, {fatal: true, applied: true}, {}, {applied: true}} {
		for copyThrough(t, m) && !t.Failed() {
			m.at++
		}
		if m.at < 35 && !t.Failed() {
			t.Errorf("only %d calls were tried", m.at)
		}
	}
}
