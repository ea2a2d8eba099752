package holding

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/btree"

	"github.com/caravan/caravan/errorhandler"
)

// ErrOld is why a member is refused that comes after a later one has gone on.
var ErrOld = errors.New("the message is older than one that has gone on")

// A ranked group has one member, whose key says where it goes: numbers by their
// value, and then text.
type ranked struct {
	*group
	isText bool
	value  float64
	whole  int64 // tells apart those that are too large for value to
}

func rank(g *group) ranked {
	if whole, err := strconv.ParseInt(g.key, 10, 64); err == nil {
		return ranked{group: g, value: float64(whole), whole: whole}
	}
	if value, err := strconv.ParseFloat(g.key, 64); err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		return ranked{group: g, value: value}
	}
	return ranked{group: g, isText: true}
}

func (a ranked) compare(b ranked) int {
	switch {
	case a.isText && b.isText:
		return cmp.Compare(a.key, b.key)
	case a.isText:
		return 1
	case b.isText:
		return -1
	}
	return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.whole, b.whole))
}

// alone is single, for a member that waits no longer than the timeout.
func (l *ledger) alone(m *Member, timeout time.Duration) (ranked, error) {
	if err := l.checkRoom(); err != nil {
		return ranked{}, err
	}
	g := l.single(m)
	g.due = m.arrived + int64(timeout)
	return rank(g), nil
}

// Batch is the policy of a Resequence that sorts what it has gathered.
type Batch struct {
	Size                     int
	Timeout                  time.Duration // since the first of a batch
	Reverse, AllowDuplicates bool
}

// Policy starts with no groups.
func (b Batch) Policy() Policy { return &batcher{Batch: b} }

type batcher struct {
	Batch
	gathered []ranked
}

func (p *batcher) place(_ context.Context, l *ledger, m *Member) error {
	g, err := l.alone(m, p.Timeout)
	if err != nil {
		return err
	}
	if p.gathered = append(p.gathered, g); len(p.gathered) >= p.Size {
		p.completeAll(l, BySize)
	}
	return nil
}

func (p *batcher) restore(_ *ledger, open []*restored) {
	for _, g := range open {
		g.due = g.first + int64(p.Timeout)
		p.gathered = append(p.gathered, rank(g.group))
	}
}

func (p *batcher) due(int64) int64 {
	if len(p.gathered) == 0 {
		return 0
	}
	return p.gathered[0].due
}

func (p *batcher) expire(l *ledger, now int64) {
	if due := p.due(now); due != 0 && due <= now {
		p.completeAll(l, ByTimeout)
	}
}

func (p *batcher) completeAll(l *ledger, by string) {
	slices.SortStableFunc(p.gathered, func(a, b ranked) int {
		if p.Reverse {
			return b.compare(a)
		}
		return a.compare(b)
	})
	taken := make(map[string]bool, len(p.gathered))
	for _, g := range p.gathered {
		if taken[g.key] && !p.AllowDuplicates {
			l.complete(g.group, ByDuplicate)
		} else {
			l.complete(g.group, by)
		}
		taken[g.key] = true
	}
	p.gathered = nil
}

// Stream is the policy of a Resequence whose keys are whole numbers with no gaps between them.
type Stream struct {
	Capacity  int
	Timeout   time.Duration // for which a message waits for those before it
	RejectOld bool
}

// Policy starts with no groups.
func (s Stream) Policy() Policy {
	less := func(a, b ranked) bool { return cmp.Or(a.compare(b), cmp.Compare(a.number, b.number)) < 0 }
	return &streamer{s, btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

type streamer struct {
	Stream
	waiting *btree.BTreeG[ranked]
}

func (p *streamer) place(_ context.Context, l *ledger, m *Member) error {
	if last := l.header.Last; p.RejectOld && last != nil && rank(&group{key: m.Key}).whole <= *last {
		return RefusedError{errorhandler.Permanent(ErrOld)}
	}
	g, err := l.alone(m, p.Timeout)
	if err == nil {
		p.waiting.Set(g)
		p.expire(l, m.arrived)
	}
	return err
}

func (p *streamer) restore(_ *ledger, open []*restored) {
	for _, g := range open {
		g.due = g.first + int64(p.Timeout)
		p.waiting.Set(rank(g.group))
	}
}

func (p *streamer) due(int64) int64 {
	if first, ok := p.waiting.Min(); ok {
		return first.due
	}
	return 0
}

func (p *streamer) expire(l *ledger, now int64) {
	for first, ok := p.waiting.Min(); ok; first, ok = p.waiting.Min() {
		switch last := l.header.Last; {
		case last != nil && (first.whole == *last || first.whole-1 == *last):
			p.release(l, ByOrder)
		case first.due <= now:
			p.release(l, ByTimeout)
		case p.waiting.Len() > p.Capacity:
			p.release(l, BySize)
		default:
			return
		}
	}
}

func (p *streamer) release(l *ledger, by string) {
	first, _ := p.waiting.PopMin()
	l.header.Last = new(first.whole)
	l.complete(first.group, by)
}

func (p *streamer) completeAll(l *ledger, by string) {
	for p.waiting.Len() > 0 {
		p.release(l, by)
	}
}
