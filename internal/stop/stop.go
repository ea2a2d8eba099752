// Package stop lets a wait end as soon as the engine begins to stop, while the
// context of running work lives on through the grace period.
package stop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
)

// ErrStopping is the interruption of work by the engine's stop.
var ErrStopping = fmt.Errorf("%w: the engine is stopping", caravan.ErrInterrupted)

type signalKey struct{}

// WithSignal returns a context in which closing signal means that the engine is stopping.
func WithSignal(ctx context.Context, signal <-chan struct{}) context.Context {
	return context.WithValue(ctx, signalKey{}, signal)
}

// Signal returns the channel given to [WithSignal], or nil.
func Signal(ctx context.Context) <-chan struct{} {
	signal, _ := ctx.Value(signalKey{}).(<-chan struct{})
	return signal
}

// Err returns an interruption if ctx has ended or the engine is stopping.
func Err(ctx context.Context) error {
	if ctx.Err() != nil {
		return Interruption(ctx)
	}
	select {
	case <-Signal(ctx):
		return ErrStopping
	default:
		return nil
	}
}

// Interruption returns why ctx ended, as a [caravan.ErrInterrupted].
func Interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, caravan.ErrInterrupted) {
		return cause
	}
	return fmt.Errorf("%w: %w", caravan.ErrInterrupted, cause)
}

// Explains returns an interruption if err is the result of one, and otherwise nil.
// A step that gave up on a call of its own has failed, not been interrupted.
func Explains(ctx context.Context, err error) error {
	marked := errors.Is(err, caravan.ErrInterrupted)
	switch {
	case marked && (ctx.Err() != nil || errors.Is(err, ErrStopping) || errors.Is(err, idempotent.ErrLost)):
		return err
	case ctx.Err() != nil:
		return Interruption(ctx)
	}
	return nil
}

// Sleep waits for d. It returns an interruption as soon as [Err] would.
func Sleep(ctx context.Context, d time.Duration) error {
	if err := Err(ctx); err != nil || d <= 0 {
		return err
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-Signal(ctx):
		return ErrStopping
	case <-ctx.Done():
		return Interruption(ctx)
	}
}
