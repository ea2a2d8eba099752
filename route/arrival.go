package route

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/calendar"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/state"
)

// An Arrival is an input that a route expects again and again.
type Arrival struct {
	By     string        // the deadlines, as five cron fields: "0 6 * * MON-FRI"
	Zone   string        // such as "America/New_York"
	Within time.Duration // how long before a deadline an input counts for it
	Name   string        // a pattern for the file's relative name, such as "pay-*.ach"; empty means any input
}

type declaredArrival struct {
	Arrival
	site site
}

// ExpectArrival raises an alarm for each deadline by which no new input has
// reached the route: one [ArrivalMissed] event among all instances, a line in the
// log, and a problem in the route's health until an input comes.
func (r *Route) ExpectArrival(arrival Arrival) *Route {
	r.arrivals = append(r.arrivals, declaredArrival{arrival, callSite()})
	return r
}

const (
	arrivalVersion = 1
	idsRemembered  = 64
)

// An alarm watches one Arrival. What it knows is in the state, so that neither a
// restart nor a second instance makes it go off wrongly, or twice.
type alarm struct {
	Arrival
	route     *compiledRoute
	deadlines *calendar.Calendar
	turn      chan struct{} // keeps this engine's goroutines from competing for the claim
}

type arrivalRecord struct {
	Version int       `json:"v"`
	Checked time.Time `json:"checked"`
	Seen    []string  `json:"seen,omitempty"` // recent ids, as a retry is no arrival
	arrivals
}

type arrivals struct {
	Arrived time.Time `json:"arrived,omitzero"`
	Late    time.Time `json:"late,omitzero"`   // an arrival after a deadline that is yet to be checked
	Missed  time.Time `json:"missed,omitzero"` // the deadline, until an input comes
}

func (d declaredArrival) compile(s *scope) *alarm {
	const label = "ExpectArrival"
	s = s.at(d.site)
	if _, polls := s.route.consumer.(component.Poller); s.route.consumer != nil && !polls {
		s.mistake(label, errors.New("declare it on the route that polls for the input"))
	}
	deadlines, err := calendar.Parse(d.By, d.Zone)
	s.mistake(label, err)
	if d.Within <= 0 {
		s.mistake(label, errors.New("set Within, or yesterday's late file would count as today's"))
	}
	if !doublestar.ValidatePattern(d.Name) {
		s.mistake(label, fmt.Errorf("%q is not a valid pattern", d.Name))
	}
	return &alarm{d.Arrival, s.route, deadlines, make(chan struct{}, 1)}
}

func (a *alarm) subject() string { return fmt.Sprintf("arrival %s by %s", a.Name, a.By) }

// notice notes an input that is about to run. It returns a way to take that back,
// for one that turns out to be a duplicate.
func (a *alarm) notice(ctx context.Context, ex *caravan.Exchange) (retract func()) {
	retract = func() {}
	name, _ := ex.Header(caravan.HeaderFileName).(string)
	if ex.Unit().Deliberate() || a.Name != "" && !doublestar.MatchUnvalidated(a.Name, name) {
		return retract
	}
	a.update(ctx, func(r *arrivalRecord) {
		if slices.Contains(r.Seen, ex.ID()) {
			return
		}
		before := r.arrivals
		r.arrivals = a.with(r, ex)
		r.Seen = append(r.Seen[max(len(r.Seen)-idsRemembered+1, 0):], ex.ID())
		after := r.arrivals
		retract = func() {
			a.update(ctx, func(r *arrivalRecord) {
				if r.Arrived.Equal(after.Arrived) && r.Late.Equal(after.Late) { // else another has come since
					r.arrivals = before
				}
			})
		}
	})
	return retract
}

// with adds an arrival. If a deadline passed while nothing ran, only the file's
// own time can tell whether it was there by then.
func (a *alarm) with(r *arrivalRecord, ex *caravan.Exchange) arrivals {
	now, next := time.Now(), arrivals{Arrived: r.Arrived, Late: r.Late}
	modified, known := ex.Header(caravan.HeaderFileLastModified).(int64)
	switch deadline, passed := a.deadlines.Latest(r.Checked, now); {
	case !passed:
		next.Arrived = now
	case known && !time.UnixMilli(modified).After(deadline):
		next.Arrived = deadline
	default:
		next.Late = now
	}
	return next
}

// watch starts with the next minute, which gives a file that came while no
// instance ran the time to be picked up.
func (a *alarm) watch(ctx context.Context) {
	for stop.Sleep(ctx, calendar.UntilNextMinute()) == nil {
		_ = a.check(ctx)
	}
}

// check returns the alarm if it has just gone off.
func (a *alarm) check(ctx context.Context) error {
	var missed error
	saved := a.update(ctx, func(r *arrivalRecord) {
		now := time.Now()
		if deadline, passed := a.deadlines.Latest(r.Checked, now); passed {
			if r.Arrived.Before(deadline.Add(-a.Within)) {
				r.Missed, missed = deadline, a.missed(deadline)
			}
			if r.Checked = now; !r.Late.IsZero() {
				r.arrivals = arrivals{Arrived: r.Late}
			}
		}
	})
	if missed == nil || !saved {
		return nil
	}
	a.route.logger.ErrorContext(ctx, "An expected input has not arrived", "error", missed)
	a.route.emit(Event{Kind: ArrivalMissed, Input: a.Name, Err: missed})
	return missed
}

func (a *alarm) missed(deadline time.Time) error {
	what := "nothing"
	if a.Name != "" {
		what = "no " + a.Name
	}
	return fmt.Errorf("%s arrived in the %v before %s", what, a.Within, deadline.Format(time.RFC3339))
}

// update changes the record, and shows in the route's health what it then says.
// Trouble here never holds up an input.
func (a *alarm) update(ctx context.Context, change func(*arrivalRecord)) (saved bool) {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()

	record, err := a.store(ctx, change)
	switch {
	case err != nil && stop.Explains(ctx, err) == nil:
		a.route.logger.ErrorContext(ctx, "An expected arrival cannot be watched", "error", err)
		a.route.tally.setProblem(a.subject(), err)
	case err != nil:
	case record.Missed.IsZero():
		a.route.tally.clearProblem(a.subject())
	default:
		a.route.tally.setProblem(a.subject(), a.missed(record.Missed))
	}
	return err == nil
}

func (a *alarm) store(ctx context.Context, change func(*arrivalRecord)) (arrivalRecord, error) {
	key := state.Key{Space: "arrivals/" + a.route.address, Name: a.Name + " " + a.By + " " + a.Zone}
	claim, err := a.route.engine.state.Claim(ctx, key)
	for tries := 1; errors.Is(err, idempotent.ErrBusy) && tries < 12; tries++ {
		if err = stop.Sleep(ctx, busyBackoff.Wait(tries)); err == nil {
			claim, err = a.route.engine.state.Claim(ctx, key)
		}
	}
	if err != nil {
		return arrivalRecord{}, err
	}

	record := arrivalRecord{Version: arrivalVersion, Checked: time.Now()}
	if claim.Value() != nil {
		err = json.Unmarshal(claim.Value(), &record)
	}
	if record.Version > arrivalVersion {
		err = fmt.Errorf("its record has format %d, from a newer version of Caravan", record.Version)
	}
	var value []byte
	if err == nil {
		change(&record)
		value, err = json.Marshal(record)
	}
	return record, errors.Join(err, claim.Release(ctx, state.Change{Value: value}))
}
