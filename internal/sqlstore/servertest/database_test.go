package servertest

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/goleak"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/mysql"
	"github.com/caravan/caravan/state/postgres"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

type server struct {
	name    string
	newDSN  func(testing.TB) string
	open    func(string, ...state.Option) (*state.State, error)
	onPool  func(*sql.DB, ...state.Option) (*state.State, error)
	newPool func(testing.TB, string, dialer) *sql.DB

	// oddSettings are endings for a DSN, each of which would break careless SQL.
	oddSettings []string
}

var servers = []server{{
	name: "PostgreSQL", newDSN: services.PostgreSQL, open: postgres.Open, onPool: postgres.New,
	newPool: func(t testing.TB, dsn string, dial dialer) *sql.DB {
		config, err := pgx.ParseConfig(dsn)
		check(t, err)
		config.DialFunc = dial
		return stdlib.OpenDB(*config)
	},
	oddSettings: []string{
		"&timezone=Pacific/Kiritimati&default_transaction_isolation=serializable",
		"&timezone=Pacific/Pago_Pago&default_query_exec_mode=simple_protocol",
		"&default_query_exec_mode=exec",
	},
}, {
	name: "MariaDB", newDSN: services.MariaDB, open: mysql.Open, onPool: mysql.New,
	newPool: func(t testing.TB, dsn string, dial dialer) *sql.DB {
		config, err := mysqldriver.ParseDSN(dsn)
		check(t, err)
		config.DialFunc, config.Logger = dial, &mysqldriver.NopLogger{}
		connector, err := mysqldriver.NewConnector(config)
		check(t, err)
		return sql.OpenDB(connector)
	},
	oddSettings: []string{
		"?time_zone=%27%2B13:00%27&tx_isolation=%27SERIALIZABLE%27",
		"?time_zone=%27-11:00%27&clientFoundRows=true",
		"?interpolateParams=true&charset=latin1&sql_mode=ANSI",
	},
}}

// A database is one test's own.
type database struct {
	testing.TB
	server
	dsn string
}

func onEachServer(t *testing.T, test func(database)) {
	t.Parallel()
	var tests sync.WaitGroup
	for _, s := range servers {
		tests.Go(func() { t.Run(s.name, func(t *testing.T) { test(database{t, s, s.newDSN(t)}) }) })
	}
	tests.Wait()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d database) closedAfter(s *state.State, err error) *state.State {
	d.Helper()
	check(d, err)
	d.Cleanup(func() { check(d, s.Close()) })
	return s
}

// instance opens the state with a pool of its own.
func (d database) instance() *state.State {
	d.Helper()
	return d.closedAfter(d.open(d.dsn))
}

func (d database) poolThrough(dial dialer) *sql.DB {
	db := d.newPool(d, d.dsn, dial)
	d.Cleanup(func() { check(d, db.Close()) })
	return db
}

func (d database) pool() *sql.DB { return d.poolThrough(new(net.Dialer).DialContext) }

func (d database) execute(statements ...string) {
	d.Helper()
	db := d.pool()
	for _, statement := range statements {
		_, err := db.ExecContext(d.Context(), statement)
		check(d, err)
	}
}

func (d database) count(table string) (rows int) {
	d.Helper()
	check(d, d.pool().QueryRowContext(d.Context(), "SELECT count(*) FROM "+table).Scan(&rows))
	return rows
}

// behindProxy returns the same database, as reached through a link that can be broken.
func (d database) behindProxy() (database, *sftptest.Proxy) {
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(d.dsn)
	proxy, err := sftptest.StartProxy(address, 0)
	check(d, err)
	d.Cleanup(func() { check(d, proxy.Close()) })
	d.dsn = strings.Replace(d.dsn, address, proxy.Addr(), 1)
	return d, proxy
}

func confirm(ctx context.Context, s *state.State, value string) error {
	return confirmIn(ctx, s.Repository("keys"), value)
}

func confirmIn(ctx context.Context, keys idempotent.Repository, value string) error {
	claim, err := keys.Claim(ctx, idempotent.Key{Kind: idempotent.Message, Value: value})
	if err != nil {
		return err
	}
	return claim.Confirm(ctx)
}

func (d database) claim(s *state.State, value string) idempotent.Claim {
	d.Helper()
	claim, err := s.Repository("keys").Claim(d.Context(), idempotent.Key{Kind: idempotent.Message, Value: value})
	check(d, err)
	return claim
}

func (d database) want(err, want error) {
	d.Helper()
	if !errors.Is(err, want) {
		d.Fatalf("got error %v, want %v", err, want)
	}
}

func (d database) wantMention(err error, text string) {
	d.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		d.Fatalf("got error %v, want one with %q", err, text)
	}
}
