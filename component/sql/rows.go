package sql

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/internal/transaction"
)

// query spools its result, with the names of the columns first. So no cursor stays
// open while steps run, and a redelivery reads the same rows.
func (s *source) query(ctx context.Context, on sqldb.Runner, kind sqldb.Kind, text string, values []any) (result transaction.Result, err error) {
	ctx, cancel := s.inTime(ctx)
	defer cancel()
	found, err := on.QueryContext(ctx, text, values...)
	if err != nil {
		return result, err
	}
	defer found.Close() //nolint:errcheck // Err reports what matters
	columns, err := found.ColumnTypes()
	if err != nil {
		return result, err
	}
	names := make([]string, len(columns))
	row, targets := make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i], row[i], targets[i] = column.Name(), column.Name(), &row[i]
	}
	if _, err := caravan.NewKeys(names...); err != nil {
		return result, errorhandler.Permanent(fmt.Errorf("the columns need names of their own, with AS: %w", err))
	}

	result.Rows, err = spoolTuples(func(put func([]any) error) error {
		err := put(row)
		for ; err == nil && found.Next(); result.Count++ {
			if err = found.Scan(targets...); err == nil {
				tidy(row, columns, kind)
				err = put(row)
			}
		}
		return cmp.Or(err, found.Err())
	})
	return result, err
}

// tidy makes text of the bytes that a server's driver returns for it, and numbers of decimals.
func tidy(row []any, columns []*sql.ColumnType, kind sqldb.Kind) {
	if kind == sqldb.SQLite {
		return
	}
	for i, column := range columns {
		declared := column.DatabaseTypeName()
		if data, ok := row[i].([]byte); ok && !isBinary(declared) {
			row[i] = string(data)
		}
		if text, ok := row[i].(string); ok && (declared == "NUMERIC" || declared == "DECIMAL") && json.Valid([]byte(text)) {
			row[i] = json.Number(text)
		}
	}
}

func isBinary(declared string) bool {
	return declared == "BYTEA" || declared == "BIT" || declared == "GEOMETRY" ||
		strings.HasSuffix(declared, "BLOB") || strings.HasSuffix(declared, "BINARY")
}

// rows is a result as [caravan.Records], each a [caravan.Fields].
type rows struct{ spool caravan.Stream }

func (r rows) Source() any { return r.spool }

func (r rows) Each(ctx context.Context, yield func(caravan.Part) bool) error {
	return r.each(ctx, func(row caravan.Fields) bool { return yield(caravan.Part{Body: row}) })
}

func (r rows) each(ctx context.Context, yield func(caravan.Fields) bool) error {
	var columns *caravan.Keys
	var fault error
	err := eachTuple(r.spool, func(values []any) bool {
		if fault = ctx.Err(); fault != nil {
			return false
		}
		if columns != nil {
			return yield(columns.Row(values))
		}
		names := make([]string, len(values))
		for i, name := range values {
			names[i], _ = name.(string)
		}
		columns, fault = caravan.NewKeys(names...)
		return fault == nil
	})
	return cmp.Or(err, fault)
}
