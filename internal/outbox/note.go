package outbox

import (
	"errors"
	"fmt"
	"slices"
)

const (
	notePrefix  = "send/"
	noteVersion = 1

	// noteFormat is not JSON, which would alter a name that is not UTF-8.
	noteFormat  = "v%d temp=%q final=%q doneTemp=%q done=%q"
	phaseFormat = " phase=%q"
)

// A phase is how far a send had come when its note was written.
type phase string

// The phases of a send with a temporary file.
const (
	staged   phase = ""         // it is whole and durable, so if it is gone, it has reached its final name
	vanished phase = "vanished" // it was gone before it was renamed
)

// The phases of a send that writes directly.
const (
	opening  phase = "opening"  // no byte has been written
	writing  phase = "writing"  // any of the bytes may have arrived, or all
	partial  phase = "partial"  // not all did, and the file could not be removed
	closed   phase = "closed"   // the file is sent
	finished phase = "finished" // and so are its reason and its done file
)

var (
	stagedPhases = []phase{staged, vanished}
	directPhases = []phase{opening, writing, partial, closed, finished}
)

// A note is what a repeat needs to know of a send.
// The names are from the folder; those of the done file are empty if there is none.
type note struct {
	temp, final    string
	doneTemp, done string
	phase          phase
}

func (n note) isDirect() bool { return n.temp == "" }

func (n note) noteValue() []byte {
	value := fmt.Appendf(nil, noteFormat, noteVersion, n.temp, n.final, n.doneTemp, n.done)
	if n.phase != staged {
		value = fmt.Appendf(value, phaseFormat, n.phase)
	}
	return value
}

func parseNote(value []byte) (note, error) {
	var n note
	var version int
	// The phase may be missing. Any other fault shows when the note is written back.
	_, _ = fmt.Sscanf(string(value), noteFormat+phaseFormat, &version, &n.temp, &n.final, &n.doneTemp, &n.done, &n.phase)
	if version > noteVersion {
		return note{}, fmt.Errorf("the record of this send has version %d, from a newer Caravan; this one reads version %d", version, noteVersion)
	}
	phases := stagedPhases
	if n.isDirect() {
		phases = directPhases
	}
	if string(n.noteValue()) != string(value) || n.final == "" || !slices.Contains(phases, n.phase) {
		return note{}, errors.New("the record of this send is damaged, so it is unknown whether the file was sent")
	}
	return n, nil
}
