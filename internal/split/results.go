package split

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/progress"
)

// maxAhead is how many results may wait for that of a slow part before other parts wait too.
const maxAhead = 10_000

var (
	errResultsLost = fmt.Errorf("%w: it aggregates, and the results of the parts that finished in an earlier turn are gone. "+
		"If its parts may run twice, give it route.Repeatable(); or release the input (caravan file release, or Engine.Release) to run it from its start",
		progress.ErrCannotResume)
	errResultsCommitted = fmt.Errorf("%w: it aggregates, and parts of it were committed in an earlier turn, whose results are gone",
		progress.ErrCannotResume)
)

// A Fold gathers the results of parts or branches, and the inputs that they have polled.
type Fold struct {
	strategy aggregate.Strategy
	messages aggregate.Fold
	carried  uint32
}

// StartFold returns the fold for the copies of parent.
func StartFold(strategy aggregate.Strategy, parent *caravan.Exchange) Fold {
	return Fold{strategy: strategy, messages: aggregate.Start(strategy, parent.Message())}
}

// Add takes the next result, with its [caravan.Bearing.Carried]. That of a result which the
// strategy drops must not count, or a later send would not be known as a repeat.
func (f *Fold) Add(result caravan.Message, carried uint32) {
	f.messages.Add(result)
	switch {
	case carried == 0 && f.carried == 0, f.strategy == aggregate.UseOriginal():
	case f.strategy == aggregate.UseLatest():
		f.carried = carried
	default:
		f.carried = crc32.Update(f.carried, crc32.IEEETable, binary.BigEndian.AppendUint32(nil, carried))
	}
}

// results folds the parts of one turn in their order, whichever order they end in.
type results struct {
	lost bool // some finished in an earlier turn

	mu      sync.Mutex
	moved   sync.Cond
	fold    Fold
	next    int
	ahead   map[int]*caravan.Exchange // nil for a part that gives nothing
	missing int
}

func newResults(strategy aggregate.Strategy, parent *caravan.Exchange) *results {
	r := &results{fold: StartFold(strategy, parent), ahead: map[int]*caravan.Exchange{}}
	r.moved.L = &r.mu
	return r
}

// add must be told of every part. It does nothing for nil.
func (r *results) add(part task, passed bool) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for part.index-r.next > maxAhead {
		r.moved.Wait()
	}
	ex := part.ex
	if !passed {
		ex = nil
		r.missing++
	}
	if part.index != r.next {
		r.ahead[part.index] = ex
		return
	}
	for ready := true; ready; ex, ready = r.ahead[r.next] {
		if ex != nil {
			r.fold.Add(ex.Message(), ex.Bearing().Carried)
		}
		delete(r.ahead, r.next)
		r.next++
	}
	r.moved.Broadcast()
}

// repeats is never so in a transaction, where rows would be written twice.
func (t *turn) repeats() bool { return t.Repeatable && t.tx == nil }

// gather gives the parent its result, once no part has failed unhandled.
func (t *turn) gather(ctx context.Context) error {
	switch {
	case t.results.lost && t.tx != nil:
		return t.Handler.Abandon(ctx, t.parent, t.Name, errResultsCommitted)
	case t.results.lost:
		return t.Handler.Abandon(ctx, t.parent, t.Name, errResultsLost)
	}
	return Gather(ctx, t.Handler, t.Name, t.parent, &t.results.fold, t.results.missing)
}

// Gather makes the result of a fold the exchange's message, and tells of the results
// that it lacks. If the strategy has failed, so does the message: to redeliver it, or
// to replay it from a dead letter, would send again what has been sent.
func Gather(ctx context.Context, handler *errorhandler.Handler, step string, ex *caravan.Exchange, fold *Fold, missing int) error {
	result, err := fold.messages.Result()
	if err != nil {
		return handler.Abandon(ctx, ex, step, fmt.Errorf("the aggregation strategy failed: %w", err))
	}
	ex.SetMessage(result)
	ex.CarryOn(fold.carried)
	if missing == 0 {
		ex.SetProperty(caravan.PropertyMissingResults, nil)
		return nil
	}
	ex.SetProperty(caravan.PropertyMissingResults, missing)
	if handler.Logger != nil {
		handler.Logger.LogAttrs(ctx, slog.LevelWarn, "The message goes on without the results of what failed",
			slog.String("step", step), slog.Int("missing", missing), slog.String("id", ex.ID()))
	}
	return nil
}
