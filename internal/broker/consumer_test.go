package broker_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/broker"
	"github.com/caravan/caravan/route"
)

func TestAFailingMessageHoldsUpItsLaneOnlyAndBacksOff(t *testing.T) {
	for _, handler := range []*route.ErrorHandler{route.DefaultErrorHandler(), route.NoErrorHandler()} {
		inBubble(t, likeKafka, func(b *bench) {
			b.put("0", append(list("a", "bad"), numbered("behind", 100)...))
			b.put("1", list("other"))
			b.start(b.from().ErrorHandler(handler).Process(refuseBad))
			after(10 * time.Minute)

			// At 0, 1, 3, 7, 15, 31 and 63 s, and then each minute.
			if b.times("bad") != 15 || b.times("a") != 1 || b.times("other") != 1 || b.times("behind0") != 0 || b.healthy() {
				b.Errorf("saw %q", b.saw())
			}
			if left := b.unacknowledged(); len(left) != 101 || b.mostOut > 12 {
				b.Errorf("%d are unacknowledged, and %d were in memory", len(left), b.mostOut)
			}
		})
	}
}

func TestUnorderedMessagesPassAFailingOneAndRunAtOnce(t *testing.T) {
	inBubble(t, likeAMQP, func(b *bench) {
		b.put("", append(list("bad"), numbered("m", 30)...))
		b.start(b.from().Process(refuseBad).Process(func(context.Context, *caravan.Exchange) error {
			time.Sleep(time.Second)
			return nil
		}))
		after(9 * time.Second)
		if left := b.unacknowledged(); len(left) != 4 {
			b.Errorf("three at a time should leave three and the bad one, not %q", left)
		}
		after(time.Second)
		b.want("unacknowledged", b.unacknowledged(), "bad")
	})
}

func TestStepsRunAheadOfWritesButAcknowledgementsDoNot(t *testing.T) {
	onBoth(t, func(b *bench) {
		slow := &flusher{func() error { time.Sleep(time.Second); return nil }}
		b.put("", list("a", "b", "c"))
		b.start(b.from().Process(func(_ context.Context, ex *caravan.Exchange) error {
			ex.Unit().FlushLater(slow)
			return nil
		}))
		after(900 * time.Millisecond)
		b.want("seen", slices.Sorted(slices.Values(b.saw())), "a", "b", "c")
		b.want("unacknowledged", b.unacknowledged(), "a", "b", "c")
		after(3 * time.Second)
		b.want("unacknowledged", b.unacknowledged())
	})
}

func TestALateFailureRunsTheLaneAgainFromThere(t *testing.T) {
	inBubble(t, likeKafka, func(b *bench) {
		b.put("", list("a", "b", "c"))
		b.start(b.from().Process(func(_ context.Context, ex *caravan.Exchange) error {
			if bodyOf(ex) == "b" && b.times("b") < 3 {
				ex.Unit().FlushLater(&flusher{func() error { time.Sleep(time.Second); return errRefused }})
			}
			return nil
		}))
		after(time.Minute)
		b.want("seen", b.saw(), "a", "b", "c", "b", "b", "c")
		b.want("unacknowledged", b.unacknowledged())
	})
}

func TestNotesOutliveAnAcknowledgementThatIsLost(t *testing.T) {
	onBoth(t, func(b *bench) {
		b.ackErr = errRefused
		b.put("", list("x\ny"))
		b.start(route.From("fake:in").Split(route.Lines(), route.Do().Process(b.note)))
		after(time.Minute)
		b.want("parts", b.saw(), "x", "y")
		b.want("unacknowledged", b.unacknowledged())

		b.put("", list("x\ny"))
		after(time.Minute)
		b.want("parts, once the notes are gone", b.saw(), "x", "y", "x", "y")
	})
}

func waitForCancel(ctx context.Context, _ *caravan.Exchange) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestALostLinkCancelsStepsAndIsMadeAgainWithBackoff(t *testing.T) {
	onBoth(t, func(b *bench) {
		b.put("", list("m"))
		b.start(b.from().Process(func(ctx context.Context, ex *caravan.Exchange) error {
			if b.times("m") == 1 {
				return waitForCancel(ctx, ex)
			}
			return nil
		}))
		after(time.Second)
		b.change(func() { b.down = true })
		after(time.Minute)
		b.change(func() {
			if b.connects < 5 || b.connects > 15 || b.healthy() {
				b.Errorf("%d connects in a minute, and healthy is %v", b.connects, b.healthy())
			}
			b.down = false
		})
		after(11 * time.Second)
		b.want("seen", b.saw(), "m", "m")
		if !b.healthy() {
			b.Error("the route is not healthy again")
		}
	})
}

func TestARevokedLaneFinishesWhatRunsAndStartsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		giveUp func(*bench)
		took   time.Duration
		left   []string
	}{
		"in time":  {func(b *bench) { b.session.Revoke(list("0"), time.Minute) }, 9 * time.Second, list("b")},
		"too slow": {func(b *bench) { b.session.Revoke(list("0"), time.Second) }, time.Second, list("a", "b")},
		"lost":     {func(b *bench) { b.session.Lose(list("0")) }, 0, list("a", "b")},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, likeKafka, func(b *bench) {
				b.put("0", list("a", "b"))
				b.put("1", list("other"))
				b.start(b.from().Process(func(ctx context.Context, _ *caravan.Exchange) error {
					select {
					case <-time.After(10 * time.Second):
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				}))
				after(time.Second)
				began := time.Now()
				if test.giveUp(b); time.Since(began) != test.took {
					b.Errorf("it took %v, want %v", time.Since(began), test.took)
				}
				after(time.Minute)
				b.want("unacknowledged", b.unacknowledged(), test.left...)
				b.want("seen", slices.Sorted(slices.Values(b.saw())), "a", "other")
			})
		})
	}
}

func TestAFailingMessageIsGivenBackBeforeTheBrokersTimeout(t *testing.T) {
	inBubble(t, likeAMQP, func(b *bench) {
		b.settings.MaxHold = 10 * time.Minute
		b.put("", list("bad"))
		b.start(b.from().Process(refuseBad))
		after(25 * time.Minute)
		if b.connects != 3 {
			b.Errorf("%d links, want 3", b.connects)
		}
	})
}

func TestRunOnceEndsThoughTheWindowIsFullOfFailures(t *testing.T) {
	onBoth(t, func(b *bench) {
		b.put("", slices.Repeat(list("bad"), 30))
		_, err := b.build(b.from().Process(refuseBad)).RunOnce(b.Context())
		if !errors.Is(err, errRefused) || len(b.unacknowledged()) != 30 || b.times("bad") > 10 {
			b.Errorf("got %v after %d turns, with %d left", err, b.times("bad"), len(b.unacknowledged()))
		}
	})
}

// RabbitMQ does not count a message that it has sent, and a large one is long on its way.
func TestRunOnceTakesAMessageThatComesJustAheadOfTheSecondAnswer(t *testing.T) {
	onBoth(t, func(b *bench) {
		asked := 0
		b.whileAsked = func() {
			if asked++; asked == 2 {
				b.put("", list("large", "behind it"))
				synctest.Wait()
			}
		}
		slowly := func(context.Context, *caravan.Exchange) error {
			time.Sleep(time.Second)
			return nil
		}
		b.settings.Concurrency = 1
		if _, err := b.build(b.from().Process(slowly)).RunOnce(b.Context()); err != nil || len(b.unacknowledged()) > 0 {
			b.Errorf("got %v, and left %q", err, b.unacknowledged())
		}
	})
}

func TestNothingIsLostOrAcknowledgedEarlyWhateverFails(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		kind := rapid.SampledFrom([]func() *fake{likeKafka, likeAMQP}).Draw(rt, "kind")
		retry := rapid.Bool().Draw(rt, "retry")
		faults := rapid.SliceOfN(rapid.SampledFrom(list("", "", "", "step", "flush", "ack", "link")), 0, 25).Draw(rt, "faults")
		bodies := numbered("m", rapid.IntRange(1, 30).Draw(rt, "messages"))
		inBubble(t, kind, func(b *bench) {
			b.retry = retry
			var turns atomic.Int32
			b.put("", bodies)
			b.start(route.From("fake:in").Process(func(ctx context.Context, ex *caravan.Exchange) error {
				fault := ""
				if turn := int(turns.Add(1)); turn <= len(faults) {
					fault = faults[turn-1]
				}
				switch fault {
				case "step":
					return errRefused
				case "ack":
					b.change(func() { b.ackErr = errRefused })
				case "link":
					b.change(func() { b.down = true })
					time.AfterFunc(time.Second, func() { b.change(func() { b.down = false }) })
				}
				ex.Unit().FlushLater(&flusher{func() error {
					if time.Sleep(time.Millisecond); fault == "flush" {
						return errRefused
					}
					return b.note(ctx, ex)
				}})
				return nil
			}))
			after(40 * time.Minute)
			b.want("unacknowledged", b.unacknowledged())
			b.want("written", slices.Compact(slices.Sorted(slices.Values(b.saw()))), slices.Sorted(slices.Values(bodies))...)
		})
	})
}

func TestLanesShareOneAllowanceToRunAheadOfTheirWrites(t *testing.T) {
	const lanes, each, share = 4, 1100, 1024
	wide := func() *fake { return newFake(broker.Settings{Window: 2 * each, Ordered: true, Cumulative: true}) }
	inBubble(t, wide, func(b *bench) {
		for lane := range lanes {
			b.put(strconv.Itoa(lane), list("first"+strconv.Itoa(lane)))
		}
		confirmed := make(chan struct{})
		b.start(b.from().Process(func(_ context.Context, ex *caravan.Exchange) error {
			ex.Unit().FlushLater(&flusher{func() error { <-confirmed; return nil }})
			return nil
		}))
		after(time.Second)
		b.put("0", numbered("m", each))
		after(time.Second)
		if ran := len(b.saw()); ran != share+lanes-1 {
			b.Errorf("%d ran while no write was confirmed", ran)
		}
		close(confirmed)
		after(time.Second)
		b.want("unacknowledged", b.unacknowledged())
	})
}

func TestReceivingRestsWhileLanesHaveAStockAndStillReachesANewOne(t *testing.T) {
	const waiting = 400
	wide := func() *fake { return newFake(broker.Settings{Window: 2 * waiting, Ordered: true, Cumulative: true}) }
	inBubble(t, wide, func(b *bench) {
		b.put("0", append(list("bad"), numbered("behind", waiting)...))
		b.put("1", list("other"))
		b.start(b.from().Process(refuseBad))
		after(time.Second)
		b.change(func() {
			if b.mostOut >= waiting {
				b.Errorf("%d were received at once", b.mostOut)
			}
		})
		after(time.Minute)
		if b.times("other") != 1 {
			b.Error("the second lane had no turn")
		}
	})
}
