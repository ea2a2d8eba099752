package transaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqldb"
)

// MaxStatements is how many statements one atomic piece of work may have. It bounds the log.
const MaxStatements = 250_000

// ErrRefused marks what a transaction can never do, so that no redelivery is made for it.
var ErrRefused = errors.New("refused inside Transacted")

// A Statement is SQL with its values.
type Statement struct {
	Database *sqldb.Database
	Visit    string // from [caravan.Exchange.Visit]
	ReadOnly bool
	Costly   bool         // to run again
	Update   sqldb.Update // has a Form if that does the same as Run

	// Run may be called again, on any goroutine, and must then do the same.
	Run func(ctx context.Context, on sqldb.Runner) (Result, error)
}

// A Result is all that a route learns from a statement.
type Result struct {
	Count int64
	Rows  caravan.Stream // encoded; nil for a statement that returns none
}

// An entry of the log is a statement, an idempotent key, or the end of a split.
type entry struct {
	visit     string
	failure   *caravan.Failure // that was being dealt with
	memorable *remembered      // set if a later turn is not to run it again

	update    sqldb.Update // in place of run, if it has a Form
	run       func(context.Context, sqldb.Runner) (Result, error)
	saw       outcome
	anyResult bool
	costly    bool

	key       any
	claim     idempotent.Claim
	confirmed bool
}

func (e entry) isStatement() bool { return e.run != nil || e.update.Form != nil }

// pins reports whether the entry is better not run again. Once a query has shown
// the route something, such as a generated key, a second run could differ.
func (e entry) pins() bool { return e.costly || e.saw.rows != "" }

// An outcome stands for a Result, to compare it.
type outcome struct {
	count int64
	rows  string
}

func (r Result) outcome() (o outcome, err error) {
	if o.count = r.Count; r.Rows != nil {
		o.rows, err = caravan.Checksum(r.Rows)
	}
	return o, err
}

// Run runs a statement in the transaction. If it fails, it has changed nothing,
// and either the transaction goes on or its block is cancelled.
func (t *Transaction) Run(ctx context.Context, ex *caravan.Exchange, s Statement) (Result, error) {
	if err := t.join(); err != nil {
		return Result{}, err
	}
	t.lock()
	defer t.unlock()
	if earlier, err := t.recall(ctx, s.Visit); err != nil {
		return Result{}, err
	} else if earlier != nil {
		return earlier.result(), nil
	}
	if place, again := t.visits[s.Visit]; again {
		t.undo(place, t.log[place].failure, true) // a called route is being redelivered as one step
	}
	if err := t.admit(ex, s); err != nil {
		return Result{}, err
	}
	if err := t.connect(ctx); err != nil {
		return Result{}, err
	}
	if t.catchUp(len(t.log)); t.lost == nil {
		t.markIfDue()
	}
	if t.lost != nil {
		return Result{}, t.lost
	}

	e := entry{visit: s.Visit, failure: ex.Failure(), update: s.Update, run: s.Run, costly: s.Costly}
	began := time.Now()
	result, err := s.Run(ctx, t.conn)
	if t.line != nil && s.Update.Form != nil && err == nil {
		t.line.pace(1, time.Since(began), s.Update.Timeout) // or the first stride of slow ones could outlast the timeout that they share
	}
	if err == nil {
		e.saw, err = result.outcome()
	}
	if err == nil && !t.inPart() {
		e.memorable, err = remember(result, s.ReadOnly)
	}
	if err != nil {
		t.recoverFrom(err, func() error { return err })
		return Result{}, cmp.Or(t.lost, err)
	}
	if e.failure == t.scopes[0].failure {
		t.visits[s.Visit] = len(t.log)
	}
	t.log = append(t.log, e)
	t.advance(&e)
	return result, nil
}

func (t *Transaction) admit(ex *caravan.Exchange, s Statement) error {
	if t.memo.Sealed && !s.ReadOnly && ex.Failure() == t.scopes[0].failure {
		t.lose(errors.New("an earlier turn committed the block without this statement; the block must take the same steps each time"))
	}
	switch {
	case t.lost != nil:
		return t.lost
	case t.db != nil && t.db != s.Database:
		return fmt.Errorf("%w: an earlier statement ran on another database, and a transaction has only one", ErrRefused)
	case len(t.log)-t.kept >= MaxStatements:
		return fmt.Errorf("%w: more than %d statements must commit together; put Transacted around the innermost split, or use batch=true",
			ErrRefused, MaxStatements)
	}
	t.db = s.Database
	return nil
}

// recoverFrom goes back to a savepoint. PostgreSQL needs that, and on any database
// it proves that the failure has not ended the transaction.
func (t *Transaction) recoverFrom(failure error, redacted func() error) {
	if sqldb.IsConflict(failure) {
		t.lose(redacted())
	} else if err := t.rollBackTo(len(t.log)); err != nil {
		t.lose(fmt.Errorf("%w; then %s", redacted(), err.Error()))
	}
	t.catchUp(len(t.log))
}
