package postgres

import (
	"errors"

	"github.com/caravan/caravan/internal/sqlstore"
)

const lockNotAvailable = "55P03"

// Every setting lasts for one transaction, so that none depends on a session.
const (
	// A stricter setting, such as remote_apply, stands.
	durable = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

	// The server ends the transaction of a client that is frozen or cut off, which frees its locks.
	freeLocks = `SET LOCAL idle_in_transaction_session_timeout = '10s'`
)

var dialect = sqlstore.Dialect{
	Schema: []string{
		`CREATE TABLE caravan_records (
			space bytea, name bytea, long_name bytea, value bytea NOT NULL, keep_until bigint,
			PRIMARY KEY (space, name))`,
		`CREATE INDEX caravan_records_by_end ON caravan_records (keep_until) WHERE keep_until IS NOT NULL`,
		`CREATE TABLE caravan_notes (
			space bytea, name bytea, note bytea, long_note bytea, value bytea NOT NULL,
			PRIMARY KEY (space, name, note))`,
		`CREATE TABLE caravan_leases (
			space bytea, name bytea, token text NOT NULL, owner text NOT NULL, ends_at bigint NOT NULL,
			PRIMARY KEY (space, name))`,
		`CREATE TABLE caravan_version (version integer PRIMARY KEY)`,
	},
	QueueSchema: append([]string{
		`CREATE TABLE caravan_entries (
			seq bigint PRIMARY KEY, name bytea NOT NULL, queue bytea NOT NULL, shelf smallint NOT NULL, attempts bigint NOT NULL,
			updated_at bigint NOT NULL, due_at bigint, overdue_at bigint, expires_at bigint,
			ack_id bytea, flight bytea, trouble bigint, details bytea NOT NULL)`,
		`CREATE TABLE caravan_contents (seq bigint PRIMARY KEY, headers bytea, body bytea)`,
		`CREATE TABLE caravan_chunks (name text, n bigint, data bytea NOT NULL, PRIMARY KEY (name, n))`,
		`CREATE TABLE caravan_loose_blobs (name text PRIMARY KEY, keep_until bigint NOT NULL)`,
		`CREATE TABLE caravan_queues (queue bytea PRIMARY KEY, ` + sqlstore.CountDefinitions("bigint") + `)`,
		`CREATE TABLE caravan_batches (
			token bytea PRIMARY KEY, queue bytea NOT NULL, owner text NOT NULL, ends_at bigint NOT NULL, held integer NOT NULL)`,
		`CREATE TABLE caravan_acks (ack_id bytea PRIMARY KEY, keep_until bigint NOT NULL)`,
		`CREATE TABLE caravan_sequence (id integer PRIMARY KEY, last_seq bigint NOT NULL, stamp bigint NOT NULL)`,
	}, sqlstore.EntryIndexes()...),
	NewColumns:   sqlstore.NewColumns("bigint", sqlstore.AddTrouble("bigint")...),
	CountColumns: "SELECT count(*) FROM pg_catalog.pg_attribute WHERE attrelid = $1::text::regclass AND attname = $2::text",

	// now() stands still during a transaction, and clock_timestamp() cannot use an index.
	Now:        "(extract(epoch FROM statement_timestamp()) * 1000)::bigint",
	OnConflict: sqlstore.OnConflict,
	Begin:      "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '1s'; " + freeLocks + "; " + durable,
	IsBusy:     isBusy,

	Server: &sqlstore.Server{
		Unfit: `SELECT CASE
			WHEN pg_is_in_recovery() THEN 'the server is a standby: connect to the primary'
			WHEN current_setting('fsync') = 'off' THEN 'the server has fsync off, so a power cut would make it forget finished work'
			ELSE '' END`,
		CountVersionTables: `SELECT count(*) FROM pg_catalog.pg_tables
			WHERE tablename = 'caravan_version' AND schemaname = ANY (current_schemas(false))`,
		LockSchema:         freeLocks + "; SELECT pg_advisory_xact_lock(x'6361726176616e'::bigint)", // "caravan"
		Durable:            freeLocks + "; " + durable,
		PlanAfresh:         "set_config('plan_cache_mode', 'force_custom_plan', true)",
		FiltersLists:       true,
		NumberedParameters: true,
		DriverPrepares:     true,
	},
}

func isBusy(err error) bool {
	failure, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	return ok && failure.SQLState() == lockNotAvailable
}
