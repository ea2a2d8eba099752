// Package upgradetest has what the tests of each database's upgrade from version 2 share.
package upgradetest

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caravan/caravan/retry"
)

// OldLock is how each write of entries begins in version 2.
const OldLock = "SELECT latest FROM caravan_sequence WHERE id = 1"

// ToVersionTwo undoes the upgrade from its last step back, once the index on trouble has been dropped.
var ToVersionTwo = []string{
	"UPDATE caravan_version SET version = 2",
	"ALTER TABLE caravan_entries DROP COLUMN trouble",
	"ALTER TABLE caravan_sequence DROP COLUMN stamp",
	"ALTER TABLE caravan_sequence RENAME COLUMN last_seq TO latest",
}

const queue = "old"

func message(id, route, failure string) retry.Message {
	return retry.Message{Key: retry.Key{Queue: queue, ID: id}, Headers: []byte("of " + id), Body: []byte(id), Route: route, Error: failure}
}

// Fill adds entries with each kind of trouble, behind a number of others that have a route.
func Fill(t testing.TB, store retry.Store, others int) {
	t.Helper()
	errs := make(chan error, others)
	for i := range others {
		go func() {
			m := message(strconv.Itoa(i), "bulk"+strconv.Itoa(i%3), "")
			m.Queue = "others"
			_, err := store.Add(t.Context(), m)
			errs <- err
		}()
	}
	var all error
	for range others {
		all = errors.Join(all, <-errs)
	}
	for _, m := range []retry.Message{message("plain", "", ""), message("routed", "pay", ""), message("failed", "", "refused"), message("both", "pay", "refused")} {
		_, err := store.Add(t.Context(), m)
		all = errors.Join(all, err)
	}
	if all != nil {
		t.Fatal(all)
	}
}

// Check wants the entries of [Fill] to be found by the filters, and to be whole.
func Check(t testing.TB, store retry.Store) {
	t.Helper()
	for _, c := range []struct {
		filter retry.Filter
		want   []string
	}{
		{retry.Filter{Queue: queue}, []string{"plain", "routed", "failed", "both"}},
		{retry.Filter{Queue: queue, Route: "pay"}, []string{"routed", "both"}},
		{retry.Filter{Queue: queue, ErrorText: "refus"}, []string{"failed", "both"}},
	} {
		page, err := store.List(t.Context(), c.filter)
		var found []string
		for _, entry := range page.Entries {
			found = append(found, entry.ID)
		}
		if err != nil || !slices.Equal(found, c.want) {
			t.Errorf("%+v found %q, with error %v", c.filter, found, err)
		}
	}
	batch, err := store.Take(t.Context(), retry.Demand{Queue: queue, Limit: 10, Lease: time.Hour})
	if err != nil || len(batch.Deliveries) != 4 {
		t.Fatalf("took %+v, with error %v", batch, err)
	}
	for _, d := range batch.Deliveries {
		if string(d.Body) != d.ID || string(d.Headers) != "of "+d.ID {
			t.Errorf("took %+v", d)
		}
	}
}
