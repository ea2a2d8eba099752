package outbox

import (
	"errors"
	"fmt"
)

const (
	notePrefix  = "send/"
	noteVersion = 1

	// noteFormat is not JSON, which would alter a name that is not UTF-8.
	noteFormat = "v%d temp=%q final=%q doneTemp=%q done=%q"
)

// A note says that a send's temporary files are whole and durable. While it is
// in the journal, one of them that is gone has reached its final name.
// The names are from the folder; those of the done file are empty if there is none.
type note struct {
	temp, final    string
	doneTemp, done string
}

func (n note) noteValue() []byte {
	return fmt.Appendf(nil, noteFormat, noteVersion, n.temp, n.final, n.doneTemp, n.done)
}

func parseNote(value []byte) (note, error) {
	var n note
	var version int
	_, err := fmt.Sscanf(string(value), noteFormat, &version, &n.temp, &n.final, &n.doneTemp, &n.done)
	if version > noteVersion {
		return note{}, fmt.Errorf("the record of this send has version %d, from a newer Caravan; this one reads version %d", version, noteVersion)
	}
	if err != nil || version != noteVersion || n.temp == "" || n.final == "" {
		return note{}, errors.New("the record of this send is damaged, so it is unknown whether the file was sent")
	}
	return n, nil
}
