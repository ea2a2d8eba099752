package holding

import (
	"context"
	"iter"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
)

// An opened group is one that a policy takes up again, with when its first and last members came.
type opened struct {
	*group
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
	l.writtenSerial = l.header.Serial

	notes, err := claim.Journal().List(ctx, groupNotes)
	if err != nil {
		return nil, err
	}
	all, byNumber := make([]opened, len(notes)), make(map[int64]*opened, len(notes))
	for i, note := range notes {
		number, r := readNote(note, groupNotes)
		all[i].group = &group{number: number, key: r.text(), split: r.text(), ticket: r.number(), by: r.text()}
		if byNumber[number] = &all[i]; r.err != nil {
			return nil, r.err
		}
	}
	if notes, err = claim.Journal().List(ctx, indexNotes); err != nil {
		return nil, err
	}
	for _, note := range notes {
		if err := readIndex(note, byNumber); err != nil {
			return nil, err
		}
	}

	l.header.Groups = len(all)
	open := all[:0]
	for _, g := range all {
		switch {
		case len(g.members) == 0:
			return nil, errDamaged
		case g.ticket != 0:
			g.mayHaveNotes.Store(true)
			l.line.join(g.group)
		default:
			open = append(open, g)
		}
	}
	l.policy.restore(l, open)
	return l, nil
}

func readNote(note caravan.Note, kind string) (int64, *reader) {
	number, err := strconv.ParseInt(strings.TrimPrefix(note.Name, kind), 16, 64)
	if err != nil {
		return 0, &reader{err: errDamaged}
	}
	return number, &reader{in: note.Value}
}

// readIndex passes over the members of groups that have run.
func readIndex(note caravan.Note, groups map[int64]*opened) error {
	number, r := readNote(note, indexNotes)
	s := &segment{number: number}
	for arrived := int64(0); r.more(); {
		g, offset, size := groups[number-r.number()], r.number(), r.number()
		if arrived += r.number(); g == nil {
			continue
		}
		if len(g.members) == 0 {
			g.first = arrived
		}
		g.last = arrived
		g.take(s, offset, int(size))
	}
	return r.err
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
