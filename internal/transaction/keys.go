package transaction

import (
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqldb"
)

// HasKey reports whether the transaction will confirm the key. Whatever comes
// later is committed only if the key is, so to that it is a duplicate already.
func (t *Transaction) HasKey(key any) bool {
	t.lock()
	defer t.unlock()
	return t.keys[key]
}

// AddKey has a claim confirmed if what ex has done is committed, and else released.
// The key, which is comparable, names it for HasKey. If some of that work is
// posted, the rest and the key follow it, since a free key would post it again.
func (t *Transaction) AddKey(ex *caravan.Exchange, key any, claim idempotent.Claim, posted bool) error {
	t.lock()
	defer t.unlock()
	if t.lost != nil {
		t.unwanted = append(t.unwanted, claim)
		return t.lost
	}
	t.keys[key] = true
	t.log = append(t.log, entry{failure: ex.Failure(), key: key, claim: claim})
	if posted {
		t.keep(true)
	}
	return nil
}

// confirmWithin confirms the kept keys that are in the transaction's database.
func (t *Transaction) confirmWithin() error {
	for i := range t.log[:t.kept] {
		e := &t.log[i]
		if key, ok := e.claim.(sqldb.Key); ok && key.Database() == t.db {
			if err := key.ConfirmWithin(t.chores, t.conn.Conn); err != nil {
				return fmt.Errorf("confirm an idempotent key: %w", err)
			}
			e.confirmed = true
		}
	}
	return nil
}

// confirmAfter ends the claims of the kept keys, once their rows are committed.
func (t *Transaction) confirmAfter() error {
	for i := range t.log[:t.kept] {
		e := &t.log[i]
		switch {
		case e.claim == nil:
			continue
		case e.confirmed:
			t.unwanted = append(t.unwanted, e.claim)
		default:
			if err := e.claim.Confirm(t.chores); err != nil {
				return fmt.Errorf("its rows are committed, but an idempotent key could not be confirmed: %w", err)
			}
		}
		delete(t.keys, e.key)
		e.claim = nil
	}
	return nil
}
