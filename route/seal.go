package route

import (
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/multicast"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/transaction"
)

func (c *compiler) compileSeal() {
	secret, expandErr := c.properties.Expand("{{" + origin.SecretProperty + ":}}")
	seal, err := origin.NewSeal(c.state, secret, holdsResults)
	c.seal = seal
	c.scopeOf(c.newRoute("", "", site{})).mistake("WithProperties", errors.Join(expandErr, err))
}

// holdsResults reports whether a note has data that steps have made, beside saying that they are finished.
func holdsResults(note caravan.Note) bool {
	return multicast.HoldsResults(note) || transaction.HoldsRows(note) || progress.AnyMemo(note, holdsResults)
}
