package retrystore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan/retry"
)

const (
	defaultPage = 100
	scanStep    = 500

	// One page ends after this much work, counted in records and in looks at an index.
	mostWork = 5000

	// fewEnough is how many sequences may be read from an index that has another order.
	fewEnough = 10_000
)

func shelvesWhere(wanted func(Shelf) bool) (shelves []Shelf) {
	for shelf := range Shelves {
		if wanted(shelf) {
			shelves = append(shelves, shelf)
		}
	}
	return shelves
}

// merged returns a span of the sequences on some shelves of some queues.
func merged(from Reader, queues []string, shelves []Shelf, span Span) (all []int64, _ error) {
	if len(shelves) == 0 {
		return nil, nil
	}
	for _, queue := range queues {
		sequences, err := from.Shelved(queue, shelves, span)
		if err != nil {
			return nil, err
		}
		if all = span.of(append(all, sequences...)); len(all) == span.Limit { // the next queues need give only better ones
			if last := all[len(all)-1]; span.Descending {
				span.Least = last
			} else {
				span.Most = last
			}
		}
	}
	return all, nil
}

// of reorders sequences, and returns those in the span, once each.
func (s Span) of(sequences []int64) []int64 {
	slices.Sort(sequences)
	least, _ := slices.BinarySearch(sequences, s.Least)
	inside := slices.Clone(sequences[least:])
	inside = slices.Compact(slices.DeleteFunc(inside, func(sequence int64) bool { return sequence > s.Most }))
	if s.Descending {
		slices.Reverse(inside)
	}
	return inside[:min(len(inside), s.Limit)]
}

func (s *Span) continueAfter(sequence int64) {
	if s.Descending {
		s.Most = min(s.Most, sequence-1)
	} else {
		s.Least = max(s.Least, sequence+1)
	}
}

// A listing finds one page.
type listing struct {
	retry.Filter
	from Reader

	queues  []string
	shelves []Shelf // also those that are empty, as they may not be a moment later
	few     []int64 // if not nil, the only sequences that can match
}

// List implements [retry.Store].
func (s *Store) List(ctx context.Context, f retry.Filter) (page retry.Page, err error) {
	f.Limit, f.ErrorText = cmp.Or(f.Limit, defaultPage), strings.ToLower(f.ErrorText)
	if err := checkLimit(f.Limit); err != nil {
		return page, err
	}
	for _, status := range f.Statuses {
		if _, known := ShelfOf(status, ""); !known && status != retry.Overdue {
			return page, invalid("there is no status %q", status)
		}
	}
	err = s.tables.Read(ctx, func(from Reader) (err error) {
		l := listing{Filter: f, from: from}
		if err = l.narrow(); err == nil {
			page, err = l.page()
		}
		return err
	})
	return page, err
}

// narrow finds where to look.
func (l *listing) narrow() error {
	queues, err := l.from.Queues()
	if err != nil {
		return err
	}
	l.shelves = shelvesWhere(l.mayMatch)
	for name, counts := range queues {
		if (l.Queue == "" || name == l.Queue) && slices.ContainsFunc(l.shelves, func(shelf Shelf) bool { return counts[shelf] > 0 }) {
			l.queues = append(l.queues, name)
		}
	}
	if l.IDPrefix == "" && !slices.Equal(l.Statuses, []retry.Status{retry.Overdue}) {
		return nil
	}
	few := []int64{}
	for _, name := range l.queues {
		var found []int64
		if l.IDPrefix != "" {
			found, err = l.from.Prefixed(name, l.IDPrefix, fewEnough-len(few))
		} else {
			found, err = l.from.Timed(name, OverdueTimer, l.from.Now(), fewEnough-len(few))
		}
		if few = append(few, found...); err != nil || len(few) >= fewEnough {
			return err
		}
	}
	l.few = few
	return nil
}

func (l *listing) mayMatch(shelf Shelf) bool {
	return (l.Reason == "" || l.Reason == labels[shelf].reason) && (len(l.Statuses) == 0 ||
		slices.Contains(l.Statuses, labels[shelf].status) || shelf.unsettled() && slices.Contains(l.Statuses, retry.Overdue))
}

func (l *listing) matches(r *Record) bool {
	return (l.Queue == "" || r.Queue == l.Queue) && l.TakesStatus(&r.Entry, l.from.Now()) &&
		(l.Route == "" || r.Route == l.Route) && strings.HasPrefix(r.ID, l.IDPrefix) &&
		(l.ErrorText == "" || strings.Contains(strings.ToLower(r.LastError), l.ErrorText))
}

func (l *listing) span() Span {
	span := first(l.Limit + 1)
	span.Descending, span.Route, span.Failed = l.NewestFirst, l.Route, l.ErrorText != ""
	if !l.From.IsZero() {
		span.Least = roundedUp(l.From).UnixMicro()
	}
	if !l.To.IsZero() {
		span.Most = roundedUp(l.To).UnixMicro() - 1
	}
	if l.After != 0 {
		span.continueAfter(l.After)
	}
	return span
}

func (l *listing) page() (page retry.Page, _ error) {
	for span, work := l.span(), 0; work < mostWork; span.Limit = scanStep {
		sequences, err := l.candidates(span)
		if err != nil {
			return retry.Page{}, err
		}
		records, err := load(l.from, sequences)
		if err != nil {
			return retry.Page{}, err
		}
		if l.NewestFirst {
			slices.Reverse(records)
		}
		for _, r := range slices.DeleteFunc(records, func(r *Record) bool { return !l.matches(r) }) {
			if len(page.Entries) == l.Limit {
				page.Next = page.Entries[l.Limit-1].Sequence
				return page, nil
			}
			page.Entries = append(page.Entries, r.entry())
		}
		if len(sequences) < span.Limit {
			page.Next = 0
			return page, nil
		}
		page.Next = sequences[len(sequences)-1]
		span.continueAfter(page.Next)
		work += len(sequences) + len(l.queues)*len(l.shelves)
	}
	return page, nil
}

func (l *listing) candidates(span Span) ([]int64, error) {
	if l.few != nil {
		return span.of(l.few), nil
	}
	return merged(l.from, l.queues, l.shelves, span)
}

// Queues implements [retry.Store].
func (s *Store) Queues(ctx context.Context) (queues []retry.Queue, err error) {
	err = s.tables.Read(ctx, func(from Reader) error {
		all, err := from.Queues()
		if queues = nil; err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			q, err := describe(from, name, all[name])
			if err != nil {
				return err
			}
			queues = append(queues, q)
		}
		return nil
	})
	return queues, err
}

func describe(from Reader, name string, c Counts) (retry.Queue, error) {
	q := retry.Queue{
		Name: name, Waiting: c[Ready] + c[Delayed], InFlight: c[Flying], Failed: c[Failing], AwaitingAck: c[Awaiting],
		Parked: c[GivenUp] + c[Blocked] + c[Expired], Blocked: c[Blocked], Expired: c[Expired],
		Done: c[Completed] + c[Acknowledged] + c[Resolved],
	}
	if c.open() == q.Parked {
		return q, nil
	}
	oldest, err := merged(from, []string{name}, shelvesWhere(Shelf.unsettled), first(1))
	if err != nil || len(oldest) == 0 {
		return q, err
	}
	overdue, err := from.Timed(name, OverdueTimer, from.Now(), retry.MaxOverdue)
	q.Oldest, q.Overdue = CreationOf(oldest[0]), len(overdue)
	return q, err
}
