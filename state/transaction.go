package state

import (
	"context"
	"database/sql"
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqldb"
)

// A sharedStore is a [Store] in a database that routes can use too.
type sharedStore interface {
	Database() *sqldb.Database

	// UpdateWithin is Update in the transaction that is open on conn. Nobody can
	// take the lease over until that has ended.
	UpdateWithin(ctx context.Context, conn *sql.Conn, lease Lease, change Change) error
}

var (
	_ sqldb.Journal = journal{}
	_ sqldb.Key     = keyClaim{}
)

// Database returns the SQL database that holds the state, or nil. It is for the sql component.
func (s *State) Database() *sqldb.Database {
	if shared, ok := s.store.(sharedStore); ok {
		return shared.Database()
	}
	return nil
}

// saveWithin is Save in a route's transaction on the state's database.
func (c *Claim) saveWithin(ctx context.Context, conn *sql.Conn, change Change) error {
	shared, ok := c.state.store.(sharedStore)
	if !ok {
		return wrap("write", errors.New("it is not in a database"))
	}
	if err := c.beginWrite(change, false); err != nil {
		return err
	}
	err := shared.UpdateWithin(ctx, conn, c.lease, change)
	if errors.Is(err, idempotent.ErrLost) {
		c.state.mu.Lock()
		defer c.state.mu.Unlock()
		c.refusedLocked()
	}
	return wrap("write", err)
}

func (j journal) Database() *sqldb.Database { return j.claim.state.Database() }

func (j journal) WriteWithin(ctx context.Context, conn *sql.Conn, notes ...caravan.Note) error {
	return j.claim.saveWithin(ctx, conn, Change{Notes: notes})
}

func (k keyClaim) Database() *sqldb.Database { return k.claim.state.Database() }

func (k keyClaim) ConfirmWithin(ctx context.Context, conn *sql.Conn) error {
	return k.claim.saveWithin(ctx, conn, Change{Value: []byte(confirmed), Keep: k.retention})
}
