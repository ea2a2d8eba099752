package holding

import (
	"cmp"
	"math"
	"slices"
)

// looksPerTimeout is how often an agenda may be drawn up while one timeout runs.
const looksPerTimeout = 8

// An agenda is the open groups that are due soon. A new member does not touch it.
//
// To draw it up means to look at all groups. But none outlives its last member by more
// than the timeout, so each member pays for looksPerTimeout looks at most.
type agenda struct {
	soon  []appointment // in order; some may have lapsed
	later int64         // no other group is due before
}

func emptyAgenda() agenda { return agenda{later: math.MaxInt64} }

// An appointment is a group as it was when the agenda was drawn up.
type appointment struct {
	table *table
	key   digest
	due   int64
	rank  place // orders those that are due together
}

func (p *correlator) appointment(t *table, key digest, g openGroup) appointment {
	if p.Timeout > 0 {
		return appointment{t, key, g.due, g.newest.place()}
	}
	return appointment{t, key, g.due, place{segment: g.number}}
}

// stands reports whether the group is still open, and has had no member that put it off.
func (p *correlator) stands(a appointment) bool {
	g, open := a.table.groups[a.key]
	return open && p.appointment(a.table, a.key, g) == a
}

// drawUp lists the groups that are due by the given time.
func (p *correlator) drawUp(until int64) agenda {
	a := emptyAgenda()
	for _, t := range p.tables {
		for key, g := range t.groups {
			if g.due <= until {
				a.soon = append(a.soon, p.appointment(t, key, g))
			} else {
				a.later = min(a.later, g.due)
			}
		}
	}
	slices.SortFunc(a.soon, func(x, y appointment) int {
		return cmp.Or(cmp.Compare(x.due, y.due), cmp.Compare(x.rank.segment, y.rank.segment), cmp.Compare(x.rank.offset, y.rank.offset))
	})
	return a
}

func (p *correlator) due(by int64) int64 {
	a := &p.agenda
	if p.chains.used == 0 || p.Timeout == 0 && p.Interval == 0 {
		*a = emptyAgenda()
		return 0
	}
	for {
		inTurn := len(a.soon) > 0 && a.soon[0].due <= a.later // as it is, unless the clock was set back
		switch {
		case inTurn && (a.soon[0].due > by || p.stands(a.soon[0])):
			return a.soon[0].due
		case inTurn:
			if a.soon = a.soon[1:]; len(a.soon) == 0 {
				a.soon = nil
			}
		case a.later > by:
			return a.later
		default:
			*a = p.drawUp(by + int64(p.Timeout)/looksPerTimeout)
		}
	}
}

func (p *correlator) expire(l *ledger, now int64) {
	by := ByTimeout
	if p.Interval > 0 {
		by = ByInterval
	}
	for due := p.due(now); due != 0 && due <= now; due = p.due(now) {
		p.keepAppointment(l, p.agenda.soon[0], by)
	}
}

func (p *correlator) completeAll(l *ledger, by string) {
	for _, a := range p.drawUp(math.MaxInt64).soon {
		p.keepAppointment(l, a, by)
	}
}

func (p *correlator) keepAppointment(l *ledger, a appointment, by string) {
	p.complete(l, a.table, a.key, a.table.groups[a.key], by)
}
