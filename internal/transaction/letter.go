package transaction

import (
	"github.com/caravan/caravan"
)

// WriteWithReports writes the note that gives a failed message to its letter, which no
// rollback reaches. Since the message will not run again, the note is committed with the
// statements that have dealt with its failure, unless those must wait for a larger whole.
func (t *Transaction) WriteWithReports(note caravan.Note) error {
	t.lock()
	parts := 0
	for _, s := range t.scopes {
		if s.part {
			parts++
		}
	}
	if t.lost == nil && (parts > 1 || parts == 1 && t.progress == nil) {
		if t.locksOutJournal() {
			t.disconnect() // now, rather than when tend finds that the write is waiting
		}
		t.unlock()
		return t.unit.Journal().Write(t.chores, note)
	}
	defer t.unlock()
	t.keep(true)
	t.keptNotes = append(t.keptNotes, note)
	t.commit()
	return t.lost
}

// locksOutJournal reports whether the transaction holds the lock of the SQLite file that the journal is in.
func (t *Transaction) locksOutJournal() bool {
	return t.conn != nil && t.db.Gate != nil && t.fence() != nil
}

// WhenRecorded has recorded called once the running part is committed with the progress
// of its split, if that commits in groups. It is called under the transaction's lock.
func (t *Transaction) WhenRecorded(recorded func()) {
	t.lock()
	defer t.unlock()
	if t.progress != nil {
		t.openWatchers = append(t.openWatchers, recorded)
	}
}
