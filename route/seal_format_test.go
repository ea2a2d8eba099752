package route_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/route"
)

// originOfFormat1 is as the engine of that format wrote it, for the routes of newFormat1Rig. Its
// property is sealed with no binding, and the result of its finished branch is not sealed.
const (
	originOfFormat1 = `{"v":1,"at":"be4922a8","route":"tray:in","id":"id-be4922a8-0","source":"tray:in/input",` +
		`"part":{"index":0,"record":1,"position":3122618571,"last":true,` +
		`"sealed":"EHGGNUC6zqceT2cf3KwNFrvJFsm6B937ziCCGBnYCV7doOmJh9wfjac8O2yp3E5r9Iw12Q==","sealedNames":["token"]},` +
		`"notes":[{"Name":"branches/id-be4922a8-0-42711f28prbih3b",` +
		`"Value":"eyJ2IjoxLCJmaW5pc2hlZCI6eyI3NDljZmE4ZSI6eyJyZXN1bHQiOnsidHlwZSI6InRleHQiLCJib2R5IjoiY21WemRXeDAifX19fQ=="}]}`
	secretOfFormat1 = "the secret of format 1"
)

func newFormat1Rig(t *testing.T, handler *route.ErrorHandler, step *probe) *rig {
	r := newQueueRig(t, nil).with(append(withQueues(), route.WithProperties(map[string]string{"caravan.sealSecret": secretOfFormat1})), handler,
		inSplit(route.From("tray:in").SetProperty("token", route.Constant(token)),
			sendTo("direct:fetch").SetBody(route.Simple("${body} ${exchangeProperty.token}")).To("mock:posted")),
		route.From("direct:fetch").ErrorHandler(route.NoErrorHandler()).
			Multicast(route.Do().Process(step.Process), sendTo("mock:fetched").SetBody(route.Constant("result"))))
	r.runUntilEnd()
	return r
}

func (r *rig) parkAndReplay(origin string) {
	r.t.Helper()
	letter := retry.Message{Key: retry.Key{Queue: "failed", ID: "old"}, Status: retry.Parked, Origin: origin}
	if _, err := r.state.Retries().Add(r.t.Context(), letter); err != nil {
		r.t.Fatal(err)
	}
	r.replayAll()
}

func TestADeadLetterOfFormat1IsReplayedWithItsPropertiesAndResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFormat1Rig(t, parking(), failing())
		r.parkAndReplay(originOfFormat1)
		r.wantBodies("fetched")
		r.wantBodies("posted", "result "+token)
	})
}

func TestARetryOfFormat1KeepsItsPropertiesWhenItFailsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFormat1Rig(t, route.ChannelRetry("queue:again", "queue:failed").MaximumAttempts(2), failing(errDown, errDown))
		if err := r.Send(t.Context(), "queue:again", "a", route.WithHeader(caravan.HeaderOrigin, originOfFormat1),
			route.WithHeader(caravan.HeaderRetryCount, 1), route.WithHeader(caravan.HeaderFirstFailure, 1)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		wantText(t, r.onlyEntry("failed").Origin, `"v":2`)
		r.replayAll()
		r.wantBodies("fetched")
		r.wantBodies("posted", "result "+token)
	})
}

func TestBoundPropertiesDoNotOpenInAnOriginThatClaimsFormat1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &outage{}
		r := newQueueRig(t, "a", withToken(down, inSplit)...)
		r.runUntilEnd()
		down.over.Store(true)
		r.parkAndReplay(strings.Replace(r.takeOrigin().Text(), `"v":2`, `"v":1`, 1))
		r.wantBodies("posted")
		wantText(t, r.onlyEntry("failed").LastError, "the property token")
	})
}
