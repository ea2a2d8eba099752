package route

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/internal/multicast"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/split"
)

// RecipientList is [Steps.Multicast] to the endpoints that an expression names, as a
// slice or as text with commas. See [Allow] for which it may name.
func (s *Steps[B]) RecipientList(recipients caravan.Expression, options ...VerbOption) B {
	return s.add(recipientListStep{recipients, options}, callSite())
}

type recipientListStep struct {
	recipients caravan.Expression
	options    []VerbOption
}

type recipientList struct {
	*chooser
	list     caravan.Expression
	fanOut   *multicast.Step
	entrance *origin.Entrance
	prepared caravan.Processor

	recent [8]atomic.Pointer[branchList] // most messages have one of a few lists
	made   atomic.Uint32
}

type branchList struct {
	text       string // empty unless that alone is enough to know the list by
	recipients []*chosen
	plan       multicast.Plan
}

func (d recipientListStep) compile(s *scope) compiledStep {
	l := &recipientList{chooser: s.newChooser("RecipientList", split.Settings{Strategy: aggregate.UseLatest()}, d.options)}
	l.list = l.fromList(d.recipients)
	l.fanOut, l.prepared = s.fanOut(l.label, l.key, l.verbSettings), s.preparation(l.verbSettings)
	l.entrance = s.entrance(l.key, l.replay)
	return compiledStep{label: l.label, process: l.process}
}

func (l *recipientList) process(ctx context.Context, ex *caravan.Exchange) error {
	plan, err := l.planFor(ctx, ex)
	if err != nil {
		return err
	}
	if len(plan.Branches) == 0 {
		l.route.logger.LogAttrs(ctx, slog.LevelWarn, "A message has no recipients", slog.String("step", l.fanOut.Name), slog.String("id", ex.ID()))
	}
	return plan.Run(ctx, ex)
}

func (l *recipientList) planFor(ctx context.Context, ex *caravan.Exchange) (*multicast.Plan, error) {
	list, err := l.list.Evaluate(ex)
	if err != nil {
		return nil, err
	}
	text, _ := list.(string)
	if known := l.recall(func(b *branchList) bool { return text != "" && b.text == text }); known != nil {
		return &known.plan, nil
	}
	var few [8]*chosen
	recipients, listed, err := l.findAll(ctx, ex, list, few[:0])
	if err != nil {
		return nil, err
	}
	if known := l.recall(func(b *branchList) bool { return slices.Equal(b.recipients, recipients) }); known != nil {
		return &known.plan, nil
	}
	made := &branchList{recipients: append([]*chosen(nil), recipients...), plan: multicast.Plan{Step: l.fanOut, Branches: l.branchesTo(recipients)}}
	if len(recipients) == listed { // one that is passed over is logged for each message
		made.text = strings.Clone(text) // it may be a piece of a large body
	}
	if len(recipients) <= l.cacheSize {
		l.recent[(l.made.Add(1)-1)%uint32(len(l.recent))].Store(made)
	}
	return &made.plan, nil
}

func (l *recipientList) recall(matches func(*branchList) bool) *branchList {
	for i := range l.recent {
		if known := l.recent[i].Load(); known == nil || matches(known) {
			return known
		}
	}
	return nil
}

// branchesTo names each recipient by its address, so a list may change its order, or
// grow, between two turns of a message.
func (l *recipientList) branchesTo(recipients []*chosen) []multicast.Branch {
	branches := make([]multicast.Branch, len(recipients))
	for i, to := range recipients {
		name, repeats := to.name, 0
		for _, earlier := range recipients[:i] {
			if earlier.name == name {
				repeats++
			}
		}
		if repeats > 0 {
			name += "x" + strconv.Itoa(repeats)
		}
		branches[i] = multicast.Branch{Name: name, Entrance: l.entrance, Steps: then(l.prepared, to.branch)}
	}
	return branches
}

func (to *chosen) receive(ctx context.Context, ex *caravan.Exchange) error {
	ex.Stamp(to.recipient)
	return to.guarded(ctx, ex)
}

// replay sends the dead letter of one recipient's copy to that recipient alone. The
// letter holds no URI, so the list is worked out again.
func (l *recipientList) replay(ctx context.Context, ex *caravan.Exchange) error {
	plan, err := l.planFor(ctx, ex)
	if err != nil {
		return l.handler.Abandon(ctx, ex, l.fanOut.Name, err)
	}
	for _, branch := range plan.Branches {
		if branch.Name == ex.Property(caravan.PropertyBranch) {
			return branch.Steps(ctx, ex)
		}
	}
	return l.handler.Abandon(ctx, ex, l.fanOut.Name, errors.New("the recipient that the message failed for is no longer on its list"))
}
