package servertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

// Each claim adds one to a counter, so two owners at once would lose a count.
func TestRacingInstancesWithOddSettingsNeverHoldOneKeyTogether(t *testing.T) {
	onEachServer(t, func(d database) {
		var counts [8]atomic.Int64
		key := func(i int) state.Key { return state.Key{Space: "counters", Name: "\xff\\'\x00" + strconv.Itoa(i)} }
		var workers sync.WaitGroup
		for n, settings := range append([]string{""}, d.oddSettings...) {
			s := d.closedAfter(d.open(d.dsn + settings))
			for worker := range 8 {
				workers.Go(func() {
					random := rand.New(rand.NewPCG(uint64(n), uint64(worker))) //nolint:gosec // seeded on purpose
					for range 30 {
						i := random.IntN(len(counts))
						if err := increase(d.Context(), s, key(i)); err == nil {
							counts[i].Add(1)
						} else if !errors.Is(err, idempotent.ErrBusy) {
							d.Error(err)
						}
					}
				})
			}
		}
		workers.Wait()
		reader := d.instance()
		for i := range counts {
			value, err := reader.Get(d.Context(), key(i))
			if want := fmt.Sprint(counts[i].Load()); err != nil || string(value) != want {
				d.Errorf("counter %d is %q, want %s: %v", i, value, want, err)
			}
		}
	})
}

func increase(ctx context.Context, s *state.State, key state.Key) error {
	claim, err := s.Claim(ctx, key)
	if err != nil {
		return err
	}
	count, _ := strconv.Atoi(string(claim.Value()))
	return claim.Release(ctx, state.Change{Value: []byte(strconv.Itoa(count + 1))})
}

func TestAClosedInstanceIsTakenOverAtOnce(t *testing.T) {
	onEachServer(t, func(d database) {
		leaving, staying := d.instance(), d.instance()
		d.claim(leaving, "left")
		kept := d.claim(staying, "kept")
		check(d, leaving.Close())
		check(d, confirm(d.Context(), staying, "left"))
		check(d, kept.Confirm(d.Context()))
	})
}

func TestAKeyThatAFrozenInstanceKeepsLockedIsBusyAndHoldsUpNoOther(t *testing.T) {
	onEachServer(t, func(d database) {
		s := d.instance()
		frozen, err := d.pool().BeginTx(d.Context(), nil)
		check(d, err)
		_, err = frozen.ExecContext(d.Context(), "INSERT INTO caravan_leases VALUES ('keys/keys', 'message:locked', 'token', 'owner', 0)")
		check(d, err)
		var crowd sync.WaitGroup // some of which share their statements with the locked key
		for i := range 40 {
			key, want := "free"+strconv.Itoa(i), error(nil)
			if i == 20 {
				key, want = "locked", idempotent.ErrBusy
			}
			crowd.Go(func() {
				if err := confirm(d.Context(), s, key); !errors.Is(err, want) {
					d.Errorf("key %s: got %v, want %v", key, err, want)
				}
			})
		}
		crowd.Wait()

		check(d, frozen.Rollback())
		check(d, confirm(d.Context(), s, "locked"))
	})
}

func TestExpiredRowsAreRemovedByInstancesThatPruneAtOnce(t *testing.T) {
	onEachServer(t, func(d database) {
		d.instance()
		for _, values := range []string{"caravan_records VALUES ('s', '%d', NULL, 'v', 1)", "caravan_notes VALUES ('s', '%d', 'n', NULL, 'v')"} {
			var inserts []string
			for i := range 70 {
				inserts = append(inserts, fmt.Sprintf("INSERT INTO "+values, i))
			}
			d.execute(inserts...)
		}
		one, other := d.instance(), d.instance()
		check(d, errors.Join(confirm(d.Context(), one, "a"), confirm(d.Context(), other, "b"))) // the first write starts it
		db, rows := d.pool(), 0
		for deadline := time.Now().Add(20 * time.Second); rows != 2 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			check(d, db.QueryRowContext(d.Context(), `SELECT (SELECT count(*) FROM caravan_records) +
				(SELECT count(*) FROM caravan_notes) + (SELECT count(*) FROM caravan_leases)`).Scan(&rows))
		}
		if rows != 2 {
			d.Errorf("%d rows are left, want only the two keys", rows)
		}
	})
}

func TestTwoEnginesThatShareAFolderRunEachFileOnce(t *testing.T) {
	for _, afterwards := range []string{"noop=true", "move=.done"} {
		t.Run(afterwards, func(t *testing.T) {
			onEachServer(t, func(d database) { shareAFolder(d, afterwards) })
		})
	}
}

func shareAFolder(d database, options string) {
	folder := d.TempDir()
	var runs [100]atomic.Int32
	for i := range runs {
		check(d, os.WriteFile(filepath.Join(folder, strconv.Itoa(i)+".txt"), []byte(strconv.Itoa(i)), 0o644))
	}
	var engines, bothAtWork sync.WaitGroup
	bothAtWork.Add(2)
	for range 2 {
		engine := route.NewEngine(d.instance(), route.WithComponents(file.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
		meet := sync.OnceFunc(func() { bothAtWork.Done(); bothAtWork.Wait() })
		engine.Add(route.From("file:" + filepath.ToSlash(folder) + "?readLock=none&" + options).
			Process(caravan.Handle(func(_ context.Context, body string) error {
				meet()
				i, err := strconv.Atoi(body)
				runs[i].Add(1)
				return err
			})))
		engines.Go(func() {
			if _, err := engine.RunOnce(d.Context()); err != nil {
				d.Error(err)
			}
			meet()
		})
	}
	engines.Wait()
	for i := range runs {
		if n := runs[i].Load(); n != 1 {
			d.Errorf("file %d ran %d times", i, n)
		}
	}
}
