package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caravan/caravan/internal/sqldb"
)

// pipeline is a [sqldb.Pipeline]. It prepares statements by name, and so leaves
// alone a connection that is set not to, as for a pooler.
func pipeline(ctx context.Context, conn *sql.Conn, calls []sqldb.Call) (counts []int64, err error) {
	err = conn.Raw(func(raw any) (err error) {
		own, ok := raw.(interface{ Conn() *pgx.Conn })
		if !ok || own.Conn().Config().DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
			return sqldb.ErrNoPipeline
		}
		if counts, err = send(ctx, own.Conn(), calls); len(counts) < len(calls) && !isViolation(err) {
			// Its table may have changed. Trouble with the connection shows at the rollback.
			_ = own.Conn().Deallocate(ctx, statementName(calls[len(counts)].Text))
		}
		return err
	})
	return counts, err
}

// send does not use [pgx.Conn.SendBatch], which closes the connection if a value
// cannot be encoded. Here that only ends the batch early.
func send(ctx context.Context, conn *pgx.Conn, calls []sqldb.Call) ([]int64, error) {
	var (
		batch    pgconn.Batch
		encoded  pgx.ExtendedQueryBuilder
		unsent   error
		prepared = map[string]*pgconn.StatementDescription{}
	)
	for _, call := range calls {
		statement := prepared[call.Text]
		if statement == nil {
			var err error
			if statement, err = conn.Prepare(ctx, statementName(call.Text), call.Text); err != nil {
				return nil, err
			}
			prepared[call.Text] = statement
		}
		if unsent = encoded.Build(conn.TypeMap(), statement, call.Values); unsent != nil {
			break
		}
		batch.ExecPrepared(statement.Name, encoded.ParamValues, encoded.ParamFormats, nil)
	}

	counts := make([]int64, 0, len(calls))
	results := conn.PgConn().ExecBatch(ctx, &batch)
	for results.NextResult() {
		tag, err := results.ResultReader().Close()
		if err != nil {
			break // and Close says so again
		}
		counts = append(counts, tag.RowsAffected())
	}
	return counts, cmp.Or(results.Close(), unsent)
}

func statementName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "caravan_" + hex.EncodeToString(sum[:16])
}

// isViolation reports whether a constraint has refused a row.
func isViolation(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(failure.Code, "23")
}
