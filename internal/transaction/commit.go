package transaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqldb"
)

const (
	// groupTime is how long a finished part waits for others to share its commit.
	// After twice that, it no longer waits for the part that is running.
	groupTime = 30 * time.Millisecond

	// With SQLite's lock, a transaction gets at least shortestTurn while other routes
	// wait, and steps aside after longestTurn, since other processes cannot ask.
	shortestTurn = 2 * time.Millisecond
	longestTurn  = 250 * time.Millisecond
)

// tend sends and commits beside the steps, when they take their time.
func (t *Transaction) tend() {
	ticker := time.NewTicker(groupTime / 3)
	defer ticker.Stop()
	for {
		ticked := false
		select {
		case <-t.quit:
			return
		case <-ticker.C:
			ticked = true
		case <-t.wanted:
		}
		t.lock()
		if ticked && t.line != nil {
			t.line.tick()
		}
		t.commitIfDue()
		if unwanted := t.unlockOnly(); len(unwanted) > 0 {
			// The steps may take SQLite's lock first, and only this loop makes them let go.
			t.tending.Go(func() { t.release(unwanted) })
		}
	}
}

func (t *Transaction) commitIfDue() {
	if t.lost == nil && (t.groupIsDue() || t.turnIsOver() || t.conn != nil && len(t.log) == 0 && t.keptAt.IsZero()) {
		t.commit()
	}
}

func (t *Transaction) groupIsDue() bool {
	if t.keptAt.IsZero() {
		return false
	}
	waited, open := time.Since(t.keptAt), t.log[t.kept:]
	return waited >= groupTime && !hasStatements(open) ||
		waited >= 2*groupTime && !slices.ContainsFunc(open, entry.pins)
}

// turnIsOver reports whether to let go of SQLite's lock. The state's writes come
// first: a step may be waiting for one, and they change nothing that a statement
// sees. Turns grow with the cost of coming back, so that long work still ends.
func (t *Transaction) turnIsOver() bool {
	if t.conn == nil || t.db.Gate == nil {
		return false
	}
	held := time.Since(t.began)
	state, routes := t.db.Gate.Waiting()
	if !hasStatements(t.log[t.kept:]) {
		return state || routes && held >= shortestTurn || held >= longestTurn
	}
	return (state || held >= longestTurn) && (t.replaying < shortestTurn || held >= 3*t.replaying)
}

// commit commits what is kept, and ends the database's transaction. What is open
// stays in the log, to be run again when it is next needed.
func (t *Transaction) commit() {
	if t.lost != nil {
		return
	}
	if err := t.commitKept(); err != nil {
		t.lose(err)
	}
	if t.lost != nil {
		return
	}
	for _, recorded := range t.keptWatchers {
		recorded()
	}
	t.keptWatchers = nil
	done := t.kept
	t.log, t.kept, t.keptAt = slices.Delete(t.log, 0, done), 0, time.Time{}
	for i := range t.scopes {
		t.scopes[i].start -= done
	}
	for visit := range t.visits {
		t.visits[visit] -= done
	}
}

func (t *Transaction) commitKept() error {
	if cause := context.Cause(t.outer); errors.Is(cause, idempotent.ErrLost) {
		return cause
	}
	notes, err := t.notes()
	if err != nil {
		return err
	}
	if t.kept > 0 || len(notes) > 0 {
		if err := t.flushUnit(); err != nil {
			return fmt.Errorf("make the other output durable: %w", err)
		}
	}

	if !hasStatements(t.log[:t.kept]) {
		t.disconnect()
	} else if notes, err = t.commitRows(notes); err != nil {
		return err
	}
	if len(notes) > 0 {
		if err := t.unit.Journal().Write(t.chores, notes...); err != nil {
			return fmt.Errorf("record progress: %w", err)
		}
	}
	return t.confirmAfter()
}

// flushUnit lets go of SQLite's lock if the flush drags on while somebody waits for
// that, as it may be the flush itself that has to write to the state.
func (t *Transaction) flushUnit() error {
	if t.conn == nil || t.db.Gate == nil {
		return t.unit.Flush(t.chores)
	}
	flushed := make(chan error, 1)
	go func() { flushed <- t.unit.Flush(t.chores) }()
	ticker := time.NewTicker(groupTime)
	defer ticker.Stop()
	for {
		select {
		case err := <-flushed:
			return err
		case <-ticker.C:
			if state, routes := t.db.Gate.Waiting(); state || routes {
				t.disconnect()
				return <-flushed
			}
		}
	}
}

// commitRows returns the notes that it could not commit with the rows.
func (t *Transaction) commitRows(notes []caravan.Note) ([]caravan.Note, error) {
	if err := t.connect(t.chores); err != nil {
		return nil, err
	}
	if t.applied > t.kept {
		t.rewind(t.kept)
	}
	if t.catchUp(t.kept); t.lost != nil {
		return nil, t.lost
	}
	// This fails if the transaction has ended unnoticed, as by a procedure that commits.
	if err := t.conn.Do(t.chores, "RELEASE "+savepoint(t.marks[0])); err != nil {
		return nil, fmt.Errorf("release a savepoint: %w", err)
	}
	if journal := t.fence(); journal != nil {
		if err := journal.WriteWithin(t.chores, t.conn.Conn, notes...); err != nil {
			return nil, fmt.Errorf("record progress: %w", err)
		}
		notes = nil
	}
	if err := t.confirmWithin(); err != nil {
		return nil, err
	}
	conn := t.conn
	t.link = link{}
	return notes, conn.Commit(t.chores)
}

// fence returns the input's journal if it is in the transaction's database.
func (t *Transaction) fence() sqldb.Journal {
	journal := t.unit.Journal()
	if wrapper, ok := journal.(interface{ Unwrap() caravan.Journal }); ok {
		journal = wrapper.Unwrap()
	}
	if stored, ok := journal.(sqldb.Journal); ok && stored.Database() == t.db {
		return stored
	}
	return nil
}

// notes returns those that have changed since the last commit.
func (t *Transaction) notes() ([]caravan.Note, error) {
	notes := t.keptNotes
	t.keptNotes = nil
	for _, changed := range []func() (caravan.Note, error){t.memo.changed, t.progress} {
		if changed == nil {
			continue
		}
		note, err := changed()
		if err != nil {
			return nil, err
		}
		if note.Value != nil {
			notes = append(notes, note)
		}
	}
	return notes, nil
}
