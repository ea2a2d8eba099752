// Package backoff is the one formula for waiting longer after each failure.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"
)

// A Policy describes a series of waits.
type Policy struct {
	First      time.Duration
	Multiplier float64       // above 1, each wait is this many times the one before
	Max        time.Duration // 0 means no cap
	Jitter     float64       // each wait varies by up to this fraction, either way
}

// longest keeps an uncapped series from overflowing.
const longest = 100 * 365 * 24 * time.Hour

// Wait returns the wait after the given number of failures in a row, from 1.
func (p Policy) Wait(failures int) time.Duration {
	if p.First <= 0 {
		return 0
	}
	limit := float64(longest)
	if p.Max > 0 {
		limit = float64(p.Max)
	}
	wait := min(float64(p.First)*math.Pow(max(p.Multiplier, 1), float64(max(failures, 1)-1)), limit)
	wait *= 1 + p.Jitter*(2*rand.Float64()-1) //nolint:gosec // spreading retries needs no secrecy
	return time.Duration(math.Round(min(wait, limit)))
}
