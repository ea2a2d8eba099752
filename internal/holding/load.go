package holding

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/caravan/caravan/state"
)

// A restored group is one as the log shows it, with when its first and last members came.
type restored struct {
	*group
	split       string
	bytes       int
	first, last int64
}

// load reads the groups and where their members are, but no member.
func load(ctx context.Context, h *Holder, claim *state.Claim) (l *ledger, err error) {
	l = newLedger(h, claim)
	if claim.Value() == nil {
		l.header = header{Version: formatVersion, Birth: uuid.NewString()}
		return l, nil
	}
	if l.header, err = parseHeader(claim.Value()); err != nil {
		return nil, err
	}
	if l.header.Version < formatVersion {
		if l, err = upgrade(ctx, l); err != nil {
			return nil, err
		}
	}
	l.writtenSerial, l.inherited = l.header.Serial, l.header.Serial

	all, err := l.readLog(ctx)
	if err != nil {
		return nil, err
	}
	if len(all) != l.header.Groups {
		return nil, errDamaged
	}
	open, now := all[:0], l.lastArrival
	for _, g := range all {
		switch {
		case len(g.members) == 0 || g.opening == place{}:
			return nil, errDamaged
		case g.ticket != 0:
			l.line.join(g.group)
		default:
			g.first, g.last = min(g.first, now), min(g.last, now) // the clock that gave them may have been ahead
			open = append(open, g)
		}
	}
	l.policy.restore(l, open)
	return l, nil
}

// readLog returns the groups that exist, the oldest first.
func (l *ledger) readLog(ctx context.Context) ([]*restored, error) {
	exists, err := l.readCensus(ctx)
	if err != nil {
		return nil, err
	}
	groups := map[int64]*restored{}
	err = l.eachNote(ctx, indexNotes, func(number int64, r *reader) {
		s := &segment{number: number}
		l.log.segments[number] = s
		for arrived := int64(0); r.more(); {
			of := number - r.number()
			g := groups[of]
			if g == nil {
				g = &restored{group: &group{number: of}}
			}
			if arrived = g.readEntry(r, number, arrived); exists(of) { // or else it has run
				groups[of] = g
				s.live++
			}
		}
	})
	return slices.SortedFunc(maps.Values(groups), func(a, b *restored) int { return cmp.Compare(a.number, b.number) }), err
}

// readEntry takes the time of the segment's latest member so far, and returns it.
func (g *restored) readEntry(r *reader, segment, arrived int64) int64 {
	at := place{segment, int32(min(r.count(), math.MaxInt32))} //nolint:gosec // it is in range
	switch size := r.number(); size {
	case openingEntry:
		g.opening, g.key, g.split = at, r.text(), r.text()
	case completionEntry:
		g.completion, g.ticket, g.by = at, r.number(), r.text()
	default:
		if arrived += r.number(); len(g.members) == 0 {
			g.first, g.members = arrived, g.room[:0]
		}
		g.members, g.bytes, g.last = append(g.members, at), g.bytes+int(size), arrived
	}
	return arrived
}

// eachNote has the notes of one kind read, in the order of their numbers.
func (l *ledger) eachNote(ctx context.Context, kind string, read func(number int64, r *reader)) error {
	notes, err := l.claim.Journal().List(ctx, kind)
	for _, note := range notes {
		number, err := strconv.ParseInt(strings.TrimPrefix(note.Name, kind), 16, 64)
		if err != nil || number < 0 || number > l.header.Serial {
			return errDamaged
		}
		r := reader{in: note.Value}
		if read(number, &r); r.err != nil {
			return r.err
		}
	}
	return err
}

// Stored yields the name of each step that has groups in the state, and how many. It ends at an error.
func Stored(ctx context.Context, st *state.State) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for record := range st.List(ctx, Space) {
			if h, err := parseHeader(record.Value); err == nil && h.Groups > 0 && !yield(record.Name, h.Groups) {
				return
			}
		}
	}
}
