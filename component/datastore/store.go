package datastore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/internal/stop"
	"github.com/caravan/caravan/internal/versioned"
	"github.com/caravan/caravan/state"
)

// The limits of an entry, in bytes.
const (
	MaxSize = 8 << 20 // its body and headers together, as they are stored
	MaxID   = 1024
)

// A store's refusals. No redelivery is made for them.
var (
	ErrNotFound = errors.New("there is no entry with that id")
	ErrExists   = errors.New("an entry has that id already; set overwrite=true to replace it")
)

const (
	recordVersion = 1
	contentNote   = "content"

	rememberedSends = 32
	keepDeleted     = 7 * 24 * time.Hour
)

var busyBackoff = backoff.Policy{First: time.Millisecond, Multiplier: 2, Max: 200 * time.Millisecond, Jitter: 0.5}

// A Store is one named data store. It is safe for concurrent use.
type Store struct {
	state *state.State
	name  string
}

// Named returns the store that datastore:name uses on that state.
func Named(st *state.State, name string) *Store { return &Store{st, name} }

// An Entry describes a stored message.
type Entry struct {
	ID      string
	Size    int // of the body as it is stored, in bytes
	Written time.Time
	Expires time.Time // zero for never
}

// A record describes an entry, whose headers and body are in a note, so that a
// listing loads none of them. A deleted entry's record stays to know a repeat.
type record struct {
	Version    int       `json:"v"`
	Sends      []string  `json:"sends,omitempty"`  // the latest writes and deletes, oldest first
	Written    time.Time `json:"written,omitzero"` // zero if there is no entry
	Expires    time.Time `json:"expires,omitzero"`
	BodyType   string    `json:"bodyType,omitempty"`
	BodySize   int       `json:"bodySize,omitempty"`
	HeaderSize int       `json:"headerSize,omitempty"`
}

func parseRecord(stored []byte) (r record, err error) {
	if stored == nil {
		return r, nil
	}
	err = versioned.Decode("an entry", stored, &r, &r.Version, recordVersion)
	return r, err
}

// after returns the change by which a send replaces the record old with r.
func (r record) after(old record, send string, keep time.Duration) state.Change {
	r.Version, r.Sends = recordVersion, old.Sends
	if send != "" {
		r.Sends = append(r.Sends[max(0, len(r.Sends)-rememberedSends+1):], send)
	}
	value, _ := json.Marshal(r) // it has only plain fields
	return state.Change{Value: value, Keep: keep, ClearNotes: true}
}

func (s *Store) space() string { return "datastore/" + s.name }

func (s *Store) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("data store %s: %w", s.name, err)
}

// Get returns an entry's body and headers, or fails with [ErrNotFound]. Take them
// with [caravan.BodyAs] and [caravan.HeaderAs].
func (s *Store) Get(ctx context.Context, id string) (*caravan.Exchange, error) {
	stored, err := s.read(ctx, id)
	return stored, s.fault(err)
}

func (s *Store) read(ctx context.Context, id string) (*caravan.Exchange, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	value, content, err := s.state.GetWithNote(ctx, state.Key{Space: s.space(), Name: id}, contentNote)
	if err != nil {
		return nil, err
	}
	r, err := parseRecord(value)
	switch {
	case err != nil:
		return nil, err
	case r.Written.IsZero():
		return nil, errorhandler.Permanent(ErrNotFound)
	}
	return s.decode(r, content)
}

func checkID(id string) error {
	if id == "" || len(id) > MaxID {
		return errorhandler.Permanent(fmt.Errorf("an entry's id has from 1 to %d bytes, and this one has %d", MaxID, len(id)))
	}
	return nil
}

// List yields the entries in bytewise order of id. An error ends it.
func (s *Store) List(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for stored, err := range s.state.List(ctx, s.space()) {
			var r record
			if err == nil {
				r, err = parseRecord(stored.Value)
			}
			if err != nil {
				yield(Entry{}, s.fault(err))
				return
			}
			if !r.Written.IsZero() && !yield(Entry{stored.Name, r.BodySize, r.Written, r.Expires}, nil) {
				return
			}
		}
	}
}

// Delete removes an entry, if there is one.
func (s *Store) Delete(ctx context.Context, id string) error { return s.remove(ctx, id, "") }

func (s *Store) remove(ctx context.Context, id, send string) error {
	return s.claimed(ctx, id, func(old record) (none state.Change, _ error) {
		if slices.Contains(old.Sends, send) {
			return none, nil
		}
		return record{}.after(old, send, keepDeleted), nil
	})
}

// An encoded is a message as it is stored: its headers, and then its body.
type encoded struct {
	record
	content []byte
}

func (s *Store) write(ctx context.Context, id, send string, m encoded, overwrite bool, retention time.Duration) error {
	return s.claimed(ctx, id, func(old record) (change state.Change, _ error) {
		switch {
		case slices.Contains(old.Sends, send):
			return change, nil
		case !old.Written.IsZero() && !overwrite:
			return change, errorhandler.Permanent(ErrExists)
		}
		if m.Written = time.Now().UTC(); retention > 0 {
			m.Expires = m.Written.Add(retention)
		}
		change = m.after(old, send, retention)
		change.Notes = []caravan.Note{{Name: contentNote, Value: m.content}}
		return change, nil
	})
}

// claimed applies the change that decide returns, while nobody else has the entry.
func (s *Store) claimed(ctx context.Context, id string, decide func(record) (state.Change, error)) error {
	if err := checkID(id); err != nil {
		return s.fault(err)
	}
	claim, err := s.claim(ctx, id)
	if err != nil {
		return s.fault(err)
	}
	var change state.Change
	r, err := parseRecord(claim.Value())
	if err == nil {
		change, err = decide(r)
	}
	return s.fault(errors.Join(err, claim.Release(ctx, change)))
}

// claim waits long enough for a dead owner's lease to run out.
func (s *Store) claim(ctx context.Context, id string) (*state.Claim, error) {
	for tries, began := 1, time.Now(); ; tries++ {
		claim, err := s.state.Claim(ctx, state.Key{Space: s.space(), Name: id})
		if !errors.Is(err, idempotent.ErrBusy) || time.Since(began) > 2*s.state.Lease() {
			return claim, err
		}
		if err := stop.Sleep(ctx, busyBackoff.Wait(tries)); err != nil {
			return nil, err
		}
	}
}

func (s *Store) encode(ex *caravan.Exchange, withHeaders bool) (m encoded, err error) {
	body, err := s.state.Codec().EncodeBody(ex.Body())
	if err == nil && withHeaders {
		m.content, err = s.state.Codec().EncodeHeaders(ex.Headers())
	}
	if err != nil {
		return m, errorhandler.Permanent(err)
	}
	opened, err := body.Content().Open()
	if err != nil {
		return m, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, MaxSize+1))
	if len(m.content)+len(data) > MaxSize {
		return m, errorhandler.Permanent(fmt.Errorf("the message is larger than %d MiB; write it to a file or a queue", MaxSize>>20))
	}
	m.record = record{BodyType: body.Type, BodySize: len(data), HeaderSize: len(m.content)}
	m.content = append(m.content, data...)
	return m, err
}

func (s *Store) decode(r record, content []byte) (*caravan.Exchange, error) {
	if r.HeaderSize < 0 || r.BodySize < 0 || len(content)-r.HeaderSize != r.BodySize {
		return nil, codec.ErrDamaged
	}
	headers, err := s.state.Codec().DecodeHeaders(content[:r.HeaderSize])
	if err != nil {
		return nil, err
	}
	body, err := s.state.Codec().DecodeBody(codec.Body{Type: r.BodyType, Bytes: content[r.HeaderSize:]})
	if err != nil {
		return nil, err
	}
	return caravan.NewUnit(caravan.Input{}).NewExchange(headers.Message(body)), nil
}
