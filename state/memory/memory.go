// Package memory keeps state in the process, for tests and for routes that need
// to remember nothing across a restart.
package memory

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// New returns an empty state.
func New(options ...state.Option) *state.State {
	return state.New(newStore(), options...)
}

type store struct {
	mu     sync.Mutex
	spaces map[string]map[string]*record
}

type record struct {
	value      []byte
	notes      map[string][]byte
	keepUntil  time.Time // zero means for ever
	token      string
	leaseUntil time.Time
}

func newStore() *store { return &store{spaces: map[string]map[string]*record{}} }

func (r *record) leased(now time.Time) bool { return now.Before(r.leaseUntil) }

func (r *record) exists(now time.Time) bool {
	return r != nil && (r.keepUntil.IsZero() || now.Before(r.keepUntil) || r.leased(now))
}

func (r *record) apply(change state.Change, now time.Time) {
	if change.ClearValue {
		r.value, r.keepUntil = nil, time.Time{}
	}
	if len(change.Value) > 0 {
		r.value, r.keepUntil = bytes.Clone(change.Value), time.Time{}
		if change.Keep > 0 {
			r.keepUntil = now.Add(change.Keep)
		}
	}
	if change.ClearNotes {
		r.notes = nil
	}
	for _, note := range change.Notes {
		if r.notes == nil {
			r.notes = map[string][]byte{}
		}
		if r.notes[note.Name] = bytes.Clone(note.Value); len(note.Value) == 0 {
			delete(r.notes, note.Name)
		}
	}
}

func (s *store) find(key state.Key, now time.Time) *record {
	if r := s.spaces[key.Space][key.Name]; r.exists(now) {
		return r
	}
	return nil
}

func (s *store) findOrAdd(key state.Key, now time.Time) *record {
	r := s.find(key, now)
	if r == nil {
		if s.spaces[key.Space] == nil {
			s.spaces[key.Space] = map[string]*record{}
		}
		r = &record{}
		s.spaces[key.Space][key.Name] = r
	}
	return r
}

func (s *store) held(lease state.Lease, now time.Time) *record {
	if r := s.find(lease.Key, now); r != nil && r.token == lease.Token && r.leased(now) {
		return r
	}
	return nil
}

func (s *store) Acquire(_ context.Context, lease state.Lease, d time.Duration) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	r := s.findOrAdd(lease.Key, now)
	if r.leased(now) {
		return nil, idempotent.ErrBusy
	}
	r.token, r.leaseUntil = lease.Token, now.Add(d)
	return bytes.Clone(r.value), nil
}

func (s *store) Renew(_ context.Context, leases []state.Lease, d time.Duration) ([]state.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var lost []state.Lease
	for _, lease := range leases {
		if r := s.held(lease, now); r != nil {
			r.leaseUntil = now.Add(d)
		} else {
			lost = append(lost, lease)
		}
	}
	return lost, nil
}

func (s *store) Update(_ context.Context, lease state.Lease, change state.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.update(lease, change)
	return err
}

func (s *store) Release(_ context.Context, lease state.Lease, change state.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.update(lease, change)
	if err != nil {
		return err
	}
	r.token, r.leaseUntil = "", time.Time{}
	if r.value == nil && len(r.notes) == 0 {
		delete(s.spaces[lease.Key.Space], lease.Key.Name)
	}
	return nil
}

func (s *store) update(lease state.Lease, change state.Change) (*record, error) {
	now := time.Now()
	r := s.held(lease, now)
	if r == nil {
		return nil, idempotent.ErrLost
	}
	r.apply(change, now)
	return r, nil
}

func (s *store) Put(_ context.Context, key state.Key, value []byte, keep time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.findOrAdd(key, now).apply(state.Change{Value: value, Keep: keep}, now)
	return nil
}

func (s *store) Get(_ context.Context, key state.Key) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.find(key, time.Now()); r != nil {
		return bytes.Clone(r.value), nil
	}
	return nil, nil
}

func (s *store) List(_ context.Context, space, after string, limit int) ([]state.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var records []state.Record
	for _, name := range firstNames(s.spaces[space], limit, func(name string, r *record) bool {
		return name > after && r.value != nil && r.exists(now)
	}) {
		records = append(records, state.Record{Name: name, Value: bytes.Clone(s.spaces[space][name].value)})
	}
	return records, nil
}

func (s *store) Notes(_ context.Context, key state.Key, prefix string, limit int) ([]caravan.Note, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.find(key, time.Now())
	if r == nil {
		return nil, nil
	}
	var notes []caravan.Note
	for _, name := range firstNames(r.notes, limit, func(name string, _ []byte) bool {
		return strings.HasPrefix(name, prefix)
	}) {
		notes = append(notes, caravan.Note{Name: name, Value: bytes.Clone(r.notes[name])})
	}
	return notes, nil
}

func firstNames[V any](entries map[string]V, limit int, wanted func(string, V) bool) []string {
	var names []string
	for name, value := range entries {
		if wanted(name, value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names[:min(limit, len(names))]
}

func (s *store) Prune(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, space := range s.spaces {
		maps.DeleteFunc(space, func(_ string, r *record) bool { return !r.exists(now) })
	}
	return nil
}

func (s *store) Durable() bool { return false }

func (s *store) Close() error { return nil }
