package stop_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan/internal/stop"
)

func TestAJoinedContextEndsForEachCauseWhetherOrNotItWasWaitedFor(t *testing.T) {
	errGaveUp := errors.New("the caller gave up")
	for _, cause := range []error{errGaveUp, stop.ErrStopping, context.Canceled} {
		for _, waited := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				signal := make(chan struct{})
				caller, giveUp := context.WithCancelCause(t.Context())
				work, cutOff := context.WithCancelCause(stop.WithSignal(t.Context(), signal))
				joined := stop.Join(caller, work)
				defer joined.Cancel()
				if waited {
					joined.Done()
				}
				if joined.Err() != nil || stop.Signal(joined) != signal {
					t.Fatal("it has ended early, or lacks the signal")
				}

				map[error]func(error){errGaveUp: giveUp, stop.ErrStopping: cutOff, context.Canceled: func(error) { joined.Cancel() }}[cause](cause)
				synctest.Wait()
				if joined.Err() == nil || !errors.Is(context.Cause(joined), cause) {
					t.Errorf("waited %v: the cause is %v, want %v", waited, context.Cause(joined), cause)
				}
				<-joined.Done()
			})
		}
	}
}
