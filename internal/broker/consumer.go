package broker

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/handover"
	"github.com/caravan/caravan/state"
)

var reconnects = backoff.Policy{First: 200 * time.Millisecond, Multiplier: 2, Max: 10 * time.Second, Jitter: 0.2}

// A link that has lasted steadyAfter starts the backoff of reconnects afresh.
const steadyAfter = 30 * time.Second

type consumer struct {
	Settings
	state    *state.State
	logger   *slog.Logger
	journals *state.JournalIndex
}

// NewConsumer returns a consumer that keeps a link, and delivers what comes over it.
func NewConsumer(endpoint *component.Endpoint, settings Settings) component.Consumer {
	c := &consumer{Settings: settings, state: endpoint.State, logger: endpoint.Logger}
	c.Window, c.Concurrency = max(c.Window, 1), max(c.Concurrency, 1)
	c.Ordered = c.Ordered && !c.isRetryChannel()
	c.journals = c.state.JournalIndex(c.space("messages"), handover.NotePrefix)
	return c
}

func (c *consumer) Address() string { return c.Settings.Address }

func (c *consumer) Server() string { return c.Settings.Server }

func (c *consumer) isRetryChannel() bool { return c.SendRound != nil }

func (c *consumer) space(kind string) string {
	return "broker-" + kind + "/" + c.Settings.Address + "#" + c.Subscriber
}

func (c *consumer) Consume(work context.Context, intake component.Intake) {
	open, shut := context.WithCancel(work)
	defer shut()
	go func() {
		select {
		case <-intake.Stopping():
			shut()
		case <-open.Done():
		}
	}()

	if takesOne(intake) {
		single := *c
		single.Window, single.Concurrency, single.maxCrashes = 1, 1, 0 // the steps are another input's
		c = &single
	}
	crashes := &crashGuard{consumer: c}
	defer crashes.close(work)
	for failures := 0; open.Err() == nil; {
		began := time.Now()
		err := crashes.open(open)
		if err == nil {
			err = runSession(work, open, c, intake, crashes)
		}
		if err != nil {
			if failures++; time.Since(began) > steadyAfter {
				failures = 1
			}
			intake.Trouble("", fmt.Errorf("%s: %w", c.Settings.Address, err))
		}
		if intake.Once() {
			return
		}
		sleep(open, reconnects.Wait(failures))
	}
}

func takesOne(intake component.Intake) bool {
	_, single := intake.(component.SingleIntake)
	return single
}

// sleep reports whether all of d has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// A bell wakes one waiter, and remembers one ring.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
