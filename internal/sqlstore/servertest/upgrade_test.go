package servertest

import (
	"strconv"
	"sync"
	"testing"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqlstore/upgradetest"
	"github.com/caravan/caravan/retry"
)

// upgradeAtOnce has several instances start and add an entry each.
func (d database) upgradeAtOnce(queue string) {
	const instances = 6
	var starts sync.WaitGroup
	for i := range instances {
		starts.Go(func() {
			s, err := d.open(d.dsn)
			if err == nil {
				defer s.Close()
				_, err = s.Retries().Add(d.Context(), retry.Message{Key: retry.Key{Queue: queue, ID: strconv.Itoa(i)}})
			}
			if err != nil {
				d.Error(err)
			}
		})
	}
	starts.Wait()
	entries, versions := d.count("caravan_entries WHERE queue = '"+queue+"'"), d.count("caravan_version")
	if entries != instances || versions != 1 || d.count("caravan_version WHERE version = 3") != 1 {
		d.Errorf("there are %d entries and %d versions", entries, versions)
	}
}

// toVersionTwo takes so many of the steps back, which is how an upgrade can be cut short on MariaDB.
func (d database) toVersionTwo(steps int) {
	d.execute("UPDATE caravan_entries SET trouble = NULL")
	if steps > 1 && d.name == "MariaDB" { // PostgreSQL drops it with the column
		d.execute("DROP INDEX caravan_entries_by_trouble ON caravan_entries")
	}
	d.execute(upgradetest.ToVersionTwo[:steps]...)
}

func TestInstancesThatStartAtOnceOnVersionOneUpgradeItAndKeepItsKeys(t *testing.T) {
	onEachServer(t, func(d database) {
		check(d, confirm(d.Context(), d.instance(), "old"))
		d.execute("UPDATE caravan_version SET version = 1", `DROP TABLE caravan_entries, caravan_contents, caravan_chunks,
			caravan_loose_blobs, caravan_queues, caravan_batches, caravan_acks, caravan_sequence`)
		d.upgradeAtOnce("q")
		d.want(confirm(d.Context(), d.instance(), "old"), idempotent.ErrDuplicate)
	})
}

func TestInstancesThatStartAtOnceOnVersionTwoUpgradeItAndKeepItsEntries(t *testing.T) {
	onEachServer(t, func(d database) {
		const others = 30
		old := d.instance()
		check(d, confirm(d.Context(), old, "old"))
		upgradetest.Fill(d, old.Retries(), others)
		for steps := 1; steps <= len(upgradetest.ToVersionTwo); steps++ {
			d.toVersionTwo(steps)
			d.upgradeAtOnce("q" + strconv.Itoa(steps))
			if marked := d.count("caravan_entries WHERE trouble IS NOT NULL"); marked != others+3 {
				d.Errorf("from %d steps back, %d entries were marked", steps, marked)
			}
		}
		upgraded := d.instance()
		d.want(confirm(d.Context(), upgraded, "old"), idempotent.ErrDuplicate)
		upgradetest.Check(d, upgraded.Retries())
		_, err := d.pool().ExecContext(d.Context(), upgradetest.OldLock)
		d.wantMention(err, "latest")
	})
}
