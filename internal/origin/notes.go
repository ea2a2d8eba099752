package origin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/progress"
	"github.com/caravan/caravan/internal/transaction"
)

// ErrSealed is why a replay is refused before its first step. Without its notes it would
// repeat what went through, and without their results it would go on as another message.
var ErrSealed = errors.New("the results of its finished branches or committed statements were " + whyUnopened)

// noteKinds start the names of notes. The id of the exchange that wrote one follows.
var noteKinds = []string{progress.NotePrefix, transaction.NotePrefix, "send/", "branches/", "balance/"}

// notesOf leaves out the notes of finished parts, which will not run again.
func notesOf(ctx context.Context, ex *caravan.Exchange) (notes []caravan.Note, err error) {
	var splits []func(id string) (finished bool)
	for _, kind := range noteKinds {
		listed, err := ex.Unit().Journal().List(ctx, kind+ex.ID()+"-")
		if err != nil {
			return nil, err
		}
		for _, note := range listed {
			id := strings.TrimPrefix(note.Name, kind)
			if !slices.ContainsFunc(splits, func(finished func(string) bool) bool { return finished(id) }) {
				notes = append(notes, note)
				if kind == progress.NotePrefix {
					splits = append(splits, progress.FinishedIn(note))
				}
			}
		}
	}
	return notes, nil
}

// keepNotes seals only those that hold results, so that most letters run without the secret.
// Of two notes with one name, the later counts.
func (o *Origin) keepNotes(ctx context.Context, seal *Seal, notes []caravan.Note) (err error) {
	latest := map[string]caravan.Note{}
	for _, note := range notes {
		latest[note.Name] = note
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		note, kept := latest[name], &o.Notes
		if seal.holdsResults(note) {
			if note.Value, err = seal.close(ctx, note.Value, o.binding(name)); err != nil {
				return err
			}
			kept = &o.SealedNotes
		}
		*kept = append(*kept, note)
		if size += len(name) + len(note.Value) + len(`{"Name":"","Value":""},`); size > mostNotes {
			o.Notes, o.SealedNotes, o.NotesLost = nil, nil, true
			break
		}
	}
	return nil
}

// restoreNotes keeps those of an earlier replay, which are newer.
func (o *Origin) restoreNotes(ctx context.Context, seal *Seal, journal caravan.Journal) error {
	if len(o.Notes)+len(o.SealedNotes) == 0 {
		return nil
	}
	const restored = "replay/restored"
	if mark, err := journal.Read(ctx, restored); err != nil || mark != nil {
		return err
	}
	notes := append([]caravan.Note{{Name: restored, Value: []byte("1")}}, o.Notes...)
	for _, note := range o.SealedNotes {
		value, err := seal.open(ctx, note.Value, o.binding(note.Name))
		if err != nil {
			return err
		} else if value == nil {
			return ErrSealed
		}
		notes = append(notes, caravan.Note{Name: note.Name, Value: value})
	}
	return journal.Write(ctx, notes...)
}
