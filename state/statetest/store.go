package statetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

func storeChecks() []func(*fixture) {
	return []func(*fixture){
		aLeaseKeepsOthersOutUntilReleased,
		aLapsedLeaseIsTakenOverAndChangesNothing,
		ofManyRacingForALapsedLeaseOneGetsIt,
		aRenewalThatChangesNothingLosesNothing,
		aChangeTouchesOnlyWhatItNames,
		inACrowdEachAcquireGetsItsOwnAnswer,
		inACrowdEachChangeIsFencedByItsOwnLease,
		oneChangeRemovesManyNotesAndNoOthers,
		oneChangeWritesManyLargeNotes,
		aJournalReadsItsOwnNotesAndThoseOfEarlierClaims,
		putReplacesAndRemoves,
		listPagesInBytewiseOrder,
		notesAreFoundByExactPrefix,
		largeValuesAndLongNamesSurvive,
		longNamesThatStartAlikeKeepTheirOrder,
		storedBytesAreNotShared,
		aRecordPastItsTimeIsGoneWithItsNotes,
		aLeasedRecordOutlastsItsTime,
		pruneSparesWhatIsKept,
		anEndedContextChangesNothing,
		aCancelledAcquireLeavesNoLease,
		recordsSurviveReopeningIfDurable,
	}
}

var key = state.Key{Space: "space", Name: "name"}

func named(name string) state.Key { return state.Key{Space: key.Space, Name: name} }

func newLease(key state.Key) state.Lease { return state.Lease{Key: key, Token: rand.Text()} }

// notes takes names and values in turn.
func notes(pairs ...string) (list []caravan.Note) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, caravan.Note{Name: pair[0], Value: []byte(pair[1])})
	}
	return list
}

func (f *fixture) acquire(store state.Store, key state.Key, d time.Duration) (state.Lease, string) {
	f.Helper()
	lease := newLease(key)
	value, err := store.Acquire(f.Context(), lease, d)
	f.ok(err)
	return lease, string(value)
}

func (f *fixture) write(store state.Store, key state.Key, change state.Change) {
	f.Helper()
	lease, _ := f.acquire(store, key, forGood)
	f.ok(store.Release(f.Context(), lease, change))
}

// holds checks a record's value, "" for none, and all its notes.
func (f *fixture) holds(store state.Store, key state.Key, value string, notePairs ...string) {
	f.Helper()
	got, err := store.Get(f.Context(), key)
	f.ok(err)
	f.same(string(got), value)
	f.same(got == nil, value == "")
	found, err := store.Notes(f.Context(), key, "", math.MaxInt32)
	f.ok(err)
	f.same(found, notes(notePairs...))
}

func (f *fixture) names(store state.Store, after string, limit int) (names []string) {
	f.Helper()
	records, err := store.List(f.Context(), key.Space, after, limit)
	f.ok(err)
	for _, record := range records {
		names = append(names, record.Name)
	}
	return names
}

func (f *fixture) changesNothing(store state.Store, lease state.Lease) {
	f.Helper()
	change := state.Change{Value: []byte("stale"), ClearNotes: true}
	f.fails(store.Update(f.Context(), lease, change), idempotent.ErrLost)
	f.fails(store.Release(f.Context(), lease, change), idempotent.ErrLost)
	lost, err := store.Renew(f.Context(), []state.Lease{lease}, forGood)
	f.ok(err)
	f.same(lost, []state.Lease{lease})
}

func (f *fixture) isBusy(store state.Store, key state.Key) {
	f.Helper()
	_, err := store.Acquire(f.Context(), newLease(key), forGood)
	f.fails(err, idempotent.ErrBusy)
}

func aLeaseKeepsOthersOutUntilReleased(f *fixture) {
	one, other := f.open(), f.open()
	lease, value := f.acquire(one, key, forGood)
	f.same(value, "")
	f.isBusy(one, key)
	f.isBusy(other, key)
	f.changesNothing(one, newLease(key))
	f.acquire(other, state.Key{Space: "spacen", Name: "ame"}, forGood)

	f.ok(one.Release(f.Context(), lease, state.Change{Value: []byte("v")}))
	f.changesNothing(one, lease)
	_, value = f.acquire(other, key, forGood)
	f.same(value, "v")
}

func aLapsedLeaseIsTakenOverAndChangesNothing(f *fixture) {
	one, other := f.open(), f.open()
	f.write(one, key, state.Change{Value: []byte("v"), Notes: notes("n", "1")})
	lapsed, _ := f.acquire(one, key, brief)
	outlast(brief)
	f.changesNothing(one, lapsed)

	taken, value := f.acquire(other, key, forGood)
	f.same(value, "v")
	f.changesNothing(one, lapsed)
	f.holds(other, key, "v", "n", "1")
	f.ok(other.Update(f.Context(), taken, state.Change{}))
}

func renewalExtendsLiveLeasesAndNamesTheLost(f *fixture) {
	store := f.open()
	renewed, _ := f.acquire(store, key, ample)
	unknown := newLease(named("unknown"))
	lost, err := store.Renew(f.Context(), []state.Lease{unknown, renewed}, forGood)
	f.ok(err)
	f.same(lost, []state.Lease{unknown})
	outlast(ample)
	f.isBusy(f.open(), key)
}

func aChangeTouchesOnlyWhatItNames(f *fixture) {
	store, reader := f.open(), f.open()
	f.write(store, named("neighbour"), state.Change{Value: []byte("n"), Notes: notes("a", "n")})
	lease, _ := f.acquire(store, key, forGood)
	for _, step := range []struct {
		change state.Change
		value  string
		notes  []string
	}{
		{state.Change{Notes: notes("b", "2", "a", "1")}, "", []string{"a", "1", "b", "2"}},
		{state.Change{Value: []byte("v")}, "v", []string{"a", "1", "b", "2"}},
		{state.Change{}, "v", []string{"a", "1", "b", "2"}},
		{state.Change{Value: []byte{}, Notes: notes("a", "", "b", "x", "b", "3", "none", "")}, "v", []string{"b", "3"}},
		{state.Change{ClearNotes: true, Notes: notes("c", "4")}, "v", []string{"c", "4"}},
		{state.Change{ClearValue: true, Value: []byte("w")}, "w", []string{"c", "4"}},
		{state.Change{ClearValue: true}, "", []string{"c", "4"}},
		{state.Change{ClearNotes: true}, "", nil},
	} {
		f.ok(store.Update(f.Context(), lease, step.change))
		f.holds(reader, key, step.value, step.notes...)
	}
	f.holds(reader, named("neighbour"), "n", "a", "n")
}

func putReplacesAndRemoves(f *fixture) {
	store := f.open()
	f.ok(store.Put(f.Context(), key, []byte("first"), brief))
	f.ok(store.Put(f.Context(), key, []byte("second"), 0))
	outlast(brief)
	f.holds(store, key, "second")
	f.ok(store.Put(f.Context(), key, []byte("third"), math.MaxInt64))
	f.holds(store, key, "third")
	f.ok(store.Put(f.Context(), key, nil, 0))
	f.holds(store, key, "")
}

func listPagesInBytewiseOrder(f *fixture) {
	store := f.open()
	for _, name := range slices.Backward(oddNames) {
		f.ok(store.Put(f.Context(), named(name), []byte(name), 0))
	}
	f.ok(store.Put(f.Context(), state.Key{Space: strings.ToUpper(key.Space), Name: "b"}, []byte("v"), 0))
	f.write(store, named("only notes"), state.Change{Notes: notes("n", "1")})
	f.acquire(store, named("only leased"), forGood)

	f.same(f.names(store, "", 1000), oddNames)
	for i, name := range oddNames[:len(oddNames)-2] {
		f.same(f.names(store, name, 2), oddNames[i+1:i+3])
		f.holds(store, named(name), name)

		back, err := store.ListBack(f.Context(), key.Space, oddNames[i+2], 2)
		f.ok(err)
		f.same(back, []state.Record{{Name: oddNames[i+1], Value: []byte(oddNames[i+1])}, {Name: name, Value: []byte(name)}})
	}
}

func notesAreFoundByExactPrefix(f *fixture) {
	store := f.open()
	names := append([]string{""}, oddNames...)
	var all []caravan.Note
	for _, name := range names {
		all = append(all, notes(name, "v"+name)...)
	}
	f.write(store, key, state.Change{Notes: all})
	for _, prefix := range names {
		want := slices.DeleteFunc(slices.Clone(all), func(n caravan.Note) bool { return !strings.HasPrefix(n.Name, prefix) })
		for _, limit := range []int{1, 1000} {
			got, err := store.Notes(f.Context(), key, prefix, limit)
			f.ok(err)
			f.same(got, want[:min(limit, len(want))])
		}
	}
}

func largeValuesAndLongNamesSurvive(f *fixture) {
	store := f.open()
	long, large := strings.Repeat("folder/", 600), strings.Repeat("\x00\xff", 128<<10)
	for _, end := range []string{"1", "2"} {
		f.write(store, named(long+end), state.Change{Value: []byte(large + end), Notes: notes(long, large)})
	}
	f.holds(store, named(long+"1"), large+"1", long, large)
}

func storedBytesAreNotShared(f *fixture) {
	store := f.open()
	buffer := []byte("v")
	f.write(store, key, state.Change{Value: buffer, Notes: []caravan.Note{{Name: "n", Value: buffer}}})
	clear(buffer)
	value, err := store.Get(f.Context(), key)
	f.ok(err)
	clear(value)
	f.holds(store, key, "v", "n", "v")
}

func aRecordPastItsTimeIsGoneWithItsNotes(f *fixture) {
	store := f.open()
	f.write(store, key, state.Change{Value: []byte("v"), Keep: brief, Notes: notes("n", "1")})
	outlast(brief)
	f.holds(store, key, "")
	f.same(len(f.names(store, "", 10)), 0)

	_, value := f.acquire(store, key, forGood)
	f.same(value, "")
	f.holds(store, key, "")
}

func aLeasedRecordOutlastsItsTime(f *fixture) {
	store := f.open()
	lease, _ := f.acquire(store, key, forGood)
	f.ok(store.Update(f.Context(), lease, state.Change{Value: []byte("v"), Keep: brief, Notes: notes("n", "1")}))
	outlast(brief)
	f.ok(store.Prune(f.Context()))
	f.holds(store, key, "v", "n", "1")
	f.same(f.names(store, "", 10), []string{key.Name})

	f.ok(store.Release(f.Context(), lease, state.Change{}))
	f.holds(store, key, "")
}

func pruneSparesWhatIsKept(f *fixture) {
	store := f.open()
	f.write(store, named("expired"), state.Change{Value: []byte("v"), Keep: brief, Notes: notes("n", "1")})
	f.write(store, named("for a time"), state.Change{Value: []byte("v"), Keep: forGood})
	f.write(store, named("for ever"), state.Change{Value: []byte("v")})
	f.write(store, named("only notes"), state.Change{Notes: notes("n", "1")})
	f.acquire(store, named("leased"), forGood)
	outlast(brief)

	f.ok(store.Prune(f.Context()))
	f.same(f.names(store, "", 10), []string{"for a time", "for ever"})
	f.holds(store, named("expired"), "")
	f.holds(store, named("only notes"), "", "n", "1")
	f.isBusy(store, named("leased"))
}

func anEndedContextChangesNothing(f *fixture) {
	store := f.open()
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	_, err := store.Acquire(ended, newLease(key), forGood)
	f.fails(err, context.Canceled)
	f.fails(store.Put(ended, key, []byte("v"), 0), context.Canceled)
	_, err = store.Get(ended, key)
	f.fails(err, context.Canceled)

	_, value := f.acquire(store, key, forGood)
	f.same(value, "")
}

func aCancelledAcquireLeavesNoLease(f *fixture) {
	store := f.open()
	results := make([]error, 100)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(f.Context(), time.Duration(i*i)*time.Microsecond)
			defer cancel()
			_, results[i] = store.Acquire(ctx, newLease(named(strconv.Itoa(i))), forGood)
		})
	}
	callers.Wait()
	for i, err := range results {
		if errors.Is(err, context.DeadlineExceeded) {
			f.acquire(store, named(strconv.Itoa(i)), forGood)
		} else {
			f.ok(err)
			f.isBusy(store, named(strconv.Itoa(i)))
		}
	}
}

func recordsSurviveReopeningIfDurable(f *fixture) {
	store := f.open()
	value := bytes.Repeat([]byte("v"), 100)
	f.write(store, key, state.Change{Value: value, Notes: notes("n", "1")})
	if store.Durable() {
		f.ok(store.Close())
	}
	f.holds(f.open(), key, string(value), "n", "1")
}
