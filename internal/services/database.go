package services

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A databaseServer is run through its own client program, so that this package links no driver.
type databaseServer struct {
	Host           string
	Port           int
	User, Password string
	Client         string
}

// PostgreSQL returns the URL, for pgx, of a new database that is dropped after
// the test. It has a query already: add settings as "&name=value".
func PostgreSQL(t testing.TB) string {
	t.Helper()
	var s databaseServer
	need(t, "postgresql", &s)
	url := func(database string) string {
		return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", s.User, s.Password, s.addr(), database)
	}
	name := newDatabaseName()
	s.run(t, "--no-psqlrc", "--command", "CREATE DATABASE "+name, url("postgres"))
	t.Cleanup(func() { s.run(t, "--no-psqlrc", "--command", "DROP DATABASE "+name+" WITH (FORCE)", url("postgres")) })
	return url(name)
}

// MariaDB returns the DSN, for go-sql-driver/mysql, of a new database that is
// dropped after the test. It has no settings: add them as "?name=value".
func MariaDB(t testing.TB) string {
	t.Helper()
	var s databaseServer
	need(t, "mariadb", &s)
	execute := func(statement string) {
		s.run(t, "--no-defaults", "--host", s.Host, "--port", strconv.Itoa(s.Port), "--user", s.User, "--password="+s.Password, "--execute", statement)
	}
	name := newDatabaseName()
	execute("CREATE DATABASE " + name)
	t.Cleanup(func() { execute("DROP DATABASE " + name) })
	return fmt.Sprintf("%s:%s@tcp(%s)/%s", s.User, s.Password, s.addr(), name)
}

func newDatabaseName() string { return "test_" + strings.ToLower(rand.Text()) }

func (s databaseServer) addr() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

func (s databaseServer) run(t testing.TB, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 30*time.Second)
	defer cancel()
	if output, err := exec.CommandContext(ctx, s.Client, args...).CombinedOutput(); err != nil { //nolint:gosec // scripts/services names the client
		t.Fatalf("%s: %v: %s", s.Client, err, output)
	}
}
