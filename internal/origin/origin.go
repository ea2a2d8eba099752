package origin

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
)

const (
	formatVersion = 2
	unboundFormat = 1 // sealed its properties with no binding
)

// routePrefix starts the origin of a message that another program has stored,
// which knows no more than the id of its route.
const routePrefix = "route:"

// An Origin is all that a replay needs beside the message. As text it is [caravan.HeaderOrigin].
type Origin struct {
	Version int `json:"v"`
	Entrance
	MessageID string `json:"id"`
	Source    string `json:"source,omitempty"`
	Part      *Part  `json:"part,omitempty"`

	// Notes are from the journal: the splits, files and statements that are not to be repeated.
	Notes []caravan.Note `json:"notes,omitempty"`

	// SealedNotes are those that hold results; see [Seal].
	SealedNotes []caravan.Note `json:"sealedNotes,omitempty"`

	// NotesLost says that they were too large to keep.
	NotesLost bool `json:"notesLost,omitempty"`
}

// A Part is what a part had from its split.
type Part struct {
	Index      int     `json:"index"`
	Record     int     `json:"record"`
	Position   *uint64 `json:"position,omitempty"` // by which a balancer chooses for it
	Last       bool    `json:"last,omitempty"`
	OwnName    bool    `json:"ownName,omitempty"`    // its file name is not inherited
	Whole      bool    `json:"whole,omitempty"`      // it is a branch of a message that is no part
	Transacted bool    `json:"transacted,omitempty"` // the split was inside Transacted
	Unreadable bool    `json:"unreadable,omitempty"` // its body is the raw text that the splitter refused

	// Properties are the engine's own, as package codec writes them. Sealed has all others; see [Seal].
	Properties  []byte   `json:"properties,omitempty"`
	Sealed      []byte   `json:"sealed,omitempty"`
	SealedNames []string `json:"sealedNames,omitempty"`
	Unstored    []string `json:"unstored,omitempty"` // properties that could not be written

	// Unbound says that Sealed is from format 1. A retry hands it on as it is, since that engine may lack the secret.
	Unbound bool `json:"unbound,omitempty"`
}

// wholeID returns the id of the message or, for a part, of its split.
func (o *Origin) wholeID() string {
	if o.Part == nil || o.Part.Whole {
		return o.MessageID
	}
	return strings.TrimSuffix(o.MessageID, "-"+strconv.Itoa(o.Part.Index))
}

// Text returns the origin as it is stored.
func (o Origin) Text() string {
	o.Version = formatVersion
	text, _ := json.Marshal(o) // it holds nothing that JSON cannot
	return string(text)
}

// Parse reads what [Origin.Text] wrote, in this format or an earlier one.
func Parse(text string) (Origin, error) {
	var o Origin
	if id, ok := strings.CutPrefix(text, routePrefix); ok {
		o.RouteID = id
		return o, nil
	}
	err := json.Unmarshal([]byte(text), &o)
	switch {
	case text == "":
		return o, errors.New("the message does not say which route it failed in")
	case o.Version > formatVersion:
		return o, fmt.Errorf("the message's origin has format %d, from a newer version of Caravan; this one reads up to %d", o.Version, formatVersion)
	case err != nil || o.Key == "" || o.MessageID == "" || o.Part != nil && o.Part.Index < 0:
		return o, errors.New("the message's origin is damaged")
	}
	if o.Version == unboundFormat && o.Part != nil {
		o.Part.Unbound = true
	}
	return o, nil
}
