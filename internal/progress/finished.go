package progress

import (
	"slices"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
)

// FinishedIn takes the note of a split. What it returns reports whether an id is that of
// a finished part, at any depth, or of something beneath one.
func FinishedIn(note caravan.Note) func(id string) bool {
	doc, err := decode(note.Value)
	doc.ID = strings.TrimPrefix(note.Name, NotePrefix)
	return func(id string) bool { return err == nil && doc.hasFinished(id) }
}

func (s storedSplit) hasFinished(id string) bool {
	rest, beneath := strings.CutPrefix(id, s.PartsID(s.ID)+"-")
	if !beneath {
		return false
	}
	number, _, _ := strings.Cut(rest, "-")
	if part, err := strconv.Atoi(number); err == nil && s.Finished.has(part) {
		return true
	}
	return slices.ContainsFunc(s.Inner, func(inner storedSplit) bool { return inner.hasFinished(id) })
}
