package statetest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// atOnce makes calls that a store may serve together.
func atOnce(calls int, call func(i int)) {
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() { call(i) })
	}
	all.Wait()
}

// crowdKey spreads the calls over two spaces that have the same names.
func crowdKey(i int) state.Key {
	return state.Key{Space: "space" + strconv.Itoa(i%2), Name: strconv.Itoa(i / 2)}
}

func inACrowdEachAcquireGetsItsOwnAnswer(f *fixture) {
	const free, kept, busy, lapsed, expired, kinds, calls = 0, 1, 2, 3, 4, 5, 60
	store := f.open()
	atOnce(calls, func(i int) {
		var err error
		switch key := crowdKey(i); i % kinds {
		case kept:
			err = store.Put(f.Context(), key, []byte(strconv.Itoa(i)), forGood)
		case expired:
			err = store.Put(f.Context(), key, []byte("old"), brief)
		case busy:
			_, err = store.Acquire(f.Context(), newLease(key), forGood)
		case lapsed:
			_, err = store.Acquire(f.Context(), newLease(key), brief)
		}
		if err != nil {
			f.Error(err)
		}
	})
	outlast(brief)

	var answers [calls][2]string // two bid for each key
	atOnce(2*calls, func(n int) {
		value, err := store.Acquire(f.Context(), newLease(crowdKey(n/2)), forGood)
		if !errors.Is(err, idempotent.ErrBusy) {
			answers[n/2][n%2] = fmt.Sprintf("%s,%v", value, err)
		}
	})
	for i, pair := range answers {
		want := map[int]string{free: ",<nil>", kept: strconv.Itoa(i) + ",<nil>", lapsed: ",<nil>", expired: ",<nil>"}
		f.same(pair[0]+pair[1], want[i%kinds])
	}
}

func inACrowdEachChangeIsFencedByItsOwnLease(f *fixture) {
	const update, release, clearAll, stale, lapsed, kinds, calls = 0, 1, 2, 3, 4, 5, 40
	store := f.open()
	var leases [calls]state.Lease
	for i := range leases {
		f.write(store, crowdKey(i), state.Change{Value: []byte("old"), Notes: notes("a", "old")})
		term := forGood
		if i%kinds == lapsed {
			term = brief
		}
		leases[i], _ = f.acquire(store, crowdKey(i), term)
	}
	outlast(brief)

	var errs [calls]error
	atOnce(calls, func(i int) {
		change := state.Change{Value: []byte(strconv.Itoa(i)), ClearNotes: true, Notes: notes("b", "first", "c", "gone", "b", strconv.Itoa(i), "c", "")}
		switch i % kinds {
		case update:
			errs[i] = store.Update(f.Context(), leases[i], change)
		case release, lapsed:
			errs[i] = store.Release(f.Context(), leases[i], change)
		case clearAll:
			errs[i] = store.Release(f.Context(), leases[i], state.Change{ClearValue: true, ClearNotes: true})
		case stale: // with the live token of another key
			errs[i] = store.Release(f.Context(), state.Lease{Key: crowdKey(i), Token: leases[(i+2)%calls].Token}, change)
		}
	})
	for i, err := range errs {
		value, wantNotes, wantErr := strconv.Itoa(i), []string{"b", strconv.Itoa(i)}, error(nil)
		switch i % kinds {
		case clearAll:
			value, wantNotes = "", nil
		case stale, lapsed:
			value, wantNotes, wantErr = "old", []string{"a", "old"}, idempotent.ErrLost
		}
		f.fails(err, wantErr)
		f.holds(store, crowdKey(i), value, wantNotes...)
		_, err = store.Acquire(f.Context(), newLease(crowdKey(i)), forGood)
		f.same(errors.Is(err, idempotent.ErrBusy), i%kinds == update || i%kinds == stale)
	}
}

func oneChangeWritesManyLargeNotes(f *fixture) {
	store, large := f.open(), strings.Repeat("v", 400_000)
	written := []string{"a", large, "b", "small", "c", large, "d", large, "e", large + large + large, "f", "small"}
	f.write(store, key, state.Change{Notes: notes(written...)})
	f.holds(store, key, "", written...)
}

func oneChangeRemovesManyNotesAndNoOthers(f *fixture) {
	store, change := f.open(), state.Change{Notes: notes("kept", "v")}
	for i := range 150 {
		change.Notes = append(change.Notes, notes(strconv.Itoa(i), "v")...)
	}
	f.write(store, key, change)
	f.write(store, named("other"), state.Change{Notes: notes("1", "v")})
	change.Notes = change.Notes[1:]
	for i := range change.Notes {
		change.Notes[i].Value = nil
	}
	f.write(store, key, change)
	f.holds(store, key, "", "kept", "v")
	f.holds(store, named("other"), "", "1", "v")
}

func aJournalReadsItsOwnNotesAndThoseOfEarlierClaims(f *fixture) {
	s := f.stateOn(f.opener()) // not wrapped, which would hide what more the store can do
	for _, before := range []string{"", "1"} {
		claim, err := s.Claim(f.Context(), key)
		f.ok(err)
		value, err := claim.Journal().Read(f.Context(), "n")
		f.ok(err)
		f.same(string(value), before)

		f.ok(claim.Journal().Write(f.Context(), notes("n", before+"1")...))
		value, err = claim.Journal().Read(f.Context(), "n")
		f.ok(errors.Join(err, claim.Release(f.Context(), state.Change{})))
		f.same(string(value), before+"1")
	}
}

func aDuplicateAfterManyNewKeysIsStillOneEvenWhileItIsClaimed(f *fixture) {
	s := f.stateOn(f.open())
	keys := s.Repository("r")
	claimKey := func(i int) (idempotent.Claim, error) {
		return keys.Claim(f.Context(), idempotent.Key{Kind: idempotent.Message, Value: strconv.Itoa(i)})
	}
	const run = 40
	for round := range 2 {
		atOnce(run, func(i int) {
			claim, err := claimKey(round*run + i)
			if err == nil {
				err = claim.Confirm(f.Context())
			}
			if err != nil {
				f.Error(err)
			}
		})
		_, err := claimKey(0)
		f.fails(err, idempotent.ErrDuplicate)
		if round == 0 {
			_, err = s.Claim(f.Context(), state.Key{Space: "keys/r", Name: "message:0"})
			f.ok(err)
		}
	}
}
