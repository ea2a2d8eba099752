package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/state"
)

// Release approves the content that is held under name, and no other: the
// progress of the earlier content is kept until the approved one starts.
func (c *consumer) Release(ctx context.Context, name string) error {
	if err := c.approve(ctx, name); err != nil {
		return fmt.Errorf("release %q in %s: %w", name, c.folder.Address, err)
	}
	return nil
}

var errNotHeld = errors.New("no file of that name is held")

func (c *consumer) approve(ctx context.Context, name string) error {
	if name == "" {
		return errNotHeld
	}
	claim, err := c.state.Claim(ctx, c.recordKey(name))
	// A poll may be looking at the file just now.
	for wait := 50 * time.Millisecond; errors.Is(err, idempotent.ErrBusy) && wait < 2*time.Second; wait *= 2 {
		if err = stop.Sleep(ctx, wait); err == nil {
			claim, err = c.state.Claim(ctx, c.recordKey(name))
		}
	}
	if err != nil {
		return err
	}

	var change state.Change
	r, err := decodeRecord(claim.Value())
	if err == nil && r.Held == nil {
		err = errNotHeld
	} else if err == nil {
		r.Held.Released = true
		change, err = r.change()
	}
	return errors.Join(err, claim.Release(ctx, change))
}
