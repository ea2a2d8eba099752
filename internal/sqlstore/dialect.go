package sqlstore

// A Dialect is what differs between databases.
type Dialect struct {
	// Schema creates the tables that docs/state.md describes, all empty. Keys
	// must be of a type that compares byte for byte.
	Schema []string

	// Now is an expression for the database's clock, in milliseconds since 1970.
	Now string

	// OnConflict ends an INSERT so that, in a row with the same key columns, it
	// replaces the given columns. With none, it leaves the row alone.
	OnConflict func(key []string, replace ...string) string

	// Begin starts a transaction beside which no other writes these tables.
	Begin string

	// IsBusy reports whether Begin failed only because another process is
	// writing. Begin has then waited a moment already, and is tried again.
	IsBusy func(error) bool

	// SyncOff and SyncOn stop and resume waiting for the disk at each commit. Set
	// them only if a crash that loses such a commit also ends every owner of a
	// lease, and a later synced commit makes all earlier ones durable.
	SyncOff, SyncOn string
}

// Owners tells apart the stores that share a database.
type Owners interface {
	// Self names this store. No other has had, or will have, the name.
	Self() string

	// IsDead reports whether there is proof that a store has ended.
	IsDead(owner string) bool
}
