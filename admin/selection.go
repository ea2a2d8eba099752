package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caravan/caravan/internal/queueset"
	"github.com/caravan/caravan/retry"
)

const (
	largestSelection = 10_000
	idsShown         = 500
	refusalsShown    = 20
)

// Retry makes entries due now: a parked one is replayed, and a failed one waits no longer.
//
// Like the other actions on a selection, it fails if its one id is refused. With
// several, or a filter, it goes on past those that are, and lists them in its result.
func (a *Admin) Retry(ctx context.Context, s Selection) (Result, error) {
	return a.actOnEntries(ctx, VerbRetry, s, "", (*queueset.Store).Retry)
}

// Delete removes entries for good. The same message can then be queued again.
func (a *Admin) Delete(ctx context.Context, s Selection) (Result, error) {
	return a.actOnEntries(ctx, VerbDelete, s, "", (*queueset.Store).Delete)
}

// Resolve closes entries that were dealt with in some other way. They keep their history, and cannot be replayed.
func (a *Admin) Resolve(ctx context.Context, s Selection) (Result, error) {
	return a.actOnEntries(ctx, VerbResolve, s, "", (*queueset.Store).Resolve)
}

// Move puts entries in another queue, as they are.
func (a *Admin) Move(ctx context.Context, m Move) (Result, error) {
	from, queue := a.stores.Find(m.Queue)
	store, to := a.stores.Find(m.To)
	if to == "" || to == queue || store != from {
		return Result{}, errorOf(ErrInvalid, "a move needs another queue of the same store to go to")
	}
	return a.actOnEntries(ctx, VerbMove, m.Selection, "to "+m.To+", ", func(store *queueset.Store, ctx context.Context, key retry.Key) error {
		return store.Move(ctx, key, to)
	})
}

func (s Selection) check() error {
	switch {
	case (len(s.IDs) == 0) == (s.Filter == nil):
		return errorOf(ErrInvalid, "give either ids or a filter; an empty filter selects all entries that are not done")
	case len(s.IDs) > largestSelection:
		return errorOf(ErrInvalid, "one action takes at most %d ids", largestSelection)
	case s.Filter == nil:
		return nil
	}
	_, filterErr := s.Filter.forStore(s.Queue)
	_, sizeErr := s.Filter.size(largestSelection, largestSelection)
	return errors.Join(filterErr, sizeErr)
}

func (s Selection) describe() string {
	switch {
	case s.Filter != nil:
		filter, _ := json.Marshal(s.Filter)
		return "by filter " + string(filter)
	case len(s.IDs) == 1:
		return "id " + s.IDs[0]
	}
	return fmt.Sprintf("%d ids", len(s.IDs))
}

// An entryAction has the shape of a method expression of a store.
type entryAction func(*queueset.Store, context.Context, retry.Key) error

func (a *Admin) actOnEntries(ctx context.Context, verb Verb, s Selection, detail string, act entryAction) (Result, error) {
	if err := s.check(); err != nil {
		return Result{}, err
	}
	store, queue, err := a.storeOf(s.Queue)
	if err != nil {
		return Result{}, err
	} else if queue == "" {
		return Result{}, errorOf(ErrInvalid, "the queue is missing")
	}
	return a.record(ctx, Action{Verb: verb, Queue: s.Queue, Detail: detail + s.describe()}, func() (result Result, err error) {
		ids := s.IDs
		if s.Filter != nil {
			if ids, result.Next, err = selectIDs(ctx, store, queue, *s.Filter); err != nil {
				return Result{}, err
			}
			filter, _ := s.Filter.forStore(queue)
			act = whileItMatches(filter, act)
		}
		for _, id := range ids {
			err := classify(act(store, ctx, retry.Key{Queue: queue, ID: id}))
			if refused := errors.Is(err, ErrNotFound) || errors.Is(err, ErrRefused); err != nil && (!refused || len(s.IDs) == 1) {
				result.Next = ""
				return result, fmt.Errorf("%s %.200q in %.200q: %w", verb, id, s.Queue, err)
			}
			result.add(id, err)
		}
		return result, nil
	})
}

func whileItMatches(filter retry.Filter, act entryAction) entryAction {
	return func(store *queueset.Store, ctx context.Context, key retry.Key) error {
		if err := store.CheckStatus(ctx, key, filter); err != nil {
			return err
		}
		return act(store, ctx, key)
	}
}

func (r *Result) add(id string, refusal error) {
	if refusal == nil {
		if r.Done++; r.Done <= idsShown {
			r.IDs = append(r.IDs, id)
		}
	} else if r.Refused++; r.Refused <= refusalsShown {
		r.Refusals = append(r.Refusals, Refusal{ID: clipped(id), Error: refusal.Error()})
	}
}

// selectIDs lists before anything is done, so that an action never chases the entries that it causes.
func selectIDs(ctx context.Context, store *queueset.Store, queue string, f EntryFilter) (ids []string, next string, err error) {
	filter, _ := f.forStore(queue)
	limit, _ := f.size(largestSelection, largestSelection)
	for len(ids) < limit {
		filter.Limit = min(limit-len(ids), retry.MaxBatch)
		page, err := store.List(ctx, filter)
		if err != nil {
			return nil, "", classify(err)
		}
		for _, e := range page.Entries {
			ids = append(ids, e.ID)
		}
		if filter.After = page.Next; page.Next == 0 {
			break
		}
	}
	return ids, entryCursor(filter.After), nil
}
