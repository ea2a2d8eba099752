package split

import (
	"context"
	"errors"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
)

// Parts go from the splitter to the steps in batches, as waking a goroutine takes as
// long as hundreds of parts. A batch is also bounded by the time that it took to
// read, and so by its bytes: large parts go one at a time.
const (
	batches      = 4
	largestBatch = 1024
	longestBatch = 250 * time.Microsecond
	clockEvery   = 32
)

var errSplitterExited = errors.New("the splitter has ended its goroutine, as with runtime.Goexit")

type cutter func(ctx context.Context, whole *caravan.Exchange, yield func(caravan.Part) bool) error

// cutterOf has a stream parsed beside the steps. Any other body, such as an iterator,
// may share something with them, and so may a splitter inside a transaction.
func (t *turn) cutterOf(whole *caravan.Exchange) cutter {
	source := whole.Body()
	if records, ok := source.(caravan.Records); ok {
		source = records.Source()
	}
	if _, isStream := source.(caravan.Stream); !isStream || t.Trivial || t.Workers > 1 || t.tx != nil || whole.IsPart() {
		return t.Splitter.Split
	}
	return readingAhead(t.Splitter.Split)
}

// readingAhead returns cut, made to run on a goroutine of its own.
func readingAhead(cut cutter) cutter {
	return func(ctx context.Context, whole *caravan.Exchange, yield func(caravan.Part) bool) error {
		r := &reader{full: make(chan []caravan.Part, batches), spare: make(chan []caravan.Part, batches), size: 1}
		for range batches - 1 {
			r.spare <- nil
		}
		ctx, cancel := context.WithCancel(ctx)
		defer func() {
			cancel()
			close(r.spare)
			for range r.full { //nolint:revive // waits for the goroutine
			}
		}()
		go r.run(ctx, whole, cut)

		for batch := range r.full {
			for i := range batch {
				if !yield(batch[i]) {
					return nil
				}
			}
			clear(batch)
			r.spare <- batch[:0]
		}
		return r.err
	}
}

type reader struct {
	full, spare chan []caravan.Part
	err         error // set before full is closed

	batch []caravan.Part
	size  int // at which the batch is handed over; it doubles while parts come quickly
	began time.Time
}

func (r *reader) run(ctx context.Context, whole *caravan.Exchange, cut cutter) {
	defer close(r.full)
	r.began, r.err = time.Now(), errSplitterExited
	r.err = errorhandler.Call(ctx, whole, func(ctx context.Context, whole *caravan.Exchange) error { return cut(ctx, whole, r.add) })
	r.full <- r.batch
}

func (r *reader) add(part caravan.Part) (wanted bool) {
	r.batch = append(r.batch, part)
	if len(r.batch) < r.size && len(r.batch)%clockEvery != 0 {
		return true
	}
	switch {
	case time.Since(r.began) > longestBatch:
		r.size = max(1, len(r.batch)/2)
	case len(r.batch) < r.size:
		return true
	default:
		r.size = min(2*r.size, largestBatch)
	}
	r.full <- r.batch
	r.batch, wanted = <-r.spare
	r.began = time.Now()
	return wanted
}
