package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

var errLocked = errors.New("another process keeps the database locked")

// A session is the writer's connection, with its statements. They run without
// any caller's context, as they serve a whole group.
type session struct {
	conn       *sql.Conn
	statements *prepared
	dialect    Dialect
	syncing    bool
}

func newSession(db *sql.DB, d Dialect) (*session, error) {
	ctx := context.Background()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	statements, err := prepare(ctx, conn, d, firstWrite, statementCount)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &session{conn: conn, statements: statements, dialect: d, syncing: true}, nil
}

// close discards the connection, so that neither its settings nor an open transaction reach the pool.
func (s *session) close() error {
	err := s.statements.close()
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
		if _, err := s.conn.ExecContext(context.Background(), setting); err != nil {
			return err
		}
		s.syncing = synced
	}
	err := s.exec(begin)
	if err != nil && s.dialect.IsBusy(err) {
		return errLocked
	}
	return err
}

func (s *session) rollBack() error {
	_, err := s.conn.ExecContext(context.Background(), "ROLLBACK")
	return err
}

func (s *session) exec(which statement, args ...any) error {
	_, err := s.statements[which].Exec(args...)
	return err
}

// changed runs a statement, and reports whether it changed a row.
func (s *session) changed(which statement, args ...any) (bool, error) {
	result, err := s.statements[which].Exec(args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// find reads one row, and leaves the targets as they are if there is none.
func (s *session) find(which statement, key storedKey, targets ...any) error {
	return noRowIsFine(s.statements[which].QueryRow(key.space, key.name).Scan(targets...))
}

func noRowIsFine(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
