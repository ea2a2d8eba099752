package route

import (
	"context"
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/multicast"
	"github.com/caravan/caravan/internal/split"
)

// ErrTimeout is the cause when a branch was not done within its [Timeout].
var ErrTimeout = multicast.ErrTimeout

// A BlockOrOption is a [*Block] or a [VerbOption].
type BlockOrOption interface{ addToMulticast(*multicastStep) }

func (b *Block) addToMulticast(m *multicastStep) { m.blocks = append(m.blocks, b) }

func (o VerbOption) addToMulticast(m *multicastStep) { m.options = append(m.options, o) }

// Multicast runs each block on its own copy of the message. The route goes on with
// the result of the last, or with what an [AggregationStrategy] makes of them all.
//
// Each branch has its own error handling. One that fails unhandled does not stop the
// others, but fails the message afterwards. When the message comes again, only the
// branches that did not finish run.
func (s *Steps[B]) Multicast(branchesAndOptions ...BlockOrOption) B {
	var m multicastStep
	for _, each := range branchesAndOptions {
		if each == nil {
			each = (*Block)(nil)
		}
		each.addToMulticast(&m)
	}
	return s.add(m, callSite())
}

type multicastStep struct {
	blocks  []*Block
	options []VerbOption
}

func (d multicastStep) compile(s *scope) compiledStep {
	const label = "Multicast"
	set := s.verbSettings(label, label, split.Settings{Strategy: aggregate.UseLatest()}, d.options)
	if len(d.blocks) < 2 {
		s.mistake(label, errors.New(`it takes a block for each of two or more branches, as in route.Do().To("a"), route.Do().To("b")`))
	}
	step, prepare := s.fanOut(label, s.stepKey("multicast"), set), s.preparation(set)
	branches := make([]multicast.Branch, len(d.blocks))
	for i, block := range d.blocks {
		name := s.blockKey(label, block)
		steps := s.unlessHandedOver(then(prepare, s.block(label, block)))
		branches[i] = multicast.Branch{Name: name, Steps: steps, Entrance: s.entrance(name, steps)}
	}
	return compiledStep{label: label, process: (&multicast.Plan{Step: step, Branches: branches}).Run}
}

func (s *scope) fanOut(label, key string, set verbSettings) *multicast.Step {
	if set.Workers > 1 {
		s.route.parallel = append(s.route.parallel, s.site)
	}
	return &multicast.Step{
		Name: s.stepName(label), Key: key, Handler: s.handler, Workers: set.Workers, StopOnException: set.StopOnException,
		Timeout: set.timeout, Strategy: set.Strategy, Repeatable: set.Repeatable, Count: s.route.tally.addParts,
	}
}

// blockKey knows one of a verb's blocks by the first endpoint that it sends to, so
// that what is stored about it survives adding and reordering the others.
func (s *scope) blockKey(label string, block *Block) string {
	if block == nil {
		return ""
	}
	if len(block.steps) == 0 {
		s.mistake(label, errors.New("a block is empty, and would drop what it gets"))
	}
	for _, declared := range block.steps {
		if to, ok := declared.step.(toStep); ok {
			uri, _ := component.ParseURI(to.uri, s.properties) // the step reports its own mistakes
			return s.stepKey(label + " to " + uri.String())
		}
	}
	return s.stepKey(label + " block")
}

// preparation returns the step that OnPrepare asks for, or nil.
func (s *scope) preparation(set verbSettings) caravan.Processor {
	if set.prepare == nil {
		return nil
	}
	return s.guard(compiledStep{label: "OnPrepare", process: set.prepare})
}

// then runs next after first, which may be nil.
func then(first, next caravan.Processor) caravan.Processor {
	if first == nil {
		return next
	}
	return func(ctx context.Context, ex *caravan.Exchange) error {
		if err := first(ctx, ex); err != nil || ex.Stopped() {
			return err
		}
		return next(ctx, ex)
	}
}
