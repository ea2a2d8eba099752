package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/caravan/caravan/internal/suggest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
)

// Routes returns the engine's routes. It contacts nothing. Its error is a [*route.CompileError].
func (a *Admin) Routes() ([]Route, error) {
	descriptions, err := a.engine.Describe()
	if err != nil {
		return nil, err
	}
	health, counts, activity := a.engine.Health(), a.engine.Counts(), a.engine.Activity()
	routes := make([]Route, len(descriptions))
	for i, d := range descriptions {
		routes[i] = Route{
			Description: d, Health: plainHealth(health[d.ID]), Counts: counts[d.ID],
			InFlight: activity[d.ID].InFlight, Throughput: a.sampler.of(d.ID),
		}
		if took := activity[d.ID].Durations; took.Count > 0 {
			routes[i].MeanSeconds = took.Sum.Seconds() / float64(took.Count)
		}
	}
	return routes, nil
}

func plainHealth(h route.Health) Health {
	plain := Health{Condition: OK, Running: h.Running, Paused: h.Paused, LastPoll: h.LastPoll, Backlog: Backlog(h.Backlog)}
	switch {
	case !h.Running:
		plain.Condition = Stopped
	case h.Paused:
		plain.Condition = Paused
	case len(h.Problems) > 0:
		plain.Condition = Troubled
	}
	for _, problem := range h.Problems {
		plain.Problems = append(plain.Problems, Problem{Input: problem.Input, Error: fmt.Sprint(problem.Err), Since: problem.Since})
	}
	if h.LastInput.Outcome != "" {
		plain.LastInput = &h.LastInput
	}
	return plain
}

// InFlight returns what the routes are working on, oldest first: up to 100 messages for each.
func (a *Admin) InFlight() []Flight {
	flights := []Flight{}
	for id, activity := range a.engine.Activity() {
		for _, f := range activity.Oldest {
			flights = append(flights, Flight{
				Route: id, ID: f.MessageID, Source: f.Source, Since: f.Since, Called: f.Called,
				Parts: f.Parts, BytesRead: f.BytesRead, Size: f.Size,
			})
		}
	}
	slices.SortStableFunc(flights, func(a, b Flight) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Route, b.Route)) })
	return flights
}

// Ready returns nil if every route runs and the state answers. A route that is
// paused or has problems is ready: to restart or shun this process would not help.
func (a *Admin) Ready(ctx context.Context) error {
	health := a.engine.Health()
	if len(health) == 0 {
		return errors.New("the engine is not running")
	}
	for _, h := range health {
		if !h.Running {
			return errors.New("the engine is not running")
		}
	}
	if _, err := a.state.Get(ctx, state.Key{Space: actionSpace, Name: "probe"}); err != nil {
		return kindError{err, errors.New("the state does not answer")} // the text is shown without a token
	}
	return nil
}

// Pause is [route.Engine.Pause], on the record. So are the five methods that follow.
func (a *Admin) Pause(ctx context.Context, on RouteAction) (Result, error) {
	return a.actOnRoute(ctx, VerbPause, on, func() (int, error) { return once(a.engine.Pause(on.Route)) })
}

// Resume ends a pause.
func (a *Admin) Resume(ctx context.Context, on RouteAction) (Result, error) {
	return a.actOnRoute(ctx, VerbResume, on, func() (int, error) { return once(a.engine.Resume(on.Route)) })
}

// PollNow has a route poll at once.
func (a *Admin) PollNow(ctx context.Context, on RouteAction) (Result, error) {
	return a.actOnRoute(ctx, VerbPoll, on, func() (int, error) { return once(a.engine.PollNow(on.Route)) })
}

// Release lets a file that is held run from its start.
func (a *Admin) Release(ctx context.Context, on RouteAction) (Result, error) {
	return a.actOnRoute(ctx, VerbRelease, on, func() (int, error) { return once(a.engine.Release(ctx, on.Route, on.Name)) })
}

// Rerun has a file run again.
func (a *Admin) Rerun(ctx context.Context, on RouteAction) (Result, error) {
	return a.actOnRoute(ctx, VerbRerun, on, func() (int, error) { return once(a.engine.Rerun(ctx, on.Route, on.Name)) })
}

// MarkDone treats all the files that wait for a route as done, without running it.
func (a *Admin) MarkDone(ctx context.Context, on RouteAction) (Result, error) {
	return a.actOnRoute(ctx, VerbMarkDone, on, func() (int, error) { return a.engine.MarkDone(ctx, on.Route) })
}

func once(err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return 1, nil
}

func (a *Admin) actOnRoute(ctx context.Context, verb Verb, on RouteAction, act func() (int, error)) (Result, error) {
	switch ofFile := verb == VerbRelease || verb == VerbRerun; {
	case ofFile && on.Name == "":
		return Result{}, errorOf(ErrInvalid, "%s needs the name of a file", verb)
	case !ofFile && on.Name != "": // or mark-done would seem to be for that file alone
		return Result{}, errorOf(ErrInvalid, "%s is for the whole route, and takes no name", verb)
	}
	return a.record(ctx, Action{Verb: verb, Route: on.Route, Detail: on.Name}, func() (Result, error) {
		if err := a.engine.Check(); err != nil {
			return Result{}, err
		}
		if ids := slices.Collect(maps.Keys(a.engine.Health())); !slices.Contains(ids, on.Route) {
			return Result{}, errorOf(ErrNotFound, "there is no route %.200q%s", on.Route, suggest.Hint(clipped(on.Route), ids))
		}
		done, err := act()
		if err != nil {
			err = kindError{ErrRefused, err}
		}
		return Result{Done: done}, err
	})
}
