package servertest

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/state/mysql"
	"github.com/caravan/caravan/state/postgres"
)

func TestInstancesThatStartAtOnceOnAnEmptyDatabaseAllShareIt(t *testing.T) {
	onEachServer(t, func(d database) {
		const instances = 12
		var starts sync.WaitGroup
		for i := range instances {
			starts.Go(func() {
				s, err := d.open(d.dsn + d.oddSettings[i%len(d.oddSettings)])
				if err == nil {
					defer s.Close()
					err = confirm(d.Context(), s, strconv.Itoa(i))
				}
				if err != nil {
					d.Error(err)
				}
			})
		}
		starts.Wait()
		if records, versions := d.count("caravan_records"), d.count("caravan_version"); records != instances || versions != 1 {
			d.Errorf("there are %d records and %d versions", records, versions)
		}
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	onEachServer(t, func(d database) {
		d.instance()
		d.execute("UPDATE caravan_version SET version = 4")
		_, err := d.open(d.dsn)
		d.wantMention(err, "use a newer Caravan")
	})
}

func TestATableThatHasGoneIsNotMadeAgainEmpty(t *testing.T) {
	onEachServer(t, func(d database) {
		check(d, d.instance().Close())
		d.execute("DROP TABLE caravan_records")
		s, err := d.open(d.dsn)
		if err == nil {
			defer s.Close()
			err = confirm(d.Context(), s, "a")
		}
		d.wantMention(err, "caravan_records")
	})
}

func TestAFirstStartOnMariaDBThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	d := database{t, servers[1], services.MariaDB(t)}
	for _, undo := range []string{"DELETE FROM caravan_version", "DROP TABLE caravan_leases, caravan_version"} {
		check(t, d.instance().Close())
		d.execute(undo)
		check(t, confirm(t.Context(), d.instance(), undo))
	}
}

func TestTheCallersPoolStaysOpenAndGetsAllItsRoomBack(t *testing.T) {
	onEachServer(t, func(d database) {
		db := d.pool()
		db.SetMaxOpenConns(2)
		_, err := d.onPool(db)
		d.wantMention(err, "SetMaxOpenConns")

		db.SetMaxOpenConns(3)
		s := d.closedAfter(d.onPool(db))
		check(d, confirm(d.Context(), s, "a"))
		check(d, s.Close())
		check(d, db.PingContext(d.Context()))
		if inUse := db.Stats().InUse; inUse > 0 {
			d.Errorf("%d connections are still in use", inUse)
		}
		d.want(confirm(d.Context(), d.closedAfter(d.onPool(db)), "a"), idempotent.ErrDuplicate)
	})
}

func TestPostgreSQLSyncsCommitsWhateverTheDSNSays(t *testing.T) {
	for asked, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		d := database{t, servers[0], services.PostgreSQL(t) + "&synchronous_commit=" + asked}
		s := d.instance()
		d.execute("ALTER TABLE caravan_records ADD setting text DEFAULT current_setting('synchronous_commit')")
		check(t, confirm(t.Context(), s, "a"))
		if d.count("caravan_records WHERE setting = '"+want+"'") != 1 {
			t.Errorf("with %s in the DSN, the commit was not made with %s", asked, want)
		}
	}
}

func TestMariaDBRefusesADSNThatCannotWork(t *testing.T) {
	d := database{t, servers[1], services.MariaDB(t)}
	_, err := d.open(d.dsn + "?autocommit=0")
	d.wantMention(err, "autocommit")
	_, err = d.open(d.dsn[:strings.LastIndexByte(d.dsn, '/')+1])
	d.wantMention(err, "names no database")
}

func TestARejectedPasswordIsNotInTheError(t *testing.T) {
	onEachServer(t, func(d database) {
		_, err := d.open(strings.Replace(d.dsn, "caravan:", "caravan:hush", 1))
		d.wantMention(err, "caravan")
		if strings.Contains(err.Error(), "hush") {
			d.Error(err)
		}
	})
}

func TestAMalformedDSNIsRefusedWithNoneOfItsText(t *testing.T) {
	refused := func(dsn string, err error) {
		if err == nil || !strings.Contains(err.Error(), "the DSN") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", dsn, err)
		}
	}
	for _, dsn := range []string{
		"postgres://u:hush@hush@127.0.0.1/db", "postgres://u:1/hush@127.0.0.1/db", "postgres://u:1?hush@127.0.0.1/db",
		"postgres://u:hush%zz@127.0.0.1/db", "postgres://u:hush/db", "password=hush hush", "password='hush", "u:hush@tcp(127.0.0.1)/db",
	} {
		_, err := postgres.Open(dsn)
		refused(dsn, err)
	}
	for _, dsn := range []string{"u:hush/db", "u:hush(x)/db", "u:hush/hush@tcp(127.0.0.1)", "u:hush@tcp(127.0.0.1", "mysql://u:hush@127.0.0.1/db"} {
		_, err := mysql.Open(dsn)
		refused(dsn, err)
	}
}
