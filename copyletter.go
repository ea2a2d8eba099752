package caravan

import (
	"cmp"
	"fmt"
)

// NoteLetter is for error handlers. It says that a failed message of the unit was given to
// a channel or a clause or, with an error, that its channel could not be written.
//
// The failure of a copy that runs aside may go no further than the log. But if its letter
// is not durable, the units that it came from must fail, or the source would be settled.
func (u *Unit) NoteLetter(err error) {
	if u.sender == nil {
		return
	}
	b := u.openBooks()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hasLetter, b.letterErr = true, cmp.Or(b.letterErr, err)
}

// CutLoose is for the unit of a copy that nothing waits for, before it runs. It can then fail no other.
func (u *Unit) CutLoose() { u.sender = nil }

// lostLetter needs the lock.
func (b *books) lostLetter() error {
	if !b.hasLetter {
		return nil
	}
	return cmp.Or(b.letterErr, b.flushErr)
}

// failSenders fails every flush of theirs, so that none records the copy's part or branch as finished.
func (u *Unit) failSenders(cause error) {
	err := fmt.Errorf("the dead letter of a copy could not be written: %w", cause)
	for sender := u.sender; sender != nil; sender = sender.sender {
		b := sender.openBooks()
		b.mu.Lock()
		b.flushErr = cmp.Or(b.flushErr, err)
		b.mu.Unlock()
	}
}
