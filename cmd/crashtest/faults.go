package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/caravan/caravan/cmd/crashtest/internal/judge"
	"github.com/caravan/caravan/internal/sftptest"
)

const (
	killsPerFault       = 5
	longestFolderOutage = 200 * time.Millisecond
)

// stageFaults deals from a shuffled deck, so even a short run meets every kind.
func (r *run) stageFaults(ctx context.Context, random *rand.Rand) error {
	var deck []judge.FaultKind
	kills := 0
	for range r.killed {
		if kills++; kills%killsPerFault != 1 {
			continue
		}
		if len(deck) == 0 {
			if deck = r.faultKinds(); len(deck) == 0 {
				return nil
			}
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		if !sleep(ctx, upTo(random, longestWork)) {
			return nil // with no worker left to feel it, a fault must not be counted
		}
		if err := r.stageFault(ctx, deck[0], random); err != nil {
			return err
		}
		deck = deck[1:]
	}
	return nil
}

func (r *run) faultKinds() (kinds []judge.FaultKind) {
	if r.folder.Link != nil {
		kinds = append(kinds, judge.FolderCut)
	}
	if len(r.database.Links) > 0 {
		kinds = append(kinds, judge.DatabaseCut, judge.DatabaseSilent, judge.DatabaseRestart, judge.DatabaseCrash)
	}
	return kinds
}

func (r *run) stageFault(ctx context.Context, kind judge.FaultKind, random *rand.Rand) (err error) {
	fault := judge.Fault{Kind: kind, Instance: judge.Everyone, Start: time.Now()}
	switch kind {
	case judge.FolderCut:
		cut(ctx, r.folder.Link, upTo(random, longestFolderOutage))
	case judge.DatabaseCut:
		fault.Instance = random.IntN(r.instances)
		cut(ctx, r.database.Links[fault.Instance], upTo(random, r.lease))
	case judge.DatabaseSilent:
		// Often past the lease, so that others take over from an owner that still runs.
		fault.Instance = random.IntN(r.instances)
		link := r.database.Links[fault.Instance]
		link.SetDown(true)
		link.Stall()
		sleep(ctx, upTo(random, 2*r.lease))
		cut(ctx, link, 0)
	case judge.DatabaseRestart:
		err = r.database.Restart("fast")
	case judge.DatabaseCrash:
		err = r.database.Restart("immediate")
	}
	fault.End = time.Now()
	r.record(func(e *judge.Evidence) { e.Faults = append(e.Faults, fault) })
	return err
}

func cut(ctx context.Context, link *sftptest.Proxy, outage time.Duration) {
	link.SetDown(true)
	link.Cut()
	sleep(ctx, outage)
	link.SetDown(false)
}
