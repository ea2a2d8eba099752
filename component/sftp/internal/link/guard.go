package link

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caravan/caravan/internal/backoff"
)

// Servers commonly lock an account at the fifth bad login in a row.
const mostRefusals = 3

// refusalPause is 5 minutes, then an hour.
var refusalPause = backoff.Policy{First: 5 * time.Minute, Multiplier: 12}

// A Guard keeps all the links to one account from getting it locked. They log
// in one at a time, and secrets that were refused are held back.
type Guard struct {
	turn chan struct{} // its holder owns the other fields

	refusals   int // in a row
	unanswered bool
	resumeAt   time.Time
	refused    map[secretsID]error
}

// NewGuard returns the guard of an account that has seen no login.
func NewGuard() *Guard {
	return &Guard{turn: make(chan struct{}, 1), refused: map[secretsID]error{}}
}

// errUnanswered marks a connection that ended after the password was sent,
// which is how some servers refuse one.
var errUnanswered = errors.New("the password got no answer")

// try calls logIn unless the secrets are held back.
func (g *Guard) try(ctx context.Context, id secretsID, logIn func() error) error {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return failure(ErrConnection, "while waiting for another login to the account: %v", context.Cause(ctx))
	}
	if err := g.heldBack(id); err != nil {
		return err
	}

	err := logIn()
	if errors.Is(err, errJumpHost) {
		return err // this account has seen no login
	}
	if errors.Is(err, errUnanswered) {
		if g.unanswered {
			err = failure(ErrLoginRefused, "more than once, %v", err)
		}
		g.unanswered = true
	}
	switch {
	case err == nil:
		g.refusals, g.unanswered = 0, false
		delete(g.refused, id)
	case errors.Is(err, ErrLoginRefused):
		g.refusals++
		g.refused[id], g.resumeAt = err, time.Now().Add(refusalPause.Wait(g.refusals))
		return g.heldBack(id)
	}
	return err
}

func (g *Guard) heldBack(id secretsID) error {
	refusal := g.refused[id]
	switch {
	case refusal == nil:
		return nil
	case g.refusals >= mostRefusals:
		return fmt.Errorf("%w. After %d refusals in a row, no login is tried until the secret changes or the program restarts", refusal, g.refusals)
	case time.Now().Before(g.resumeAt):
		return fmt.Errorf("%w. To keep the account from being locked, the same secret is not tried again before %s", refusal, g.resumeAt.Format(time.RFC3339))
	}
	return nil
}
