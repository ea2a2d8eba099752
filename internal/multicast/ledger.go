package multicast

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/split"
	"github.com/caravan/caravan/internal/versioned"
)

const (
	notePrefix    = "branches/"
	formatVersion = 1
)

// A document is the note of one multicast.
type document struct {
	Version  int              `json:"v"`
	Finished map[string]entry `json:"finished"` // by the branch's name
}

type entry struct {
	Failed  bool          `json:"failed,omitempty"` // and was dealt with
	Result  *storedResult `json:"result,omitempty"`
	Carried uint32        `json:"carried,omitempty"` // see [caravan.Bearing]

	// With UseLatest a message can go on without the body of a result, but not without its headers.
	Headers     []byte `json:"headers,omitempty"` // in the place of Result
	HeadersLost bool   `json:"headersLost,omitempty"`
}

// HoldsResults reports whether a note is that of a multicast, and may have a body or a header in it.
func HoldsResults(note caravan.Note) bool {
	if !strings.HasPrefix(note.Name, notePrefix) {
		return false
	}
	doc, err := decode(note.Value)
	for _, e := range doc.Finished {
		if len(e.Headers) > 0 || e.Result != nil && len(e.Result.Body)+len(e.Result.Headers) > 0 {
			return true
		}
	}
	return err != nil
}

func decode(note []byte) (doc document, err error) {
	err = versioned.Decode("the note of its branches", note, &doc, &doc.Version, formatVersion)
	return doc, err
}

// A ledger knows which branches of one message are finished.
//
// That of a whole, durable input is eager: it is written as each branch ends, so a
// crash repeats none. Any other is written only once a branch or a later step has
// failed, as a crash may repeat a part that is in flight.
type ledger struct {
	memo    split.Memo
	name    string
	eager   bool
	earlier map[string]entry

	busy   chan struct{} // a lock that is held while the state is written
	now    map[string]entry
	err    error
	broken atomic.Bool
}

func newLedger(memo split.Memo, ex *caravan.Exchange, fork caravan.Visit) *ledger {
	return &ledger{
		memo: memo, name: notePrefix + fork.ID(), eager: ex.Unit().Durable() && !memo.InSplit(),
		busy: make(chan struct{}, 1), now: map[string]entry{},
	}
}

// readLedger returns nil for one that has nothing in it and is not eager.
func readLedger(ctx context.Context, memo split.Memo, ex *caravan.Exchange, fork caravan.Visit) (*ledger, error) {
	l := newLedger(memo, ex, fork)
	note, err := memo.Read(ctx, l.name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read which branches are finished: %w", err)
	case len(note) == 0 && l.eager:
		return l, nil
	case len(note) == 0:
		return nil, nil
	}
	doc, err := decode(note)
	l.earlier = doc.Finished
	maps.Copy(l.now, doc.Finished)
	return l, err
}

func (l *ledger) isEager() bool { return l != nil && l.eager }

func (l *ledger) isBroken() bool { return l != nil && l.broken.Load() }

func (l *ledger) finishedEarlier(name string) (e entry, finished bool) {
	if l != nil {
		e, finished = l.earlier[name]
	}
	return e, finished
}

func (l *ledger) add(name string, e entry) { l.now[name] = e }

// addAndWrite is safe for concurrent use. After an error no further branch may start.
func (l *ledger) addAndWrite(ctx context.Context, name string, e entry) {
	l.busy <- struct{}{}
	defer func() { <-l.busy }()
	l.add(name, e)
	if l.err == nil {
		l.err = l.write(ctx)
		l.broken.Store(l.err != nil)
	}
}

func (l *ledger) write(ctx context.Context) error {
	if len(l.now) == len(l.earlier) {
		return nil
	}
	note, err := json.Marshal(document{formatVersion, l.now})
	if err == nil {
		err = l.memo.Write(ctx, l.name, note, true)
	}
	if err != nil {
		return fmt.Errorf("record which branches are finished: %w", err)
	}
	return nil
}
