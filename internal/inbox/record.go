package inbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/state"
)

const (
	recordVersion = 1
	keepSettled   = 90 * 24 * time.Hour
	longestCause  = 1000 // bytes of an error's text that a record keeps
)

// spaceOf names the records of a folder. They are tied to no route and to no
// other option, so changing those loses nothing.
func spaceOf(address, group string) string { return "files/" + url.QueryEscape(group) + "/" + address }

// A phase is how far the latest delivery of a name has come.
type phase string

const (
	phaseRunning   phase = "running"   // the route may have started
	phaseFailed    phase = "failed"    // waits in the folder for its next try
	phaseAway      phase = "away"      // left the folder unfinished, and resumes if it returns
	phaseProcessed phase = "processed" // must not run again, but is yet to be put away
	phaseReplaced  phase = "replaced"  // was processed, but other content took its place meanwhile
	phaseSettled   phase = "settled"   // moved or deleted
	phaseKept      phase = "kept"      // finished, and left in place
)

// closed reports whether nothing of the delivery can matter to the next one.
func (p phase) closed() bool { return p == "" || p == phaseSettled || p == phaseKept }

// A stamp is what a listing tells of a file's content.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"` // nanoseconds since 1970
}

func stampOf(entry filesys.Entry) stamp { return stamp{entry.Size, entry.Modified.UnixNano()} }

// A content is what was found by reading a file.
type content struct {
	Checksum string `json:"sha256"`            // empty while it is hashed late
	Outline  string `json:"outline,omitempty"` // of a file that is read in place
	stamp
	Surplus int64 `json:"surplus,omitempty"` // the bytes that were read, less the listed size

	// Unsure is when the stamp was first seen, if the file was read so soon after
	// that a later write could have left the stamp as it was.
	Unsure time.Time `json:"unsure,omitzero"`
}

// provedBy reports whether a file with this stamp need not be read to know its content.
func (c content) provedBy(s stamp) bool { return c.Checksum != "" && c.stamp == s && c.Unsure.IsZero() }

// A record is what the state holds for one name in one folder.
type record struct {
	Version int    `json:"v"`
	Phase   phase  `json:"phase,omitempty"`
	ID      string `json:"id,omitempty"`
	content

	Deliveries int   `json:"deliveries,omitempty"`
	Newest     int64 `json:"newest,omitempty"` // the latest modification time that an id was made from

	Attempts int       `json:"attempts,omitempty"` // turns that failed
	NextTry  time.Time `json:"nextTry,omitzero"`
	Cause    string    `json:"cause,omitempty"`
	Held     *hold     `json:"held,omitempty"`

	Verified bool    `json:"verified,omitempty"` // found unchanged after it was processed
	Presumed bool    `json:"presumed,omitempty"` // settled because it was missing, not because we saw it go
	Spare    bool    `json:"spare,omitempty"`    // has not been through the route, so it must not be deleted
	Target   *target `json:"target,omitempty"`

	Stuck      bool   `json:"stuck,omitempty"`      // it failed because its split cannot resume
	MovedTo    []byte `json:"movedTo,omitempty"`    // the place in move or moveFailed
	Again      bool   `json:"again,omitempty"`      // an operator wants this content run once more
	Deliberate bool   `json:"deliberate,omitempty"` // this delivery is that run

	// What is left to do, whatever becomes of the file.
	Key    []byte   `json:"key,omitempty"`    // an idempotent key to confirm
	Owed   *receipt `json:"owed,omitempty"`   // an entry for the history
	Marker string   `json:"marker,omitempty"` // the token of a marker file to remove
}

// A hold is other content that waits under the name of an unfinished delivery.
type hold struct {
	content
	Parts    string `json:"parts"` // those of the unfinished delivery that went through
	Released bool   `json:"released,omitempty"`
}

// A target is where a move template said that the file goes.
type target struct {
	Template string `json:"template"`
	Place    []byte `json:"place"`
}

// A receipt is the stored form of a turn's result.
type receipt struct {
	Outcome caravan.Outcome    `json:"outcome"`
	Error   string             `json:"error,omitempty"`
	Parts   caravan.PartCounts `json:"parts,omitzero"`
	Started time.Time          `json:"started"`

	err error // the error itself, until the receipt has been through the state
}

func newReceipt(result component.Result, started time.Time) *receipt {
	r := &receipt{Outcome: result.Outcome, Parts: result.Parts, Started: started, err: result.Err}
	if result.Err != nil {
		r.Error = result.Err.Error()
		r.Error = r.Error[:min(len(r.Error), longestCause)]
	}
	return r
}

func (r *receipt) result() component.Result {
	err := r.err
	if err == nil && r.Error != "" {
		err = errors.New(r.Error)
	}
	return component.Result{Outcome: r.Outcome, Err: err, Parts: r.Parts}
}

func decodeRecord(value []byte) (record, error) {
	var r record
	if value == nil {
		return r, nil
	}
	err := json.Unmarshal(value, &r)
	switch {
	case r.Version > recordVersion:
		return record{}, fmt.Errorf("the file's record has format %d, from a newer version of Caravan", r.Version)
	case err != nil:
		return record{}, fmt.Errorf("the file's record in the state is damaged: %w", err)
	}
	switch r.Phase {
	case "", phaseRunning, phaseFailed, phaseAway, phaseProcessed, phaseReplaced, phaseSettled, phaseKept:
		if r.Version == recordVersion {
			return r, nil
		}
	}
	return record{}, errors.New("the file's record in the state is damaged")
}

// change returns what stores the record.
func (r record) change() (state.Change, error) {
	if r.Phase == "" && r.Marker == "" {
		return state.Change{ClearValue: true}, nil
	}
	r.Version = recordVersion
	value, err := json.Marshal(r)
	change := state.Change{Value: value, ClearNotes: r.Phase.closed()}
	if r.Phase == phaseSettled {
		change.Keep = keepSettled
	}
	return change, err
}

func (r *record) inDebt() bool { return r.Key != nil || r.Owed != nil || r.Marker != "" }

// needsTidying reports whether there would be work to do if the file were gone.
func (r *record) needsTidying() bool {
	return r.inDebt() || r.Phase == phaseRunning || r.Phase == phaseFailed || r.Phase == phaseProcessed
}

// next returns the record of a new delivery under the same name.
//
// Its id must come out the same after a restart that lost the state, so the
// count of deliveries goes into it only when the file's time does not already
// set it apart from every earlier one.
func (r *record) next(key state.Key, c content) record {
	next := record{Phase: phaseRunning, content: c, Deliveries: r.Deliveries + 1, Newest: c.Modified, Marker: r.Marker}
	next.Deliberate = r.Again && r.Checksum == c.Checksum
	serial := 0
	if r.Deliveries > 0 && c.Modified <= r.Newest {
		serial, next.Newest = r.Deliveries, r.Newest
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s %d %d", key.Space, key.Name, cmp.Or(c.Outline, c.Checksum), c.Modified, serial))
	next.ID = hex.EncodeToString(sum[:10])
	return next
}
