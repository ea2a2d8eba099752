package stage

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"

	_ "github.com/jackc/pgx/v5/stdlib" // the judge reads the table without Caravan
	_ "modernc.org/sqlite"             // likewise

	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/state/sqlite"
)

// A Database holds the state, and the table of the Transacted route.
type Database struct {
	Path  string            // of SQLite
	Links []*sftptest.Proxy // to PostgreSQL, one for each instance

	cluster *cluster
}

// SQLite makes a state in a file.
func SQLite(scratch string, _ int) (*Database, error) {
	d := &Database{Path: filepath.Join(scratch, "caravan.db")}
	state, err := sqlite.Open(d.Path) // it would refuse a file that began with our table
	if err != nil {
		return nil, err
	}
	return d, state.Close()
}

// Postgres starts a cluster of its own. The workers create the state in it.
func Postgres(_ string, instances int) (*Database, error) {
	cluster, err := startCluster()
	if err != nil {
		return nil, err
	}
	d := &Database{cluster: cluster}
	for range instances {
		link, err := sftptest.StartProxy(loopback(cluster.port), 0)
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		d.Links = append(d.Links, link)
	}
	return d, nil
}

// ConnectionString leads to PostgreSQL over an instance's link. It is empty for SQLite.
func (d *Database) ConnectionString(instance int) string {
	if d.cluster == nil {
		return ""
	}
	return d.cluster.connectionString(d.Links[instance].Addr())
}

// Restart stops PostgreSQL in one of pg_ctl's modes, and returns once it is back.
func (d *Database) Restart(mode string) error {
	if err := d.cluster.stop(mode); err != nil {
		return err
	}
	return d.cluster.start()
}

func (d *Database) use(work func(*sql.DB) error) error {
	driver, source := "sqlite", d.Path
	if d.cluster != nil {
		driver, source = "pgx", d.cluster.connectionString(loopback(d.cluster.port))
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

// Exec runs a statement.
func (d *Database) Exec(ctx context.Context, statement string) error {
	return d.use(func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, statement)
		return err
	})
}

// Tally counts how often a query gives each text.
func (d *Database) Tally(ctx context.Context, query string) (map[string]int, error) {
	counts := map[string]int{}
	return counts, d.use(func(db *sql.DB) error {
		rows, err := db.QueryContext(ctx, query)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			var text string
			if err := rows.Scan(&text); err != nil {
				return err
			}
			counts[text]++
		}
		return rows.Err()
	})
}

// Close stops the links, and removes the cluster.
func (d *Database) Close() (err error) {
	for _, link := range d.Links {
		err = errors.Join(err, link.Close())
	}
	if d.cluster != nil {
		err = errors.Join(err, d.cluster.Close())
	}
	return err
}
