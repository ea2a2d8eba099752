// Package sqldb is a database as the state and a route's own statements share it.
package sqldb

import (
	"context"
	"database/sql"

	"github.com/caravan/caravan"
)

// A Kind is a family of databases.
type Kind string

// The kinds.
const (
	SQLite     Kind = "sqlite"
	PostgreSQL Kind = "postgresql"
	MySQL      Kind = "mysql"
)

// A Database is where a route's statements run. Two are the same if they are one pointer.
type Database struct {
	Pool *sql.DB
	Kind Kind

	// Start begins a transaction that may write.
	Start []string

	// Room, if set, bounds how many connections routes hold at once, where there is no Gate.
	Room chan struct{}

	// Gate is nil for a database that lets several connections write at once.
	Gate *Gate

	// Pipeline is nil unless the driver has one, and the package that links it has said so.
	Pipeline Pipeline

	// IsBusy, if set, reports whether a statement failed only because another
	// process is writing, after waiting a moment for it.
	IsBusy func(error) bool
}

// New returns the database behind a pool.
func New(pool *sql.DB, kind Kind) *Database {
	if kind == SQLite { // where a transaction that starts by reading cannot wait to write
		return &Database{Pool: pool, Kind: kind, Start: []string{"BEGIN IMMEDIATE"}, Gate: NewGate()}
	}
	return &Database{Pool: pool, Kind: kind, Start: []string{"BEGIN"}}
}

// A Journal is an input's journal that can be written in a route's transaction.
type Journal interface {
	// Database is nil if the journal is not kept in one.
	Database() *Database

	// WriteWithin writes in the transaction that is open on conn. It fails unless
	// the input is still ours, and keeps it so until that transaction ends.
	WriteWithin(ctx context.Context, conn *sql.Conn, notes ...caravan.Note) error
}

// A Key is the claim on an idempotent key that can be confirmed in a route's
// transaction. The claim must still be released afterwards.
type Key interface {
	Database() *Database
	ConfirmWithin(ctx context.Context, conn *sql.Conn) error
}
