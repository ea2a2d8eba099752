package backoff_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/internal/backoff"
)

func TestWaitsNeverShrinkOverflowOrPassTheCap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := backoff.Policy{
			First:      time.Duration(rapid.Int64Range(1, int64(time.Hour)).Draw(t, "first")),
			Multiplier: rapid.Float64Range(0, 1000).Draw(t, "multiplier"),
			Max:        time.Duration(rapid.Int64Range(0, int64(time.Hour)).Draw(t, "max")),
		}
		failures := rapid.IntRange(1, 100_000).Draw(t, "failures")
		wait, next := policy.Wait(failures), policy.Wait(failures+1)
		if wait <= 0 || next < wait || policy.Max > 0 && next > policy.Max {
			t.Fatalf("waits %v, then %v", wait, next)
		}
	})
}

func TestJitterSpreadsWaitsBothWaysWithinItsFraction(t *testing.T) {
	least, most := time.Hour, time.Duration(0)
	for range 1000 {
		wait := backoff.Policy{First: time.Second, Multiplier: 2, Jitter: 0.25}.Wait(3)
		least, most = min(least, wait), max(most, wait)
	}
	if least < 3*time.Second || least > 3500*time.Millisecond || most < 4500*time.Millisecond || most > 5*time.Second {
		t.Errorf("waits run from %v to %v", least, most)
	}
}
