// Package servertest has only tests: those that PostgreSQL and MariaDB must both
// pass, through their drivers' public functions.
package servertest
