package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

var errSwallowed = errors.New("the statement gets no answer")

// A fakeServer can also fall silent.
type fakeServer struct{ *fakeDatabase }

func (s fakeServer) Connect(context.Context) (driver.Conn, error) { return s, s.run("connect") }

func (s fakeServer) ExecContext(ctx context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	err := s.run(query)
	if errors.Is(err, errSwallowed) {
		s.fail(nil)
		<-ctx.Done()
		err = ctx.Err()
	}
	return driver.ResultNoRows, err
}

func withServer(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeServer{&fakeDatabase{}}
		runRig(t, server.fakeDatabase, sql.OpenDB(server), &Server{DriverPrepares: true}, test)
	})
}

func (r *rig) keyedOp(name string) *operation {
	op := r.op(name)
	op.key = storedKey{[]byte("space"), []byte(name)}
	return op
}

func TestOnAServerKeysAreLockedInOrderAndWritesOfManyKeysGoAlone(t *testing.T) {
	withServer(t, func(r *rig) {
		r.want(r.together(r.keyedOp("c"), r.op("many"), r.keyedOp("a"), r.keyedOp("b")), nil, nil, nil, nil)
		r.wantLog("BEGIN many COMMIT BEGIN a b c COMMIT")
	})
}

func TestALockedKeyIsWaitedForOnceAndItsNeighboursGoOn(t *testing.T) {
	withServer(t, func(r *rig) {
		r.fail(map[string]error{"b": errInUse})
		locked := r.keyedOp("b")
		locked.ifLocked = idempotent.ErrBusy
		r.want(r.together(r.keyedOp("a"), locked, r.keyedOp("c")), nil, idempotent.ErrBusy, nil)
		r.wantLog("BEGIN a b ROLLBACK BEGIN a c COMMIT")
	})
}

func TestASetThatFailsOnAServerIsTakenApartToFindItsCulprit(t *testing.T) {
	withServer(t, func(r *rig) {
		put := func(name string) *operation {
			return editing(edit{Change: state.Change{Value: []byte("v")}, lease: state.Lease{Key: state.Key{Space: "s", Name: name}}, unleased: true})
		}
		insert := func(rows int) string {
			return form{text: statements(r.writer.dialect)[setValues], row: "(?, ?, ?, ?, {now} + ?)", rows: rows}.in(r.writer.dialect)
		}
		r.want(r.together(put("a"), put("b"), put("a")), nil, nil, nil)
		r.wantLog("BEGIN " + insert(1) + " " + insert(2) + " COMMIT")

		r.fail(map[string]error{insert(2): errInUse})
		r.want(r.together(put("a"), put("b")), nil, nil)
		r.wantLog("BEGIN " + insert(2) + " ROLLBACK BEGIN " + insert(1) + " " + insert(1) + " COMMIT")
	})
}

func TestASilentConnectionIsGivenUpForANewOne(t *testing.T) {
	withServer(t, func(r *rig) {
		r.fail(map[string]error{"BEGIN": errSwallowed})
		start := time.Now()
		r.want([]error{r.writer.do(r.Context(), r.op("a"))}, nil)
		r.wantLog("BEGIN connect BEGIN a COMMIT")
		if waited := time.Since(start); waited.Truncate(time.Second) != longestSilence {
			r.Errorf("it waited %v", waited)
		}
	})
}

func TestAnOutageIsReportedSoonUnlessTheWriteIsPatient(t *testing.T) {
	withServer(t, func(r *rig) {
		r.fail(map[string]error{"BEGIN": errBroken, "connect": errBroken})
		leased, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		start, patient, underLease := time.Now(), r.op("a"), r.op("b")
		patient.patient, underLease.patient = true, true
		for _, result := range []struct {
			err   <-chan error
			after time.Duration
		}{{r.start(r.Context(), r.op("c")), 0}, {r.start(r.Context(), patient), longPatience}, {r.start(leased, underLease), time.Minute}} {
			r.want([]error{<-result.err}, errBroken)
			if waited := time.Since(start); waited.Truncate(time.Second) != result.after {
				r.Errorf("it gave up after %v, want %v", waited, result.after)
			}
		}
	})
}

func TestAWriteThatMayHaveBeenCommittedDoesNotLookCancelled(t *testing.T) {
	withServer(t, func(r *rig) {
		r.fail(map[string]error{"COMMIT": errBroken})
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if err := r.writer.do(ctx, r.op("a")); !errors.Is(err, errInDoubt) || errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("got %v", err)
		}
	})
}

func TestARefusedWriteIsNotInDoubtWhenItsGroupsCommitIs(t *testing.T) {
	withServer(t, func(r *rig) {
		r.fail(map[string]error{"a": idempotent.ErrLost, "COMMIT": errSwallowed})
		op := r.op("a")
		if err := r.writer.do(r.Context(), op); err != nil || op.inDoubt { // the second try meets no fault
			r.Errorf("got %v, and in doubt is %v", err, op.inDoubt)
		}
	})
}

func TestALeaseIsInItsTermOnlyUntilItsLatestRenewalCouldRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		known := &terms{ends: map[string]time.Time{}}
		renewed, lapsed := state.Lease{Token: "renewed"}, state.Lease{Token: "lapsed"}
		known.begin(renewed, time.Now().Add(time.Second))
		known.begin(lapsed, time.Now().Add(time.Second))
		known.extend([]state.Lease{renewed}, time.Now().Add(time.Minute))
		time.Sleep(time.Second)
		if known.end(lapsed) || !known.end(renewed) {
			t.Error("want only the renewed lease in its term")
		}
		known.extend([]state.Lease{renewed}, time.Now().Add(time.Minute))
		if known.end(renewed) {
			t.Error("a late renewal brought back a released lease")
		}
	})
}
