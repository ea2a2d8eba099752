package ach

import (
	"fmt"
	"math"
)

const (
	hashModulus      = 10_000_000_000 // a hash keeps its last ten digits
	maxHashedRouting = 99_999_999
)

// totals are what a control record states.
type totals struct {
	count, hash int64
	amounts     [2]int64 // by side
}

// A tally adds up the records under a control record. What can be read counts,
// even in a malformed entry. What cannot relaxes only the total that it is part of.
type tally struct {
	totals
	unreadableAmount   [2]bool // by side
	unreadableRoutings int64
	sideless           int64 // the amounts of entries whose transaction code is unknown
	sidelessEntries    int
	firstMalformed     int // its record
}

func (t *tally) add(batch totals) {
	t.count += batch.count
	t.hash += batch.hash
	for s, amount := range batch.amounts {
		t.amounts[s] += min(amount, math.MaxInt64-t.amounts[s]) // no control record states the maximum
	}
}

// check reads a control record and compares it with the tally of the named records.
func (t *tally) check(r *record, layout *controlLayout, tallied string) (totals, flaw) {
	stated := totals{count: t.count}
	if f := checkCount(r, layout.count, t.count); f.found() {
		return stated, f
	}
	var ok bool
	if stated.hash, ok = r.digits(layout.hash); !ok {
		return stated, flaw{layout.hash, notNumber}
	}
	if missing := (stated.hash - t.hash%hashModulus + hashModulus) % hashModulus; missing > t.unreadableRoutings*maxHashedRouting {
		return stated, flaw{layout.hash, "is not what the " + tallied + " add up to"}
	}

	var missing [2]int64
	for s, c := range layout.amounts {
		if stated.amounts[s], ok = r.digits(c); !ok {
			return stated, flaw{c, notNumber}
		}
		if missing[s] = stated.amounts[s] - t.amounts[s]; missing[s] < 0 {
			return stated, flaw{c, "is less than the " + tallied + " add up to"}
		}
	}
	if s := t.unexplained(missing); s != noSide {
		return stated, flaw{layout.amounts[s], "is not what the " + tallied + " add up to"}
	}
	return stated, flaw{}
}

// unexplained is given how far each stated total exceeds the tally. It returns
// a side for which the malformed entries cannot account, if there is one.
func (t *tally) unexplained(missing [2]int64) side {
	// Of the sideless amounts, the debits have from least to most, and the credits the rest.
	least, most := max(0, t.sideless-missing[credit]), min(t.sideless, missing[debit])
	if !t.unreadableAmount[debit] {
		if least = max(least, missing[debit]); missing[debit] > t.sideless {
			return debit
		}
	}
	if !t.unreadableAmount[credit] {
		most = min(most, t.sideless-missing[credit])
	}
	if indivisible := t.sidelessEntries == 1; least > most || indivisible && least > 0 && most < t.sideless {
		return credit
	}
	return noSide
}

func checkCount(r *record, c column, actual int64) flaw {
	switch stated, ok := r.digits(c); {
	case !ok:
		return flaw{c, notNumber}
	case stated != actual:
		return flaw{c, fmt.Sprintf("is %d, but should be %d", stated, actual)}
	}
	return flaw{}
}
