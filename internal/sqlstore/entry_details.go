package sqlstore

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/retry"
)

// The details of an entry are what no query asks about. They share a column,
// because a driver's work is per column, and are versioned with the tables.

// A coder writes or reads values: numbers and times as varints, and texts after their lengths.
type coder struct {
	data    []byte
	reading bool
	damaged bool
}

// details names the fields once, for both directions.
func (c *coder) details(r *retrystore.Record) {
	for _, text := range [...]*string{&r.Origin, &r.Route, &r.Step, &r.AckID, &r.BodyType, &r.Blob, &r.LastError} {
		c.text(text)
	}
	for _, t := range [...]*time.Time{&r.Due, &r.Overdue, &r.Expires, &r.FirstFailure, &r.LastFailure} {
		c.time(t)
	}
	number(c, &r.Size)
	attempts := len(r.History)
	for _, n := range [...]*int{&r.HeaderSize, &r.Crashes, &r.Revision, &attempts} {
		number(c, n)
	}
	if c.reading && attempts != 0 {
		if attempts < 0 || attempts > len(c.data) {
			c.damaged = true
			return
		}
		r.History = make([]retry.Attempt, attempts)
	}
	for i := range r.History {
		c.time(&r.History[i].Time)
		c.text(&r.History[i].Error)
		c.text(&r.History[i].By)
	}
}

func number[N int | int64](c *coder, n *N) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*n))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.damaged = true
		return
	}
	*n, c.data = N(value), c.data[size:]
}

func (c *coder) text(text *string) {
	size := len(*text)
	switch number(c, &size); {
	case !c.reading:
		c.data = append(c.data, *text...)
	case size < 0 || size > len(c.data):
		c.damaged = true
	default:
		*text, c.data = string(c.data[:size]), c.data[size:]
	}
}

func (c *coder) time(t *time.Time) {
	var ms int64
	if !t.IsZero() {
		ms = t.UnixMilli()
	}
	if number(c, &ms); c.reading && ms != 0 {
		*t = time.UnixMilli(ms)
	}
}

func appendDetails(to []byte, r *retrystore.Record) []byte {
	c := coder{data: to}
	c.details(r)
	return c.data
}

func readDetails(data []byte, r *retrystore.Record) error {
	c := coder{data: data, reading: true}
	if c.details(r); c.damaged || len(c.data) > 0 {
		return retrystore.ErrDamaged
	}
	return nil
}

// entryName is the length of the queue's name in one byte, that name, and the id.
// As one column with one index, it leaves a query planner no bad choice.
func entryName(key retry.Key) []byte {
	name := append(make([]byte, 0, 1+len(key.Queue)+len(key.ID)), byte(len(key.Queue))) //nolint:gosec // see retry.MaxQueueName
	return append(append(name, key.Queue...), key.ID...)
}

func readEntryName(name []byte, r *retrystore.Record) error {
	if len(name) == 0 || int(name[0]) >= len(name) {
		return retrystore.ErrDamaged
	}
	both := string(name[1:])
	r.Queue, r.ID = both[:name[0]], both[name[0]:]
	return nil
}

// troubleIn is the column by which entries that have a route or an error are found among the
// many that have neither. It is a hash of the route, which keeps its index small.
func troubleIn(route string) int64 { return int64(crc32.ChecksumIEEE([]byte(route))) }

// troubleOf is nil for an entry that has neither.
func troubleOf(r *retrystore.Record) any {
	if r.Route == "" && r.LastError == "" {
		return nil
	}
	return troubleIn(r.Route)
}

// flight is the shelf that an entry was on, 1 if it has been acknowledged or else 0, and the lease's token.
func flight(r *retrystore.Record) string {
	switch {
	case r.Shelf != retrystore.Flying:
		return ""
	case r.Acked:
		return string([]byte{byte(r.Was), 1}) + r.Token
	}
	return string([]byte{byte(r.Was), 0}) + r.Token
}

func readFlight(data []byte, r *retrystore.Record) error {
	if len(data) == 0 {
		return nil
	}
	if len(data) < 2 || retrystore.Shelf(data[0]) >= retrystore.Shelves {
		return retrystore.ErrDamaged
	}
	r.Was, r.Acked, r.Token = retrystore.Shelf(data[0]), data[1] == 1, string(data[2:])
	return nil
}
