package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// A statement is a place in [statements].
type statement int

// Those that read come first. Where a statement takes a key, it is the space and then the name.
const (
	getValue statement = iota
	listRecords
	listNotesFrom
	listNotesBetween
	listExpired

	begin
	commit
	addLease
	findLease
	replaceLease
	renewLease
	endLease
	endLeasesOfOwner
	endLapsedLeases
	findRecord
	setValue
	removeValue
	removeExpired
	setNote
	removeNote
	removeNotes

	statementCount
	firstWrite = begin
)

// statements returns the SQL for a dialect.
func statements(d Dialect) [statementCount]string {
	const (
		key     = "space = ? AND name = ?"
		held    = key + " AND token = ? AND ends_at > {now}"
		expired = `caravan_records.keep_until <= {now} AND NOT EXISTS (SELECT 1 FROM caravan_leases l
			WHERE l.space = caravan_records.space AND l.name = caravan_records.name AND l.ends_at > {now})`
		exists = "(keep_until IS NULL OR NOT (" + expired + "))"
		notes  = "SELECT note, value FROM caravan_notes WHERE NOT EXISTS (SELECT 1 FROM caravan_records WHERE " +
			key + " AND " + expired + ") AND " + key + " AND note >= ?"
	)
	recordKey, noteKey := []string{"space", "name"}, []string{"space", "name", "note"}

	all := [statementCount]string{
		getValue:         "SELECT value FROM caravan_records WHERE " + key + " AND " + exists,
		listRecords:      "SELECT name, value FROM caravan_records WHERE space = ? AND name > ? AND " + exists + " ORDER BY name LIMIT ?",
		listNotesFrom:    notes + " ORDER BY note LIMIT ?",
		listNotesBetween: notes + " AND note < ? ORDER BY note LIMIT ?",
		listExpired:      "SELECT space, name FROM caravan_records WHERE " + expired + " LIMIT ?",

		begin:  d.Begin,
		commit: "COMMIT",

		addLease:         "INSERT INTO caravan_leases (space, name, token, owner, ends_at) VALUES (?, ?, ?, ?, {now} + ?) " + d.OnConflict(recordKey),
		findLease:        "SELECT token, owner, ends_at > {now} FROM caravan_leases WHERE " + key,
		replaceLease:     "UPDATE caravan_leases SET token = ?, owner = ?, ends_at = {now} + ? WHERE " + key,
		renewLease:       "UPDATE caravan_leases SET ends_at = {now} + ? WHERE " + held,
		endLease:         "DELETE FROM caravan_leases WHERE " + held,
		endLeasesOfOwner: "DELETE FROM caravan_leases WHERE owner = ?",
		endLapsedLeases:  "DELETE FROM caravan_leases WHERE ends_at <= {now}",

		findRecord:    "SELECT value, keep_until IS NOT NULL AND keep_until <= {now} FROM caravan_records WHERE " + key,
		setValue:      "INSERT INTO caravan_records (space, name, value, keep_until) VALUES (?, ?, ?, {now} + ?) " + d.OnConflict(recordKey, "value", "keep_until"),
		removeValue:   "DELETE FROM caravan_records WHERE " + key,
		removeExpired: "DELETE FROM caravan_records WHERE " + key + " AND " + expired,

		setNote:     "INSERT INTO caravan_notes (space, name, note, value) VALUES (?, ?, ?, ?) " + d.OnConflict(noteKey, "value"),
		removeNote:  "DELETE FROM caravan_notes WHERE " + key + " AND note = ?",
		removeNotes: "DELETE FROM caravan_notes WHERE " + key,
	}
	for i := range all {
		all[i] = strings.ReplaceAll(all[i], "{now}", d.Now)
	}
	return all
}

// prepared holds some of the statements, ready to run.
type prepared [statementCount]*sql.Stmt

// A preparer is a pool or one connection.
type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// prepare prepares the statements from first up to end.
func prepare(ctx context.Context, on preparer, d Dialect, first, end statement) (*prepared, error) {
	var ready prepared
	texts := statements(d)
	for i := first; i < end; i++ {
		var err error
		if ready[i], err = on.PrepareContext(ctx, texts[i]); err != nil { //nolint:sqlclosecheck // see close
			return nil, errors.Join(err, ready.close())
		}
	}
	return &ready, nil
}

func (p *prepared) close() (err error) {
	for _, ready := range p {
		if ready != nil {
			err = errors.Join(err, ready.Close())
		}
	}
	return err
}
