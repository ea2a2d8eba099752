package statetest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

func repositoryChecks() []func(*fixture) {
	return []func(*fixture){
		aDuplicateAfterManyNewKeysIsStillOneEvenWhileItIsClaimed,
		aKeyIsBusyWhileClaimedAndADuplicateOnceConfirmed,
		aReleasedKeyIsNew,
		aForgottenKeyIsNew,
		aKeyIsForgottenAfterItsRetention,
		repositoriesAndKindsAreApart,
		keysCompareByteForByte,
		confirmWorksDuringAStop,
		ofManyRacingClaimersOneDoesTheWork,
		confirmedKeysSurviveReopeningIfDurable,
	}
}

func message(value string) idempotent.Key {
	return idempotent.Key{Kind: idempotent.Message, Value: value}
}

var payment = message("payment")

func (f *fixture) repository(options ...state.Option) idempotent.Repository {
	return f.stateOn(f.open(), options...).Repository("keys")
}

func (f *fixture) claim(repository idempotent.Repository, key idempotent.Key) idempotent.Claim {
	f.Helper()
	claim, err := repository.Claim(f.Context(), key)
	f.ok(err)
	return claim
}

func (f *fixture) confirm(repository idempotent.Repository, key idempotent.Key) {
	f.Helper()
	f.ok(f.claim(repository, key).Confirm(f.Context()))
}

func (f *fixture) refuses(repository idempotent.Repository, key idempotent.Key, why error) {
	f.Helper()
	_, err := repository.Claim(f.Context(), key)
	f.fails(err, why)
}

func aKeyIsBusyWhileClaimedAndADuplicateOnceConfirmed(f *fixture) {
	one, other := f.repository(), f.repository()
	claim := f.claim(one, payment)
	f.refuses(one, payment, idempotent.ErrBusy)
	f.refuses(other, payment, idempotent.ErrBusy)

	f.ok(claim.Confirm(f.Context()))
	f.fails(claim.Release(f.Context()), idempotent.ErrLost)
	f.refuses(one, payment, idempotent.ErrDuplicate)
	f.refuses(other, payment, idempotent.ErrDuplicate)
}

func aReleasedKeyIsNew(f *fixture) {
	one, other := f.repository(), f.repository()
	claim := f.claim(one, payment)
	f.ok(claim.Release(f.Context()))
	f.fails(claim.Confirm(f.Context()), idempotent.ErrLost)
	f.confirm(other, payment)
}

func aForgottenKeyIsNew(f *fixture) {
	repository := f.repository()
	f.ok(repository.Forget(f.Context(), message("never seen")))
	f.confirm(repository, payment)
	f.ok(repository.Forget(f.Context(), payment))
	f.claim(repository, payment)
	f.fails(repository.Forget(f.Context(), payment), idempotent.ErrBusy)
}

func aKeyIsForgottenAfterItsRetention(f *fixture) {
	s := f.stateOn(f.open())
	forgetful, patient := s.Repository("forgetful", state.Retention(brief)), s.Repository("patient", state.Retention(forGood))
	f.confirm(forgetful, payment)
	f.confirm(patient, payment)
	outlast(brief)
	f.confirm(forgetful, payment)
	f.refuses(patient, payment, idempotent.ErrDuplicate)
}

func repositoriesAndKindsAreApart(f *fixture) {
	s := f.stateOn(f.open())
	for _, name := range []string{"a", "A", "a/", ""} {
		for _, kind := range []idempotent.Kind{idempotent.File, idempotent.Message} {
			key := idempotent.Key{Kind: kind, Value: "same"}
			f.confirm(s.Repository(name), key)
			f.refuses(s.Repository(name), key, idempotent.ErrDuplicate)
		}
	}
}

func keysCompareByteForByte(f *fixture) {
	repository := f.repository()
	long := strings.Repeat("k", 100_000)
	values := append([]string{"", long, long + "a", long + "A", long[:199], long[:200], long[:201]}, oddNames...)
	for _, value := range values {
		f.confirm(repository, message(value))
	}
	for _, value := range values {
		f.refuses(repository, message(value), idempotent.ErrDuplicate)
	}
}

func confirmWorksDuringAStop(f *fixture) {
	repository := f.repository()
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	claim, err := repository.Claim(ctx, payment)
	f.ok(err)
	stop()
	f.fails(claim.Context().Err(), context.Canceled)
	f.ok(claim.Confirm(ctx))
	f.refuses(repository, payment, idempotent.ErrDuplicate)
}

func aClaimIsRenewedDuringLongWork(f *fixture) {
	owner, rival := f.repository(state.WithLease(ample)), f.repository()
	claim := f.claim(owner, payment)
	for range 6 {
		time.Sleep(ample / 4)
		f.refuses(rival, payment, idempotent.ErrBusy)
	}
	f.ok(context.Cause(claim.Context()))
	f.ok(claim.Confirm(f.Context()))
}

// cutOff is a store that renewals do not reach.
type cutOff struct{ state.Store }

func (cutOff) Renew(ctx context.Context, _ []state.Lease, _ time.Duration) ([]state.Lease, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func anOwnerThatCannotRenewStopsBeforeItIsTakenOver(f *fixture) {
	owner, rival := f.stateOn(cutOff{f.open()}, state.WithLease(ample)).Repository("keys"), f.repository()
	claim := f.claim(owner, payment)
	taken, err := rival.Claim(f.Context(), payment)
	for deadline := time.Now().Add(10 * ample); errors.Is(err, idempotent.ErrBusy) && time.Now().Before(deadline); {
		time.Sleep(ample / 20)
		taken, err = rival.Claim(f.Context(), payment)
	}
	f.ok(err)
	f.fails(context.Cause(claim.Context()), idempotent.ErrLost)

	f.fails(claim.Confirm(f.Context()), idempotent.ErrLost)
	f.fails(claim.Release(f.Context()), idempotent.ErrLost)
	f.refuses(owner, payment, idempotent.ErrBusy)
	f.ok(taken.Confirm(f.Context()))
}

func ofManyRacingClaimersOneDoesTheWork(f *fixture) {
	instances := []idempotent.Repository{f.repository(), f.repository(), f.repository()}
	var runs [30]atomic.Int32
	var claimers sync.WaitGroup
	for n := range 12 {
		claimers.Go(func() {
			for i := range runs {
				claim, err := instances[n%len(instances)].Claim(f.Context(), message(strconv.Itoa(i)))
				if err == nil {
					runs[i].Add(1)
					err = claim.Confirm(f.Context())
				}
				if err != nil && !errors.Is(err, idempotent.ErrBusy) && !errors.Is(err, idempotent.ErrDuplicate) {
					f.Error(err)
				}
			}
		})
	}
	claimers.Wait()
	for i := range runs {
		f.same(runs[i].Load(), int32(1))
	}
}

func confirmedKeysSurviveReopeningIfDurable(f *fixture) {
	s := f.stateOn(f.open())
	f.confirm(s.Repository("keys"), payment)
	if s.Durable() {
		f.ok(s.Close())
	}
	f.refuses(f.repository(), payment, idempotent.ErrDuplicate)
}
