package errorhandler

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan/internal/backoff"
)

// Special values of a [RedeliveryPolicy], whose zero values mean "the default".
const (
	Forever               = -1 // as MaximumRedeliveries
	NoDelay time.Duration = -1 // as RedeliveryDelay
	NoCap   time.Duration = -1 // as MaximumRedeliveryDelay
)

// A RedeliveryPolicy says how often a failed step is called again, and when.
// The zero policy makes no redeliveries.
type RedeliveryPolicy struct {
	// MaximumRedeliveries counts the calls after the first: 5 allows 6 attempts.
	MaximumRedeliveries int

	// RedeliveryDelay is the first wait. The default is 1 s.
	RedeliveryDelay time.Duration

	// BackOffMultiplier, if above 1, makes each wait that many times the one before.
	BackOffMultiplier float64

	// MaximumRedeliveryDelay caps the wait. The default is 1 minute, or
	// RedeliveryDelay if that is longer.
	MaximumRedeliveryDelay time.Duration

	// CollisionAvoidanceFactor is jitter: with 0.15, each wait varies by up to 15%.
	CollisionAvoidanceFactor float64

	// DelayPattern replaces the four settings above. With "5:1000;10:5000",
	// redeliveries 1 to 4 do not wait, 5 to 9 wait 1000 ms and the rest 5000 ms.
	DelayPattern string

	// RetryAttemptedLogLevel is for a failure that will be redelivered. The default is debug.
	RetryAttemptedLogLevel slog.Leveler

	// RetriesExhaustedLogLevel is for a failure that is dead-lettered or stays
	// unhandled. The default is error.
	RetriesExhaustedLogLevel slog.Leveler

	// HandledLogLevel is for a failure that a clause handles or continues. The default is warn.
	HandledLogLevel slog.Leveler
}

// Validate returns all that is wrong with the policy, joined.
func (p RedeliveryPolicy) Validate() error {
	var multiplierErr, jitterErr error
	if !(p.BackOffMultiplier == 0 || p.BackOffMultiplier >= 1) { // this form also refuses NaN
		multiplierErr = fmt.Errorf("BackOffMultiplier is %v, and must be 1 or more", p.BackOffMultiplier)
	}
	if !(p.CollisionAvoidanceFactor >= 0 && p.CollisionAvoidanceFactor <= 1) {
		jitterErr = fmt.Errorf("CollisionAvoidanceFactor is %v, and must be from 0 to 1", p.CollisionAvoidanceFactor)
	}
	_, patternErr := patternDelay(p.DelayPattern, 0)
	return errors.Join(multiplierErr, jitterErr, patternErr)
}

// Delay returns the wait before the given redelivery, counted from 1.
func (p RedeliveryPolicy) Delay(redelivery int) time.Duration {
	if p.DelayPattern != "" {
		delay, _ := patternDelay(p.DelayPattern, redelivery) // a bad pattern is for Validate to report
		return delay
	}
	first := cmp.Or(p.RedeliveryDelay, time.Second)
	return backoff.Policy{
		First:      first,
		Multiplier: p.BackOffMultiplier,
		Max:        cmp.Or(p.MaximumRedeliveryDelay, max(time.Minute, first)),
		Jitter:     p.CollisionAvoidanceFactor,
	}.Wait(redelivery)
}

func patternDelay(pattern string, redelivery int) (time.Duration, error) {
	if pattern == "" {
		return 0, nil
	}
	var delay time.Duration
	previous := -1
	for group := range strings.SplitSeq(strings.TrimSuffix(pattern, ";"), ";") {
		fromText, delayText, _ := strings.Cut(group, ":")
		from, fromErr := strconv.Atoi(strings.TrimSpace(fromText))
		milliseconds, delayErr := strconv.ParseUint(strings.TrimSpace(delayText), 10, 32)
		if fromErr != nil || delayErr != nil || from <= previous {
			return 0, fmt.Errorf(`DelayPattern has %q, where it takes REDELIVERY:MILLISECONDS in ascending order, as in "1:100;5:1000"`, group)
		}
		if previous = from; from <= redelivery {
			delay = time.Duration(milliseconds) * time.Millisecond
		}
	}
	return delay, nil
}
