package sqldb

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync"
)

// One merged insert has a power of two of rows, so that few texts are prepared. It
// stays far below what a database can bind, and below MySQL's max_allowed_packet.
const (
	mostMergedRows   = 128
	mostMergedValues = 2048
	mostMergedBytes  = 512 << 10

	// SQLite's driver searches all values for each that it binds.
	mostMergedInSQLite = 64
)

var errRowsLeftOut = errors.New("an insert of several rows has left some out")

// An Insert is a statement whose one row holds only parameters and constants.
type Insert struct {
	Table  string                // as it was written
	Render func(rows int) string // the statement with that many rows

	texts sync.Map // by rows
}

func (i *Insert) text(rows int) string {
	known, _ := i.texts.Load(rows)
	text, ok := known.(string)
	if !ok {
		text = i.Render(rows)
		i.texts.Store(rows, text)
	}
	return text
}

// mergeable asks whether an insert of many rows into a table does the same as one insert for each.
var mergeable = map[Kind]string{
	// Triggers, rules, policies and users' functions can see where a statement ends. So can
	// a foreign key, which is checked there, but only one to the same table could tell.
	PostgreSQL: `SELECT count(*) FROM pg_catalog.pg_class c WHERE oid = to_regclass($1)
		AND relkind = 'r' AND NOT (relispartition OR relhasrules OR relrowsecurity)
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND (NOT tgisinternal OR tgconstrrelid = c.oid))
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = atttypid
			WHERE attrelid = c.oid AND typtype = 'd')
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_attrdef a JOIN pg_catalog.pg_depend ON classid = a.tableoid AND objid = a.oid
			WHERE adrelid = c.oid AND refclassid = 'pg_catalog.pg_proc'::regclass)
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_depend ON classid = k.tableoid AND objid = k.oid
			WHERE conrelid = c.oid AND refclassid = 'pg_catalog.pg_proc'::regclass)`,

	SQLite: `SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = ?1 COLLATE NOCASE AND rootpage > 0
		AND NOT EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE)
		AND NOT EXISTS (SELECT 1 FROM pragma_foreign_key_list(?1) WHERE "table" = ?1 COLLATE NOCASE)`,

	// Triggers and keys act row by row. But outside strict mode, a NULL that one
	// row is refused for becomes a default among many.
	MySQL: `SELECT @@session.sql_mode LIKE '%STRICT%'`,
}

// mayMerge asks once in each transaction, so a change to the table is soon heeded.
func (c *Conn) mayMerge(ctx context.Context, insert *Insert) (bool, error) {
	if may, known := c.merges[insert]; known {
		return may, nil
	}
	var table []any
	switch c.db.Kind {
	case PostgreSQL:
		table = []any{insert.Table}
	case SQLite:
		table = []any{strings.Trim(insert.Table, "\"`[]")}
	case MySQL:
	}
	var may bool
	err := c.QueryRowContext(ctx, mergeable[c.db.Kind], table...).Scan(&may)
	if c.merges[insert] = may; err != nil {
		return false, fmt.Errorf("look at the table: %w", err)
	}
	return may, nil
}

// plan makes one call of each run of inserts that can be merged, and one of each other update.
func (c *Conn) plan(ctx context.Context, updates []Update) (calls []Call, err error) {
	for len(updates) > 0 {
		first, rows := updates[0], 1
		if may, known := c.merges[first.Insert]; first.Insert != nil && (may || !known) {
			if rows = c.runOf(updates); rows > 1 {
				if may, err = c.mayMerge(ctx, first.Insert); err != nil {
					return nil, err
				} else if !may {
					rows = 1
				}
			}
		}
		call := Call{first.Text, first.Values, rows}
		if rows > 1 {
			call.Text, call.Values = first.Insert.text(rows), make([]any, 0, rows*len(first.Values))
			for _, u := range updates[:rows] {
				call.Values = append(call.Values, u.Values...)
			}
		}
		calls, updates = append(calls, call), updates[rows:]
	}
	return calls, nil
}

// runOf returns how many of the first updates would go in one insert. Where single
// statements cost no round trip, a few stay single, as a refusal then shows its place.
func (c *Conn) runOf(updates []Update) int {
	fewest, mostValues := 2, mostMergedValues
	if c.db.Pipeline != nil {
		fewest = 16
	} else if c.db.Kind == SQLite {
		fewest, mostValues = 8, mostMergedInSQLite
	}
	rows, size := 0, 0
	for _, u := range updates[:min(len(updates), mostMergedRows, mostValues/max(len(updates[0].Values), 1))] {
		if size += Size(u.Values...); u.Form != updates[0].Form || u.Apart || size > mostMergedBytes {
			break
		}
		rows++
	}
	if rows < fewest {
		return 1
	}
	return 1 << (bits.Len(uint(rows)) - 1)
}
