// Package statetest checks a [state.Store] against its contract, and with it the
// idempotent repository that package state builds on a store. Every driver runs
// this one suite.
package statetest

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan/state"
)

// A Driver is what the suite needs of a store's maker.
type Driver struct {
	// New makes an empty database and returns a way to open a store on it, which
	// stands for another instance each time. The suite closes the stores.
	New func(t *testing.T) (open func() state.Store)

	// FakeClock is true if the store takes its time from package time. The checks
	// then run in synctest bubbles; otherwise they wait for real, side by side.
	FakeClock bool
}

const (
	// A check waits for a brief time to pass, and never counts on acting within it.
	brief = 20 * time.Millisecond

	// A check both acts within an ample time and waits for it to pass.
	ample = 2 * time.Second

	forGood = time.Hour
)

// Run runs every check as a subtest of t.
func Run(t *testing.T, driver Driver) {
	runTogether(t, driver, append(storeChecks(), repositoryChecks()...)...)

	// These must act within an ample time. On a busy machine, the others could keep them from it.
	runTogether(t, driver,
		renewalExtendsLiveLeasesAndNamesTheLost, aClaimIsRenewedDuringLongWork, anOwnerThatCannotRenewStopsBeforeItIsTakenOver)
}

func runTogether(t *testing.T, driver Driver, all ...func(*fixture)) {
	var checks sync.WaitGroup
	for _, check := range all {
		run := func(t *testing.T) { check(&fixture{T: t, opener: driver.New(t)}) }
		checks.Go(func() { // t.Parallel would let only a few of them sleep at a time
			t.Run(nameOf(check), func(t *testing.T) {
				if driver.FakeClock {
					synctest.Test(t, run)
				} else {
					run(t)
				}
			})
		})
	}
	checks.Wait()
}

func nameOf(check func(*fixture)) string {
	name := runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name()
	return name[strings.LastIndexByte(name, '.')+1:]
}

// A fixture is one check's own database.
type fixture struct {
	*testing.T
	opener func() state.Store
}

// closedOnce lets a check close a store ahead of the clean-up.
type closedOnce struct {
	state.Store
	close func() error
}

func (s closedOnce) Close() error { return s.close() }

func (f *fixture) open() state.Store {
	store := f.opener()
	once := closedOnce{store, sync.OnceValue(store.Close)}
	f.Cleanup(func() { f.ok(once.Close()) })
	return once
}

func (f *fixture) stateOn(store state.Store, options ...state.Option) *state.State {
	s := state.New(store, options...)
	f.Cleanup(func() { f.ok(s.Close()) })
	return s
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func (f *fixture) same(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("got %#v, want %#v", got, want)
	}
}

// outlast waits until d has passed on the store's clock too, which may be coarser than ours.
func outlast(d time.Duration) { time.Sleep(d + 20*time.Millisecond) }

// oddNames are those that a collation, a character set or LIKE would confuse. They are in bytewise order.
var oddNames = []string{
	"\x00", "\x00\x00", " a", "%", "'; --", "01", "1", "1.0", "A", "_", "a", "a\x00", "a\x00b", "a ", "e\u0301", "\u00e9", "\xfe", "\xff", "\xff\xff",
}
