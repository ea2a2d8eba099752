package route

import (
	"log/slog"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
)

// Redelivery has the redelivery options, once for exception clauses and error
// handlers. Each returns the B that embeds it. See [errorhandler.RedeliveryPolicy]
// for their defaults.
type Redelivery[B any] struct {
	owner B

	// A whole policy or a profile is the base, wherever it stands; the options adjust it.
	policy      *errorhandler.RedeliveryPolicy
	profile     string
	profileSite site
	adjustments []func(*errorhandler.RedeliveryPolicy)

	setsRedelivery bool // log levels and hooks do not count
	setsMaximum    bool
	while          caravan.Expression

	onRedelivery, onExceptionOccurred caravan.Processor
}

// RedeliveryPolicy sets the whole policy.
func (r *Redelivery[B]) RedeliveryPolicy(policy errorhandler.RedeliveryPolicy) B {
	r.policy, r.profile, r.setsRedelivery, r.setsMaximum = &policy, "", true, true
	return r.owner
}

// RedeliveryPolicyRef sets the policy to the [errorhandler.RedeliveryPolicy] bound under name.
func (r *Redelivery[B]) RedeliveryPolicyRef(name string) B {
	r.policy, r.profile, r.setsRedelivery, r.setsMaximum = nil, name, true, true
	r.profileSite = callSite()
	return r.owner
}

// MaximumRedeliveries allows n calls after the first, or any number if n is negative.
func (r *Redelivery[B]) MaximumRedeliveries(n int) B {
	r.setsMaximum = true
	return r.schedule(func(p *errorhandler.RedeliveryPolicy) { p.MaximumRedeliveries = n })
}

// RedeliveryDelay sets the first wait. 0 is none.
func (r *Redelivery[B]) RedeliveryDelay(d time.Duration) B {
	if d <= 0 {
		d = errorhandler.NoDelay
	}
	return r.schedule(func(p *errorhandler.RedeliveryPolicy) { p.RedeliveryDelay = d })
}

// BackOffMultiplier makes each wait that many times the one before.
func (r *Redelivery[B]) BackOffMultiplier(multiplier float64) B {
	return r.schedule(func(p *errorhandler.RedeliveryPolicy) { p.BackOffMultiplier = multiplier })
}

// MaximumRedeliveryDelay caps the wait. 0 is no cap.
func (r *Redelivery[B]) MaximumRedeliveryDelay(d time.Duration) B {
	if d <= 0 {
		d = errorhandler.NoCap
	}
	return r.schedule(func(p *errorhandler.RedeliveryPolicy) { p.MaximumRedeliveryDelay = d })
}

// CollisionAvoidanceFactor varies each wait by up to that fraction, either way.
func (r *Redelivery[B]) CollisionAvoidanceFactor(factor float64) B {
	return r.schedule(func(p *errorhandler.RedeliveryPolicy) { p.CollisionAvoidanceFactor = factor })
}

// DelayPattern sets the waits outright, as in "1:100;5:1000": 100 ms from the
// first redelivery and 1000 ms from the fifth.
func (r *Redelivery[B]) DelayPattern(pattern string) B {
	return r.schedule(func(p *errorhandler.RedeliveryPolicy) { p.DelayPattern = pattern })
}

// RetryAttemptedLogLevel sets the level at which a failure that will be redelivered is logged.
func (r *Redelivery[B]) RetryAttemptedLogLevel(level slog.Level) B {
	return r.adjust(func(p *errorhandler.RedeliveryPolicy) { p.RetryAttemptedLogLevel = level })
}

// RetriesExhaustedLogLevel sets the level for a failure that is dead-lettered or stays unhandled.
func (r *Redelivery[B]) RetriesExhaustedLogLevel(level slog.Level) B {
	return r.adjust(func(p *errorhandler.RedeliveryPolicy) { p.RetriesExhaustedLogLevel = level })
}

// HandledLogLevel sets the level for a failure that is handled or continued.
func (r *Redelivery[B]) HandledLogLevel(level slog.Level) B {
	return r.adjust(func(p *errorhandler.RedeliveryPolicy) { p.HandledLogLevel = level })
}

// RetryWhile redelivers for as long as the condition holds, in place of a maximum.
func (r *Redelivery[B]) RetryWhile(condition caravan.Expression) B {
	r.while, r.setsRedelivery = condition, true
	return r.owner
}

// OnRedelivery runs before each redelivery, on the message as the step first got
// it, and may change it. If it fails, so has that attempt.
func (r *Redelivery[B]) OnRedelivery(processor caravan.Processor) B {
	r.onRedelivery = processor
	return r.owner
}

// OnExceptionOccurred runs at once after each failed attempt. Its own errors are only logged.
func (r *Redelivery[B]) OnExceptionOccurred(processor caravan.Processor) B {
	r.onExceptionOccurred = processor
	return r.owner
}

func (r *Redelivery[B]) schedule(adjustment func(*errorhandler.RedeliveryPolicy)) B {
	r.setsRedelivery = true
	return r.adjust(adjustment)
}

func (r *Redelivery[B]) adjust(adjustment func(*errorhandler.RedeliveryPolicy)) B {
	r.adjustments = append(r.adjustments, adjustment)
	return r.owner
}

// over returns base with all that r sets.
func (r *Redelivery[B]) over(base errorhandler.Redelivery, s *scope, label string) errorhandler.Redelivery {
	if r.policy != nil {
		base.Policy = *r.policy
	}
	if r.profile != "" {
		var err error
		base.Policy, err = component.Lookup[errorhandler.RedeliveryPolicy](s, r.profile)
		s.at(r.profileSite).mistake("RedeliveryPolicyRef", err)
	}
	for _, adjust := range r.adjustments {
		adjust(&base.Policy)
	}
	s.mistake(label, base.Policy.Validate())

	if r.while != nil || r.setsMaximum {
		base.While = s.optionalPredicate("RetryWhile", r.while)
	}
	if r.onRedelivery != nil {
		base.OnRedelivery = r.onRedelivery
	}
	if r.onExceptionOccurred != nil {
		base.OnExceptionOccurred = r.onExceptionOccurred
	}
	return base
}
