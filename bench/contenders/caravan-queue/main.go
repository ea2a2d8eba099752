// Caravan-queue is Caravan's durable queue, in SQLite.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/bench/internal/engine"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/route"
)

const uri = "queue:orders"

func main() {
	job.Main(map[string]job.Task{
		"queue": consume(job.Senders),
		"drain": consume(0),
		"fill": func(ctx context.Context, j job.Job) (job.Result, error) {
			return engine.With(j, []component.Component{queue.New()}, func(e *route.Engine) error { return send(ctx, j, e, 1000) })
		},
	})
}

func send(ctx context.Context, j job.Job, e *route.Engine, senders int) error {
	noise, err := j.Noise()
	if err != nil {
		return err
	}
	return job.Share(j.Count, senders, func(number int) error { return e.Send(ctx, uri, noise.Message(number)) })
}

// consume runs beside so many senders, until the job's last message is settled.
func consume(senders int) job.Task {
	return func(ctx context.Context, j job.Job) (job.Result, error) {
		running, stop := context.WithCancel(ctx)
		defer stop()
		total, left := int64(0), j.Count
		result, err := engine.With(j, []component.Component{queue.New()}, func(e *route.Engine) error {
			e.Add(route.From(uri).Process(caravan.Handle(func(_ context.Context, message []byte) error {
				if total, left = total+job.Checksum(message), left-1; left == 0 {
					stop()
				}
				return nil
			})))
			var sending sync.WaitGroup
			var sendErr error
			sending.Go(func() {
				if sendErr = send(ctx, j, e, senders); sendErr != nil {
					stop()
				}
			})
			err := e.Run(running)
			sending.Wait()
			return errors.Join(err, sendErr)
		})
		if result.Total = total; err != nil {
			return result, err
		}
		return result, checkSettled(ctx, j)
	}
}

func checkSettled(ctx context.Context, j job.Job) error {
	_, err := engine.With(j, []component.Component{queue.New()}, func(e *route.Engine) error {
		queues, err := e.Queues()["queue"].Queues(ctx)
		if err == nil && (len(queues) != 1 || queues[0].Done != j.Count) {
			err = fmt.Errorf("the store has %+v, where %d entries should be done", queues, j.Count)
		}
		return err
	})
	return err
}
