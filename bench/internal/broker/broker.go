// Package broker has the bare clients of RabbitMQ and ActiveMQ. They give a route's
// guarantees: persistent messages, each acknowledged only once its copy is confirmed.
package broker

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/bench/internal/job"
)

// Prefetch is the components' default.
const Prefetch = 250

// Connect logs in to a job's broker.
type Connect func(context.Context, job.Job) (Client, error)

// A Client is a broker's own library, connected.
type Client interface {
	// Fill makes a durable queue if there is none, and adds messages to it.
	Fill(ctx context.Context, queue string, bodies [][]byte) error

	// Copy moves count messages, with at most ahead of their copies unconfirmed.
	Copy(ctx context.Context, from, to string, count, ahead int) error

	// Take removes messages until more returns false. The queue is not used again.
	Take(ctx context.Context, queue string, more func(body []byte) bool) error

	Close() error
}

// pipeline calls begin count times, and each function that it returns in the same
// order. At most ahead of those are outstanding.
func pipeline(ctx context.Context, count, ahead int, begin func(ctx context.Context, i int) (finish func() error, err error)) error {
	group, ctx := errgroup.WithContext(ctx)
	slots, begun := make(chan struct{}, ahead), make(chan func() error, ahead)
	group.Go(func() error {
		for finish := range begun {
			if err := finish(); err != nil {
				return err
			}
			<-slots
		}
		return nil
	})
	group.Go(func() error {
		defer close(begun)
		for i := range count {
			select {
			case slots <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
			finish, err := begin(ctx, i)
			if err != nil {
				return err
			}
			begun <- finish
		}
		return nil
	})
	return group.Wait()
}
