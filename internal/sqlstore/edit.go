package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

// An edit is a change to a record.
type edit struct {
	state.Change
	lease    state.Lease // must be live, unless the record is unleased
	unleased bool
	releases bool
}

func editing(e edit) *operation { return &operation{key: stored(e.lease.Key), edit: &e, patient: true} }

// Put implements [state.Store].
func (s *Store) Put(ctx context.Context, key state.Key, value []byte, keep time.Duration) error {
	change := state.Change{ClearValue: len(value) == 0, Value: value, Keep: keep}
	return s.writer.do(ctx, editing(edit{Change: change, lease: state.Lease{Key: key}, unleased: true}))
}

// Update implements [state.Store].
func (s *Store) Update(ctx context.Context, lease state.Lease, change state.Change) error {
	return s.writer.do(ctx, editing(edit{Change: change, lease: lease}))
}

// updateIn is Update within the caller's transaction on s.db. On a server it
// locks the lease until that ends, which holds up its renewal: call it last
// before the commit. The commit is then durable, whatever the connection's settings.
func (s *Store) updateIn(ctx context.Context, tx querier, lease state.Lease, change state.Change) error {
	in := &session{runner: runner{on: tx, dialect: s.dialect, texts: s.reads.texts}, ctx: ctx}
	if server := s.dialect.Server; server != nil && server.Durable != "" {
		if err := in.send(ctx, server.Durable); err != nil {
			return err
		}
	}
	op := editing(edit{Change: change, lease: lease})
	if err := in.applyEdits(set{op}); err != nil {
		return err
	}
	return op.refusal
}

// Release implements [state.Store].
func (s *Store) Release(ctx context.Context, lease state.Lease, change state.Change) error {
	op := editing(edit{Change: change, lease: lease, releases: true})
	op.onlyLeases = !change.ClearValue && !change.ClearNotes && len(change.Value) == 0 && len(change.Notes) == 0
	err := s.writer.do(ctx, op)
	if inTerm := s.terms.end(lease); inTerm && op.inDoubt && errors.Is(err, idempotent.ErrLost) {
		return nil // the lease cannot have lapsed, so the commit that went unanswered has ended it
	}
	return err
}

// applyEdits refuses with ErrLost those whose lease is not live, and applies the others.
func (s *session) applyEdits(ops set) error {
	if err := s.lockLeases(ops); err != nil {
		return err
	}
	live := slices.DeleteFunc(slices.Clone(ops), func(op *operation) bool { return op.refusal != nil })
	b := s.batcher()
	if err := b.among(s.texts[endLeases], nil, live.names(func(op *operation) bool { return op.edit.releases }), ops.space()); err != nil {
		return err
	}
	if err := s.writeValues(live); err != nil {
		return err
	}
	if err := b.among(s.texts[removeNotes], nil, live.names(func(op *operation) bool { return op.edit.ClearNotes }), ops.space()); err != nil {
		return err
	}
	return s.writeNotes(live)
}

// lockLeases keeps others from taking over the live ones until the transaction ends.
func (s *session) lockLeases(ops set) error {
	for _, op := range ops {
		if !op.edit.unleased {
			op.refusal = idempotent.ErrLost
		}
	}
	var name, token sql.RawBytes
	return s.batcher().among(s.texts[lockLeases], func(rows *sql.Rows) error {
		err := rows.Scan(&name, &token)
		if op := ops.named(name); op != nil && op.edit.lease.Token == string(token) {
			op.refusal = nil
		}
		return err
	}, ops.names(func(op *operation) bool { return !op.edit.unleased }), ops.space())
}

func (s *session) writeValues(ops set) error {
	var rows []any
	for i, op := range ops {
		switch e := op.edit; {
		case len(e.Value) > 0:
			var keep any
			if e.Keep > 0 {
				keep = millis(e.Keep)
			}
			rows = append(slices.Grow(rows, 5*(len(ops)-i)), op.key.space, op.key.name, inFull(e.lease.Key.Name), e.Value, keep)
		case e.ClearValue:
			if err := s.exec(removeValue, op.key.space, op.key.name); err != nil {
				return err
			}
		}
	}
	return s.batcher().insert(s.texts[setValues], "(?, ?, ?, ?, {now} + ?)", rows)
}

func (s *session) writeNotes(ops set) error {
	var rows []any
	for _, op := range ops {
		var removed []any
		for name, note := range lastOfEachName(op.edit.Notes) {
			if len(note.Value) > 0 {
				rows = append(rows, op.key.space, op.key.name, name, inFull(note.Name), note.Value)
			} else {
				removed = append(removed, name)
			}
		}
		if err := s.removeNamedNotes(op.key, removed); err != nil {
			return err
		}
	}
	return s.batcher().insert(s.texts[setNotes], "(?, ?, ?, ?, ?)", rows)
}

func (s *session) removeNamedNotes(key storedKey, names []any) error {
	size := mostRows
	if server := s.dialect.Server; server != nil && server.FiltersLists {
		size = 1 // a record can have millions
	}
	for some := range slices.Chunk(names, size) {
		if err := s.batcher().among(s.texts[removeNamedNotes], nil, some, key.space, key.name); err != nil {
			return err
		}
	}
	return nil
}

// lastOfEachName yields notes by their indexed names. One statement cannot write a row twice.
func lastOfEachName(notes []caravan.Note) iter.Seq2[[]byte, caravan.Note] {
	return func(yield func([]byte, caravan.Note) bool) {
		ordered := slices.Clone(notes)
		slices.SortStableFunc(ordered, func(a, b caravan.Note) int { return strings.Compare(a.Name, b.Name) })
		for i, note := range ordered {
			if isLast := i+1 == len(ordered) || ordered[i+1].Name != note.Name; isLast && !yield(indexed(note.Name), note) {
				return
			}
		}
	}
}
