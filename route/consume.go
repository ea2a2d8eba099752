package route

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/calendar"
	"github.com/caravan/caravan/internal/lull"
)

type declaredSchedule struct {
	minutes, zone string
	site          site
}

// PollDuring lets the route's source be polled only in the minutes that five cron
// fields name, in a time zone: "* 6-17 * * MON-FRI" is weekdays from 06:00 to
// 18:00, and "*/15 * * * *" is one minute in fifteen. A poll that has begun takes
// all that it finds. [Engine.PollNow] and [Engine.RunOnce] poll at any time.
func (r *Route) PollDuring(minutes, zone string) *Route {
	r.schedule = &declaredSchedule{minutes, zone, callSite()}
	return r
}

func (d *declaredSchedule) compile(s *scope) *calendar.Calendar {
	const label = "PollDuring"
	s = s.at(d.site)
	if _, polls := s.route.consumer.(component.Poller); s.route.consumer != nil && !polls {
		s.mistake(label, errors.New("the route's source is not polled"))
	}
	minutes, minutesErr := s.properties.Expand(d.minutes)
	zone, zoneErr := s.properties.Expand(d.zone)
	if err := errors.Join(minutesErr, zoneErr); err != nil {
		s.mistake(label, err)
		return nil
	}
	schedule, err := calendar.Parse(minutes, zone)
	s.mistake(label, err)
	return schedule
}

// consume runs one route for the length of the session.
func (s *session) consume(r *compiledRoute) {
	r.tally.setRunning(true)
	r.emit(Event{Kind: RouteStarted})
	defer r.emit(Event{Kind: RouteStopped})
	defer r.tally.setRunning(false)

	if s.once != nil {
		s.consumeOnce(r)
		return
	}

	var alarms sync.WaitGroup
	defer alarms.Wait()
	for _, alarm := range r.alarms {
		alarms.Go(func() { alarm.watch(s.work) })
	}
	for s.run.Err() == nil {
		stopping, resumed := r.tally.control.open(s.run)
		if stopping != nil {
			s.callConsumer(r, stopping)
		}
		select {
		case <-stopping: // which a route that is only called has yet to wait for
		case <-resumed:
		case <-s.run.Done():
		}
	}
}

func (s *session) consumeOnce(r *compiledRoute) {
	if stopping, _ := r.tally.control.open(s.run); stopping != nil {
		s.callConsumer(r, stopping)
	}
	for _, alarm := range r.alarms {
		if missed := alarm.check(s.work); missed != nil {
			s.once.add(fmt.Errorf("route %s: %w", r.id, missed))
		}
	}
}

func (s *session) callConsumer(r *compiledRoute, stopping <-chan struct{}) {
	in := &intake{route: r, once: s.once, stopping: stopping, runEnded: s.run.Done()}
	err := errorhandler.Call(lull.With(s.work, s.lull), nil, func(ctx context.Context, _ *caravan.Exchange) error {
		r.consumer.Consume(ctx, in)
		return nil
	})
	if err != nil {
		in.Trouble("", fmt.Errorf("the consumer has ended: %w", err))
	}
}
