package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// version is that of the tables that a Dialect creates.
const version = 2

// A rowReader is a pool or a transaction.
type rowReader interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// CheckVersion fails unless db holds tables that this version of Caravan can use, or can upgrade.
func CheckVersion(ctx context.Context, db *sql.DB) error {
	found, err := readVersion(ctx, db)
	if err == nil && (found < 1 || found > version) {
		return fmt.Errorf("its format is version %d, and this program knows only up to version %d: use a newer Caravan", found, version)
	}
	return err
}

// readVersion returns 0 for tables that are still being created.
func readVersion(ctx context.Context, from rowReader) (found int, err error) {
	if err := from.QueryRowContext(ctx, "SELECT coalesce(max(version), 0) FROM caravan_version").Scan(&found); err != nil {
		return 0, fmt.Errorf("read the format's version: %w", err)
	}
	return found, nil
}

// Create makes the tables, or adds those that an older version lacks. On a
// server many may call it at once. Elsewhere the caller sees to it that they do
// not, and that the database is empty.
func Create(ctx context.Context, db *sql.DB, d Dialect) error { return upgrade(ctx, db, d, 0) }

// Upgrade is [Create] for a database in this process that has passed [CheckVersion].
func Upgrade(ctx context.Context, db *sql.DB, d Dialect) error {
	found, err := readVersion(ctx, db)
	if err != nil || found >= version {
		return err
	}
	return upgrade(ctx, db, d, found)
}

// upgrade only adds, so an instance of the older version that is running can go on.
func upgrade(ctx context.Context, db *sql.DB, d Dialect, found int) error {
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
			return err
		}
	}
	action, steps := "create the tables", d.Schema
	if found > 0 {
		action, steps = fmt.Sprintf("upgrade the tables from version %d, which needs the right to create tables", found), nil
	}
	for _, step := range slices.Concat(steps, d.QueueSchema, []string{
		"INSERT INTO caravan_sequence (id, latest, stamp) VALUES (1, 0, 0) " + d.OnConflict([]string{"id"}),
		fmt.Sprintf("INSERT INTO caravan_version (version) VALUES (%d) %s", version, d.OnConflict([]string{"version"})),
		fmt.Sprintf("DELETE FROM caravan_version WHERE version < %d", version),
	}) {
		if _, err := tx.ExecContext(ctx, step); err != nil {
			return fmt.Errorf("%s: %w", action, err)
		}
	}
	return tx.Commit()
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
