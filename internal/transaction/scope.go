package transaction

import (
	"context"
	"slices"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/stop"
)

// A scope is a block or a part that is running. Its statements stand or fall together.
type scope struct {
	start   int              // in the log
	failure *caravan.Failure // that its exchange came in with
	part    bool
	joined  bool // a nested Transacted
	single  bool // no split in it commits in groups
}

func (t *Transaction) open(s scope) {
	t.lock()
	defer t.unlock()
	s.start = len(t.log)
	t.scopes = append(t.scopes, s)
}

// close ends the innermost scope, and undoes it unless it went well.
func (t *Transaction) close(ctx context.Context, ex *caravan.Exchange, err error) (wentWell bool) {
	s := t.scopes[len(t.scopes)-1]
	wentWell = err == nil && ex.Failure() == s.failure
	if !wentWell {
		t.undo(s.start, s.failure, err == nil || stop.Explains(ctx, err) == nil)
	}
	t.scopes = t.scopes[:len(t.scopes)-1]
	return wentWell
}

// Fail undoes the part or block of an exchange that will not go on, so that the
// steps which deal with its failure see the database without its rows.
func Fail(ctx context.Context, ex *caravan.Exchange) {
	t := Of(ctx, ex)
	if t == nil {
		return
	}
	t.lock()
	defer t.unlock()
	i := len(t.scopes) - 1
	for t.scopes[i].joined {
		i--
	}
	t.undo(t.scopes[i].start, t.scopes[i].failure, true)
}

// undo takes the log back to start. It can spare the reports: what was done about
// any failure but the given one, by clauses, hooks and dead letters.
func (t *Transaction) undo(start int, failure *caravan.Failure, spareReports bool) {
	spared := func(e entry) bool { return spareReports && e.failure != failure }
	for start < len(t.log) && spared(t.log[start]) {
		start++
	}
	if start >= len(t.log) {
		return
	}

	undone := slices.Clone(t.log[start:])
	t.log = slices.Delete(t.log, start, len(t.log))
	for i := range undone {
		if e := undone[i]; spared(e) {
			e.anyResult = true // what it saw is gone
			t.log = append(t.log, e)
		} else {
			t.drop(undone[i : i+1])
		}
	}
	for i := range t.scopes {
		t.scopes[i].start = min(t.scopes[i].start, start)
	}
	if t.conn != nil && t.applied > start {
		t.rewind(start)
	}
}

func (t *Transaction) drop(entries []entry) {
	for _, e := range entries {
		delete(t.visits, e.visit)
		if e.claim != nil {
			delete(t.keys, e.key)
			t.unwanted = append(t.unwanted, e.claim)
		}
	}
}

// keep makes all that is open part of the next commit. What a failure that stays
// unhandled has reported is not remembered, as the next turn reports its own.
func (t *Transaction) keep(remember bool) {
	if t.lost != nil {
		return
	}
	for _, e := range t.log[t.kept:] {
		if e.memorable != nil && (remember || e.failure == nil) {
			t.memo.add(e.visit, *e.memorable)
		}
	}
	clear(t.visits)
	t.kept = len(t.log)
	for i := range t.scopes {
		t.scopes[i].start = t.kept
	}
	if t.keptAt.IsZero() {
		t.keptAt = time.Now()
	}
}

func (t *Transaction) inPart() bool {
	return slices.ContainsFunc(t.scopes, func(s scope) bool { return s.part })
}
