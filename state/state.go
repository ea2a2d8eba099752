// Package state is an engine's memory: files seen, claims, split progress and
// history. A [State] comes from a driver, such as sqlite.Open or memory.New.
//
// Leases, their renewal and repositories are written here once. A driver
// supplies only a [Store].
package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/caravan/caravan/internal/codec"
)

// DefaultLease is how long a claim outlives an owner that stops renewing it.
const DefaultLease = 30 * time.Second

const (
	pruneEvery = time.Hour
	pageSize   = 1000
)

var (
	errClosed   = errors.New("it is closed")
	errEmptyKey = errors.New("a key needs a space and a name")
)

// A State is safe for concurrent use, also by several engines.
type State struct {
	store Store
	lease time.Duration
	codec codec.Codec

	background context.Context // ends at Close
	cancel     context.CancelFunc
	running    sync.WaitGroup
	close      func() error // runs once

	mu        sync.Mutex
	claims    map[Lease]*Claim
	renewal   *time.Timer // set while there are claims
	nextPrune time.Time
}

// An Option adjusts a State.
type Option func(*State)

// WithLease replaces [DefaultLease]. A shorter lease hands a frozen instance's
// work over sooner, and tolerates less delay in reaching the store.
func WithLease(d time.Duration) Option {
	return func(s *State) {
		if d > 0 {
			s.lease = d
		}
	}
}

// New returns the State kept in store. It is for drivers.
func New(store Store, options ...Option) *State {
	s := &State{store: store, lease: DefaultLease, claims: map[Lease]*Claim{}}
	s.background, s.cancel = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	for _, option := range options {
		option(s)
	}
	return s
}

// Durable reports whether the state outlives the process.
func (s *State) Durable() bool { return s.store.Durable() }

// Codec is for Caravan's own components. All that store messages share it, and so know the same types.
func (s *State) Codec() *codec.Codec { return &s.codec }

// Get returns a record's value, or nil. Only a claim makes it safe to act on.
func (s *State) Get(ctx context.Context, key Key) ([]byte, error) {
	if err := s.check(key); err != nil {
		return nil, wrap("read", err)
	}
	value, err := s.store.Get(ctx, key)
	return value, wrap("read", err)
}

// GetWithNote is Get, and returns one of the record's notes as it was with that value.
// That holds for a record whose value changes whenever the note does, and never changes back.
func (s *State) GetWithNote(ctx context.Context, key Key, name string) (value, note []byte, err error) {
	for value, err = s.Get(ctx, key); err == nil && value != nil; {
		notes, readErr := s.store.Notes(ctx, key, name, 1) // a name sorts before all that it is a prefix of
		if readErr != nil {
			return nil, nil, wrap("read", readErr)
		}
		before := value
		if value, err = s.Get(ctx, key); err == nil && bytes.Equal(value, before) {
			if len(notes) > 0 && notes[0].Name == name {
				note = notes[0].Value
			}
			return value, note, nil
		}
	}
	return nil, nil, err
}

// Put sets a record that is never claimed, and keeps it for keep, or for ever
// if that is 0. An empty value removes the record.
func (s *State) Put(ctx context.Context, key Key, value []byte, keep time.Duration) error {
	if err := s.check(key); err != nil {
		return wrap("write", err)
	}
	s.pruneIfDue()
	return wrap("write", s.store.Put(ctx, key, value, keep))
}

// List yields the records of a space in order of name. An error ends it.
func (s *State) List(ctx context.Context, space string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for after := ""; ; {
			page, err := s.Page(ctx, space, after, pageSize)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
				after = record.Name
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// Close gives up all claims that are still held, and closes the store. Every
// later call fails, except another Close.
func (s *State) Close() error { return s.close() }

func (s *State) shutDown() error {
	s.mu.Lock()
	s.cancel()
	for _, claim := range s.claims {
		claim.endLocked(errLostAtClose)
	}
	s.mu.Unlock()
	s.running.Wait()
	return s.store.Close()
}

func (s *State) closed() bool { return s.background.Err() != nil }

func (s *State) check(key Key) error {
	switch {
	case s.closed():
		return errClosed
	case key.Space == "" || key.Name == "":
		return errEmptyKey
	}
	return nil
}

// inBackground runs work unless the state is closed. The caller holds s.mu.
func (s *State) inBackground(work func(context.Context)) {
	if !s.closed() {
		s.running.Go(func() { work(s.background) })
	}
}

// pruneIfDue rides on writes, so that an idle state runs no goroutine.
func (s *State) pruneIfDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); !now.Before(s.nextPrune) {
		s.nextPrune = now.Add(pruneEvery)
		s.inBackground(func(ctx context.Context) {
			_ = s.store.Prune(ctx) // it only frees room, and a broken store shows in every other call
		})
	}
}

func wrap(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s state: %w", action, err)
}
