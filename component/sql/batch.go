package sql

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/internal/transaction"
)

const (
	fewestTogether   = 5 // fewer do not repay their savepoint
	firstBatchStride = 32
	quickStride      = 250 * time.Millisecond

	batchSavepoint = "SAVEPOINT caravan_batch"
)

// bindBatch spools the values for every item of the body, so that a bad one is
// found, and a slow source read, before the database is touched.
func (p *producer) bindBatch(ctx context.Context, ex *caravan.Exchange) (runFunc, error) {
	item, number := ex.Copy(), 0
	spool, err := spoolTuples(func(put func([]any) error) (fault error) {
		err := eachItem(ctx, ex.Body(), func(part caravan.Part) bool {
			number++
			item.SetBody(part.Body)
			var values []any
			if fault = errorhandler.Permanent(part.Err); fault == nil {
				_, values, fault = p.statement.bind(item)
			}
			if fault != nil {
				fault = fmt.Errorf("item %d of the batch: %w", number, fault)
			} else {
				fault = put(values)
			}
			return fault == nil
		})
		return cmp.Or(fault, err)
	})

	return func(ctx context.Context, on sqldb.Runner) (_ transaction.Result, fault error) {
		b := &batchRun{producer: p, on: on, stride: 1}
		err := eachTuple(spool, func(values []any) bool {
			b.pending, b.size = append(b.pending, sqldb.Update{Form: p.form, Values: values}), b.size+sqldb.Size(values...)
			if len(b.pending) >= b.stride || b.size >= sqldb.MostBytesTogether {
				fault = b.flush(ctx)
			}
			return fault == nil
		})
		if fault = cmp.Or(fault, err); fault == nil {
			fault = b.flush(ctx)
		}
		return transaction.Result{Count: b.count}, fault
	}, err
}

// A batchRun sends the items of a batch in strides, which grow while they are quick.
type batchRun struct {
	*producer
	on sqldb.Runner

	pending            []sqldb.Update
	size, stride, done int
	count              int64
}

func (b *batchRun) flush(ctx context.Context) error {
	began := time.Now()
	together, err := b.runTogether(ctx)
	for i := 0; err == nil && !together && i < len(b.pending); i++ {
		var result transaction.Result
		if result, err = b.change(ctx, b.on, b.statement.text, b.pending[i].Values); err != nil {
			return fmt.Errorf("item %d of the batch: %w", b.done+i+1, err)
		}
		b.count += result.Count
	}
	b.pace(time.Since(began))
	b.pending, b.size, b.done = b.pending[:0], 0, b.done+len(b.pending)
	return err
}

// pace keeps a stride quick, and well within the timeout that its items share.
func (b *batchRun) pace(took time.Duration) {
	fit := sqldb.Fitting(len(b.pending), took, min(quickStride, sqldb.WellWithin(b.source.timeout)))
	b.stride = min(fit, max(2*b.stride, firstBatchStride))
}

// runTogether reports false if the items are to run one by one, as to find the one that is refused.
func (b *batchRun) runTogether(ctx context.Context) (bool, error) {
	conn, ok := b.on.(*sqldb.Conn)
	if !ok || b.form == nil || len(b.pending) < fewestTogether {
		return false, nil
	}
	if err := conn.Do(ctx, batchSavepoint); err != nil {
		return false, redact(err, nil)
	}
	counts, refusal := conn.UpdateAll(ctx, b.pending)
	if refusal != nil && (sqldb.IsConflict(refusal.Err) || conn.Do(ctx, "ROLLBACK TO "+batchSavepoint) != nil) {
		return false, fmt.Errorf("items %d to %d of the batch: %w", b.done+refusal.From+1, b.done+refusal.To, refusal.Redacted(b.pending))
	}
	for _, count := range counts {
		b.count += count
	}
	return refusal == nil, redact(conn.Do(ctx, "RELEASE "+batchSavepoint), nil)
}

func eachItem(ctx context.Context, body any, yield func(caravan.Part) bool) error {
	if records, ok := body.(caravan.Records); ok {
		return records.Each(ctx, yield)
	}
	list := reflect.ValueOf(body)
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Uint8 {
		return errorhandler.Permanent(fmt.Errorf("batch=true takes a slice or records as the body, not %T", body))
	}
	for _, item := range list.Seq2() {
		if !yield(caravan.Part{Body: item.Interface()}) {
			break
		}
	}
	return nil
}
