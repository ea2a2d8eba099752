// Package sql runs SQL statements, and polls a table for rows.
//
//	To("sql:insert into payments (id, cents) values (:#${exchangeId}, :#amount)")
//	From("sql:select * from outbox where not sent?onConsume=update outbox set sent = true where id = :#id")
//
// Values are always bound, never pasted into the statement. Statements run on
// the state's database unless another is named. The package links no driver.
// docs/sql.md has the details, and what route.Transacted guarantees.
package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/sqldb"
)

const syntax = "sql:STATEMENT"

// A Component serves sql:STATEMENT, in From and in To.
type Component struct {
	fallback source

	mu     sync.Mutex
	others map[*sql.DB]*sqldb.Database
}

var (
	_ component.Source      = (*Component)(nil)
	_ component.Destination = (*Component)(nil)
)

// An Option adjusts the component.
type Option func(*Component)

// WithDB makes db, and not the state's database, that of the endpoints which name none.
func WithDB(db *sql.DB) Option { return func(c *Component) { c.fallback.pool = db } }

// New returns the component.
func New(options ...Option) *Component {
	c := &Component{others: map[*sql.DB]*sqldb.Database{}}
	for _, option := range options {
		option(c)
	}
	return c
}

// Reference implements [component.Component].
func (*Component) Reference() component.Reference {
	return component.Reference{Scheme: "sql", Syntax: syntax, Consumer: new(consumer).declare(), Producer: new(producer).declare()}
}

// A source is what an endpoint says about its database.
type source struct {
	pool    *sql.DB
	kind    sqldb.Kind
	timeout time.Duration
}

// inTime keeps a lock that is never freed, or a link that has gone silent, from stalling a route unnoticed.
func (s *source) inTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.timeout)
}

func (s *source) declare() []component.Option {
	return []component.Option{
		component.Ref(&s.pool, "dataSource", "A bound *sql.DB. By default it is the one given to sql.WithDB, or else the state's database."),
		component.Choice(&s.kind, "dialect", "", "What the database is, if its driver is not a well-known one.",
			sqldb.SQLite, sqldb.PostgreSQL, sqldb.MySQL),
		component.Duration(&s.timeout, "queryTimeout", "5m", "How long one statement may take. 0 is no limit."),
	}
}

// database returns one value for each pool, by which transactions tell them apart.
func (c *Component) database(endpoint *component.Endpoint, s source) (*sqldb.Database, error) {
	if s.pool == nil {
		s.pool = c.fallback.pool
	}
	if own := endpoint.State.Database(); own != nil && (s.pool == nil || s.pool == own.Pool) {
		return own, nil
	}
	if s.pool == nil {
		return nil, errors.New("the state is not in a database; name one with dataSource=#NAME or sql.WithDB")
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.others[s.pool] == nil {
		if s.kind == "" {
			if s.kind = kindOf(s.pool); s.kind == "" {
				return nil, fmt.Errorf("the driver %T is not known; set dialect to sqlite, postgresql or mysql", s.pool.Driver())
			}
		}
		c.others[s.pool] = sqldb.New(s.pool, s.kind)
	}
	return c.others[s.pool], nil
}

// kindOf goes by the driver's package, which needs no connection.
func kindOf(pool *sql.DB) sqldb.Kind {
	driver := reflect.TypeOf(pool.Driver())
	if driver.Kind() == reflect.Pointer {
		driver = driver.Elem()
	}
	switch path := driver.PkgPath(); {
	case strings.Contains(path, "sqlite"):
		return sqldb.SQLite
	case strings.Contains(path, "/pgx"), strings.HasSuffix(path, "/lib/pq"):
		return sqldb.PostgreSQL
	case strings.HasSuffix(path, "/mysql"):
		return sqldb.MySQL
	}
	return ""
}
