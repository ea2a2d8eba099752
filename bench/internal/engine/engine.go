// Package engine runs Caravan for its contenders, with every setting at its default.
// The clock starts once the state is open, so it covers compiling and connecting.
package engine

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

// With times work on an engine whose state is in SQLite, in the job's folder.
func With(j job.Job, components []component.Component, work func(*route.Engine) error) (job.Result, error) {
	state, err := sqlite.Open(filepath.Join(j.Dir, "state.db"))
	if err != nil {
		return job.Result{}, err
	}
	result, err := job.Timed(func() error { return work(route.NewEngine(state, route.WithComponents(components...))) })
	return result, errors.Join(err, state.Close())
}

// Once times routes until they have taken what waits.
func Once(ctx context.Context, j job.Job, components []component.Component, definitions ...route.Definition) (job.Result, error) {
	return With(j, components, func(engine *route.Engine) error {
		engine.Add(definitions...)
		_, err := engine.RunOnce(ctx)
		return err
	})
}

// Consume times a route until it has completed the job's messages, and has stopped.
func Consume(ctx context.Context, j job.Job, c component.Component, definition *route.Route) (job.Result, error) {
	return With(j, []component.Component{c}, func(engine *route.Engine) error {
		engine.Add(definition.RouteID("measured"))
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			defer stop()
			for ctx.Err() == nil && engine.Counts()["measured"].Completed < int64(j.Count) {
				time.Sleep(5 * time.Millisecond)
			}
		}()
		return engine.Run(ctx)
	})
}
