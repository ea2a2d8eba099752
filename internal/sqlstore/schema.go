package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// version is that of the tables that a Dialect creates.
const version = 1

// CheckVersion fails unless db holds tables that this version of Caravan can use.
func CheckVersion(ctx context.Context, db *sql.DB) error {
	var found int
	if err := db.QueryRowContext(ctx, "SELECT version FROM caravan_version").Scan(&found); err != nil {
		return fmt.Errorf("read the format's version: %w", err)
	}
	if found != version {
		return fmt.Errorf("its format is version %d, and this program knows only version %d: use a newer Caravan", found, version)
	}
	return nil
}

// Create makes the tables in a database that has none of them. The caller sees
// to it that nobody else does so at the same time.
func Create(ctx context.Context, db *sql.DB, d Dialect) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, step := range d.Schema {
		if _, err := tx.ExecContext(ctx, step); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO caravan_version (version) VALUES (?)", version); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
