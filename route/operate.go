package route

import (
	"context"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/suggest"
)

// Pause has a route take no further input from its source in this engine, also in
// later runs, until [Engine.Resume]. It returns at once; inputs that are running
// finish. A route that is only called, such as a direct: one, cannot be paused.
func (e *Engine) Pause(routeID string) error { return e.setPaused(routeID, true, RoutePaused) }

// Resume ends a pause.
func (e *Engine) Resume(routeID string) error { return e.setPaused(routeID, false, RouteResumed) }

func (e *Engine) setPaused(routeID string, paused bool, kind EventKind) error {
	r, _, err := consumerOf[component.Consumer](e, routeID, "have a source")
	if err == nil && r.isCalled() {
		err = fmt.Errorf("route %s is only called by others; pause the route that calls it", routeID)
	}
	if err == nil && r.tally.control.setPaused(paused) {
		r.logger.Info("An operator acted", "action", kind)
		r.emit(Event{Kind: kind})
	}
	return err
}

// PollNow has a running route poll without waiting for its delay, its backoff or
// its schedule, and take what it finds. It returns at once. Polls never overlap:
// one that is running ends first.
func (e *Engine) PollNow(routeID string) error {
	r, _, err := consumerOf[component.Poller](e, routeID, "poll")
	if err != nil {
		return err
	}
	if health := r.tally.health(); health.Paused || !health.Running {
		return fmt.Errorf("route %s is paused, or is not running", routeID)
	}
	r.tally.control.askForPoll()
	return nil
}

// Release lets a file that a route holds back, because it changed after some of
// its parts went through, run from its start at its next turn.
//
// Like [Engine.Rerun] and [Engine.MarkDone], it is kept in the history, and the
// engine need not be running.
func (e *Engine) Release(ctx context.Context, routeID, name string) error {
	return e.actOnFile(ctx, routeID, name, caravan.Released, component.FileKeeper.Release)
}

// Rerun has a file run again on purpose at its next turn, bringing it back from
// its archive or error folder if need be.
//
// A finished file runs from its start with a new id, and is no duplicate to its
// endpoint or to an IdempotentConsumer outside a split. A failed one resumes.
func (e *Engine) Rerun(ctx context.Context, routeID, name string) error {
	return e.actOnFile(ctx, routeID, name, caravan.Rerun, component.FileKeeper.Rerun)
}

func (e *Engine) actOnFile(ctx context.Context, routeID, name string, outcome caravan.Outcome,
	act func(component.FileKeeper, context.Context, string) error,
) error {
	return e.withFiles(ctx, routeID, func(ctx context.Context, r *compiledRoute, files component.FileKeeper) error {
		started := time.Now()
		if err := act(files, ctx, name); err != nil {
			return err
		}
		return (&intake{route: r}).Record(ctx, component.Receipt{Result: component.Result{Outcome: outcome}, Name: name, Started: started})
	})
}

// MarkDone treats the files that now wait for a route as done, without running
// its steps, and returns how many. It is for a first start on a folder with years
// of history. Each file is read, so that it is known by its content, and is then
// left or archived as the endpoint says; none is deleted.
//
// The route must be paused, or the engine not running.
func (e *Engine) MarkDone(ctx context.Context, routeID string) (int, error) {
	marking := &markingIntake{}
	err := e.withFiles(ctx, routeID, func(ctx context.Context, r *compiledRoute, _ component.FileKeeper) error {
		if health := r.tally.health(); health.Running && !health.Paused {
			return fmt.Errorf("route %s is running, and would process some of the files; pause it first", routeID)
		}
		marking.intake = intake{route: r, once: &failureList{}, stopping: ctx.Done()}
		r.consumer.Consume(ctx, marking)
		if err := stop.Err(ctx); err != nil {
			return err
		}
		return marking.once.err()
	})
	return int(marking.marked.Load()), err
}

func (e *Engine) withFiles(ctx context.Context, routeID string, act func(context.Context, *compiledRoute, component.FileKeeper) error) error {
	r, files, err := consumerOf[component.FileKeeper](e, routeID, "read files")
	if err != nil {
		return err
	}
	ctx, call, err := e.enter(ctx)
	if err != nil {
		return err
	}
	defer call.leave()
	return act(ctx, r, files)
}

// consumerOf returns a route whose consumer is a C.
func consumerOf[C any](e *Engine, routeID, verb string) (r *compiledRoute, consumer C, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.program()
	if err != nil {
		return nil, consumer, err
	}
	if r = p.routeNamed(routeID); r == nil {
		var ids []string
		for _, known := range p.routes {
			ids = append(ids, known.id)
		}
		return nil, consumer, fmt.Errorf("there is no route %q%s", routeID, suggest.Hint(routeID, ids))
	}
	consumer, ok := r.consumer.(C)
	if !ok {
		return nil, consumer, fmt.Errorf("route %s does not %s", routeID, verb)
	}
	return r, consumer, nil
}
