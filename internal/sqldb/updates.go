package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"
)

// What callers give to [Conn.UpdateAll] at once, at most.
const (
	MostTogether      = 2048
	MostBytesTogether = 1 << 20
)

// A Form is a statement that changes rows, returns none, and has the same text for all its values.
type Form struct {
	Text    string
	Timeout time.Duration // 0 is none
	Insert  *Insert       // nil unless it is a plain insert of one row

	// Redact hides the values in an error of the driver.
	Redact func(err error, values []any) error
}

// An Update is one run of a Form.
type Update struct {
	*Form
	Values []any
	Apart  bool // its count is known not to be 1, which only a statement of its own can show
}

// A Call is one statement as it goes to the database.
type Call struct {
	Text   string
	Values []any
	rows   int // how many updates it stands for
}

// A Pipeline sends calls without waiting for each answer. It returns the counts of
// those that went through ahead of the first that failed.
type Pipeline func(ctx context.Context, conn *sql.Conn, calls []Call) (counts []int64, err error)

// ErrNoPipeline is a Pipeline's answer for a connection that it cannot use, as when the driver is wrapped.
var ErrNoPipeline = errors.New("the connection has no pipeline")

// A Refusal says that one of the updates [From, To) has probably failed. It blames
// none for certain: that takes running it by itself.
type Refusal struct {
	From, To int
	Err      error // the driver's, which may quote values
}

// Redacted returns the error without the values of the updates, which are those that were run.
func (r *Refusal) Redacted(updates []Update) error {
	var values []any
	for _, u := range updates[r.From:r.To] {
		values = append(values, u.Values...)
	}
	return updates[r.From].Redact(r.Err, values)
}

// UpdateAll runs updates in order, in as few round trips as it can, and returns the
// count of each. Together they have the time that one may take. After a refusal
// the caller must go back to a savepoint.
func (c *Conn) UpdateAll(ctx context.Context, updates []Update) ([]int64, *Refusal) {
	if limit := ShortestTimeout(updates); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	calls, err := c.plan(ctx, updates)
	if err != nil {
		return nil, &Refusal{0, len(updates), err}
	}
	var answers []int64
	if err = ErrNoPipeline; c.db.Pipeline != nil && len(calls) > 1 {
		answers, err = c.db.Pipeline(ctx, c.Conn, calls)
	}
	if errors.Is(err, ErrNoPipeline) {
		answers, err = c.oneByOne(ctx, calls)
	}

	counts := make([]int64, 0, len(updates))
	for i, call := range calls {
		switch {
		case i == len(answers) || err != nil && i == len(calls)-1:
			return nil, &Refusal{len(counts), len(counts) + call.rows, err}
		case call.rows == 1:
			counts = append(counts, answers[i])
		case answers[i] != int64(call.rows):
			return nil, &Refusal{len(counts), len(counts) + call.rows, errRowsLeftOut}
		default:
			for range call.rows {
				counts = append(counts, 1)
			}
		}
	}
	return counts, nil
}

// Fitting is how many may travel together next so as to take no longer than within, when so many took so long.
func Fitting(sent int, took, within time.Duration) int {
	each := max(took/time.Duration(max(sent, 1)), 1)
	return int(min(max(within/each, 1), MostTogether))
}

// WellWithin is how long updates should take together, which share the timeout.
func WellWithin(timeout time.Duration) time.Duration {
	if timeout == 0 {
		return math.MaxInt64
	}
	return timeout / 4
}

// ShortestTimeout is the one that updates share when they travel together, or 0.
func ShortestTimeout(updates []Update) (limit time.Duration) {
	for _, u := range updates {
		if u.Timeout > 0 && (limit == 0 || u.Timeout < limit) {
			limit = u.Timeout
		}
	}
	return limit
}

func (c *Conn) oneByOne(ctx context.Context, calls []Call) ([]int64, error) {
	counts := make([]int64, 0, len(calls))
	for _, call := range calls {
		done, err := c.ExecContext(ctx, call.Text, call.Values...)
		if err != nil {
			return counts, err
		}
		count, err := done.RowsAffected()
		if err != nil {
			return counts, err
		}
		counts = append(counts, count)
	}
	return counts, nil
}

// Size is about how much memory the values take.
func Size(values ...any) (size int) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
		}
	}
	return size + 32*len(values)
}
