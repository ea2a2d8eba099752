package mysql

import (
	"errors"
	"fmt"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/caravan/caravan/internal/sqlstore"
)

const lockWaitTimeout = 1205

var dialect = sqlstore.Dialect{
	// Each of these commits by itself, so a start that was cut short is finished by the next.
	Schema: []string{
		table(`caravan_records (
			space {key}, name {key}, long_name LONGBLOB, value LONGBLOB NOT NULL, keep_until BIGINT,
			PRIMARY KEY (space, name), INDEX caravan_records_by_end (keep_until))`),
		table(`caravan_notes (
			space {key}, name {key}, note {key}, long_note LONGBLOB, value LONGBLOB NOT NULL,
			PRIMARY KEY (space, name, note))`),
		table(`caravan_leases (
			space {key}, name {key}, token VARBINARY(255) NOT NULL, owner VARBINARY(255) NOT NULL, ends_at BIGINT NOT NULL,
			PRIMARY KEY (space, name))`),
		table(`caravan_version (version INTEGER PRIMARY KEY)`),
	},
	QueueSchema: []string{
		table(`caravan_entries (
			seq BIGINT PRIMARY KEY, name {name} NOT NULL, queue {short} NOT NULL, shelf SMALLINT NOT NULL, attempts BIGINT NOT NULL,
			updated_at BIGINT NOT NULL, due_at BIGINT, overdue_at BIGINT, expires_at BIGINT,
			ack_id {name}, flight {short}, trouble BIGINT, details MEDIUMBLOB NOT NULL,
			UNIQUE INDEX caravan_entries_by_name (name), INDEX caravan_entries_by_shelf (queue, shelf, seq),
			INDEX caravan_entries_by_trouble (queue, shelf, seq, trouble),
			INDEX caravan_entries_by_ack_id (ack_id), INDEX caravan_entries_by_due_at (queue, due_at, seq),
			INDEX caravan_entries_by_overdue_at (queue, overdue_at, seq), INDEX caravan_entries_by_expires_at (queue, expires_at, seq))`),
		table(`caravan_contents (seq BIGINT PRIMARY KEY, headers MEDIUMBLOB, body MEDIUMBLOB)`),
		table(`caravan_chunks (name {short}, n BIGINT, data MEDIUMBLOB NOT NULL, PRIMARY KEY (name, n))`),
		table(`caravan_loose_blobs (name {short} PRIMARY KEY, keep_until BIGINT NOT NULL)`),
		table(`caravan_queues (queue {short} PRIMARY KEY, ` + sqlstore.CountDefinitions("BIGINT") + `)`),
		table(`caravan_batches (
			token {short} PRIMARY KEY, queue {short} NOT NULL, owner {short} NOT NULL, ends_at BIGINT NOT NULL, held INTEGER NOT NULL)`),
		table(`caravan_acks (ack_id {name} PRIMARY KEY, keep_until BIGINT NOT NULL)`),
		table(`caravan_sequence (id INTEGER PRIMARY KEY, last_seq BIGINT NOT NULL, stamp BIGINT NOT NULL)`),
	},
	NewColumns: sqlstore.NewColumns("BIGINT",
		"ALTER TABLE caravan_entries ADD COLUMN trouble BIGINT, ADD INDEX caravan_entries_by_trouble (queue, shelf, seq, trouble)"),
	CountColumns: "SELECT count(*) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? AND column_name = ?",
	UseIndex:     func(name string) string { return "FORCE INDEX (" + name + ")" },

	// UNIX_TIMESTAMP(NOW(3)) goes through local time, in which an hour comes twice each autumn.
	Now:        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)",
	OnConflict: onConflict,
	Begin:      "START TRANSACTION",
	IsBusy:     isBusy,

	Server: &sqlstore.Server{
		Unfit: `SELECT CASE
			WHEN DATABASE() IS NULL THEN 'the DSN names no database'
			WHEN NOT @@autocommit THEN 'autocommit is off, so reads would be stale: add autocommit=1 to the DSN'
			WHEN @@innodb_flush_log_at_trx_commit IN (0, 2)
				THEN 'the server does not sync each commit, so a crash would make it forget finished work: set innodb_flush_log_at_trx_commit to 1'
			ELSE '' END`,
		CountVersionTables: `SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'caravan_version'`,
		PlanAfresh:         "0", // it always does
		ByKey:              "FORCE INDEX (PRIMARY)",
		Session: []string{
			"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",

			// The server ends the transaction of a client that is frozen or cut off, which frees
			// its locks. Only MariaDB, which runs the comment, can spare idle connections.
			"SET SESSION innodb_lock_wait_timeout = 1, wait_timeout = 10 /*M! , wait_timeout = DEFAULT, idle_transaction_timeout = 10 */",
		},
	},
}

// table uses VARBINARY for keys, which neither pads them nor ignores case.
func table(definition string) string {
	sized := func(size int) string { return fmt.Sprintf("VARBINARY(%d)", size) }
	types := strings.NewReplacer("{key}", sized(sqlstore.LongestKey), "{name}", sized(sqlstore.LongestEntryName), "{short}", sized(255))
	return "CREATE TABLE IF NOT EXISTS " + types.Replace(definition) + " ENGINE = InnoDB ROW_FORMAT = DYNAMIC"
}

func onConflict(key []string, replace ...string) string {
	if len(replace) == 0 {
		replace = key[:1] // INSERT IGNORE would hide other errors too
	}
	assignments := make([]string, len(replace))
	for i, column := range replace {
		assignments[i] = column + " = VALUES(" + column + ")"
	}
	return "ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
}

func isBusy(err error) bool {
	failure, ok := errors.AsType[*driver.MySQLError](err)
	return ok && failure.Number == lockWaitTimeout
}
