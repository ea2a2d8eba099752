package origin

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/progress"
)

// A Replay is a message on its way back to where it started.
type Replay struct {
	Origin

	// Parked is true of a dead letter that an operator sends back, and false of a retry.
	Parked   bool
	Revision int // how often the operator has edited it

	Retries      int
	FirstFailure int64 // milliseconds since 1970
}

// Replaying returns the replay whose own message is running, or else nil.
func Replaying(ctx context.Context) *Replay {
	if t, ok := ctx.Value(trailKey{}).(*trail); ok {
		return t.replay
	}
	return nil
}

// Start returns the message as it first started, and its context. Its notes go
// to the journal of the unit that has carried it back.
func (r *Replay) Start(ctx context.Context, seal *Seal, carrier *caravan.Unit, m caravan.Message) (context.Context, *caravan.Exchange, error) {
	id, err := r.prepare(ctx, seal, carrier.Journal())
	if err != nil {
		return nil, nil, err
	}
	t := &trail{Context: ctx, entrance: &r.Entrance, replay: r}
	ex := caravan.NewUnit(caravan.Input{ID: id, Source: r.Source, Journal: carrier.Journal()}).NewExchange(m)
	if r.Part == nil {
		return t, ex, nil
	}

	if err := seal.restoreProperties(ctx, ex, &r.Origin); err != nil {
		return nil, nil, err
	}
	if r.Part.Position != nil {
		ex.SetProperty(propertyPosition, strconv.FormatUint(*r.Part.Position, 10))
	}
	if r.Part.Whole {
		t.parent = ex
		return t, ex, nil
	}
	part := caravan.Part{Body: ex.Body(), Record: r.Part.Record}
	if r.Part.OwnName {
		part.FileName, _ = caravan.HeaderAs[string](ex, caravan.HeaderFileName)
	}
	t.parent = ex
	return t, ex.Parts(id).Exchange(part, r.Part.Index, r.Part.Last), nil
}

// propertyPosition is text, so that the dead letter of a branch of the replay can keep it.
const propertyPosition = "CamelSplitPosition"

// PositionOf returns [Part.Position] for the replay of a part, and for its branches.
func PositionOf(ex *caravan.Exchange) (position uint64, ok bool) {
	text, ok := ex.Property(propertyPosition).(string)
	if ok {
		position, _ = strconv.ParseUint(text, 10, 64)
	}
	return position, ok
}

// prepare returns the id of the message or, for a part, of its split.
func (r *Replay) prepare(ctx context.Context, seal *Seal, journal caravan.Journal) (id string, err error) {
	if r.Part != nil && r.Part.Unreadable && r.Revision == 0 {
		return "", errors.New("the record could not be read, and still is as it was; edit it, or send it again in a new file")
	}
	if r.NotesLost && r.Revision == 0 {
		return "", errors.New("what the message had done before it failed was too much to keep with it, so a replay could post that twice; " +
			"to run it from its start all the same, edit it")
	}
	if err := r.restoreNotes(ctx, seal, journal); err != nil {
		return "", fmt.Errorf("restore what the message has done so far: %w", err)
	}
	return progress.IDAfterEdits(ctx, journal, r.wholeID(), r.Revision)
}
