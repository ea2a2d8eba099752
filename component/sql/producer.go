package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/internal/transaction"
)

// Headers that a producer sets, each to an int64.
const (
	HeaderUpdateCount = "CamelSqlUpdateCount" // the rows that a statement or a batch changed
	HeaderRowCount    = "CamelSqlRowCount"    // the rows that a query returned
)

// What SelectList may load.
const (
	mostLoadedRows  = 1_000_000
	mostLoadedBytes = 64 << 20
)

type outputType string

const (
	selectList outputType = "SelectList"
	selectOne  outputType = "SelectOne"
	streamList outputType = "StreamList"
)

type runFunc = func(context.Context, sqldb.Runner) (transaction.Result, error)

type producer struct {
	source       source
	outputType   outputType
	outputHeader string
	batch        bool

	db        *sqldb.Database
	statement *statement
	step      string
	form      *sqldb.Form // nil unless it can run among others

	isQuery, readOnly, commits bool
	sessionCall                string
}

func (p *producer) declare() []component.Option {
	return append(p.source.declare(),
		component.Choice(&p.outputType, "outputType", selectList,
			"What a query gives: a slice of rows; the one row, or its one value, or nil; or records that are not loaded.",
			selectList, selectOne, streamList),
		component.Text(&p.outputHeader, "outputHeader", "", "Put what a query gives in this header, and leave the body."),
		component.Bool(&p.batch, "batch", "false", "Run the statement for each item of the body, all or none."),
	)
}

// NewProducer implements [component.Destination].
func (c *Component) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	p := &producer{step: endpoint.Step}
	optionsErr := endpoint.Decode(p.declare()...)
	var err error
	if p.db, err = c.database(endpoint, p.source); err == nil {
		p.statement, err = parseStatement(endpoint.Path, p.db.Kind, endpoint.Scope.Simple)
	}
	if err != nil {
		return nil, errors.Join(optionsErr, err)
	}

	_, wantsRows := endpoint.Parameter("outputType")
	s := p.statement
	p.isQuery, p.readOnly, p.commits = s.returnsRows() || wantsRows && s.verb() == "call", s.readOnly(), s.commitsByItself()
	p.sessionCall = s.sessionCall()
	switch {
	case p.batch && (p.isQuery || s.text == "" || p.commits):
		err = errors.New("batch=true is for a statement that changes rows, returns none and has no :#in: list")
	case !p.isQuery && (wantsRows || p.outputHeader != ""):
		err = errors.New("outputType and outputHeader are for a statement that returns rows")
	}
	p.form = s.form(endpoint.Path, p.source)
	if planner, ok := endpoint.Scope.(transaction.Planner); ok && p.form != nil && !p.batch && p.sessionCall == "" && !s.readsSharedVariable() {
		planner.Offer(endpoint.String(), transaction.Binder{Database: p.db, Step: p.step, Bind: p.bindAhead, MayReadCount: s.mayReadCount()})
	}
	return p.process, errors.Join(optionsErr, err)
}

// bindAhead runs outside the step's guard. If it fails, the step binds again and reports that.
func (p *producer) bindAhead(ex *caravan.Exchange) (update sqldb.Update, err error) {
	update.Form = p.form
	err = errorhandler.Call(context.Background(), ex, func(context.Context, *caravan.Exchange) (err error) {
		_, update.Values, err = p.statement.bind(ex)
		return err
	})
	return update, err
}

func (p *producer) process(ctx context.Context, ex *caravan.Exchange) error {
	tx := transaction.Of(ctx, ex)
	bound, err := p.bind(ctx, tx, ex)
	if err != nil {
		return err
	}
	result, err := p.run(ctx, tx, ex, bound)
	if err != nil {
		return err
	}
	if !p.readOnly {
		ex.SetHeader(HeaderUpdateCount, result.Count)
	}
	if !p.isQuery {
		return nil
	}

	output, err := p.output(ctx, result)
	if err != nil {
		return err
	}
	ex.SetHeader(HeaderRowCount, result.Count)
	if p.outputHeader != "" {
		ex.SetHeader(p.outputHeader, output)
	} else {
		ex.SetBody(output)
	}
	return nil
}

func (p *producer) bind(ctx context.Context, tx *transaction.Transaction, ex *caravan.Exchange) (bound transaction.Statement, err error) {
	bound = transaction.Statement{Database: p.db, ReadOnly: p.readOnly, Costly: p.batch}
	if p.batch {
		bound.Run, err = p.bindBatch(ctx, ex)
		return bound, err
	}
	text := p.statement.text
	values, held := tx.Bound(p.form)
	if !held {
		text, values, err = p.statement.bind(ex)
	}
	bound.Update = sqldb.Update{Form: p.form, Values: values}
	bound.Run = func(ctx context.Context, on sqldb.Runner) (transaction.Result, error) {
		if !p.isQuery {
			return p.change(ctx, on, text, values)
		}
		result, err := p.source.query(ctx, on, p.db.Kind, text, values)
		if err != nil {
			return result, redact(err, values)
		}
		return result, errorhandler.Permanent(p.checkSize(result))
	}
	return bound, err
}

func (p *producer) change(ctx context.Context, on sqldb.Runner, text string, values []any) (transaction.Result, error) {
	result, err := p.source.update(ctx, on, text, values)
	if p.statement.hasStaleCount() {
		result.Count = 0
	}
	return result, err
}

func (s *source) update(ctx context.Context, on sqldb.Runner, text string, values []any) (result transaction.Result, err error) {
	ctx, cancel := s.inTime(ctx)
	defer cancel()
	done, err := on.ExecContext(ctx, text, values...)
	if err == nil {
		result.Count, err = done.RowsAffected()
	}
	return result, redact(err, values)
}

func (p *producer) run(ctx context.Context, tx *transaction.Transaction, ex *caravan.Exchange, bound transaction.Statement) (result transaction.Result, err error) {
	switch {
	case tx != nil && p.commits:
		err = fmt.Errorf("%w: MySQL could commit the transaction at a %q statement", transaction.ErrRefused, p.statement.verb())
	case tx != nil && p.sessionCall != "":
		err = fmt.Errorf("%w: %s() can give another row's key, as statements may be run again and groups commit; use returning",
			transaction.ErrRefused, p.sessionCall)
	case tx != nil:
		bound.Visit = ex.Visit(p.step)
		result, err = tx.Run(ctx, ex, bound)
	case p.batch:
		err = p.db.Atomically(ctx, func(conn *sqldb.Conn) (err error) {
			result, err = bound.Run(ctx, conn)
			return err
		})
	default:
		err = p.db.Alone(ctx, p.readOnly, func() (err error) {
			result, err = bound.Run(ctx, p.db.Pool)
			return err
		})
	}
	if errors.Is(err, transaction.ErrRefused) {
		err = errorhandler.Permanent(err)
	}
	return result, err
}

func (p *producer) checkSize(result transaction.Result) error {
	sized, _ := result.Rows.(interface{ Size() int64 })
	switch {
	case p.outputType == selectOne && result.Count > 1:
		return fmt.Errorf("outputType=SelectOne, but the query returned %d rows", result.Count)
	case p.outputType == selectList && (result.Count > mostLoadedRows || sized != nil && sized.Size() > mostLoadedBytes):
		return fmt.Errorf("the result has more than %d rows or %d MiB; use outputType=StreamList", mostLoadedRows, mostLoadedBytes>>20)
	}
	return nil
}

func (p *producer) output(ctx context.Context, result transaction.Result) (any, error) {
	if p.outputType == streamList {
		return rows{result.Rows}, nil
	}
	list := make([]caravan.Fields, 0, result.Count)
	err := rows{result.Rows}.each(ctx, func(row caravan.Fields) bool {
		list = append(list, row)
		return true
	})
	switch {
	case err != nil || p.outputType == selectList:
		return list, err
	case len(list) == 0:
		return nil, nil
	case list[0].Len() == 1:
		return list[0].ValueAt(0), nil
	}
	return list[0], nil
}
