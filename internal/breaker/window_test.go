package breaker_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/internal/breaker"
)

func TestItOpensAtTheFirstFailureThatBringsTheWindowToTheThreshold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, opened := rapid.IntRange(1, 6).Draw(t, "window"), false
		b := breaker.New(breaker.Settings{
			FailureRateThreshold: 50, MinimumCalls: size, WindowCalls: size, WaitInOpenState: time.Hour, CallsInHalfOpenState: 1,
		}, func(string) { opened = true })

		var running []func(error)
		var verdicts []error
		for !opened && len(verdicts) < 60 {
			for range rapid.IntRange(1, 2).Draw(t, "calls that start") {
				running = append(running, b.Allow())
			}
			verdict := rapid.SampledFrom([]error{nil, nil, nil, breaker.ErrFailed}).Draw(t, "verdict")
			running[0](verdict)
			running, verdicts = running[1:], append(verdicts, verdict)

			failures := 0
			for _, each := range verdicts[max(0, len(verdicts)-size):] {
				if each != nil {
					failures++
				}
			}
			if want := verdict != nil && len(verdicts) >= size && 2*failures >= size; opened != want {
				t.Fatalf("after %v it is open: %v", verdicts, opened)
			}
		}
		if opened && b.Allow() != nil {
			t.Fatal("an open circuit lets a call through")
		}
	})
}
