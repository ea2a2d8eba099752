package sqlstore

import (
	"maps"
	"sync"
	"time"

	"github.com/caravan/caravan/state"
)

// terms knows, for each of this store's leases, a time before which it cannot
// lapse. A lease that is gone by then was released. Nil terms know nothing.
type terms struct {
	mu   sync.Mutex
	ends map[string]time.Time // by token
}

func (t *terms) begin(lease state.Lease, end time.Time) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ends[lease.Token] = end
}

// extend also forgets the leases that lapsed with no release.
func (t *terms) extend(leases []state.Lease, end time.Time) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, lease := range leases {
		if _, held := t.ends[lease.Token]; held {
			t.ends[lease.Token] = end
		}
	}
	maps.DeleteFunc(t.ends, func(_ string, end time.Time) bool { return !isAhead(end) })
}

// end forgets a lease, and reports whether it is still within its term.
func (t *terms) end(lease state.Lease) bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	end := t.ends[lease.Token]
	delete(t.ends, lease.Token)
	return isAhead(end)
}

// endAll reports whether there were any.
func (t *terms) endAll() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	some := len(t.ends) > 0
	clear(t.ends)
	return some
}

// isAhead asks the wall clock too, as the monotonic one may stop while the machine sleeps.
func isAhead(end time.Time) bool {
	now := time.Now()
	return now.Before(end) && now.Round(0).Before(end)
}
