package route

import (
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/split"
)

// The failure limits of a split, unless it sets others.
const (
	DefaultFailureLimit    = 100
	DefaultExhaustionLimit = 5
)

const maxParallel = 10_000

// A SplitOption adjusts a Split.
type SplitOption = VerbOption

// FailureLimit stops the split, and fails the message, once n parts in a row
// have failed, handled or not. 0 is no limit.
func FailureLimit(n int) SplitOption {
	return SplitOption{"FailureLimit", "Split", func(s *verbSettings) { s.FailureLimit = n }}
}

// ExhaustionLimit is [FailureLimit] for parts that used up their redeliveries,
// which is how an outage looks.
func ExhaustionLimit(n int) SplitOption {
	return SplitOption{"ExhaustionLimit", "Split", func(s *verbSettings) { s.ExhaustionLimit = n }}
}

// SplitID ties the split's progress, and the ids of its parts, to a name. Without
// one, splits of a route that use the same splitter are told apart by their
// order, so give a name to one that you add ahead of another.
func SplitID(id string) SplitOption {
	return SplitOption{"SplitID", "Split", func(s *verbSettings) { s.id = id }}
}

type splitStep struct {
	splitter caravan.Splitter
	block    *Block
	options  []SplitOption
}

func (d splitStep) compile(s *scope) compiledStep {
	if d.splitter == nil {
		s.mistake("Split", errors.New("the splitter is nil"))
		return compiledStep{}
	}
	splitter, content, err := s.compileSplitter(d.splitter)
	label, name := "Split("+d.splitter.Name()+")", splitter.Name() // only the latter has its placeholders replaced
	if own, ok := d.splitter.(Expression); ok {
		name = own.Name()
	}
	s.mistake(label, err)
	learnType(s, d.splitter)
	settings := s.verbSettings("Split", label, split.Settings{FailureLimit: DefaultFailureLimit, ExhaustionLimit: DefaultExhaustionLimit}, d.options)
	if settings.Repeatable && settings.Strategy == nil {
		s.mistake(label, errors.New("route.Repeatable is for a split with a route.AggregationStrategy; any other resumes"))
	}
	if settings.Workers > 1 {
		s.route.parallel = append(s.route.parallel, s.site)
	}
	if settings.FailureLimit < 0 || settings.ExhaustionLimit < 0 {
		s.mistake(label, errors.New("a failure limit cannot be negative; 0 is no limit"))
	}

	if d.block != nil && len(d.block.steps) == 0 {
		s.mistake(label, errors.New("its block is empty, and would drop every part"))
	}
	s.route.splits = true

	identity := "split " + name
	if settings.id != "" {
		identity = "split named " + settings.id
	}
	step := &split.Step{
		Settings: settings.Settings,
		Name:     s.stepName(label),
		Key:      s.stepKey(identity),
		Splitter: splitter,
		Trivial:  splitter == Lines(),
		Content:  content,
		Handler:  s.handler,
		Count:    s.route.tally.addParts,
		Watch:    s.route.watchSplit,
		Ended:    s.endSplit,
		Exists:   func(key string) bool { return s.stepKeys[key] },
	}
	step.Block, step.HasTail = s.partBlock(label, d.block, settings.Settings)
	step.Entrance = s.entrance(step.Key, step.Block)
	return compiledStep{label: label, process: step.Process}
}
