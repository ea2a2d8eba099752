package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

var errLocked = errors.New("another process keeps the database locked")

// A session runs the statements of a transaction.
type session struct {
	runner
	ctx context.Context // on the writer's connections no caller's, as they serve a whole group

	// Set only on the writer's connections.
	conn    *sql.Conn
	syncing bool
}

// newSession takes a connection from the pool for good.
func newSession(db *sql.DB, d Dialect) (*session, error) {
	s := &session{runner: runner{dialect: d, texts: statements(d), forms: &forms{}}, ctx: context.Background(), syncing: true}
	err := s.inTime(s.ctx, func(ctx context.Context) (err error) {
		s.conn, err = db.Conn(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.on = s.conn
	if err := s.setUp(); err != nil {
		_ = s.close() // the failure that led here is the one to report
		return nil, err
	}
	return s, nil
}

func (s *session) setUp() error {
	if server := s.dialect.Server; server != nil {
		for _, setting := range server.Session {
			if err := s.send(s.ctx, setting); err != nil {
				return err
			}
		}
	}
	return nil
}

// close discards the connection, so that neither its settings nor an open transaction reach the pool.
func (s *session) close() (err error) {
	if s.dialect.Server == nil { // a server's statements end with the connection, which may be broken
		err = s.runner.close()
	}
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that same error
	return err
}

func (s *session) begin(synced bool) error {
	if synced != s.syncing && s.dialect.SyncOff != "" {
		setting := s.dialect.SyncOff
		if synced {
			setting = s.dialect.SyncOn
		}
		// Not prepared, because SQLite applies a setting when it is prepared, not when it runs.
		if err := s.send(s.ctx, setting); err != nil {
			return err
		}
		s.syncing = synced
	}
	err := s.control(begin)
	if err != nil && s.dialect.IsBusy(err) {
		return errLocked
	}
	return err
}

// control begins or commits. MySQL cannot prepare a begin.
func (s *session) control(which statement) error {
	if s.dialect.Server != nil {
		return s.send(s.ctx, s.texts[which])
	}
	return s.exec(which)
}

func (s *session) batcher() batcher { return batcher{&s.runner, s.ctx} }

func (s *session) rollBack() error { return s.send(s.ctx, "ROLLBACK") }

func (s *session) exec(which statement, args ...any) error {
	_, err := s.write(s.ctx, which, args...)
	return err
}

// changed runs a statement, and reports whether it changed a row.
func (s *session) changed(which statement, args ...any) (bool, error) {
	result, err := s.write(s.ctx, which, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
