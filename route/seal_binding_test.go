package route_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/component/seda"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
)

// takeOrigin closes the one dead letter, and returns its origin.
func (r *rig) takeOrigin() origin.Origin {
	r.t.Helper()
	entry := r.onlyEntry("failed")
	from, err := origin.Parse(entry.Origin)
	if err == nil {
		err = r.operator().Resolve(r.t.Context(), entry.Key)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return from
}

func TestSealedDataOpensOnlyInItsOwnLetter(t *testing.T) {
	for name, c := range map[string]struct {
		from string
		mix  func(ours *origin.Origin, theirs origin.Origin)
	}{
		"properties of another message": {"direct:split", func(ours *origin.Origin, theirs origin.Origin) { ours.Part.Sealed = theirs.Part.Sealed }},
		"results of another message": {"queue:in", func(ours *origin.Origin, theirs origin.Origin) {
			ours.SealedNotes[0].Value = theirs.SealedNotes[0].Value
		}},
		"results under their own name": {"queue:in", func(ours *origin.Origin, theirs origin.Origin) { ours.SealedNotes = theirs.SealedNotes }},
		"results at another entrance":  {"queue:in", func(ours *origin.Origin, _ origin.Origin) { ours.Key = "send direct:split" }},
		"results under another name":   {"queue:in", func(ours *origin.Origin, _ origin.Origin) { ours.SealedNotes[0].Name += "x" }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				down := &outage{}
				r := newQueueRig(t, nil, parking(), route.From("queue:in").To("direct:fetch"), fetching(down, route.Constant(token)),
					inSplit(route.From("direct:split").SetProperty("token", route.Constant(token)),
						route.Do().Process(down.Process).SetBody(route.Property("token")).To("mock:posted")))
				r.runUntilEnd()
				letterOf := func(id string) origin.Origin {
					if err := r.Send(t.Context(), c.from, "a", route.WithMessageID(id)); err != nil {
						t.Fatal(err)
					}
					return r.takeOrigin()
				}
				ours := letterOf("ours")
				c.mix(&ours, letterOf("theirs"))

				down.over.Store(true)
				r.parkAndReplay(ours.Text())
				r.wantBodies("posted")
				wantText(t, r.onlyEntry("failed").LastError, "for another message")
			})
		})
	}
}

func TestSealedDataOpensAfterRetriesEditsAndMoves(t *testing.T) {
	for place, from := range placesOfFailure() {
		for _, channel := range []string{"queue:again", "echo:again"} {
			t.Run(place+" over "+channel, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					down, edit := &outage{}, retry.Correction{Body: "b"}
					routes := func(routeID string) []route.Definition {
						return []route.Definition{
							route.ChannelRetry(channel, "queue:failed").MaximumAttempts(3).RetryDelay(time.Minute),
							route.From("tray:in").RouteID(routeID).SetProperty("token", route.Constant(token)).To("direct:in"), from("direct:in"),
							route.From("seda:post").To("direct:post"),
							route.From("direct:post").SetBody(route.Property("token")).To("direct:fetch"), fetching(down, route.Simple("${body}!")),
						}
					}
					options := []route.Option{route.WithComponents(queue.New(), seda.New(), &echo{make(chan *caravan.Exchange, 10)})}
					r := newQueueRig(t, "a").with(options, routes("old")...)
					halt := r.runUntilEnd()
					for channel == "queue:again" && len(r.entries("again")) > 0 {
						r.editAndReplayIn("again", edit)
					}
					halt()

					letter := r.onlyEntry("failed")
					wantSealed(t, letter)
					if err := r.operator().Move(t.Context(), letter.Key, "elsewhere"); err != nil {
						t.Fatal(err)
					}
					down.over.Store(true)
					r = r.with(options, append(routes("new"), route.From("direct:unused").ErrorHandler(route.DeadLetterChannel("queue:elsewhere")).To("mock:unused"))...)
					r.runUntilEnd()
					r.editAndReplayIn("elsewhere", edit)
					r.wantBodies("posted", token+"!")
				})
			})
		}
	}
}

func TestSealedDataOpensForAnIDThatIsNoText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		r := newQueueRig(t, nil, parking(), inSplit(route.From("direct:in").SetProperty("token", route.Constant(token)),
			route.Do().Process(down.Process).SetBody(route.Property("token")).To("mock:posted")))
		r.runUntilEnd()
		r.mustSend("a", route.WithMessageID("\xff\xfe"))
		down.over.Store(true)
		r.replayAll()
		r.wantBodies("posted", token)
	})
}
