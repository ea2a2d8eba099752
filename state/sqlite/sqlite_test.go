package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/statetest"
)

func TestMain(m *testing.M) {
	if lease, err := time.ParseDuration(os.Getenv(childLease)); err == nil {
		serveParent(lease)
		return
	}
	goleak.VerifyTestMain(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), fileName) }

func open(t testing.TB, path string) *state.State {
	t.Helper()
	s, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// outsider is another program's connection.
func outsider(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := newPool(path, 1, "busy_timeout(30000)")
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func execute(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.Exec(statement)
	check(t, err)
}

func key(value string) idempotent.Key { return idempotent.Key{Kind: idempotent.File, Value: value} }

func confirm(ctx context.Context, s *state.State, value string) error {
	claim, err := s.Repository("keys").Claim(ctx, key(value))
	if err != nil {
		return err
	}
	return claim.Confirm(ctx)
}

func wantConfirm(t *testing.T, s *state.State, value string, want error) {
	t.Helper()
	if err := confirm(t.Context(), s, value); !errors.Is(err, want) {
		t.Fatalf("key %s: got %v, want %v", value, err, want)
	}
}

func hold(t *testing.T, s *state.State, value string) idempotent.Claim {
	t.Helper()
	claim, err := s.Repository("keys").Claim(t.Context(), key(value))
	check(t, err)
	return claim
}

func ownerFiles(t *testing.T, path string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(path+ownersSuffix, "*"+ownerSuffix))
	check(t, err)
	return files
}

func TestConformance(t *testing.T) {
	statetest.Run(t, statetest.Driver{New: func(t *testing.T) func() state.Store {
		path := newPath(t)
		return func() state.Store {
			s, err := openStore(path)
			check(t, err)
			return s
		}
	}})
}

func TestOpenTakesAPathAsItIsAndMakesItsFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range append([]string{"plain.db", "a/b/c.db", "my state/#1 100%.db", "%41&=;é.db"}, pathsOnThisSystem...) {
		s := open(t, path)
		wantConfirm(t, s, "a", nil)
		check(t, s.Close())
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			t.Errorf("%s does not hold the state: %v", path, err)
		}
	}
}

func TestOpenRefusesWhatIsNotAFile(t *testing.T) {
	for path, want := range map[string]string{"": "memory.New", ":memory:": "memory.New", t.TempDir(): "folder"} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) = %v, want a mention of %q", path, err, want)
		}
	}
}

func TestOpenLeavesSomebodyElsesFileAlone(t *testing.T) {
	text, database := newPath(t), newPath(t)
	check(t, os.WriteFile(text, []byte("account,amount\n1,100\n"), 0o600))
	check(t, os.WriteFile(database, nil, 0o600))
	db := outsider(t, database)
	execute(t, db, "CREATE TABLE ledger (amount)")
	check(t, db.Close())

	for _, path := range []string{text, database} {
		before, err := os.ReadFile(path)
		check(t, err)
		if _, err := Open(path); !errors.Is(err, errForeign) || !strings.Contains(err.Error(), "caravan.db") {
			t.Errorf("got %v, want the file to be named and refused", err)
		}
		after, err := os.ReadFile(path)
		check(t, err)
		files, err := os.ReadDir(filepath.Dir(path))
		check(t, err)
		if !bytes.Equal(before, after) || len(files) != 1 {
			t.Errorf("the file was changed, or others were made: %v", files)
		}
	}
}

func TestOpenRefusesANewerFormat(t *testing.T) {
	path := newPath(t)
	check(t, open(t, path).Close())
	execute(t, outsider(t, path), "UPDATE caravan_version SET version = 4")
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "version 4") {
		t.Errorf("got %v", err)
	}
}

func TestTheUsersOwnTablesMayShareTheFile(t *testing.T) {
	path := newPath(t)
	check(t, open(t, path).Close())
	execute(t, outsider(t, path), "CREATE TABLE ledger (amount)")
	wantConfirm(t, open(t, path), "a", nil)
}

func TestABackupOfAStateInUseOpensWithItsKeys(t *testing.T) {
	path, backup := newPath(t), newPath(t)
	s := open(t, path)
	wantConfirm(t, s, "a", nil)
	_, err := outsider(t, path).Exec("VACUUM INTO ?", backup)
	check(t, err)
	wantConfirm(t, open(t, backup), "a", idempotent.ErrDuplicate)
}

func TestOpensThatCreateTheFileAtOnceAllShareIt(t *testing.T) {
	for range 5 {
		path := newPath(t)
		results := make([]error, 6)
		var opens sync.WaitGroup
		for i := range results {
			opens.Go(func() {
				s, err := Open(path)
				if results[i] = err; err == nil {
					results[i] = errors.Join(confirm(t.Context(), s, fmt.Sprint(i)), s.Close())
				}
			})
		}
		opens.Wait()
		check(t, errors.Join(results...))
		s := open(t, path)
		for i := range results {
			wantConfirm(t, s, fmt.Sprint(i), idempotent.ErrDuplicate)
		}
	}
}

func TestClosedOwnersAreTakenOverAtOnceAndTheirFilesClearedAway(t *testing.T) {
	path := newPath(t)
	closed, live, rival := open(t, path), open(t, path), open(t, path)
	hold(t, closed, "a")
	hold(t, closed, "b")
	hold(t, live, "c")
	check(t, closed.Close())
	wantConfirm(t, rival, "a", nil)

	open(t, path)
	if files := ownerFiles(t, path); len(files) != 3 {
		t.Errorf("three stores are open, and have the files %v", files)
	}
	wantConfirm(t, rival, "b", nil) // although the proof is gone
	wantConfirm(t, rival, "c", idempotent.ErrBusy)
}

func TestWhileAnotherProgramWritesReadsGoOnAndWritesWaitOrWithdraw(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	wantConfirm(t, s, "a", nil)
	closed := open(t, path)
	hold(t, closed, "c") // an Open cannot clear this away for now, and must keep the proof
	check(t, closed.Close())
	db := outsider(t, path)
	execute(t, db, "BEGIN IMMEDIATE")

	wantConfirm(t, s, "a", idempotent.ErrDuplicate)
	wantConfirm(t, open(t, path), "a", idempotent.ErrDuplicate)
	patient := make(chan error)
	go func() { patient <- confirm(t.Context(), s, "b") }()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := confirm(ctx, s, "c"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}

	execute(t, db, "ROLLBACK")
	check(t, <-patient)
	wantConfirm(t, s, "c", nil)
}

func TestCloseFailsAWriteThatWaitsForAnotherProgram(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	claim := hold(t, s, "a")
	execute(t, outsider(t, path), "BEGIN IMMEDIATE")
	waiting := make(chan error)
	go func() { waiting <- claim.Confirm(t.Context()) }()
	check(t, s.Close())
	if <-waiting == nil {
		t.Error("the key was reported confirmed")
	}
}

func TestPruneRemovesEveryExpiredRow(t *testing.T) {
	path := newPath(t)
	s, err := openStore(path)
	check(t, err)
	defer func() { check(t, s.Close()) }()
	db := outsider(t, path)
	execute(t, db, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 450)
		INSERT INTO caravan_records SELECT x'73', CAST(i AS BLOB), NULL, x'76', i FROM n;
		INSERT INTO caravan_notes SELECT space, name, x'6e', NULL, x'76' FROM caravan_records;
		INSERT INTO caravan_leases SELECT space, name, 'token', 'owner', 1 FROM caravan_records`)

	check(t, s.Prune(t.Context()))
	for _, table := range []string{"caravan_records", "caravan_notes", "caravan_leases"} {
		var rows int
		check(t, db.QueryRow("SELECT count(*) FROM "+table).Scan(&rows))
		if rows != 0 {
			t.Errorf("%s still has %d rows", table, rows)
		}
	}
}

func TestAChangeThatFailsHalfWayLeavesNothingAndSparesOthers(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	execute(t, outsider(t, path), `CREATE TRIGGER refuse BEFORE INSERT ON caravan_notes WHEN new.value = CAST('bad' AS BLOB)
		BEGIN SELECT RAISE(ABORT, 'refused'); END`)

	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			key, bad := state.Key{Space: "files", Name: fmt.Sprint(i)}, i%10 == 0
			note := caravan.Note{Name: "n", Value: []byte("good")}
			if bad {
				note.Value = []byte("bad")
			}
			claim, err := s.Claim(t.Context(), key)
			if err == nil {
				err = claim.Save(t.Context(), state.Change{Value: []byte("v"), Notes: []caravan.Note{note}})
			}
			if value, _ := s.Get(t.Context(), key); (err != nil) != bad || (value == nil) != bad {
				t.Errorf("record %d holds %q after the error %v", i, value, err)
			}
		})
	}
	writers.Wait()
}
