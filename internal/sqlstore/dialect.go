package sqlstore

import (
	"strings"

	"github.com/caravan/caravan/internal/retrystore"
)

// A Dialect is what differs between databases.
type Dialect struct {
	// Schema creates the tables of version 1 that docs/state.md describes, all empty,
	// and caravan_version last. Keys must be of a type that compares byte for byte
	// and holds [LongestKey] bytes.
	Schema []string

	// QueueSchema creates the tables that version 1 lacks, all empty.
	QueueSchema []string

	// NewColumns are those of QueueSchema that version 2 lacks.
	NewColumns []NewColumn

	// CountColumns is a query for how many columns of a table have a name. It takes the two names.
	CountColumns string

	// UseIndex follows a table's name, and makes a query use an index. It is nil if there is no such way.
	UseIndex func(name string) string

	// Now is an expression for the database's clock, in milliseconds since 1970.
	// It moves on during a transaction.
	Now string

	// OnConflict ends an INSERT so that, in a row with the same key columns, it
	// replaces the given columns. With none, it leaves the row alone.
	OnConflict func(key []string, replace ...string) string

	// OrFail follows INSERT or UPDATE, if that spares the database the means to undo the
	// statement alone. Its whole transaction is rolled back if it fails.
	OrFail string

	// Begin starts a transaction in which each statement sees all that was
	// committed before it. Except on a Server, no other may write beside it.
	Begin string

	// IsBusy reports whether a statement failed only because another transaction
	// holds a lock, for which it has waited a moment already.
	IsBusy func(error) bool

	// SyncOff and SyncOn stop and resume waiting for the disk at each commit. Set
	// them only if a crash that loses such a commit also ends every owner of a
	// lease, and a later synced commit makes all earlier ones durable.
	SyncOff, SyncOn string

	// Server is nil for a database that runs in this process.
	Server *Server
}

// A Server is the rest of the dialect of a database that is reached over a
// network. Its transactions run side by side and lock rows, and its connections can fail.
type Server struct {
	// Unfit is a query for why the server cannot keep a state safely, or else "".
	Unfit string

	// CountVersionTables is a query for how many tables called caravan_version are in reach.
	CountVersionTables string

	// LockSchema keeps others from creating the tables until the transaction
	// ends. Without it, Schema must be safe to run again and side by side.
	LockSchema string

	// Session sets up a connection that serves only the store's writes.
	Session []string

	// Durable makes a transaction that Begin did not start wait for the disk
	// when it commits. It is empty if a connection has no say in that.
	Durable string

	// PlanAfresh is an expression, with any value, that makes the rest of a transaction
	// use no plan which was made when a table had another size.
	PlanAfresh string

	// ByKey follows a table's name, if a statement that names many keys might
	// otherwise scan the table, and wait for the locks of rows that it passes.
	ByKey string

	// FiltersLists is true if a list for a key's last column may be checked against
	// all the rows that share the columns before it, and not looked up.
	FiltersLists bool

	// NumberedParameters is true for $1 and $2 in place of question marks.
	NumberedParameters bool

	// DriverPrepares is true if the driver keeps its own prepared statements.
	DriverPrepares bool
}

// OnConflict is the [Dialect.OnConflict] of SQLite and PostgreSQL.
func OnConflict(key []string, replace ...string) string {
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

// Owners tells apart the stores that share a database.
type Owners = retrystore.Owners

// CountDefinitions declares the columns of caravan_queues that count its entries.
func CountDefinitions(columnType string) string {
	return strings.Join(countColumns, " "+columnType+" NOT NULL, ") + " " + columnType + " NOT NULL"
}

const troubleIndex = "CREATE INDEX caravan_entries_by_trouble ON caravan_entries (queue, shelf, seq, trouble) WHERE trouble IS NOT NULL"

// EntryIndexes creates the indexes of caravan_entries, where an index can leave out rows.
func EntryIndexes() []string {
	const create = "CREATE INDEX caravan_entries_by_"
	steps := []string{
		"CREATE UNIQUE INDEX caravan_entries_by_name ON caravan_entries (name)",
		create + "shelf ON caravan_entries (queue, shelf, seq)",
		troubleIndex,
		create + "ack_id ON caravan_entries (ack_id) WHERE ack_id IS NOT NULL",
	}
	for _, column := range timerColumns {
		steps = append(steps, create+column+" ON caravan_entries (queue, "+column+", seq) WHERE "+column+" IS NOT NULL")
	}
	return steps
}
