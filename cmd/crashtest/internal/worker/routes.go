package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/cmd/crashtest/internal/judge"
	"github.com/caravan/caravan/cmd/crashtest/internal/ledger"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/route"
)

var errRefused = errors.New("the record is refused")

func (c Config) routes(s *steps) []route.Definition {
	to := func(folder string) string { return c.Folder + "/" + folder + "?" + c.Options + "autoCreate=false" }
	from := func(r judge.Route) string {
		return to(string(r)) + "&delay=30ms&readLockCheckInterval=10ms&move=../" + Archive
	}
	return []route.Definition{
		route.OnException(errorhandler.Is(errRefused), errorhandler.When(breaksConstraint)).
			Handled(true).
			Process(s.mark(ledger.Send)).To(to(Quarantine)).Process(s.mark(ledger.Sent)),

		route.From(from(judge.Plain)).
			Process(s.begin).
			Split(route.Lines(), route.Do().Process(s.post)).
			Process(s.mark(ledger.End)),

		route.From(from(judge.Rows)).
			Process(s.begin).
			Transacted(route.Do().Split(route.Lines(), route.Do().
				Process(dawdle).
				To("sql:insert into payments (record) values (:#${body})"))).
			Process(s.mark(ledger.End)),

		route.From(from(judge.Copy)).
			Process(s.begin).
			Process(s.mark(ledger.Send)).
			Choice( // a send that stands last lets the next file in, and one that does not waits for it
				route.When(route.Simple("${header.CamelFileLength} regex '.*[05]'"), route.Do().To(to(Out)).Process(s.mark(ledger.End))),
				route.Otherwise(route.Do().Process(s.mark(ledger.End)).To(to(Out)))),
	}
}

// breaksConstraint tells a bad row from a database that is out of reach.
func breaksConstraint(err error) bool { return strings.Contains(err.Error(), constraint) }

// dawdle makes a file's rows span several commits, however fast the database is.
func dawdle(_ context.Context, ex *caravan.Exchange) error {
	if ex.Record()%3 == 0 {
		time.Sleep(ledger.Pace)
	}
	return nil
}

// steps are the processors that keep the ledger.
type steps struct {
	book  *ledger.Writer
	cues  io.Writer
	turns atomic.Int64
}

const turnProperty = "turn"

func turnOf(ex *caravan.Exchange) int {
	turn, _ := ex.Property(turnProperty).(int)
	return turn
}

func fileOf(ex *caravan.Exchange) string {
	return fmt.Sprint(ex.Header(caravan.HeaderFileNameConsumed))
}

func (s *steps) note(kind ledger.Kind, turn int, file, id string) error {
	if err := s.book.Add(kind, turn, file, id); err != nil {
		return err
	}
	_, err := fmt.Fprintln(s.cues, kind)
	return err
}

func (s *steps) mark(kind ledger.Kind) caravan.Processor {
	return func(_ context.Context, ex *caravan.Exchange) error {
		return s.note(kind, turnOf(ex), fileOf(ex), ex.ID())
	}
}

func (s *steps) begin(ctx context.Context, ex *caravan.Exchange) error {
	turn, file, id := int(s.turns.Add(1)), fileOf(ex), ex.ID()
	ex.SetProperty(turnProperty, turn)
	err := s.note(ledger.Begin, turn, file, id)
	context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), idempotent.ErrLost) {
			_ = s.note(ledger.Lost, turn, file, id) // without it, the judge is only harsher
		}
	})
	return err
}

// post is the plain processor. It does nothing to drop a repeat.
func (s *steps) post(_ context.Context, ex *caravan.Exchange) error {
	record, err := caravan.BodyAs[string](ex)
	if err != nil {
		return err
	}
	if judge.IsBad(record) {
		return errRefused
	}
	time.Sleep(ledger.Pace)
	return s.book.Add(ledger.Post, turnOf(ex), record, ex.ID())
}
