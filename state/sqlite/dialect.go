package sqlite

import (
	"errors"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/caravan/caravan/internal/sqlstore"
)

var dialect = sqlstore.Dialect{
	Schema: []string{
		`CREATE TABLE caravan_records (
			space BLOB, name BLOB, long_name BLOB, value BLOB NOT NULL, keep_until INTEGER,
			PRIMARY KEY (space, name)) STRICT, WITHOUT ROWID`,
		`CREATE INDEX caravan_records_by_end ON caravan_records (keep_until) WHERE keep_until IS NOT NULL`,
		`CREATE TABLE caravan_notes (
			space BLOB, name BLOB, note BLOB, long_note BLOB, value BLOB NOT NULL,
			PRIMARY KEY (space, name, note)) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_leases (
			space BLOB, name BLOB, token TEXT NOT NULL, owner TEXT NOT NULL, ends_at INTEGER NOT NULL,
			PRIMARY KEY (space, name)) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_version (version INTEGER PRIMARY KEY) STRICT`,
	},
	Now:        "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
	OnConflict: sqlstore.OnConflict,
	Begin:      "BEGIN IMMEDIATE",
	IsBusy:     func(err error) bool { return hasCode(err, codes.SQLITE_BUSY) },

	// In WAL mode, NORMAL skips only the sync at commit. The commit is seen by
	// all processes and outlives each of them. It is lost only with the machine,
	// which all owners share, and the log's next sync covers it.
	SyncOff: "PRAGMA synchronous = NORMAL",
	SyncOn:  "PRAGMA synchronous = FULL",
}

func hasCode(err error, primary int) bool {
	failure, ok := errors.AsType[*modernc.Error](err)
	return ok && failure.Code()&0xff == primary
}
