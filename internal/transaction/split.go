package transaction

import (
	"context"
	"slices"

	"github.com/caravan/caravan"
)

// CommitsInGroups reports whether a split of ex commits its parts as it goes. That
// takes an input that comes again, and nothing around the split that must be atomic.
func (t *Transaction) CommitsInGroups(ex *caravan.Exchange) bool {
	t.lock()
	defer t.unlock()
	return t.unit.Durable() && ex.Failure() == t.scopes[0].failure &&
		!slices.ContainsFunc(t.scopes, func(s scope) bool { return s.part || s.single })
}

// BeginGroups has finished parts committed from now on, each time with the note
// that progress returns. It is called while no part is being finished.
func (t *Transaction) BeginGroups(progress func() (caravan.Note, error)) {
	t.lock()
	defer t.unlock()
	t.progress = progress
}

// EndGroups commits the finished parts with the split's last note. It is told
// whether any has gone through, in this turn or an earlier one.
func (t *Transaction) EndGroups(progress func() (caravan.Note, error), anyPassed bool) error {
	t.lock()
	defer t.unlock()
	if anyPassed {
		t.posted++
	}
	t.progress = progress
	t.commit()
	t.progress = nil
	return t.lost
}

// Posted counts the splits whose rows no rollback can undo any more. The transaction may be nil.
func (t *Transaction) Posted() int {
	if t == nil {
		return 0
	}
	t.lock()
	defer t.unlock()
	return t.posted
}

// BeginPart starts the scope of one part.
func (t *Transaction) BeginPart(ex *caravan.Exchange) {
	t.open(scope{failure: ex.Failure(), part: true})
}

// EndPart ends that scope. If the part needs no further turn, it calls finish, so
// that no commit can have the part's rows without its progress, or the reverse.
// An error is the loss of the transaction.
func (t *Transaction) EndPart(ctx context.Context, ex *caravan.Exchange, err error, finish func()) error {
	t.lock()
	defer t.unlock()
	start := t.scopes[len(t.scopes)-1].start
	t.close(ctx, ex, err)
	if t.lost != nil {
		return t.lost
	}
	if err == nil {
		finish()
	}
	if t.progress == nil || t.inPart() {
		return nil
	}
	if err == nil {
		t.keptWatchers = append(t.keptWatchers, t.openWatchers...)
	}
	if t.openWatchers = nil; err == nil || len(t.log) > start {
		t.keep(true)
		t.commitIfDue()
	}
	return t.lost
}

// HasCommitted reports whether an earlier turn committed a split that [Transaction.Once] ran.
func (t *Transaction) HasCommitted(ctx context.Context, visit string) bool {
	t.lock()
	defer t.unlock()
	done, _ := t.recall(ctx, visit) // an error has lost the transaction, which the split then finds
	return done != nil
}

// HasCommittedWithAnotherPoll is [Transaction.HasCommitted] for the turns in which a
// PollEnrich ahead of the block took another message, and so gave its note another name.
func (t *Transaction) HasCommittedWithAnotherPoll(ctx context.Context, ex *caravan.Exchange, visit string) (bool, error) {
	if ex.IsPart() { // whose progress commits with it
		return false, nil
	}
	notes, err := t.unit.Journal().List(ctx, t.memo.stem)
	for _, note := range notes {
		var other memo
		if err := other.decode(note.Value); err != nil {
			return false, err
		}
		if _, found := other.Results[visit]; found && note.Name != t.memo.name {
			return true, nil
		}
	}
	return false, err
}

// Once runs a split that does not commit in groups, unless an earlier turn has committed it.
func (t *Transaction) Once(ctx context.Context, ex *caravan.Exchange, visit string, split func() error) error {
	t.lock()
	done, err := t.recall(ctx, visit)
	t.unlock()
	if done != nil || err != nil {
		return err
	}
	if err := split(); err != nil {
		return err
	}

	t.lock()
	defer t.unlock()
	if t.lost == nil && !t.inPart() {
		t.log = append(t.log, entry{visit: visit, failure: ex.Failure(), memorable: &remembered{}})
	}
	return t.lost
}
