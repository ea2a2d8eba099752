package sql

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/internal/versioned"
	"github.com/caravan/caravan/state"
)

const (
	recordVersion = 1

	// How long a record outlasts the last turn of its row.
	keepConsumed   = time.Hour
	keepUnfinished = 30 * 24 * time.Hour

	// consumedNote is committed with onConsume, on the state's database.
	consumedNote = "consumed"
)

// A record is what the state knows of a row.
type record struct {
	Version   int       `json:"v"`
	ID        string    `json:"id,omitempty"`        // of its message, until it is consumed
	Processed bool      `json:"processed,omitempty"` // only onConsume is left
	Turn      string    `json:"turn,omitempty"`      // is new whenever the row may have left the query
	Attempts  int       `json:"attempts,omitempty"`
	NextTry   time.Time `json:"nextTry,omitzero"`
}

func parseRecord(stored []byte) (r record, err error) {
	if stored == nil {
		return r, nil
	}
	err = versioned.Decode("a row's record", stored, &r, &r.Version, recordVersion)
	return r, err
}

// A turn takes one claimed row as far as it will go.
type turn struct {
	*session
	*card
	record record
}

// change makes the record say that the row may leave the query. So does the
// change that ends the turn, as a poll may have come in between.
func (t *turn) change(keep time.Duration) state.Change {
	t.record.Version, t.record.Turn = recordVersion, rand.Text()
	value, _ := json.Marshal(t.record) // it has only plain fields
	return state.Change{Value: value, Keep: keep}
}

// begin gives the row's message its id.
func (t *turn) begin(ctx context.Context) error {
	t.record.ID = uuid.NewString()
	begin := t.change(keepUnfinished)
	begin.ClearNotes = true
	return t.claim.Save(ctx, begin)
}

func (t *turn) take(ctx context.Context) error {
	if t.record.Processed {
		note, err := t.claim.Journal().Read(ctx, consumedNote)
		if err != nil {
			return err
		}
		if note == nil {
			t.logger.WarnContext(ctx, "The row went through in an earlier turn, so only onConsume runs", "name", t.name, "id", t.record.ID)
			return t.consume(ctx)
		}
		delete(t.hadTurn, t.name) // onConsume did commit: a later poll will show whether this is a new row
		return t.forget(ctx)
	}
	if t.record.ID == "" {
		if err := t.begin(ctx); err != nil {
			return err
		}
	}

	receipt := component.Receipt{Name: t.name, ID: t.record.ID, Started: time.Now()}
	receipt.Result = t.intake.Deliver(ctx, t.newExchange())()
	var saveErr error
	var saving sync.WaitGroup // beside the history, to share its commit
	if receipt.Settles() {
		t.record.Processed, t.record.Attempts = true, 0
		processed := t.change(keepUnfinished)
		saving.Go(func() { saveErr = t.claim.Save(ctx, processed) })
	}
	if err := t.intake.Record(ctx, receipt); err != nil {
		t.trouble(fmt.Errorf("keep its history: %w", err))
	}
	switch saving.Wait(); {
	case saveErr != nil || receipt.Outcome == caravan.Interrupted:
		return saveErr
	case receipt.Settles():
		return t.consume(ctx)
	}
	return t.fail(ctx, receipt.Err)
}

func (t *turn) newExchange() *caravan.Exchange {
	return caravan.NewUnit(caravan.Input{ID: t.record.ID, Source: t.name, Journal: t.claim.Journal()}).NewExchange(caravan.NewMessage(t.row))
}

// consume runs onConsume. If that fails, only it is tried again.
func (t *turn) consume(ctx context.Context) error {
	if err := t.follow(ctx, t.consumed, t.newExchange(), caravan.Note{Name: consumedNote, Value: []byte("1")}); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		t.trouble(fmt.Errorf("onConsume: %w", err))
		return t.backOff(ctx)
	}
	return t.forget(ctx)
}

// forget ends the message of a row that is consumed.
func (t *turn) forget(ctx context.Context) error {
	t.intake.Recovered(t.name)
	delete(t.troubled, t.name)
	t.record = record{}
	end := t.change(keepConsumed)
	if end.ClearNotes = true; t.consumed != nil && t.db == t.state.Database() {
		t.last, t.lastTurn = end, t.record.Turn // until then, the note says that it is consumed
		return nil
	}
	return t.end(ctx, end)
}

func (t *turn) fail(ctx context.Context, cause error) error {
	t.troubled[t.name] = true
	if t.failed != nil {
		if err := t.claim.Save(ctx, t.change(keepUnfinished)); err != nil {
			return err
		}
		ex := t.newExchange()
		ex.SetFailure(&caravan.Failure{Cause: cause, Attempts: 1, Outcome: caravan.Failed})
		ex.SetProperty(caravan.PropertyExceptionCaught, cause)
		if err := t.follow(ctx, t.failed, ex); err != nil {
			t.trouble(fmt.Errorf("onConsumeFailed: %w", err))
		}
	}
	return t.backOff(ctx)
}

func (t *turn) backOff(ctx context.Context) error {
	t.record.Attempts++
	t.record.NextTry = time.Now().Add(rowBackoff.Wait(t.record.Attempts))
	t.backlog.Retrying++
	return t.end(ctx, t.change(keepUnfinished))
}

func (t *turn) end(ctx context.Context, change state.Change) error {
	err := t.claim.Release(ctx, change)
	if err == nil {
		t.note(t.name, t.record.Turn)
	}
	return err
}

func (t *turn) trouble(err error) {
	t.troubled[t.name] = true
	t.intake.Trouble(t.name, err)
}

// follow runs a statement about the row. On the state's database it commits with
// the notes, and only while the row is still ours.
func (t *turn) follow(ctx context.Context, s *statement, ex *caravan.Exchange, notes ...caravan.Note) error {
	if s == nil {
		return nil
	}
	text, values, err := s.bind(ex)
	if err != nil {
		return err
	}
	return t.db.Atomically(ctx, func(conn *sqldb.Conn) error {
		_, err := t.source.update(ctx, conn, text, values)
		if journal, ok := t.claim.Journal().(sqldb.Journal); err == nil && ok && journal.Database() == t.db {
			err = journal.WriteWithin(ctx, conn.Conn, notes...)
		}
		return cmp.Or(err, ctx.Err())
	})
}
