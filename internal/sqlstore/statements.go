package sqlstore

import (
	"strconv"
	"strings"
)

// A statement is a place in [statements].
type statement int

// Where a statement takes a key, it is the space and then the name. Those for a set take a space and then names.
const (
	getValue statement = iota
	listRecords
	listRecordsBack
	listNotes
	listExpired

	begin
	commit
	addLeases
	findLeases
	lockLeases
	replaceLease
	renewLease
	endLeases
	endLeasesOfOwner
	endLapsedLeases
	setValues
	removeValue
	removeExpired
	setNotes
	removeNamedNotes
	removeNotes

	statementCount
)

// statements returns the text of each [form] for a dialect.
func statements(d Dialect) *[statementCount]string {
	const (
		key     = "space = ? AND name = ?"
		keys    = "space = ? AND name IN ({rows})"
		leased  = "space = l.space AND name = l.name"
		held    = key + " AND token = ? AND ends_at > {now}"
		expired = `caravan_records.keep_until <= {now} AND NOT EXISTS (SELECT 1 FROM caravan_leases l
			WHERE l.space = caravan_records.space AND l.name = caravan_records.name AND l.ends_at > {now})`
		exists = "(keep_until IS NULL OR NOT (" + expired + "))"
	)
	recordKey, noteKey := []string{"space", "name"}, []string{"space", "name", "note"}

	var byKey string
	if d.Server != nil {
		byKey = d.Server.ByKey
	}
	deleteAmong := func(table, rows string) string {
		if byKey != "" { // only this form takes a hint
			return "DELETE " + table + " FROM " + table + " " + byKey + " WHERE " + rows
		}
		return "DELETE FROM " + table + " WHERE " + rows
	}

	all := [statementCount]string{
		getValue:    "SELECT value FROM caravan_records WHERE " + key + " AND " + exists,
		listRecords: "SELECT name, long_name, value FROM caravan_records WHERE space = ? AND " + exists + " AND name >= ? ORDER BY name LIMIT ?",
		listNotes: "SELECT note, long_note, value FROM caravan_notes WHERE NOT EXISTS (SELECT 1 FROM caravan_records WHERE " +
			key + " AND " + expired + ") AND " + key + " AND note < ? AND note >= ? ORDER BY note LIMIT ?",
		listRecordsBack: "SELECT name, value FROM caravan_records WHERE space = ? AND " + exists + " AND name < ? ORDER BY name DESC LIMIT ?",
		listExpired:     "SELECT space, name FROM caravan_records WHERE " + expired + " LIMIT ?",

		begin:  d.Begin,
		commit: "COMMIT",

		addLeases: "INSERT INTO caravan_leases (space, name, token, owner, ends_at) VALUES {rows} " + d.OnConflict(recordKey),

		// Subqueries look each key up, where a join might be planned as a scan.
		findLeases: `SELECT name, token, owner, ends_at, ends_at > {now},
			(SELECT CASE WHEN keep_until <= {now} THEN '' ELSE value END FROM caravan_records WHERE ` + leased + `),
			(SELECT 1 FROM caravan_notes WHERE ` + leased + ` LIMIT 1) IS NOT NULL FROM caravan_leases l ` + byKey + " WHERE " + keys,

		lockLeases:       "SELECT name, token FROM caravan_leases " + byKey + " WHERE " + keys + " AND ends_at > {now}",
		replaceLease:     "UPDATE caravan_leases SET token = ?, owner = ?, ends_at = {now} + ? WHERE " + key + " AND token = ? AND ends_at = ?",
		renewLease:       "UPDATE caravan_leases SET ends_at = {now} + ? WHERE " + held,
		endLeases:        deleteAmong("caravan_leases", keys),
		endLeasesOfOwner: "DELETE FROM caravan_leases WHERE owner = ?",
		endLapsedLeases:  "DELETE FROM caravan_leases WHERE ends_at <= {now}",

		setValues: "INSERT INTO caravan_records (space, name, long_name, value, keep_until) VALUES {rows} " +
			d.OnConflict(recordKey, "value", "keep_until"),
		removeValue:   "DELETE FROM caravan_records WHERE " + key,
		removeExpired: "DELETE FROM caravan_records WHERE " + key + " AND keep_until <= {now}",

		setNotes:         "INSERT INTO caravan_notes (space, name, note, long_note, value) VALUES {rows} " + d.OnConflict(noteKey, "value"),
		removeNamedNotes: deleteAmong("caravan_notes", key+" AND note IN ({rows})"),
		removeNotes:      deleteAmong("caravan_notes", keys),
	}
	if d.Server != nil {
		all[lockLeases] += " ORDER BY name FOR UPDATE"
	}
	return &all
}

// finish puts in the clock for {now}, and the dialect's parameters for question marks.
func (d Dialect) finish(text string) string {
	text = strings.ReplaceAll(text, "{now}", d.Now)
	text = strings.ReplaceAll(text, "{or fail}", d.OrFail)
	if d.Server == nil || !d.Server.NumberedParameters {
		return text
	}
	parts := strings.Split(text, "?")
	for n := 1; n < len(parts); n++ {
		parts[n] = "$" + strconv.Itoa(n) + parts[n]
	}
	return strings.Join(parts, "")
}
