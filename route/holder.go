package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/holding"
	"github.com/caravan/caravan/internal/lull"
	"github.com/caravan/caravan/internal/origin"
)

// oncePatience is the [holding.Shift.Patience] of a RunOnce.
const oncePatience = time.Minute

// A holder is a compiled Aggregate or Resequence.
type holder struct {
	*holding.Holder
	holdSettings
	verb, name, key string
	site            site
	route           *compiledRoute
	steps           caravan.Processor
	entrance        *origin.Entrance

	// start returns the exchange that a complete group becomes, in the given unit.
	start func(ctx context.Context, unit *caravan.Unit, g *holding.Group) (*caravan.Exchange, error)
}

func (s *scope) newHolder(verb string, set verbSettings, block *Block, config holding.Config) *holder {
	identity := verb
	if set.id != "" {
		identity += " named " + set.id
	}
	r := s.route
	h := &holder{holdSettings: set.hold, verb: verb, name: s.stepName(verb), key: s.stepKey(identity), site: s.site, route: r}
	if block != nil && len(block.steps) == 0 {
		s.mistake(verb, errors.New("its block is empty, and would drop all that it holds"))
	}
	if h.maxGroups < 1 || h.remember <= 0 {
		s.mistake(verb, errors.New("route.MaxGroups and route.RememberFor take more than 0"))
	}

	// The block is a unit of work of its own: in no clause and no transaction.
	inner, calls, parallel := *s, len(r.calls), len(r.parallel)
	inner.handler = r.handler
	h.steps = inner.block(verb, block)
	r.calls, r.parallel = r.calls[:calls], r.parallel[:parallel]
	h.steps = s.unlessHandedOver(h.steps)
	h.entrance = s.entrance(h.key, h.steps)

	config.State, config.Name, config.Run, config.Trouble = s.state, cmp.Or(set.id, r.address+"/"+h.key), h.run, h.trouble
	config.Workers, config.MaxGroups, config.Remember = set.Workers, h.maxGroups, h.remember
	h.Holder = holding.New(config)
	for _, other := range s.holders {
		if other.Name == h.Name {
			s.mistake(verb, fmt.Errorf("it would share its groups with the one at %s; give each a route.GroupsID of its own", other.site))
		}
	}
	s.holders = append(s.holders, h)
	return h
}

// add leaves a fault of the state out of the message's error handling.
func (h *holder) add(ctx context.Context, ex *caravan.Exchange, m *holding.Member) error {
	err := h.Add(ctx, ex, m)
	if _, refused := errors.AsType[holding.RefusedError](err); err == nil || refused {
		return err
	}
	return h.route.handler.Abandon(ctx, ex, h.name, err)
}

// onceKey holds the failures of the RunOnce that a holder works for.
type onceKey struct{}

func (h *holder) intake(ctx context.Context) *intake {
	once, _ := ctx.Value(onceKey{}).(*failureList)
	return &intake{route: h.route, once: once}
}

func (h *holder) trouble(ctx context.Context, err error) {
	if err == nil {
		h.route.tally.clearProblem(h.name)
	} else {
		h.intake(ctx).Trouble(h.name, err)
	}
}

// run is to a group what a consumer is to an input.
func (h *holder) run(ctx context.Context, g *holding.Group) bool {
	id := g.ID()
	receipt := component.Receipt{Name: h.verb + " " + id, ID: id, Started: time.Now(), Routine: true}
	if reason := h.discards(g); reason != nil {
		receipt.Result = component.Result{Outcome: caravan.Skipped, Err: reason}
		h.route.logger.LogAttrs(ctx, slog.LevelWarn, "Messages were discarded",
			slog.String("step", h.name), slog.String("id", id), slog.Int("count", g.Size()), slog.Any("reason", reason))
	} else {
		receipt.Result = h.deliver(ctx, caravan.NewUnit(caravan.Input{ID: id, Source: receipt.Name, Journal: g.Journal()}), g)
	}
	in := h.intake(ctx)
	if err := in.Record(ctx, receipt); err != nil {
		in.Trouble(h.name, err)
	}
	return receipt.Settles() || receipt.Outcome == caravan.Skipped
}

func (h *holder) discards(g *holding.Group) error {
	switch by := g.CompletedBy(); {
	case by == holding.ByDuplicate:
		return errors.New(h.site.advice("another message of its batch has the same key, and there is no route.AllowDuplicates"))
	case by == holding.ByTimeout && h.discardOnTimeout:
		return errors.New(h.site.advice("their group timed out, and there is route.DiscardOnCompletionTimeout"))
	}
	return nil
}

func (h *holder) deliver(ctx context.Context, unit *caravan.Unit, g *holding.Group) component.Result {
	unit.Begin(ctx)
	ex, err := h.start(ctx, unit, g)
	if err != nil { // a dead letter could not hold the members, so they stay
		ex = unit.NewExchange(caravan.Message{})
		return finish(ctx, ex, h.route.handler.Abandon(ctx, ex, h.name, err))
	}
	steps := h.steps
	if refusal := g.Refusal(); refusal != nil {
		steps = h.route.handler.Reject(h.name, h.key, refusal)
	}
	defer h.route.takeOff(ex, false).land()
	return finish(ctx, ex, h.route.startInput(origin.AtWhole(ctx, h.entrance, ex), ex, steps))
}

// endSplit is a [split.Ended].
func (p *program) endSplit(ctx context.Context, parent *caravan.Exchange, id string, resumed bool) error {
	for _, h := range p.holders {
		if h.atEndOfSplit {
			if err := h.EndSplit(ctx, parent, id, resumed); err != nil {
				return err
			}
		}
	}
	return nil
}

// holdFor is for a send. The function that it returns runs the groups that are
// then complete, unless a run does.
func (p *program) holdFor(ctx context.Context) (done func()) {
	for _, h := range p.holders {
		h.Enter()
	}
	return func() {
		for worked := true; worked; {
			worked = false
			for _, h := range p.holders {
				worked = h.CatchUp(ctx) || worked
			}
		}
		for _, h := range p.holders {
			h.Leave(ctx)
		}
	}
}

// serveHolders starts their work beside the consumers. The function that it returns
// is for when those have ended, and finishes what they have left.
func (s *session) serveHolders() (finish func()) {
	holders, ctx := s.program.holders, context.WithValue(s.work, onceKey{}, s.once)
	var serving sync.WaitGroup
	if len(holders) > 0 {
		serving.Go(s.warnOfOrphans)
	}
	for _, h := range holders {
		h.Enter()
		serving.Go(func() {
			shift := holding.Shift{Until: s.run.Done(), Retry: true}
			if s.once != nil {
				shift.Lull, shift.Patience = s.lull, oncePatience
			}
			defer s.lull.Leave()
			h.Serve(ctx, shift)
		})
	}
	return func() {
		serving.Wait()
		last := lull.New(len(holders))
		for _, h := range holders {
			serving.Go(func() {
				shift := holding.Shift{Lull: last, Force: h.forceOnStop}
				if h.completeOnStop {
					shift.Patience = s.program.grace
				}
				defer last.Leave()
				h.Serve(ctx, shift)
			})
		}
		serving.Wait()
		for _, h := range holders {
			if left := h.Leave(ctx); left > 0 && !s.program.state.Durable() {
				h.route.logger.Warn(h.site.advice("Groups are left in a state that ends with the process; see route.ForceCompletionOnStop"),
					"step", h.name, "groups", left)
			}
		}
	}
}

// warnOfOrphans tells of groups that an edit of the routes has left behind. They may as well be another program's.
func (s *session) warnOfOrphans() {
	p := s.program
	warning := p.holders[0].site.advice("The state holds groups of a step that these routes lack; a step with this route.GroupsID takes them up")
	for name, groups := range holding.Stored(s.run, p.state) {
		if !slices.ContainsFunc(p.holders, func(h *holder) bool { return h.Name == name }) {
			p.logger.Warn(warning, "id", name, "groups", groups)
		}
	}
}
