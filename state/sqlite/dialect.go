package sqlite

import (
	"errors"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/caravan/caravan/internal/sqlstore"
)

var dialect = sqlstore.Dialect{
	Schema: []string{
		// WITHOUT ROWID would keep values among the keys, and a search would read each large one that it passes.
		`CREATE TABLE caravan_records (
			space BLOB, name BLOB, long_name BLOB, value BLOB NOT NULL, keep_until INTEGER,
			PRIMARY KEY (space, name)) STRICT`,
		`CREATE INDEX caravan_records_by_end ON caravan_records (keep_until) WHERE keep_until IS NOT NULL`,
		`CREATE TABLE caravan_notes (
			space BLOB, name BLOB, note BLOB, long_note BLOB, value BLOB NOT NULL,
			PRIMARY KEY (space, name, note)) STRICT`,
		`CREATE TABLE caravan_leases (
			space BLOB, name BLOB, token TEXT NOT NULL, owner TEXT NOT NULL, ends_at INTEGER NOT NULL,
			PRIMARY KEY (space, name)) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_version (version INTEGER PRIMARY KEY) STRICT`,
	},
	QueueSchema: append([]string{
		`CREATE TABLE caravan_entries (
			seq INTEGER PRIMARY KEY, name BLOB NOT NULL, queue BLOB NOT NULL, shelf INTEGER NOT NULL, attempts INTEGER NOT NULL,
			updated_at INTEGER NOT NULL, due_at INTEGER, overdue_at INTEGER, expires_at INTEGER,
			ack_id BLOB, flight BLOB, trouble INTEGER, details BLOB NOT NULL) STRICT`,
		`CREATE TABLE caravan_contents (seq INTEGER PRIMARY KEY, headers BLOB, body BLOB) STRICT`,
		`CREATE TABLE caravan_chunks (name TEXT NOT NULL, n INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (name, n)) STRICT`,
		`CREATE TABLE caravan_loose_blobs (name TEXT PRIMARY KEY, keep_until INTEGER NOT NULL) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_queues (queue BLOB PRIMARY KEY, ` + sqlstore.CountDefinitions("INTEGER") + `) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_batches (
			token BLOB PRIMARY KEY, queue BLOB NOT NULL, owner TEXT NOT NULL, ends_at INTEGER NOT NULL, held INTEGER NOT NULL) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_acks (ack_id BLOB PRIMARY KEY, keep_until INTEGER NOT NULL) STRICT, WITHOUT ROWID`,
		`CREATE TABLE caravan_sequence (id INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL, stamp INTEGER NOT NULL) STRICT`,
	}, sqlstore.EntryIndexes()...),
	NewColumns:   sqlstore.NewColumns("INTEGER", sqlstore.AddTrouble("INTEGER")...),
	CountColumns: "SELECT count(*) FROM pragma_table_info(?) WHERE name = ?",
	UseIndex:     func(name string) string { return "INDEXED BY " + name },

	Now:        "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
	OnConflict: sqlstore.OnConflict,
	OrFail:     "OR FAIL",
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
