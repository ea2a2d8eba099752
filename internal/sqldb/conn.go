package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// longestLockWait is how long a write waits for another process to finish its own.
	longestLockWait = 30 * time.Second

	// longestSilence is how long a database has to answer a statement that controls a transaction.
	longestSilence = time.Minute
)

// A Runner runs statements: a pool, or a [Conn].
type Runner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Conn is one connection with an open transaction. Unlike a sql.Tx, it is not
// rolled back behind its user's back when a context ends.
type Conn struct {
	*sql.Conn
	db       *Database
	prepared map[string]*sql.Stmt // nil for a statement that has run once
	merges   map[*Insert]bool
}

// Begin starts a transaction that may write. See [Gate.Enter] for wanted.
func (d *Database) Begin(ctx context.Context, wanted chan<- struct{}) (*Conn, error) {
	if err := d.enter(ctx, wanted); err != nil {
		return nil, err
	}
	// After a restart of the server, each idle connection fails once.
	for stale := d.Pool.Stats().Idle; ; stale-- {
		conn, err := d.Pool.Conn(ctx)
		if err == nil {
			if err = d.begin(ctx, conn); err == nil {
				return &Conn{conn, d, map[string]*sql.Stmt{}, map[*Insert]bool{}}, nil
			}
			discard(conn)
		}
		if conn == nil || stale <= 0 || d.Kind == SQLite || ctx.Err() != nil {
			d.leave()
			return nil, fmt.Errorf("begin a transaction: %w", err)
		}
	}
}

func (d *Database) begin(ctx context.Context, conn *sql.Conn) error {
	return d.whileBusy(func() error {
		for _, statement := range d.Start {
			if err := control(ctx, conn, statement); err != nil {
				return err
			}
		}
		return nil
	})
}

// Alone runs a statement that commits by itself.
func (d *Database) Alone(ctx context.Context, readOnly bool, run func() error) error {
	if !readOnly || d.Gate == nil {
		if err := d.enter(ctx, nil); err != nil {
			return err
		}
		defer d.leave()
	}
	return d.whileBusy(run)
}

// Atomically runs statements in a transaction of their own.
func (d *Database) Atomically(ctx context.Context, run func(*Conn) error) error {
	conn, err := d.Begin(ctx, nil)
	if err != nil {
		return err
	}
	if err := run(conn); err != nil {
		conn.RollBack(ctx)
		return err
	}
	return conn.Commit(ctx)
}

func (d *Database) enter(ctx context.Context, wanted chan<- struct{}) error {
	if d.Room == nil {
		return d.Gate.Enter(ctx, wanted)
	}
	select {
	case d.Room <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *Database) leave() {
	if d.Room == nil {
		d.Gate.Leave()
	} else {
		<-d.Room
	}
}

func (d *Database) whileBusy(try func() error) error {
	for began := time.Now(); ; {
		if err := try(); err == nil || d.IsBusy == nil || !d.IsBusy(err) || time.Since(began) > longestLockWait {
			return err
		}
	}
}

// ExecContext prepares a statement that is run a second time. The driver of
// PostgreSQL does so by itself, and for longer.
func (c *Conn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	ready, seen := c.prepared[query]
	if !seen || c.db.Kind == PostgreSQL {
		c.prepared[query] = nil
		return c.Conn.ExecContext(ctx, query, args...)
	}
	if ready == nil {
		var err error
		if ready, err = c.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
		c.prepared[query] = ready
	}
	return ready.ExecContext(ctx, args...)
}

// Do runs statements that control the transaction.
func (c *Conn) Do(ctx context.Context, statements ...string) error {
	if c.db.Pipeline != nil { // whose driver sends a text without values as it is
		return control(ctx, c.Conn, strings.Join(statements, "; "))
	}
	for _, statement := range statements {
		if err := control(ctx, c.Conn, statement); err != nil {
			return err
		}
	}
	return nil
}

func control(ctx context.Context, conn *sql.Conn, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	_, err := conn.ExecContext(ctx, statement)
	return err
}

// Commit ends the use of the connection. After an error the outcome may be either.
func (c *Conn) Commit(ctx context.Context) error {
	if err := c.end(ctx, "COMMIT"); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// RollBack ends the use of the connection. It cannot fail, as closing one rolls back too.
func (c *Conn) RollBack(ctx context.Context) { _ = c.end(ctx, "ROLLBACK") }

func (c *Conn) end(ctx context.Context, statement string) error {
	defer c.db.leave()
	for _, ready := range c.prepared {
		if ready != nil {
			_ = ready.Close() // trouble with the connection shows just below
		}
	}
	if err := c.Do(ctx, statement); err != nil {
		discard(c.Conn)
		return err
	}
	_ = c.Close() // it only goes back to the pool
	return nil
}

// discard keeps a connection whose state is unknown out of the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// IsConflict reports whether PostgreSQL wants the whole transaction run again, as after
// a deadlock. MySQL rolls such a transaction back by itself.
func IsConflict(err error) bool {
	var coded interface{ SQLState() string }
	return errors.As(err, &coded) && (coded.SQLState() == "40001" || coded.SQLState() == "40P01")
}
