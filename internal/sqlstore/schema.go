package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
)

// version is that of the tables that a Dialect creates.
const version = 1

// A rowReader is a pool or a transaction.
type rowReader interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// CheckVersion fails unless db holds tables that this version of Caravan can use.
func CheckVersion(ctx context.Context, db *sql.DB) error {
	found, err := readVersion(ctx, db)
	if err == nil && found != version {
		return fmt.Errorf("its format is version %d, and this program knows only version %d: use a newer Caravan", found, version)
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

// Create makes the tables. On a server it does nothing if they exist, and many
// may call it at once. Elsewhere the caller sees to it that neither is the case.
func Create(ctx context.Context, db *sql.DB, d Dialect) error {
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
		if exist, err := lockAndLook(ctx, tx, d.Server); exist || err != nil {
			return err
		}
	}
	for _, step := range d.Schema {
		if _, err := tx.ExecContext(ctx, step); err != nil {
			return fmt.Errorf("create the tables: %w", err)
		}
	}
	mark := fmt.Sprintf("INSERT INTO caravan_version (version) VALUES (%d) %s", version, d.OnConflict([]string{"version"})) //nolint:gosec // it has no input
	if _, err := tx.ExecContext(ctx, mark); err != nil {
		return err
	}
	return tx.Commit()
}

// lockAndLook reports whether the tables exist, so that an account which may not create any can use them.
func lockAndLook(ctx context.Context, tx *sql.Tx, server *Server) (bool, error) {
	if server.LockSchema != "" {
		if _, err := tx.ExecContext(ctx, server.LockSchema); err != nil {
			return false, err
		}
	}
	var tables int
	if err := tx.QueryRowContext(ctx, server.CountVersionTables).Scan(&tables); err != nil || tables == 0 {
		return false, err
	}
	found, err := readVersion(ctx, tx)
	return found > 0, err
}
