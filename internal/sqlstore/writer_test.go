package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/idempotent"
)

// These tests are about transactions. What the SQL does is checked by
// statetest, on each real database.

var (
	errBroken = errors.New("broken")
	errInUse  = errors.New("in use")
)

// A fakeDatabase notes the statements that it is given.
type fakeDatabase struct {
	driver.Conn // the methods that are never called

	mu      sync.Mutex
	log     []string
	failing map[string]error
}

func (d *fakeDatabase) Connect(context.Context) (driver.Conn, error) { return d, d.run("connect") }
func (d *fakeDatabase) Driver() driver.Driver                        { return nil }
func (d *fakeDatabase) Close() error                                 { return nil }

func (d *fakeDatabase) Prepare(query string) (driver.Stmt, error) {
	return fakeStatement{database: d, query: query}, nil
}

func (d *fakeDatabase) run(statement string) error {
	d.mu.Lock()
	err := d.failing[statement]
	d.log = append(d.log, statement)
	d.mu.Unlock()
	if errors.Is(err, errInUse) {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func (d *fakeDatabase) fail(failing map[string]error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing = failing
}

type fakeStatement struct {
	driver.Stmt
	database *fakeDatabase
	query    string
}

func (s fakeStatement) Close() error  { return nil }
func (s fakeStatement) NumInput() int { return -1 }

func (s fakeStatement) Exec([]driver.Value) (driver.Result, error) {
	return driver.ResultNoRows, s.database.run(s.query)
}

type rig struct {
	*testing.T
	*fakeDatabase
	writer *writer
}

func withWriter(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		database := &fakeDatabase{}
		runRig(t, database, sql.OpenDB(database), nil, test)
	})
}

func runRig(t *testing.T, database *fakeDatabase, pool *sql.DB, server *Server, test func(*rig)) {
	dialect := Dialect{
		Begin: "BEGIN", SyncOff: "lazy", SyncOn: "synced", Server: server,
		IsBusy:     func(err error) bool { return errors.Is(err, errInUse) },
		OnConflict: OnConflict,
	}
	w, err := startWriter(1, func() (*session, error) { return newSession(pool, dialect) })
	if err != nil {
		t.Fatal(err)
	}
	database.log = nil
	test(&rig{t, database, w})
	if err := errors.Join(w.close(), pool.Close()); err != nil {
		t.Error(err)
	}
}

// start returns once the operation has got as far as it can.
func (r *rig) start(ctx context.Context, op *operation) <-chan error {
	result := make(chan error, 1)
	go func() { result <- r.writer.do(ctx, op) }()
	synctest.Wait()
	return result
}

func (r *rig) op(name string) *operation {
	return &operation{run: func(*session) error { return r.run(name) }}
}

func (r *rig) leaseOp(name string) *operation {
	op := r.op(name)
	op.onlyLeases = true
	return op
}

// occupy keeps the writer in a transaction until finish is called.
func (r *rig) occupy(ctx context.Context) (result <-chan error, finish func()) {
	gate := make(chan struct{})
	return r.start(ctx, &operation{run: func(*session) error { <-gate; return nil }}), func() { close(gate) }
}

// together has the operations arrive during a commit.
func (r *rig) together(ops ...*operation) (results []error) {
	_, finish := r.occupy(r.Context())
	var pending []<-chan error
	for _, op := range ops {
		pending = append(pending, r.start(r.Context(), op))
	}
	finish()
	for _, result := range pending {
		results = append(results, <-result)
	}
	r.log = r.log[slices.Index(r.log, "COMMIT")+1:]
	return results
}

func (r *rig) wantLog(want string) {
	r.Helper()
	if got := strings.Join(r.log, " "); got != want {
		r.Errorf("the database got %q, want %q", got, want)
	}
	r.log = nil
}

func (r *rig) want(got []error, want ...error) {
	r.Helper()
	if !slices.EqualFunc(got, want, errors.Is) {
		r.Errorf("got %v, want %v", got, want)
	}
}

func TestALoneWriteWaitsForNoOther(t *testing.T) {
	withWriter(t, func(r *rig) {
		start := time.Now()
		r.want([]error{r.writer.do(r.Context(), r.op("a"))}, nil)
		r.wantLog("BEGIN a COMMIT")
		if waited := time.Since(start); waited > 0 {
			r.Errorf("it waited %v", waited)
		}
	})
}

func TestWritesThatArriveDuringACommitShareTheNextDespiteRefusals(t *testing.T) {
	withWriter(t, func(r *rig) {
		r.fail(map[string]error{"b": idempotent.ErrBusy, "c": idempotent.ErrLost})
		r.want(r.together(r.op("a"), r.op("b"), r.op("c"), r.op("d")), nil, idempotent.ErrBusy, idempotent.ErrLost, nil)
		r.wantLog("BEGIN a b c d COMMIT")
	})
}

func TestAFailingWriteIsUndoneAndItsNeighboursAreMadeAgain(t *testing.T) {
	withWriter(t, func(r *rig) {
		r.fail(map[string]error{"c": errBroken})
		r.want(r.together(r.op("a"), r.op("b"), r.op("c"), r.op("d")), nil, nil, errBroken, nil)
		r.wantLog("BEGIN a b c ROLLBACK BEGIN a b COMMIT BEGIN c ROLLBACK BEGIN c ROLLBACK BEGIN d COMMIT")
	})
}

func TestOnlyAGroupOfNothingButLeasesGoesUnsynced(t *testing.T) {
	withWriter(t, func(r *rig) {
		r.want(r.together(r.leaseOp("a"), r.leaseOp("b")), nil, nil)
		r.wantLog("lazy BEGIN a b COMMIT")
		r.want([]error{r.writer.do(r.Context(), r.op("c"))}, nil)
		r.wantLog("synced BEGIN c COMMIT")
		r.want(r.together(r.leaseOp("d"), r.op("e")), nil, nil)
		r.wantLog("BEGIN d e COMMIT")
	})
}

func TestAFailedCommitFailsItsWriteAndABrokenConnectionIsReplaced(t *testing.T) {
	withWriter(t, func(r *rig) {
		r.fail(map[string]error{"COMMIT": errBroken, "ROLLBACK": errBroken, "connect": errBroken})
		r.want([]error{r.writer.do(r.Context(), r.leaseOp("a")), r.writer.do(r.Context(), r.op("b"))}, errBroken, errBroken)
		r.wantLog("lazy BEGIN a COMMIT ROLLBACK connect")
		r.fail(nil)
		r.want([]error{r.writer.do(r.Context(), r.op("c"))}, nil)
		r.wantLog("connect BEGIN c COMMIT")
	})
}

func TestACancelledWriteIsWithdrawnUnlessItHasBegun(t *testing.T) {
	withWriter(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		begun, finish := r.occupy(ctx)
		waiting := r.start(ctx, r.op("a"))
		cancel()
		r.want([]error{<-waiting}, context.Canceled)
		finish()
		r.want([]error{<-begun}, nil)
		r.wantLog("BEGIN COMMIT")
	})
}

func TestWritesBeyondOneGroupGetTheNextCommit(t *testing.T) {
	withWriter(t, func(r *rig) {
		ops := make([]*operation, largestGroup+1)
		for i := range ops {
			ops[i] = r.op("a")
		}
		r.want(r.together(ops...), make([]error, len(ops))...)
		r.wantLog("BEGIN " + strings.Repeat("a ", largestGroup) + "COMMIT BEGIN a COMMIT")
	})
}

func TestAWriteThatWaitsForARoutesTransactionCanBeWithdrawn(t *testing.T) {
	withWriter(t, func(r *rig) {
		r.want([]error{r.writer.gate.Enter(r.Context(), nil)}, nil)
		ctx, cancel := context.WithCancel(r.Context())
		waiting := r.start(ctx, r.op("a"))
		cancel()
		r.want([]error{<-waiting}, context.Canceled)
		next := r.start(r.Context(), r.op("b"))
		r.writer.gate.Leave()
		r.want([]error{<-next}, nil)
		r.wantLog("BEGIN b COMMIT")
	})
}

func TestWritesGiveUpTogetherOnADatabaseThatStaysLocked(t *testing.T) {
	withWriter(t, func(r *rig) {
		r.fail(map[string]error{"BEGIN": errInUse})
		start := time.Now()
		a, b, c := r.start(r.Context(), r.op("a")), r.start(r.Context(), r.op("b")), r.start(r.Context(), r.op("c"))
		r.want([]error{<-a, <-b, <-c}, errLocked, errLocked, errLocked)
		if waited := time.Since(start); waited < longestLockWait || waited > longestLockWait+time.Second {
			r.Errorf("they waited %v", waited)
		}
	})
}
