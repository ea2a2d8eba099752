package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// longestSilence is how long a server has to answer one statement.
const longestSilence = 10 * time.Second

var errSilent = fmt.Errorf("the database did not answer within %v", longestSilence)

// A querier is a pool, a connection or a transaction.
type querier interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A runner runs the store's statements.
type runner struct {
	on      querier
	dialect Dialect
	texts   *[statementCount]string
	forms   *forms // nil on a connection that is only borrowed
}

func (r *runner) close() error { return r.forms.close() }

// inTime gives up on a server that does not answer, with an error that cannot be taken for the end of ctx.
func (r *runner) inTime(ctx context.Context, call func(context.Context) error) error {
	if r.dialect.Server == nil {
		return call(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	err := call(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return errSilent
	}
	return err
}

// send runs SQL that is none of the store's statements.
func (r *runner) send(ctx context.Context, text string) error {
	return r.inTime(ctx, func(ctx context.Context) error {
		_, err := r.on.ExecContext(ctx, text)
		return err
	})
}

func (r *runner) write(ctx context.Context, which statement, args ...any) (sql.Result, error) {
	ready, err := r.ready(ctx, form{text: r.texts[which]})
	if err != nil {
		return nil, err
	}
	return r.writeReadied(ctx, ready, args)
}

func (r *runner) writeReadied(ctx context.Context, ready readied, args []any) (result sql.Result, err error) {
	err = r.inTime(ctx, func(ctx context.Context) (err error) {
		if ready.prepared != nil {
			result, err = ready.prepared.ExecContext(ctx, args...)
		} else {
			result, err = r.on.ExecContext(ctx, ready.text, args...)
		}
		return err
	})
	return result, err
}

// read calls scan for each row.
func (r *runner) read(ctx context.Context, which statement, scan func(*sql.Rows) error, args ...any) error {
	return batcher{r, ctx}.run(form{text: r.texts[which]}, scan, args)
}

func (r *runner) readReadied(ctx context.Context, ready readied, scan func(*sql.Rows) error, args []any) error {
	return r.inTime(ctx, func(ctx context.Context) error {
		rows, err := r.rowsOf(ctx, ready, args)
		if err != nil {
			return err
		}
		defer rows.Close() //nolint:errcheck // rows.Err reports what matters
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func (r *runner) rowsOf(ctx context.Context, ready readied, args []any) (*sql.Rows, error) {
	if ready.prepared != nil {
		return ready.prepared.QueryContext(ctx, args...)
	}
	return r.on.QueryContext(ctx, ready.text, args...)
}

// into scans one row. If there is none, the targets stay as they are.
func into(targets ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(targets...) }
}
