package harness

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// An Outcome is what the contenders of a workload reached.
type Outcome struct {
	Workload
	count  int
	scores []score
}

type score struct {
	Contender
	samples []sample
}

func (s score) rate() float64 {
	return median(s.each(sample.rate))
}

func (s score) seconds() float64 {
	return median(s.each(func(s sample) float64 { return s.seconds }))
}

func (s score) peakMiB() float64 {
	return slices.Max(s.each(func(s sample) float64 { return float64(s.peakKiB) / 1024 }))
}

func (s sample) rate() float64 { return float64(s.count) / s.seconds }

func (s score) each(value func(sample) float64) (values []float64) {
	for _, sample := range s.samples {
		values = append(values, value(sample))
	}
	return values
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (o Outcome) find(name string) (score, bool) {
	i := slices.IndexFunc(o.scores, func(s score) bool { return s.Name == name })
	if i < 0 {
		return score{}, false
	}
	return o.scores[i], true
}

// A Target is what Caravan is to reach on a workload.
type Target struct {
	Contenders []string // those that it judges by

	judge    func(Outcome) (v verdict, ran bool) // ran is false if a contender that it needs was left out
	required bool
}

type verdict struct {
	wanted, measured string
	met              bool
}

// Required makes a miss fail the run, at any size.
func (t Target) Required() Target {
	t.required = true
	return t
}

func beside(other string, judge func(ours, other score) verdict) Target {
	return Target{Contenders: []string{"caravan", other}, judge: func(o Outcome) (verdict, bool) {
		a, hasA := o.find("caravan")
		b, hasB := o.find(other)
		if !hasA || !hasB {
			return verdict{}, false
		}
		return judge(a, b), true
	}}
}

// Times wants Caravan's median rate to be at least so many times a peer's.
func Times(factor float64, peer string) Target {
	return beside(peer, func(ours, theirs score) verdict {
		ratio := ours.rate() / theirs.rate()
		return verdict{fmt.Sprintf("%gx %s", factor, theirs.Label), figure(ratio) + "x", ratio >= factor}
	})
}

// UnderMiB limits Caravan's peak resident size.
func UnderMiB(limit float64) Target {
	return beside("caravan", func(ours, _ score) verdict {
		return verdict{fmt.Sprintf("Under %g MiB", limit), fmt.Sprintf("%.1f MiB", ours.peakMiB()), ours.peakMiB() < limit}
	})
}

// TenthOfMemory wants Caravan's peak to be at most a tenth of a peer's.
func TenthOfMemory(peer string) Target {
	return beside(peer, func(ours, theirs score) verdict {
		ratio := theirs.peakMiB() / ours.peakMiB()
		return verdict{"A tenth of the memory of " + theirs.Label, "1/" + figure(ratio), ratio >= 10}
	})
}

// OnePeriodMore wants a contender to take one period longer than Caravan, in all.
// A tenth of the period is allowed for the second listing and for noise.
func OnePeriodMore(contender string, period time.Duration) Target {
	return beside(contender, func(ours, waiting score) verdict {
		more := waiting.seconds() - ours.seconds()
		return verdict{
			fmt.Sprintf("%s: one quiet period of %g s more, within a tenth", waiting.Label, period.Seconds()),
			fmt.Sprintf("%.2f s more", more), more <= 1.1*period.Seconds(),
		}
	})
}

// Either is met if one of two targets is. If only one can be judged, it stands alone.
func Either(one, other Target) Target {
	return Target{Contenders: slices.Concat(one.Contenders, other.Contenders), judge: func(o Outcome) (verdict, bool) {
		a, ranA := one.judge(o)
		b, ranB := other.judge(o)
		switch {
		case !ranA:
			return b, ranB
		case !ranB:
			return a, true
		}
		return verdict{a.wanted + ", or " + b.wanted, a.measured + "; " + b.measured, a.met || b.met}, true
	}}
}

// MissedRequirements returns an error for each required target that is not met.
func MissedRequirements(outcomes []Outcome) (err error) {
	for _, o := range outcomes {
		for _, target := range o.Targets {
			if v, ran := target.judge(o); ran && target.required && !v.met {
				err = errors.Join(err, fmt.Errorf("%s misses %q with %s", o.Name, v.wanted, v.measured))
			}
		}
	}
	return err
}
