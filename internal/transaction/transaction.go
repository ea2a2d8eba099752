// Package transaction runs a Transacted block.
//
// A [Transaction] is a log of the statements that have run and are not committed.
// Its front is kept: it belongs to finished parts of a split, and is committed
// with their progress. The rest is open, and belongs to the scopes that are running.
//
//	kept ............. | open ..........
//	part 1   part 2    | part 3
//
// The database's own transaction follows the log, and can be taken back to any
// place in it. That is how a part is undone without a savepoint for each, and how
// finished parts are committed, and SQLite's lock let go, while a part is slow.
// A statement that is run again must give the result that the route saw, or the
// transaction is lost.
//
// The statements that end a split's parts reach the log through a [Line], many at a time.
//
// A lost transaction cancels its block and writes nothing more, since after a
// failed commit only the stored progress knows what is in the database.
package transaction

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/sqldb"
)

// lastChance is how long finished parts may take to commit once the work is cancelled.
const lastChance = 5 * time.Second

// A Transaction is one run of an outermost Transacted block. Its methods are for
// the goroutine that runs the block.
type Transaction struct {
	unit   *caravan.Unit
	outer  context.Context
	cancel context.CancelCauseFunc // of the block
	chores context.Context         // for all but a step's own statement

	busy    chan struct{} // a lock, which unlike a mutex may be held while time passes in a test
	wanted  chan struct{}
	quit    chan struct{}
	tending sync.WaitGroup

	log      []entry
	kept     int
	keptAt   time.Time // when the oldest part that is not committed ended, or zero
	scopes   []scope
	visits   map[string]int // the place of each open statement
	keys     map[any]bool   // the idempotent keys in the log
	unwanted []idempotent.Claim
	memo     memo
	progress func() (caravan.Note, error) // of the split that commits in groups
	posted   int                          // how many splits have parts that went through and are committed
	lost     error
	line     *Line // of the split that is running, if it has one

	keptNotes []caravan.Note // for the next commit

	// Those that wait for the commit of the running part, and for the next commit.
	openWatchers, keptWatchers []func()

	db *sqldb.Database // that of the first statement
	link
}

type transactionKey struct{}

// Of returns the transaction that ex is in, or nil. A message that a step sends
// with its own context is not in it.
func Of(ctx context.Context, ex *caravan.Exchange) *Transaction {
	if t, ok := ctx.Value(transactionKey{}).(*Transaction); ok && t.unit == ex.Unit() {
		return t
	}
	return nil
}

// Nearer returns a context in which [Of] need not search far.
func Nearer(ctx context.Context) context.Context {
	return context.WithValue(ctx, transactionKey{}, ctx.Value(transactionKey{}))
}

// A Block is one compiled Transacted.
type Block struct {
	Key          string // for its note
	Steps        caravan.Processor
	SingleCommit bool
}

// Run runs the steps in a transaction: a new one, or the one that ex is in. A
// fault is the loss of a new one, and overrules what the steps returned.
func (b *Block) Run(ctx context.Context, ex *caravan.Exchange) (err, fault error) {
	opened := scope{failure: ex.Failure(), single: b.SingleCommit}
	if t := Of(ctx, ex); t != nil {
		opened.joined = true
		t.open(opened)
		err = b.Steps(ctx, ex)
		t.lock()
		defer t.unlock()
		t.close(ctx, ex, err)
		return err, nil
	}

	t := &Transaction{
		unit: ex.Unit(), outer: ctx, scopes: []scope{opened},
		memo: memo{name: NotePrefix + ex.Visit(b.Key), stem: NotePrefix + ex.ID() + "-" + b.Key},
		busy: make(chan struct{}, 1), wanted: make(chan struct{}, 1), quit: make(chan struct{}),
		visits: map[string]int{}, keys: map[any]bool{},
	}
	chores, endChores := context.WithCancel(context.WithoutCancel(ctx))
	defer endChores()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastChance, endChores) })()
	block, cancel := context.WithCancelCause(context.WithValue(ctx, transactionKey{}, t))
	defer cancel(nil)
	t.chores, t.cancel = chores, cancel

	t.tending.Go(t.tend)
	defer t.tending.Wait()
	defer close(t.quit)
	err = b.Steps(block, ex)
	return err, t.finish(block, ex, err)
}

func (t *Transaction) finish(ctx context.Context, ex *caravan.Exchange, err error) error {
	t.lock()
	defer t.unlock()
	wentWell := t.close(ctx, ex, err)
	t.keep(err == nil)
	if wentWell {
		t.memo.seal()
	}
	if wentWell || t.posted > 0 {
		ex.SetProperty(caravan.PropertyRolledBack, nil) // of an earlier attempt
	} else {
		ex.SetProperty(caravan.PropertyRolledBack, true)
	}
	t.commit()
	return t.lost
}

func (t *Transaction) lock() { t.busy <- struct{}{} }

// unlock then gives back the keys of what was undone, which may need SQLite's lock.
func (t *Transaction) unlock() { t.release(t.unlockOnly()) }

func (t *Transaction) unlockOnly() (unwanted []idempotent.Claim) {
	unwanted, t.unwanted = t.unwanted, nil
	<-t.busy
	return unwanted
}

func (t *Transaction) release(unwanted []idempotent.Claim) {
	for _, claim := range unwanted {
		_ = claim.Release(t.chores) // or else it lapses
	}
}

// lose gives the transaction up.
func (t *Transaction) lose(cause error) {
	if t.lost != nil {
		return
	}
	t.lost = fmt.Errorf("the transaction was lost: %w", cause)
	t.cancel(t.lost)
	t.disconnect()
	t.drop(t.log)
	t.log, t.kept, t.keptAt = nil, 0, time.Time{}
	if observer, ok := t.unit.Journal().(interface{ NoteFault() }); ok {
		observer.NoteFault() // it says nothing against the input
	}
}
