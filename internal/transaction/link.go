package transaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/caravan/caravan/internal/sqldb"
)

// markEvery is how many plain updates share a savepoint, and so how many may be
// run again to undo the one after them.
const markEvery = 64

const mostSpareMarks = 8

var errOtherResult = errors.New("its result is no longer the one that the route has seen; bind generated values from the message, " +
	"or move steps that write files or take long out of the block")

// A link is the database's own transaction, which holds the front of the log.
type link struct {
	conn    *sqldb.Conn // nil while none is open
	applied int         // how many entries it holds
	marks   []int       // the places that have a savepoint, in order
	pinned  bool        // whether an entry since the last of them is not to be run again

	began     time.Time
	replaying time.Duration // what it took to get back to where the log was
	roundTrip time.Duration // of the latest savepoint
}

func savepoint(place int) string { return "SAVEPOINT caravan_" + strconv.Itoa(place) }

// connect begins as late as it can. An outage of another database than the state's
// is a failure of the step like any other, as long as nothing is at stake.
func (t *Transaction) connect(ctx context.Context) error {
	if t.conn != nil {
		return nil
	}
	conn, err := t.db.Begin(ctx, t.wanted)
	if err == nil {
		t.link = link{conn: conn, began: time.Now()}
	} else if ctx.Err() == nil && (t.fence() != nil || hasStatements(t.log)) {
		t.lose(err)
	}
	return err
}

func (t *Transaction) disconnect() {
	if t.conn != nil {
		t.conn.RollBack(t.chores)
	}
	t.link = link{}
}

func hasStatements(entries []entry) bool {
	return slices.ContainsFunc(entries, entry.isStatement)
}

// rewind takes the database back to a place in the log.
func (t *Transaction) rewind(place int) {
	if err := t.rollBackTo(place); err != nil {
		t.lose(err)
	}
	t.catchUp(place)
}

// rollBackTo goes to the last savepoint that is not after place.
func (t *Transaction) rollBackTo(place int) error {
	t.marks = slices.DeleteFunc(t.marks, func(mark int) bool { return mark > place })
	if len(t.marks) == 0 {
		return errors.New("no savepoint is left to roll back to")
	}
	t.applied, t.pinned = t.marks[len(t.marks)-1], false
	if err := t.conn.Do(t.chores, "ROLLBACK TO "+savepoint(t.applied)); err != nil {
		return fmt.Errorf("roll back to a savepoint: %w", err)
	}
	return nil
}

// catchUp runs the entries before end that the database does not hold.
func (t *Transaction) catchUp(end int) {
	if t.lost != nil || t.applied >= end {
		return
	}
	began := time.Now()
	for t.lost == nil && t.applied < end {
		if t.markIfDue(); t.lost != nil {
			return
		}
		if err := t.replay(end); err != nil {
			t.lose(fmt.Errorf("a statement was rolled back and run again: %w", err))
			return
		}
	}
	t.pinned = true // so that the next failure does not run them once more
	t.replaying += time.Since(began)
}

// replay runs the next entry again, or the next updates before end together.
func (t *Transaction) replay(end int) error {
	next := t.log[t.applied:min(end, t.applied+sqldb.MostTogether)]
	for _, s := range t.scopes { // which markIfDue must see the start of
		if ahead := s.start - t.applied; ahead > 0 && ahead < len(next) {
			next = next[:ahead]
		}
	}
	var updates []sqldb.Update
	for _, e := range next {
		if e.update.Form == nil || e.anyResult {
			break
		}
		e.update.Apart = e.saw.count != 1
		updates = append(updates, e.update)
	}
	if len(updates) == 0 {
		t.advance(&next[0])
		return t.replayOne(&next[0])
	}

	counts, refusal := t.conn.UpdateAll(t.chores, updates)
	if refusal != nil {
		return refusal.Redacted(updates)
	}
	for i, count := range counts {
		if count != next[i].saw.count {
			return errOtherResult
		}
	}
	t.applied += len(updates)
	return nil
}

func (t *Transaction) replayOne(e *entry) error {
	if e.run == nil {
		return nil
	}
	result, err := e.run(t.chores, t.conn)
	if err != nil || e.anyResult {
		return err
	}
	saw, err := result.outcome()
	if err == nil && saw != e.saw {
		err = errOtherResult
	}
	return err
}

// advance notes that the database holds one more entry.
func (t *Transaction) advance(e *entry) {
	t.applied++
	t.pinned = t.pinned || e.pins()
}

// markHere makes sure of a savepoint that nothing has run since.
func (t *Transaction) markHere() {
	if n := len(t.marks); t.lost == nil && (n == 0 || t.marks[n-1] < t.applied) {
		t.pinned = true
		t.markIfDue()
	}
}

// markIfDue sets a savepoint ahead of the next entry. It releases those that no
// scope can go back to, as PostgreSQL has room for only some thousands.
func (t *Transaction) markIfDue() {
	needed := -1 // the last place before this one that may be gone back to
	for _, s := range t.scopes {
		if s.start < t.applied {
			needed = s.start
		}
	}
	n := len(t.marks)
	firstSpare, _ := slices.BinarySearch(t.marks, needed+1)
	if n > 0 && !t.pinned && t.applied-t.marks[n-1] < markEvery && n-firstSpare <= mostSpareMarks {
		return
	}

	statements, began := []string{savepoint(t.applied)}, time.Now()
	if firstSpare < n {
		statements = []string{"RELEASE " + savepoint(t.marks[firstSpare]), statements[0]}
	}
	err := t.conn.Do(t.chores, statements...)
	t.roundTrip = time.Since(began)
	t.marks, t.pinned = append(t.marks[:firstSpare], t.applied), false
	if err != nil {
		t.lose(fmt.Errorf("set a savepoint: %w", err))
	}
}
