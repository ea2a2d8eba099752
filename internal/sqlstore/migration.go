package sqlstore

import (
	"database/sql"
	"fmt"
	"math"

	"github.com/caravan/caravan/internal/retrystore"
)

// entriesAtOnce bounds the memory of an upgrade.
const entriesAtOnce = 1024

// A NewColumn is made by its steps, unless the table has it.
type NewColumn struct {
	table, name string
	steps       []string
}

// NewColumns returns [Dialect.NewColumns], given the type of 64-bit integers and the steps that add trouble with its index.
func NewColumns(integer string, addTrouble ...string) []NewColumn {
	return []NewColumn{
		// Each write of entries reads this column first, so its new name stops those of version 2.
		// They would leave the stamp alone, and other stores would trust what they remember.
		{"caravan_sequence", "last_seq", []string{"ALTER TABLE caravan_sequence RENAME COLUMN latest TO last_seq"}},
		{"caravan_sequence", "stamp", []string{"ALTER TABLE caravan_sequence ADD COLUMN stamp " + integer + " NOT NULL DEFAULT 0"}},
		{"caravan_entries", "trouble", addTrouble},
	}
}

// AddTrouble is for [NewColumns], where an index can leave out rows and a table's change is part of a transaction.
func AddTrouble(integer string) []string {
	return []string{"ALTER TABLE caravan_entries ADD COLUMN trouble " + integer, troubleIndex}
}

// A migration brings tables to the current version. All but its first steps can be repeated, also side by side.
type migration struct{ batcher }

// isUnlocked is true if other instances may be at it too.
func (m migration) isUnlocked() bool {
	return m.dialect.Server != nil && m.dialect.Server.LockSchema == ""
}

func (m migration) run(first []string) error {
	if err := m.apply(first...); err != nil {
		return err
	}
	for _, column := range m.dialect.NewColumns {
		if err := m.add(column); err != nil {
			return err
		}
	}
	if err := m.markTroubled(); err != nil {
		return err
	}
	return m.apply(
		"INSERT INTO caravan_sequence (id, last_seq, stamp) VALUES (1, 0, 0) "+m.dialect.OnConflict([]string{"id"}),
		fmt.Sprintf("INSERT INTO caravan_version (version) VALUES (%d) %s", version, m.dialect.OnConflict([]string{"version"})),
		fmt.Sprintf("DELETE FROM caravan_version WHERE version < %d", version))
}

// apply sets no limit on a server's silence, as an index takes its time.
func (m migration) apply(steps ...string) error {
	for _, step := range steps {
		if _, err := m.on.ExecContext(m.ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (m migration) add(column NewColumn) error {
	if found, err := m.has(column); found || err != nil {
		return err
	}
	err := m.apply(column.steps...)
	if err != nil && m.isUnlocked() {
		if found, _ := m.has(column); found { // another instance was quicker
			return nil
		}
	}
	return err
}

func (m migration) has(column NewColumn) (bool, error) {
	var count int
	err := m.query(m.dialect.CountColumns, into(&count), column.table, column.name)
	return count > 0, err
}

// markTroubled fills in the column trouble, which only an entry's details can tell.
func (m migration) markTroubled() error {
	for last, read := int64(math.MinInt64), entriesAtOnce; read == entriesAtOnce; {
		read = 0
		marks := map[any][]any{}
		var details sql.RawBytes
		err := m.query("SELECT seq, details FROM caravan_entries WHERE seq > ? ORDER BY seq LIMIT ?", func(rows *sql.Rows) error {
			read++
			err := rows.Scan(&last, &details)
			var r retrystore.Record
			if err == nil && readDetails(details, &r) == nil { // a damaged one is reported when it is used
				if trouble := troubleOf(&r); trouble != nil {
					marks[trouble] = append(marks[trouble], last)
				}
			}
			return err
		}, last, entriesAtOnce)
		if err != nil {
			return err
		}
		for trouble, sequences := range marks {
			// A quicker instance may be at work already, and have written the entry anew.
			if err := m.among("UPDATE caravan_entries SET trouble = ? WHERE trouble IS NULL AND seq IN ({rows})", nil, sequences, trouble); err != nil {
				return err
			}
		}
	}
	return nil
}
