package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// version is that of the tables that a Dialect creates.
const version = 3

// longestUpgrade is for one that reads every entry, and so may need longer than a start is given.
const longestUpgrade = 10 * time.Minute

// A rowReader is a pool or a transaction.
type rowReader interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// CheckVersion fails unless db holds tables that this version of Caravan can use, or can upgrade.
func CheckVersion(ctx context.Context, db *sql.DB) error {
	found, err := readVersion(ctx, db)
	return cmp.Or(err, checkKnown(found))
}

func checkKnown(found int) error {
	if found < 1 || found > version {
		return fmt.Errorf("its format is version %d, and this program knows only up to version %d: use a newer Caravan", found, version)
	}
	return nil
}

// readVersion returns 0 for tables that are still being created.
func readVersion(ctx context.Context, from rowReader) (found int, err error) {
	if err := from.QueryRowContext(ctx, "SELECT coalesce(max(version), 0) FROM caravan_version").Scan(&found); err != nil {
		return 0, fmt.Errorf("read the format's version: %w", err)
	}
	return found, nil
}

// Create makes the tables, or adds what an older version lacks. On a server it refuses
// a newer version, and many may call it at once. Elsewhere the caller sees to it
// that they do not, and that the database is empty.
func Create(ctx context.Context, db *sql.DB, d Dialect) error { return upgrade(ctx, db, d, 0) }

// Upgrade is [Create] for a database in this process that has passed [CheckVersion].
func Upgrade(ctx context.Context, db *sql.DB, d Dialect) error {
	found, err := readVersion(ctx, db)
	if err != nil || found >= version {
		return err
	}
	return upgrade(ctx, db, d, found)
}

// upgrade raises the version last, so where each step commits by itself, the next start finishes what was cut short.
func upgrade(opening context.Context, db *sql.DB, d Dialect, found int) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(opening), longestUpgrade)
	defer cancel()
	outlastOpening := context.AfterFunc(opening, cancel)
	defer outlastOpening()

	var options sql.TxOptions
	if d.Server != nil {
		options.Isolation = sql.LevelReadCommitted // to see the work of whoever had the lock before
	}
	tx, err := db.BeginTx(ctx, &options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing, or has failed already, or has committed
	if d.Server != nil {
		if found, err = lockAndLook(ctx, tx, d.Server); found >= version || err != nil {
			return cmp.Or(err, checkKnown(found))
		}
	}
	action, steps := "create the tables", slices.Concat(d.Schema, d.QueueSchema)
	switch found {
	case 1:
		action, steps = "upgrade the tables from version 1, which needs the right to create tables", d.QueueSchema
	case 2:
		outlastOpening()
		action = "upgrade the tables from version 2, which needs the right to alter them"
		steps = []string{"DELETE FROM caravan_version WHERE version < 2"} // SQLite waits its turn only if a write comes first
	}
	m, commit := migration{batcher{&runner{on: tx, dialect: d}, ctx}}, tx.Commit
	if m.isUnlocked() {
		_ = tx.Rollback() // it has only read, and instances that kept locks from step to step could deadlock
		m.on, commit = db, func() error { return nil }
	}
	if err := m.run(steps); err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return commit()
}

// lockAndLook returns the version of the tables, 0 if there are none, so that an account which may not create any can use them.
func lockAndLook(ctx context.Context, tx *sql.Tx, server *Server) (int, error) {
	if server.LockSchema != "" {
		if _, err := tx.ExecContext(ctx, server.LockSchema); err != nil {
			return 0, err
		}
	}
	var tables int
	if err := tx.QueryRowContext(ctx, server.CountVersionTables).Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	return readVersion(ctx, tx)
}
