// Package sqlite keeps state in one file on a local disk. Several processes on
// one machine can share it, and take over each other's work as soon as one dies.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan/internal/sqlstore"
	"github.com/caravan/caravan/state"
)

const (
	openTimeout  = 30 * time.Second
	clearTimeout = time.Second // tidying up is not worth a longer wait for another writer
	maxReaders   = 4
)

var (
	// Without fullfsync, a sync on macOS stops at the disk's cache.
	syncPragmas = []string{"synchronous(FULL)", "fullfsync(ON)"}

	// Readers also set the file up. They wait only for a log that is being recovered or removed.
	readerPragmas = append([]string{"busy_timeout(30000)", "cache_size(-256)"}, syncPragmas...)

	// The writer's wait is short and repeated, so that it can give up when its callers do.
	// A checkpoint copies each page once, however often it was written, so fewer are cheaper.
	writerPragmas = append([]string{"busy_timeout(10)", "wal_autocheckpoint(4000)", "journal_size_limit(25165824)"}, syncPragmas...)

	// A statement on many rows keeps a journal of its own, which would be a temporary file.
	statePragmas = append([]string{"cache_size(-4096)", "temp_store(MEMORY)"}, writerPragmas...)
	routePragmas = append([]string{"cache_size(-1024)", "foreign_keys(ON)"}, writerPragmas...)
)

// Open returns the state in the file at path. It creates the file, private to
// its user, and any missing folders. It refuses a file that holds anything else
// or that a newer version wrote.
//
// Beside the file it keeps PATH-wal, PATH-shm and the folder PATH-owners.
func Open(path string, options ...state.Option) (*state.State, error) {
	s, err := openStore(path)
	if err != nil {
		return nil, fmt.Errorf("open state %q: %w", path, err)
	}
	return state.New(s, options...), nil
}

type store struct {
	*sqlstore.Store
	owners *owners
	pools  []*sql.DB
}

func openStore(path string) (*store, error) {
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	s := &store{}
	if err := s.open(ctx, path); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *store) open(ctx context.Context, path string) (err error) {
	config := sqlstore.Config{Dialect: dialect}
	if config.Readers, err = s.addPool(path, maxReaders, readerPragmas); err != nil {
		return err
	}
	if config.Writer, err = s.addPool(path, 1, statePragmas); err != nil {
		return err
	}
	if config.Routes, err = s.addPool(path, maxReaders+1, routePragmas); err != nil {
		return err
	}
	if _, err := inspect(ctx, config.Readers); err != nil { // before anything is put beside somebody else's file
		return err
	}

	lock, err := lockForSetUp(ctx, path+ownersSuffix)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if err := setUp(ctx, config.Readers); err != nil {
		return err
	}
	if s.owners, err = joinOwners(path + ownersSuffix); err != nil {
		return err
	}
	config.Owners = s.owners
	if s.Store, err = sqlstore.Open(config); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, clearTimeout)
	defer cancel()
	s.owners.clearDead(func(owner string) error { return s.EndLeasesOf(ctx, owner) })
	return nil
}

func (s *store) addPool(path string, connections int, pragmas []string) (*sql.DB, error) {
	pool, err := newPool(path, connections, pragmas...)
	if err == nil {
		s.pools = append(s.pools, pool)
	}
	return pool, err
}

// Close also undoes an open that failed half way.
func (s *store) Close() (err error) {
	if s.Store != nil {
		err = s.Store.Close()
	}
	for _, pool := range s.pools {
		err = errors.Join(err, pool.Close())
	}
	if s.owners != nil {
		err = errors.Join(err, s.owners.leave())
	}
	return err
}
