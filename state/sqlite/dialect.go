package sqlite

import (
	"errors"
	"strings"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/caravan/caravan/internal/sqlstore"
)

var dialect = sqlstore.Dialect{
	Schema: []string{
		`CREATE TABLE caravan_version (version INTEGER NOT NULL) STRICT`,
		`CREATE TABLE caravan_records (
			space BLOB, name BLOB, value BLOB NOT NULL, keep_until INTEGER,
			PRIMARY KEY (space, name)) STRICT, WITHOUT ROWID`,
		`CREATE INDEX caravan_records_by_end ON caravan_records (keep_until) WHERE keep_until IS NOT NULL`,
		`CREATE TABLE caravan_notes (
			space BLOB, name BLOB, note BLOB, value BLOB NOT NULL,
			PRIMARY KEY (space, name, note)) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_leases (
			space BLOB, name BLOB, token TEXT NOT NULL, owner TEXT NOT NULL, ends_at INTEGER NOT NULL,
			PRIMARY KEY (space, name)) STRICT, WITHOUT ROWID`,
	},
	Now:        "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
	OnConflict: onConflict,
	Begin:      "BEGIN IMMEDIATE",
	IsBusy:     func(err error) bool { return hasCode(err, codes.SQLITE_BUSY) },

	// In WAL mode, NORMAL skips only the sync at commit. The commit is seen by
	// all processes and outlives each of them. It is lost only with the machine,
	// which all owners share, and the log's next sync covers it.
	SyncOff: "PRAGMA synchronous = NORMAL",
	SyncOn:  "PRAGMA synchronous = FULL",
}

func onConflict(key []string, replace ...string) string {
	clause := "ON CONFLICT (" + strings.Join(key, ", ") + ") DO "
	if len(replace) == 0 {
		return clause + "NOTHING"
	}
	assignments := make([]string, len(replace))
	for i, column := range replace {
		assignments[i] = column + " = excluded." + column
	}
	return clause + "UPDATE SET " + strings.Join(assignments, ", ")
}

func hasCode(err error, primary int) bool {
	failure, ok := errors.AsType[*modernc.Error](err)
	return ok && failure.Code()&0xff == primary
}
