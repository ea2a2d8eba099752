package statetest

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

func ofManyRacingForALapsedLeaseOneGetsIt(f *fixture) {
	stores := []state.Store{f.open(), f.open(), f.open()}
	var winners [20]atomic.Int32
	for i := range winners {
		f.acquire(stores[0], named(strconv.Itoa(i)), brief)
	}
	outlast(brief)
	for i := range winners {
		var racers sync.WaitGroup
		for _, store := range stores {
			racers.Go(func() {
				_, err := store.Acquire(f.Context(), newLease(named(strconv.Itoa(i))), forGood)
				if err == nil {
					winners[i].Add(1)
				} else if !errors.Is(err, idempotent.ErrBusy) {
					f.Error(err)
				}
			})
		}
		racers.Wait()
		f.same(winners[i].Load(), int32(1))
	}
}

// Some of these renewals fall in one tick of the store's clock.
func aRenewalThatChangesNothingLosesNothing(f *fixture) {
	store := f.open()
	lease, _ := f.acquire(store, key, forGood)
	lost, err := store.Renew(f.Context(), slices.Repeat([]state.Lease{lease}, 100), forGood)
	f.ok(err)
	f.same(len(lost), 0)
}

// A database may be unable to index the whole of such names.
func longNamesThatStartAlikeKeepTheirOrder(f *fixture) {
	store, long := f.open(), strings.Repeat("n", 4000)
	names := []string{"m", "o"}
	for _, size := range []int{699, 700, 701, 732, 4000} {
		names = append(names, long[:size], long[:size]+"\x00", long[:size]+"A", long[:size]+"a", long[:size]+"\xff")
	}
	slices.Sort(names)
	var all []caravan.Note
	for _, name := range names {
		f.ok(store.Put(f.Context(), named(name), []byte("v"), 0))
		all = append(all, notes(name, "v")...)
	}
	record := state.Key{Space: long, Name: long}
	f.write(store, record, state.Change{Notes: all})
	f.holds(store, state.Key{Space: long + "n", Name: long}, "")

	for i, name := range names[:len(names)-1] {
		want := slices.DeleteFunc(slices.Clone(all), func(n caravan.Note) bool { return !strings.HasPrefix(n.Name, name) })
		for _, limit := range []int{1, 3, 1000} {
			f.same(f.names(store, name, limit), names[i+1:min(i+1+limit, len(names))])
			got, err := store.Notes(f.Context(), record, name, limit)
			f.ok(err)
			f.same(got, want[:min(limit, len(want))])
		}
	}
}
