package holding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
)

// A Policy puts members into groups, and says when those are complete. Its methods are called under the ledger's lock.
type Policy interface {
	// place changes nothing if it fails.
	place(ctx context.Context, l *ledger, m *Member) error

	// restore takes up the stored groups that are open, the oldest first.
	restore(l *ledger, open []*restored)

	// due returns when expire next has something to do, or 0. If that is after the
	// given time, any time in between will do.
	due(by int64) int64
	expire(l *ledger, now int64)
	completeAll(l *ledger, by string)
}

// ErrClosedKey is why a member is refused whose key has had its group.
var ErrClosedKey = errors.New("the correlation key is closed, as its group has completed")

// mostFolds is how many open groups keep their result so far in memory, for a predicate.
const mostFolds = 10_000

// Correlation is the policy of Aggregate: one open group for each key.
type Correlation struct {
	Timeout   time.Duration // since a group's last member
	Interval  time.Duration
	CloseKeys bool

	// Predicate, if set, is asked about what Strategy makes of a group with each new member.
	Predicate caravan.Predicate
	Strategy  aggregate.Strategy
}

// Policy starts with no groups.
func (c Correlation) Policy() Policy {
	return &correlator{
		Correlation: c, tables: map[string]*table{}, agenda: emptyAgenda(), folds: map[int64]aggregate.Fold{}, keys: map[int64]string{},
	}
}

type correlator struct {
	Correlation
	tables map[string]*table // by split
	chains chains
	agenda agenda

	// These go by the group's number.
	folds map[int64]aggregate.Fold
	keys  map[int64]string // only if they are to be closed
}

func (p *correlator) place(ctx context.Context, l *ledger, m *Member) error {
	t := p.tableOf(m.Split)
	if m.onlyEnds {
		p.endSplit(l, t)
		return nil
	}
	key := digestOf(m.Key)
	g := t.groups[key]
	if err := p.check(ctx, l, g, m); err != nil {
		return err
	}
	by := m.Completes
	var fold aggregate.Fold
	if p.Predicate != nil {
		holds, err := p.ask(ctx, l, g, m, &fold)
		if err != nil {
			return err
		}
		if holds {
			by = ByPredicate
		}
	}

	if g.number == 0 {
		number, opening := l.openGroup(m)
		g = p.start(number, opening, m.Key)
	}
	if by != ByPredicate && m.Size > 0 && int(g.size)+1 >= m.Size {
		by = BySize
	}
	if by != "" {
		p.chains.add(&g, l.logMember(l.log.headForLast(g.newest.place()), g.number, m))
		p.complete(l, t, key, g, by).key = m.Key
	} else {
		p.chains.add(&g, l.logMember(&l.log.waiting, g.number, m))
		if p.Timeout > 0 || g.size == 1 {
			g.due = p.dueAt(m.arrived, m.arrived)
		}
		p.put(t, key, g)
		p.keepFold(g, fold)
	}
	if m.EndsAll {
		p.completeAll(l, ByConsumer)
	}
	return nil
}

func (p *correlator) endSplit(l *ledger, t *table) {
	type keyed struct {
		key digest
		openGroup
	}
	all := make([]keyed, 0, len(t.groups))
	for key, g := range t.groups {
		all = append(all, keyed{key, g})
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Compare(a.number, b.number) })
	for _, g := range all {
		p.complete(l, t, g.key, g.openGroup, BySplit)
	}
}

func closedFamily(split, key string) string { return "closed " + split + " " + key }

func (p *correlator) check(ctx context.Context, l *ledger, g openGroup, m *Member) error {
	if p.chains.used >= mostLinks {
		return RefusedError{fmt.Errorf("%w: the step's open groups have %d members", component.ErrFull, p.chains.used)}
	}
	if g.number != 0 {
		if g.size >= MaxGroupMembers || int(g.bytes)+len(m.body.Bytes) > MaxGroupBytes {
			return RefusedError{fmt.Errorf("its group has reached %d members or %d MiB; give it a route.CompletionSize", MaxGroupMembers, MaxGroupBytes>>20)}
		}
		return nil
	}
	if p.CloseKeys {
		closed, err := l.family(ctx, closedFamily(m.Split, m.Key))
		if err != nil {
			return err
		}
		if closed.bits.has(0) {
			return RefusedError{errorhandler.Permanent(ErrClosedKey)}
		}
	}
	return l.checkRoom()
}

// ask evaluates the predicate as if m had joined g, which may be none.
func (p *correlator) ask(ctx context.Context, l *ledger, g openGroup, m *Member, fold *aggregate.Fold) (holds bool, err error) {
	size := 0
	add := func(next caravan.Message) {
		if size++; size == 1 {
			*fold = aggregate.Start(p.Strategy, next)
		}
		fold.Add(next)
	}
	if sofar, kept := p.folds[g.number]; kept {
		*fold, size = sofar, int(g.size)
		delete(p.folds, g.number) // adding uses it up
	} else if g.number != 0 {
		if err := l.read(ctx, p.chains.unpack(g).members, l.fetch, add); err != nil {
			return false, err
		}
	}

	ex := caravan.NewExchange(nil)
	if m.ex != nil {
		ex = m.ex.Copy()
	}
	err = errorhandler.Call(ctx, ex, func(context.Context, *caravan.Exchange) error {
		message, err := m.message(l.State.Codec())
		if err != nil {
			return err
		}
		add(message)
		if message, err = fold.Result(); err != nil {
			return fmt.Errorf("the aggregation strategy failed: %w", err)
		}
		ex.SetMessage(message)
		ex.SetProperty(caravan.PropertyAggregatedSize, size)
		ex.SetProperty(caravan.PropertyAggregatedCorrelationKey, m.Key)
		holds, err = p.Predicate(ex)
		return err
	})
	if err != nil {
		return false, RefusedError{err}
	}
	return holds, nil
}

func (p *correlator) keepFold(g openGroup, fold aggregate.Fold) {
	if p.Predicate == nil {
		return
	}
	if len(p.folds) >= mostFolds {
		for other := range p.folds {
			delete(p.folds, other)
			break
		}
	}
	p.folds[g.number] = fold
}

// start returns a group that has no member yet.
func (p *correlator) start(number int64, opening place, key string) openGroup {
	if p.CloseKeys {
		p.keys[number] = key
	}
	return openGroup{number: number, newest: link{segment: opening.segment, offset: opening.offset}}
}

func (p *correlator) put(t *table, key digest, g openGroup) {
	if t.groups == nil {
		t.groups, p.tables[t.split] = map[digest]openGroup{}, t
	}
	t.groups[key] = g
	p.agenda.later = min(p.agenda.later, g.due)
}

func (p *correlator) dueAt(first, last int64) int64 {
	switch {
	case p.Timeout > 0:
		return last + int64(p.Timeout)
	case p.Interval > 0:
		return first - first%int64(p.Interval) + int64(p.Interval)
	}
	return 0
}

func (p *correlator) complete(l *ledger, t *table, key digest, g openGroup, by string) *group {
	if t.remove(key); t.split != "" && len(t.groups) == 0 {
		delete(p.tables, t.split)
	}
	delete(p.folds, g.number)
	if p.CloseKeys {
		l.mark(&family{name: closedFamily(t.split, p.keys[g.number])}, 0, true)
		delete(p.keys, g.number)
	}
	whole := p.chains.unpack(g)
	p.chains.release(g)
	l.complete(whole, by)
	return whole
}

func (p *correlator) restore(l *ledger, open []*restored) {
	for _, each := range open {
		g := p.start(each.number, each.opening, each.key)
		for _, member := range each.members {
			p.chains.add(&g, logged{place: member})
		}
		g.bytes, g.due = int32(min(each.bytes, MaxGroupBytes)), p.dueAt(each.first, each.last) //nolint:gosec // it is in range
		t, key := p.tableOf(each.split), digestOf(each.key)
		if older, taken := t.groups[key]; taken { // the step was a Resequence, whose keys may repeat
			p.complete(l, t, key, older, ByForce)
			t = p.tableOf(each.split)
		}
		p.put(t, key, g)
	}
}

// tableOf may return an empty table, which put enlists.
func (p *correlator) tableOf(split string) *table {
	if t := p.tables[split]; t != nil {
		return t
	}
	return &table{split: split}
}
