package remote

import (
	"context"
	"errors"
	"time"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/stop"
)

// trustedIdle is how long after its last answer a connection is taken to be alive.
const trustedIdle = 500 * time.Millisecond

// look makes a call that can do no harm twice. If the connection is lost under
// it, as an idle one often is, it is made once more on a new one.
func look[T any](ctx context.Context, f *FS, call func(*session) (T, error), discard func(T)) (result T, err error) {
	for range 2 {
		var s *session
		if s, err = f.session(ctx); err != nil {
			break
		}
		if result, err = await(ctx, s, call, discard); !errors.Is(err, link.ErrConnection) || !s.Broke() {
			break
		}
	}
	return result, err
}

// change makes a call at most once: if its answer is lost, nobody knows whether
// it took effect. So a connection that has been idle must first prove to be alive.
func change[T any](ctx context.Context, f *FS, call func(*session) (T, error), discard func(T)) (result T, err error) {
	s, err := look(ctx, f, func(s *session) (*session, error) {
		if s.Idle() > trustedIdle {
			_, _ = s.Client.Getwd() // a refusal is as good a sign of life
		}
		return s, s.Err()
	}, nil)
	if err != nil {
		return result, err
	}
	return await(ctx, s, call, discard)
}

// repeatable is [look] for a call with no result.
func (f *FS) repeatable(ctx context.Context, call func(*session) error) error {
	_, err := look(ctx, f, withoutResult(call), nil)
	return err
}

// once is [change] for a call with no result.
func (f *FS) once(ctx context.Context, call func(*session) error) error {
	_, err := change(ctx, f, withoutResult(call), nil)
	return err
}

func withoutResult(call func(*session) error) func(*session) (struct{}, error) {
	return func(s *session) (struct{}, error) { return struct{}{}, call(s) }
}

// await leaves a call behind when ctx ends, since the only way to cancel one is
// to close the connection that others share. A result that then comes too late
// goes to discard, which may be nil.
func await[T any](ctx context.Context, s *session, call func(*session) (T, error), discard func(T)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	finished := make(chan outcome, 1)
	go func() {
		result, err := call(s)
		finished <- outcome{result, s.explain(err)}
	}()
	select {
	case o := <-finished:
		if o.err == nil || ctx.Err() == nil {
			return o.result, o.err
		}
	case <-ctx.Done():
		if discard != nil {
			go func() {
				if o := <-finished; o.err == nil {
					discard(o.result)
				}
			}()
		}
	}
	var none T
	return none, stop.Interruption(ctx)
}
