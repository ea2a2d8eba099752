package sqlstore

import (
	"context"
	"database/sql"

	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/state"
)

// share describes the store's database for the statements of routes.
func (s *Store) share(c Config, lanes int) {
	if c.Dialect.Server == nil {
		s.shared = sqldb.New(c.Routes, sqldb.SQLite)
		s.shared.Gate, s.shared.IsBusy = s.writer.gate, c.Dialect.IsBusy
		return
	}

	// At a stricter level, a lease that was renewed meanwhile could not be locked.
	if c.Dialect.Server.NumberedParameters {
		s.shared = sqldb.New(s.db, sqldb.PostgreSQL)
		s.shared.Start = []string{"BEGIN ISOLATION LEVEL READ COMMITTED"}
	} else {
		s.shared = sqldb.New(s.db, sqldb.MySQL)
		s.shared.Start = []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION"}
	}
	if limit := s.db.Stats().MaxOpenConnections; limit > 0 { // leases must be renewed, and notes read, whatever routes do
		s.shared.Room = make(chan struct{}, max(limit-lanes-1, 1))
	}
}

// Database is the store's own, for routes.
func (s *Store) Database() *sqldb.Database { return s.shared }

// UpdateWithin is Update in the transaction that a route has open on conn.
func (s *Store) UpdateWithin(ctx context.Context, conn *sql.Conn, lease state.Lease, change state.Change) error {
	return s.updateIn(ctx, conn, lease, change)
}
