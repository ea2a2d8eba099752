package cron

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/versioned"
	"github.com/caravan/caravan/state"
)

const (
	space         = "cron"
	recordVersion = 1

	// maxCrashes keeps a tick that kills the process from doing so for ever.
	maxCrashes = 3
)

var claimBackoff = backoff.Policy{First: 100 * time.Millisecond, Multiplier: 2, Max: 5 * time.Second, Jitter: 0.1}

// A record is what the state knows of a schedule. Its claim is held while a tick runs.
type record struct {
	Version  int       `json:"v"`
	Schedule string    `json:"schedule"`
	Through  time.Time `json:"through"`           // no tick up to this is still to begin
	Running  time.Time `json:"running,omitzero"`  // the tick that has begun and not ended
	Crashes  int       `json:"crashes,omitempty"` // its turns that never came back
}

func parseRecord(stored []byte) (r record, err error) {
	if stored == nil {
		return r, nil
	}
	err = versioned.Decode("the schedule's record", stored, &r, &r.Version, recordVersion)
	return r, err
}

func (r record) change() state.Change {
	r.Version = recordVersion
	value, _ := json.Marshal(r) // it has only plain fields
	return state.Change{Value: value, ClearNotes: r.Running.IsZero()}
}

// share takes turns with the other instances. One that finds the record claimed keeps
// asking, so that it takes the tick over if the owner dies.
func (s *session) share(ctx, waits context.Context) {
	for failures := 0; stop.Err(waits) == nil; {
		through, err := s.takeTurn(ctx)
		switch {
		case err == nil:
			s.intake.Recovered("")
		case ctx.Err() != nil:
			return
		case s.intake.Once() || !errors.Is(err, idempotent.ErrBusy):
			s.intake.Trouble("", err)
		}
		if s.intake.Once() || err == nil && !s.awaitTick(waits, through) {
			return
		}
		if failures++; err == nil {
			failures = 0
		} else if stop.Sleep(waits, claimBackoff.Wait(failures)) != nil {
			return
		}
	}
}

// takeTurn runs the tick that is unfinished or due, if there is one. It returns the
// time up to which ticks are dealt with.
func (s *session) takeTurn(ctx context.Context) (time.Time, error) {
	claim, err := s.state.Claim(ctx, state.Key{Space: space, Name: s.name})
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = claim.Release(ctx, state.Change{}) }() // after an error or a panic; or else it lapses

	r, err := parseRecord(claim.Value())
	if err != nil {
		return time.Time{}, err
	}
	if schedule := s.expression + " in " + s.zone.String(); r.Schedule != schedule {
		r.Schedule, r.Through = schedule, later(r.Through, s.started) // a new schedule has missed nothing
	}
	if now := time.Now(); r.Running.IsZero() && s.intake.Once() {
		r.Running = now
		if latest := s.schedule.Latest(r.Through, now); !latest.IsZero() {
			r.Running, r.Through = latest, now
		}
	} else if r.Running.IsZero() {
		r.Running, r.Through = s.due(ctx, r.Through, now), later(r.Through, now)
	}
	if r.Running.IsZero() {
		return r.Through, claim.Release(ctx, r.change())
	}
	return r.Through, s.run(ctx, claim, r)
}

// run gives the record's running tick a turn, and releases the claim.
func (s *session) run(ctx context.Context, claim *state.Claim, r record) error {
	id := uuid.NewSHA1(uuid.NameSpaceURL, []byte(s.Address()+"@"+r.Running.UTC().Format(time.RFC3339Nano))).String()
	receipt := component.Receipt{Name: s.name, ID: id, Started: time.Now()}
	if r.Crashes >= maxCrashes {
		receipt.Outcome = caravan.Failed
		receipt.Err = fmt.Errorf("the tick of %s is given up, as the process ended %d times while it ran", stamp(r.Running.In(s.zone)), r.Crashes)
	} else {
		begun := r
		begun.Crashes++
		if err := claim.Save(ctx, begun.change()); err != nil {
			return err
		}
		receipt = s.deliver(claim.Context(), r.Running, caravan.Input{ID: id, Journal: claim.Journal()})
	}
	if receipt.Outcome != caravan.Interrupted {
		r.Running, r.Crashes = time.Time{}, 0
	}
	err := claim.Release(ctx, r.change())
	s.record(ctx, receipt)
	return err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b.Round(0) // a schedule goes by the wall clock
}
