package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

const (
	openTimeout  = 30 * time.Second
	leaveTimeout = time.Second // the leases lapse anyway

	mostLanes = 4

	// fewestConnections are one for the writer, one for a caller's transaction and one to read meanwhile.
	fewestConnections = 3

	// The limits of a pool that the store owns.
	mostConnections = 20
	mostIdle        = 4
	longestIdle     = time.Minute
)

// A ServerStore is a Store on a database server.
type ServerStore struct {
	*Store
	ownsPool bool
}

// OpenOwnPool is [OpenServer] on a new pool, which is closed with the store, or on failure.
func OpenOwnPool(db *sql.DB, d Dialect) (*ServerStore, error) {
	db.SetMaxOpenConns(mostConnections)
	db.SetMaxIdleConns(mostIdle)
	db.SetConnMaxIdleTime(longestIdle)
	s, err := OpenServer(db, d)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.ownsPool = true
	return s, nil
}

// OpenServer checks the server, creates the tables if need be, and returns a store on them.
func OpenServer(db *sql.DB, d Dialect) (*ServerStore, error) {
	if db == nil {
		return nil, errors.New("the *sql.DB is nil")
	}
	if limit := db.Stats().MaxOpenConnections; limit > 0 && limit < fewestConnections {
		return nil, fmt.Errorf("it needs %d connections, and SetMaxOpenConns allows %d", fewestConnections, limit)
	}
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	var unfit string
	if err := db.QueryRowContext(ctx, d.Server.Unfit).Scan(&unfit); err != nil {
		return nil, err
	}
	if unfit != "" {
		return nil, errors.New(unfit)
	}
	if err := Create(ctx, db, d); err != nil {
		return nil, err
	}
	store, err := Open(Config{Writer: db, Readers: db, Dialect: d, Owners: leaseOnly(rand.Text())})
	if err != nil {
		return nil, err
	}
	return &ServerStore{Store: store}, nil
}

// Close also ends the store's leases, if it can do so quickly.
func (s *ServerStore) Close() error {
	if s.terms.endAll() || s.leasedEntries.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		_ = s.EndLeasesOf(ctx, s.owners.Self())
	}
	err := s.Store.Close()
	if s.ownsPool {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

// lanesFor leaves three quarters of a limited pool to reads and to its other users.
func lanesFor(db *sql.DB) int {
	if limit := db.Stats().MaxOpenConnections; limit > 0 {
		return min(max(limit/4, 1), mostLanes)
	}
	return mostLanes
}

// leaseOnly names an owner that has no proof of any other's death. A session
// lock would be none: a cut link or a restart frees that of an owner which is still at work.
type leaseOnly string

func (o leaseOnly) Self() string     { return string(o) }
func (leaseOnly) IsDead(string) bool { return false }
