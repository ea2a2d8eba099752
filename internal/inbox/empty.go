package inbox

import (
	"errors"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// An emptyPolicy says what becomes of a file that stays empty.
type emptyPolicy string

const (
	emptyDeliver emptyPolicy = "deliver"
	emptySkip    emptyPolicy = "skip"
	emptyFail    emptyPolicy = "fail"
)

// emptyWaits is how many quiet periods an empty file gets by default: senders
// often create a file well before they have anything to write to it.
const emptyWaits = 5

// quietFor returns how long a file with this stamp must stay the same.
func (o *Options) quietFor(s stamp) time.Duration {
	switch {
	case s.Size > 0 || !o.checkSize:
		return o.quiet()
	case o.emptyWait > 0:
		return max(o.emptyWait, o.quiet())
	case o.doneFileName != nil: // the sender says when it has finished
		return o.quiet()
	}
	return emptyWaits * o.quiet()
}

// refusesEmpty reports whether the file is empty and is not to reach the route.
func (d *delivery) refusesEmpty() bool {
	return d.record.length() == 0 && d.options.emptyFile != emptyDeliver
}

// resultOfEmpty stands in for the route.
func (d *delivery) resultOfEmpty() component.Result {
	result := component.Result{Outcome: caravan.Failed, Err: errors.New("the file is empty, and emptyFile=" + string(d.options.emptyFile))}
	if d.options.emptyFile == emptySkip {
		result.Outcome = caravan.Skipped
	}
	return result
}
