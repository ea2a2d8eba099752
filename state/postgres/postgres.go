// Package postgres keeps state in PostgreSQL, where any number of instances can share it.
package postgres

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/caravan/caravan/internal/sqlstore"
	"github.com/caravan/caravan/state"
)

// The driver's own errors may quote a part of the password.
var (
	errBadDSN = errors.New("the DSN is not valid, or a certificate or key that it names cannot be read; " +
		"write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full")
	errStrayAt = errors.New("the DSN has an @ that does not end the user and password; " +
		"write @ as %40, and in a password also / as %2F, ? as %3F and # as %23")
)

// Open returns the state in the database that dsn names, as a URL or as
// keyword=value pairs. It creates the tables if they are missing. It refuses
// those that a newer version wrote, and a server that does not sync its commits.
func Open(dsn string, options ...state.Option) (*state.State, error) {
	store, err := openStore(dsn)
	return newState(store, err, options)
}

// New is [Open] on the caller's pool, which comes from pgx's stdlib package and
// stays open after Close. The state keeps up to four of its connections, and no
// more than a quarter of a pool of four or more.
func New(db *sql.DB, options ...state.Option) (*state.State, error) {
	store, err := sqlstore.OpenServer(db, dialect)
	return newState(store, err, options)
}

func newState(store state.Store, err error, options []state.Option) (*state.State, error) {
	if err != nil {
		return nil, fmt.Errorf("open state in PostgreSQL: %w", err)
	}
	opened := state.New(store, options...)
	opened.Database().Pipeline = pipeline
	return opened, nil
}

// ParseDSN reads a DSN as [Open] does. Unlike the driver's, its errors quote nothing of it.
func ParseDSN(dsn string) (*pgx.ConnConfig, error) {
	if hasStrayAt(dsn) {
		return nil, errStrayAt
	}
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, errBadDSN
	}
	return config, nil
}

func openStore(dsn string) (*sqlstore.ServerStore, error) {
	config, err := ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	return sqlstore.OpenOwnPool(stdlib.OpenDB(*config), dialect)
}

// hasStrayAt finds a URL in which a part of the password could be taken for the host or the database.
func hasStrayAt(dsn string) bool {
	scheme, rest, _ := strings.Cut(dsn, "://")
	last := strings.LastIndexByte(rest, '@')
	return (scheme == "postgres" || scheme == "postgresql") && last >= 0 && strings.ContainsAny(rest[:last], "@/?#")
}
