package progress

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/transaction"
	"github.com/caravan/caravan/internal/versioned"
)

// NotePrefix starts the name of a split's note.
const NotePrefix = "split/"

const formatVersion = 1

// A document is the journal note of an outermost split.
type document struct {
	Version int `json:"v"`

	// Running is left set by a crash. Parts may then have gone through that the note lacks.
	Running bool `json:"running,omitempty"`

	Origin
	storedSplit
}

type storedSplit struct {
	Part int    `json:"part,omitempty"` // of the split around it
	ID   string `json:"id,omitempty"`
	Subject
	Finished spans         `json:"finished,omitempty"`
	Passed   bool          `json:"passed,omitempty"`
	Inner    []storedSplit `json:"inner,omitempty"`
	Memos    []storedMemo  `json:"memos,omitempty"`
}

func decode(note []byte) (document, error) {
	var doc document
	if note == nil {
		return doc, nil
	}
	err := versioned.Decode("split progress", note, &doc, &doc.Version, formatVersion)
	return doc, err
}

// InnerNotes returns the progress of the splits of one part, as the notes that they
// would have if the part were a message of its own.
func (s *Split) InnerNotes(part int) (notes []caravan.Note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, inner := range s.inner {
		if key.part == part {
			value, _ := json.Marshal(document{Version: formatVersion, storedSplit: inner.snapshot()}) // it holds nothing that JSON cannot
			notes = append(notes, caravan.Note{Name: NotePrefix + key.id, Value: value})
		}
	}
	for name, value := range s.memos[part] {
		if len(value) > 0 {
			notes = append(notes, caravan.Note{Name: name, Value: value})
		}
	}
	return notes
}

func (s storedSplit) anyPassed() bool {
	return s.Passed || slices.ContainsFunc(s.Inner, storedSplit.anyPassed)
}

// Summary says which parts of an input went through, such as "parts 1-599, 601".
// It is empty only if it is certain that none did.
func Summary(ctx context.Context, journal caravan.Journal) (string, error) {
	return summaryOf(ctx, journal, "")
}

// IDAfterEdits returns the id under which a message runs once an operator has edited it.
//
// Each revision is a new message, which no destination drops as a repeat. But one of
// which parts or rows went through keeps the id that they had, so that they do not again.
func IDAfterEdits(ctx context.Context, journal caravan.Journal, id string, revision int) (string, error) {
	if revision == 0 {
		return id, nil
	}
	for earlier := revision; earlier >= 0; earlier-- {
		if wentThrough, err := summaryOf(ctx, journal, revisedID(id, earlier)+"-"); err != nil || wentThrough != "" {
			return revisedID(id, earlier), err
		}
	}
	return revisedID(id, revision), nil
}

const editMark = "-r"

func revisedID(id string, revision int) string {
	if revision == 0 {
		return id
	}
	return id + editMark + strconv.Itoa(revision)
}

// IDBeforeEdits undoes [IDAfterEdits], however often that was applied. It also shortens
// an id that only looks edited, so two messages may give the same.
func IDBeforeEdits(id string) string {
	for {
		numberless := strings.TrimRight(id, "0123456789")
		earlier, edited := strings.CutSuffix(numberless, editMark)
		if !edited || numberless == id {
			return id
		}
		id = earlier
	}
}

func summaryOf(ctx context.Context, journal caravan.Journal, idPrefix string) (string, error) {
	notes, err := journal.List(ctx, NotePrefix+idPrefix)
	if err != nil {
		return "", err
	}
	var summaries []string
	for _, note := range notes {
		doc, err := decode(note.Value)
		if err != nil {
			return "", err
		}
		if doc.Running || doc.anyPassed() {
			summaries = append(summaries, doc.summary())
		}
	}
	if len(summaries) > 0 {
		return strings.Join(summaries, "; and, in another split, "), nil
	}
	if notes, err = journal.List(ctx, transaction.NotePrefix+idPrefix); len(notes) == 0 {
		return "", err
	}
	return "the statements of a Transacted block", nil
}

func (d document) summary() string {
	var pieces []string
	if len(d.Finished) > 0 {
		pieces = append(pieces, describe(d.Finished))
	}
	var partly spans
	for _, inner := range d.Inner {
		partly = partly.with(span{inner.Part, inner.Part + 1})
	}
	for _, memo := range d.Memos {
		partly = partly.with(span{memo.Part, memo.Part + 1})
	}
	if len(partly) > 0 {
		pieces = append(pieces, "some of "+describe(partly))
	}
	if d.Running {
		pieces = append(pieces, "perhaps the parts that ran in the last 100 ms before a crash")
	}
	return strings.Join(pieces, " and ")
}

// describe counts parts from 1, as people do.
func describe(parts spans) string {
	const shown = 50
	if len(parts) == 0 {
		return "no whole part"
	}
	var pieces []string
	for _, s := range parts[:min(len(parts), shown)] {
		piece := strconv.Itoa(s[0] + 1)
		if s[1] > s[0]+1 {
			piece += "-" + strconv.Itoa(s[1])
		}
		pieces = append(pieces, piece)
	}
	if len(parts) > shown {
		pieces = append(pieces, fmt.Sprintf("and %d more ranges up to %d", len(parts)-shown, parts[len(parts)-1][1]))
	}
	if len(parts) == 1 && parts[0][1] == parts[0][0]+1 {
		return "part " + pieces[0]
	}
	return "parts " + strings.Join(pieces, ", ")
}
