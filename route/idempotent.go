package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/transaction"
	"github.com/caravan/caravan/internal/turn"
)

// An IdempotentOption adjusts an IdempotentConsumer.
type IdempotentOption struct{ apply func(*idempotentSettings) }

type idempotentSettings struct {
	repository     string
	runsDuplicates bool
}

// Repository keeps the keys in the [idempotent.Repository] bound as ref, such as
// "#payments". By default the step has one of its own in the engine's state,
// tied to the address that its route consumes from and to its key expression.
func Repository(ref string) IdempotentOption {
	return IdempotentOption{func(s *idempotentSettings) { s.repository = ref }}
}

// SkipDuplicate with false lets a duplicate into the block too, where the property
// CamelDuplicateMessage tells it apart.
func SkipDuplicate(skip bool) IdempotentOption {
	return IdempotentOption{func(s *idempotentSettings) { s.runsDuplicates = !skip }}
}

type idempotentStep struct {
	key     caravan.Expression
	block   *Block
	options []IdempotentOption
}

func (d idempotentStep) compile(s *scope) compiledStep {
	const label = "IdempotentConsumer"
	c := &idempotentConsumer{name: s.stepName(label), route: s.route, key: s.expression(label, d.key), block: s.block(label, d.block)}
	for _, option := range d.options {
		option.apply(&c.idempotentSettings)
	}
	if d.block != nil && len(d.block.steps) == 0 {
		s.mistake(label, errors.New("its block is empty, and it guards only its block"))
	}
	if c.repository == "" {
		c.keys = d.defaultRepository(s, label)
	} else {
		var err error
		c.keys, err = component.Lookup[idempotent.Repository](s, c.repository)
		s.mistake(label, err)
	}
	return compiledStep{label: label, process: c.process}
}

// defaultRepository refuses to tell two steps apart by their order, since adding
// one ahead of another would then cost the other all its keys.
func (d idempotentStep) defaultRepository(s *scope, label string) idempotent.Repository {
	name := "step " + s.route.address
	if key, ok := d.key.(Expression); ok {
		name += " " + key.name + " " + key.text
	}
	if first, taken := s.repositories[name]; taken {
		s.mistake(label, fmt.Errorf("the one at %s has the same source and the same kind of key; give the newer one a route.Repository", first))
	}
	s.repositories[name] = s.site
	return s.state.Repository(name)
}

type idempotentConsumer struct {
	idempotentSettings
	name  string
	route *compiledRoute
	key   caravan.Expression
	keys  idempotent.Repository
	block caravan.Processor
}

// holdsClaimKey marks the context of a block that runs under a claim.
type holdsClaimKey struct{}

// nestedPatience ends the wait of a message that holds one key and wants
// another, since that key's owner may in turn be waiting for it.
const nestedPatience = time.Minute

var busyBackoff = backoff.Policy{First: time.Millisecond, Multiplier: 2, Max: time.Second, Jitter: 0.2}

func (c *idempotentConsumer) process(ctx context.Context, ex *caravan.Exchange) error {
	if err := turn.Of(ctx, ex).AwaitEarlier(ctx); err != nil {
		return err
	}
	key, err := c.keyOf(ex)
	if err != nil {
		return err
	}
	tx := transaction.Of(ctx, ex)
	if tx != nil && tx.HasKey(c.pending(key)) {
		return c.processDuplicate(ctx, ex)
	}
	holdsOthers := tx != nil || ctx.Value(holdsClaimKey{}) != nil
	claim, err := c.claim(ctx, key, holdsOthers)
	if errors.Is(err, idempotent.ErrDuplicate) && isParkedReplay(ctx) {
		claim, err = c.claimForReplay(ctx, key, holdsOthers)
	}
	if errors.Is(err, idempotent.ErrDuplicate) {
		if ex.Unit().Deliberate() && !ex.IsPart() {
			before := ex.Failure()
			return cmp.Or(c.block(ctx, ex), c.markIfDeadLettered(ctx, ex, before, key))
		}
		return c.processDuplicate(ctx, ex)
	}
	if err != nil {
		return err
	}

	ex.SetProperty(caravan.PropertyDuplicateMessage, nil)
	before, postedBefore := ex.Failure(), tx.Posted()
	err = c.block(context.WithValue(claim.Context(), holdsClaimKey{}, true), ex)
	posted := tx.Posted() > postedBefore
	rolledBack := ex.Failure() != before && !posted && (tx != nil || ex.Property(caravan.PropertyRolledBack) != nil)
	retrying := ex.Failure() != before && ex.Failure().Outcome == caravan.Retrying // whichever copy succeeds first is to confirm
	if err == nil && !rolledBack {
		err = c.markIfDeadLettered(ctx, ex, before, key)
	}
	if err != nil || rolledBack || retrying {
		if releaseErr := claim.Release(ctx); releaseErr != nil && !errors.Is(releaseErr, idempotent.ErrLost) {
			c.route.logger.WarnContext(ctx, "An idempotent key stays claimed until its lease ends", "error", releaseErr)
		}
		return err
	}
	if tx != nil {
		return tx.AddKey(ex, c.pending(key), claim, posted)
	}
	return c.confirm(ctx, ex, claim)
}

// A pendingKey is a key that waits for a transaction to commit.
type pendingKey struct {
	idempotent.Key
	repository string
	step       *idempotentConsumer // if the repository is its own
}

func (c *idempotentConsumer) pending(key idempotent.Key) pendingKey {
	if c.repository != "" {
		return pendingKey{Key: key, repository: c.repository}
	}
	return pendingKey{Key: key, step: c}
}

// confirm never has its own trouble handled as a failure of the step, which could
// run the block again or dead-letter a message that went through.
func (c *idempotentConsumer) confirm(ctx context.Context, ex *caravan.Exchange, claim idempotent.Claim) error {
	err := ex.Unit().FlushToEnd(ctx)
	if err != nil {
		_ = claim.Release(ctx) // it lapses by itself otherwise
	} else if err = claim.Confirm(ctx); err == nil {
		return nil
	}
	return c.route.handler.Abandon(ctx, ex, c.name, fmt.Errorf("the block has run, but its key could not be confirmed: %w", err))
}

func (c *idempotentConsumer) keyOf(ex *caravan.Exchange) (idempotent.Key, error) {
	value, err := c.key.Evaluate(ex)
	if err != nil {
		return idempotent.Key{}, err
	}
	text, err := caravan.As[string](value)
	if err == nil && text == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return idempotent.Key{}, fmt.Errorf("idempotent key: %w", err)
	}
	return idempotent.Key{Kind: idempotent.Message, Value: text}, nil
}

// claim waits for a key that is busy. To call it a duplicate would lose the
// message if the other attempt then failed.
func (c *idempotentConsumer) claim(ctx context.Context, key idempotent.Key, holdsOthers bool) (idempotent.Claim, error) {
	return awaitClaim(ctx, c.keys, key, holdsOthers)
}

func awaitClaim(ctx context.Context, keys idempotent.Repository, key idempotent.Key, holdsOthers bool) (idempotent.Claim, error) {
	var waited time.Duration
	for tries := 1; ; tries++ {
		claim, err := keys.Claim(ctx, key)
		if !errors.Is(err, idempotent.ErrBusy) {
			return claim, err
		}
		if waited > nestedPatience && holdsOthers {
			return nil, fmt.Errorf("gave up waiting inside another IdempotentConsumer or Transacted, which may be what holds the key: %w", err)
		}
		wait := busyBackoff.Wait(tries)
		if err := stop.Sleep(ctx, wait); err != nil {
			return nil, err
		}
		waited += wait
	}
}

func (c *idempotentConsumer) processDuplicate(ctx context.Context, ex *caravan.Exchange) error {
	ex.SetProperty(caravan.PropertyDuplicateMessage, true)
	c.route.tally.duplicates.Add(1)
	c.route.logger.LogAttrs(ctx, slog.LevelInfo, "Duplicate message",
		slog.String("id", ex.ID()), slog.String("source", ex.Unit().Source()), slog.Int("record", ex.Record()))
	c.route.emit(Event{Kind: DuplicateFound, MessageID: ex.ID()})
	if c.runsDuplicates {
		return c.block(ctx, ex)
	}
	return nil
}
