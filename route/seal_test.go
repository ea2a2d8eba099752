package route_test

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

const token = "hunter2-hunter2"

func withToken(down *outage, steps func(*route.Route, *route.Block) *route.Route) []route.Definition {
	from := route.From("tray:in").SetProperty("token", route.Constant(token)).SetVariable("key", route.Constant(token))
	return []route.Definition{parking(), steps(from,
		route.Do().Process(down.Process).To("mock:reached").SetBody(route.Simple("${exchangeProperty.token} ${variable.key}")).To("mock:posted"))}
}

func inSplit(r *route.Route, b *route.Block) *route.Route { return r.Split(route.Lines(), b) }

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{8,}=*`)

// laidBare returns a text with all that it holds in base 64, at any depth.
func laidBare(text string) string {
	for _, run := range base64Run.FindAllString(text, -1) {
		if decoded, err := base64.StdEncoding.DecodeString(run); err == nil {
			text += laidBare(string(decoded))
		}
	}
	return text
}

func wantSealed(t *testing.T, entry retry.Entry) {
	t.Helper()
	if bare := laidBare(entry.Origin); strings.Contains(bare, token) {
		t.Errorf("the letter shows the token: %q", bare)
	}
}

func TestPropertiesReachTheReplayAndNotTheChannel(t *testing.T) {
	for name, steps := range map[string]func(*route.Route, *route.Block) *route.Route{
		"part":   inSplit,
		"branch": func(r *route.Route, b *route.Block) *route.Route { return r.Multicast(b, route.Do().To("mock:other")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				down := &outage{}
				r := newQueueRig(t, "a", withToken(down, steps)...)
				r.runUntilEnd()()
				wantSealed(t, r.onlyEntry("failed"))

				down.over.Store(true)
				r = r.with(withQueues(), withToken(down, steps)...)
				r.runUntilEnd()
				r.replayAll()
				r.wantBodies("posted", token+" "+token)
			})
		})
	}
}

func TestEngineWithAnotherStateReadsPropertiesOnlyWithTheSameSecret(t *testing.T) {
	for _, secret := range []string{"", "0123456789abcdef"} {
		synctest.Test(t, func(t *testing.T) {
			first, second, down := memory.New(), memory.New(), &outage{}
			t.Cleanup(func() { _, _ = first.Close(), second.Close() })
			options := []route.Option{
				route.WithComponents(queue.New(queue.WithStore(first.Retries()))), route.WithProperties(map[string]string{"caravan.sealSecret": secret}),
			}
			r := newRigOn(t, first, &tray{body: "a"}, options, withToken(down, inSplit)...)
			r.runUntilEnd()()

			down.over.Store(true)
			other := newRigOn(t, second, &tray{}, options, withToken(down, inSplit)...)
			other.runUntilEnd()
			r.replayAll()
			if other.wantBodies("reached", "a"); secret != "" {
				other.wantBodies("posted", token+" "+token)
			} else {
				wantText(t, r.onlyEntry("failed").LastError, "the property token", "caravan.sealSecret")
			}
		})
	}
}

func TestRetryThatLacksAPropertyEndsInTheFailureChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", route.ChannelRetry("queue:again", "queue:failed"), route.From("tray:in").
			SetProperty("big", route.Constant(strings.Repeat("x", 1<<20))).
			Split(route.Lines(), route.Do().Process(failing(errDown).Process).SetBody(route.Property("big"))))
		r.runUntilEnd()
		time.Sleep(time.Minute)
		wantText(t, r.onlyEntry("failed").LastError, "the property big")
	})
}

func TestShortSealSecretIsAMistake(t *testing.T) {
	r := newRig(t).with([]route.Option{route.WithProperties(map[string]string{"caravan.sealSecret": "short"})}, route.From("direct:in").To("mock:out"))
	wantError(t, r.Check(), nil, "caravan.sealSecret", "16")
}

func TestBranchOfAReplayThatLacksAPropertyGetsItsDeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newQueueRig(t, "a", parking(), route.From("tray:in").SetProperty("big", route.Constant(strings.Repeat("x", 1<<20))).
			Split(route.Lines(), route.Do().Process(failing(errDown).Process).
				Multicast(route.Do().Process(failing(errInvalid).Process).SetBody(route.Property("big")), route.Do().To("mock:other"))))
		r.runUntilEnd()
		r.replayAll()
		equal(t, "the branch's cause", r.onlyEntry("failed").LastError, "invalid")
		r.replayAll()
		wantText(t, r.onlyEntry("failed").LastError, "the property big")
	})
}
