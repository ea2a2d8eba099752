// Package split runs a block of steps on each part of a message: streaming,
// resumable, and stopped by its failure limits.
package split

import (
	"context"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/origin"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/transaction"
)

// Settings are the options of one split. A limit of 0 is no limit.
type Settings struct {
	Workers         int
	StopOnException bool
	FailureLimit    int // failed parts in a row
	ExhaustionLimit int // parts in a row that used up their redeliveries

	Strategy   aggregate.Strategy // nil leaves the message as it is
	Repeatable bool               // parts that finished in an earlier turn run again
}

// A Step is one compiled Split.
type Step struct {
	Settings
	Name     string // for people
	Key      string // for ids and progress
	Splitter caravan.Splitter
	Trivial  bool               // whether cutting a part costs less than handing it to another goroutine
	Content  caravan.Expression // what the splitter cuts, if not the body
	Block    caravan.Processor
	HasTail  bool             // Block may end in a [transaction.Tail], and its parts may run ahead of those
	Entrance *origin.Entrance // where the replay of a part enters Block
	Handler  *errorhandler.Handler
	Count    func(caravan.PartCounts)
	Watch    Watch                 // may be nil
	Ended    Ended                 // may be nil
	Exists   func(key string) bool // whether the routes have a step with the key
}

// enclosing is how a split inside a part finds the split around it.
type enclosing struct {
	unit     *caravan.Unit
	recorder *progress.Recorder
	progress *progress.Split
	offset   uint64 // differs from one split to the next, and is the same when one resumes
	branches *failedBranches
	end      *ending
	within   *transacted // nil outside Transacted
}

type callsKey struct{}

// Through notes a call on the way to a split.
func Through(ctx context.Context, callKey string) context.Context {
	return context.WithValue(ctx, callsKey{}, withStep(ctx, callKey))
}

func withStep(ctx context.Context, key string) []string {
	calls, _ := ctx.Value(callsKey{}).([]string)
	return append(slices.Clip(calls), key)
}

func (s *Step) progressOrigin(ctx context.Context, ex *caravan.Exchange) progress.Origin {
	if ex.IsPart() {
		return progress.Origin{} // the split around it has one
	}
	return progress.Origin{Splitter: s.Splitter.Name(), Steps: withStep(ctx, s.Key), Exists: s.Exists}
}

// InnerProgress returns what a part, or a branch of one, has finished, which its journal does not say.
func InnerProgress(ctx context.Context, part *caravan.Exchange) []caravan.Note {
	outer := enclosingOf(ctx, part)
	if outer == nil {
		return nil
	}
	prefix := part.ID() + "-"
	return slices.DeleteFunc(outer.progress.InnerNotes(part.Index()), func(note caravan.Note) bool {
		_, id, _ := strings.Cut(note.Name, "/")
		return !strings.HasPrefix(id, prefix) // a branch has no use for those of its part or its siblings
	})
}

// Process splits the exchange, which itself stays as it is unless there is a strategy.
func (s *Step) Process(ctx context.Context, ex *caravan.Exchange) error {
	whole := ex
	if s.Content != nil {
		content, err := s.Content.Evaluate(ex)
		if err != nil {
			return err
		}
		whole = ex.Copy()
		whole.SetBody(content)
	}
	content, err := fingerprint(whole.Body())
	if err != nil {
		return err
	}
	id := ex.Pass(s.Key).Alone().ID() // so that its progress refuses another message that was polled
	subject := progress.Subject{Content: content, Carried: ex.Bearing().Carried}

	if tx := transaction.Of(ctx, ex); tx != nil {
		return s.processWithin(ctx, tx, ex, whole, id, subject)
	}
	if outer := enclosingOf(ctx, ex); outer != nil {
		in := *outer
		if in.progress, err = outer.progress.Inner(ex.Index(), id, subject); err != nil {
			return s.Handler.Abandon(ctx, ex, s.Name, err)
		}
		t := s.newTurn(ctx, ex, id, in)
		t.run(whole)
		return t.verdict(ctx)
	}

	parts, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	recorder, err := progress.Record(ctx, ex.Unit(), s.progressOrigin(ctx, ex), id, subject, abort)
	if err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	t := s.newTurn(parts, ex, id, enclosing{unit: ex.Unit(), recorder: recorder, progress: recorder.Split})
	t.run(whole)
	if err := recorder.Close(); err != nil {
		return s.Handler.Abandon(ctx, ex, s.Name, err)
	}
	return t.verdict(ctx)
}
