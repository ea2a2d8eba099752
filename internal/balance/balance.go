// Package balance sends each message to one of several targets, and to the same one
// when it comes again, as only that one can drop a repeat.
package balance

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/split"
)

// A Target is one block of a load balancer.
type Target struct {
	Name  string // for notes, so it must not depend on the target's position
	Steps caravan.Processor
}

// A Balancer is one compiled LoadBalance.
type Balancer struct {
	Name, Key string
	Handler   *errorhandler.Handler
	Targets   []Target

	// Wheel holds the index of each target as often as its weight says.
	Wheel []int

	turns atomic.Uint64
}

// Wheel spreads the turns of each target evenly, so that a heavy one gets no bursts.
func Wheel(weights []int) (wheel []int) {
	total, credit := 0, make([]int, len(weights))
	for _, weight := range weights {
		total += weight
	}
	for range total {
		for i, weight := range weights {
			credit[i] += weight
		}
		best := slices.Index(credit, slices.Max(credit))
		credit[best] -= total
		wheel = append(wheel, best)
	}
	return wheel
}

func (b *Balancer) at(turn uint64) int { return b.Wheel[turn%uint64(len(b.Wheel))] }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return mix(h.Sum64()) // FNV's low bits alone mix poorly
}

func mix(n uint64) uint64 {
	n = (n ^ n>>32) * 0x9e3779b97f4a7c15
	return n ^ n>>32
}

// RoundRobin takes the targets in turn.
func (b *Balancer) RoundRobin(ctx context.Context, ex *caravan.Exchange) error {
	return b.send(ctx, ex, b.inTurn)
}

// inTurn goes by position for a part, which is then the same in each run with no note.
func (b *Balancer) inTurn(c choice) (target int, repeatable bool) {
	if position, isPart := c.position(); isPart {
		return b.at(position), true
	}
	return b.at(b.turns.Add(1) - 1), false
}

func (c *choice) position() (position uint64, isPart bool) {
	if c.memo.InSplit() {
		return c.memo.Position(), true
	}
	return origin.PositionOf(c.ex)
}

// Random draws a target. For a message that can come again, its id is the draw, and for a part its position.
func (b *Balancer) Random(ctx context.Context, ex *caravan.Exchange) error {
	return b.send(ctx, ex, func(c choice) (int, bool) {
		if position, isPart := c.position(); isPart {
			return b.at(mix(mix(position ^ hash(b.Key)))), true
		}
		if ex.Unit().Durable() {
			return b.at(hash(c.name())), true
		}
		return b.at(rand.Uint64()), false //nolint:gosec // not a secret
	})
}

// Sticky returns a step that sends all messages with one key to one target.
func (b *Balancer) Sticky(key caravan.Expression) caravan.Processor {
	return func(ctx context.Context, ex *caravan.Exchange) error {
		value, err := key.Evaluate(ex)
		if err != nil {
			return err
		}
		var text string
		if value != nil {
			if text, err = caravan.As[string](value); err != nil {
				return fmt.Errorf("the sticky key: %w", err)
			}
		}
		return b.Targets[b.at(hash(text))].Steps(ctx, ex)
	}
}

// send notes a choice that could not be made again.
func (b *Balancer) send(ctx context.Context, ex *caravan.Exchange, choose func(choice) (target int, repeatable bool)) error {
	c := b.newChoice(ctx, ex)
	target, err := c.recall(ctx)
	known := target >= 0
	if err == nil && !known {
		if target, known = choose(c); !known {
			err = c.note(ctx, &b.Targets[target])
		}
	}
	if err != nil {
		return b.Handler.Abandon(ctx, ex, b.Name, err)
	}
	return b.Targets[target].Steps(ctx, ex)
}

const (
	notePrefix  = "balance/"
	noteVersion = "1 " // the target's name follows
)

// A choice is the note of where one message went.
type choice struct {
	*Balancer
	ex    *caravan.Exchange
	memo  split.Memo
	visit caravan.Visit
}

// A lateChoice is the note of a message that is not durable, which passes the step again only after a failure.
type lateChoice Target

func (l *lateChoice) Write(ctx context.Context, ex *caravan.Exchange, at caravan.Visit) {
	c := choice{ex: ex, memo: split.MemoOf(ctx, ex), visit: at}
	_ = c.write(ctx, (*Target)(l)) // in memory, it cannot fail
}

func (b *Balancer) newChoice(ctx context.Context, ex *caravan.Exchange) choice {
	return choice{b, ex, split.MemoOf(ctx, ex), ex.Pass(b.Key)}
}

func (c *choice) name() string { return notePrefix + c.visit.ID() }

// recall returns -1 if no target was noted, or the routes no longer have it.
func (c *choice) recall(ctx context.Context) (int, error) {
	if c.memo.IsBlank() {
		return -1, nil
	}
	note, err := c.memo.Read(ctx, c.name())
	if err != nil {
		return -1, fmt.Errorf("read the choice of a target: %w", err)
	}
	name, known := strings.CutPrefix(string(note), noteVersion)
	if !known && len(note) > 0 {
		return -1, fmt.Errorf("the choice of a target has the format %.1q, from a newer version of Caravan", note)
	}
	return slices.IndexFunc(c.Targets, func(t Target) bool { return t.Name == name }), nil
}

// note with nil removes the note.
func (c *choice) note(ctx context.Context, target *Target) error {
	if c.ex.Unit().Durable() || c.ex.IsBranch() { // which may be sent again with no failure of its own
		return c.write(ctx, target)
	}
	c.ex.NoteLate(ctx, c.visit, (*lateChoice)(target))
	return nil
}

func (c *choice) write(ctx context.Context, target *Target) error {
	var note []byte
	if target != nil {
		note = []byte(noteVersion + target.Name)
	}
	if err := c.memo.Write(ctx, c.name(), note, false); err != nil {
		return fmt.Errorf("record the choice of a target: %w", err)
	}
	return nil
}
