package holding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/state"
)

// mostUnwritten is how many bytes may wait for a unit to be flushed.
const mostUnwritten = 4 << 20

// A ledger is the owner's view of the record. It runs ahead of what is stored, so
// once a write has failed it is given up, and the record is read anew.
type ledger struct {
	*Holder
	fault    atomic.Pointer[error]
	forgotAt atomic.Int64
	writing  lock // taken before mu

	mu           lock
	claim        *state.Claim // changes only while nobody uses the holder
	header       header
	storedHeader []byte
	policy       Policy
	alarm        int64
	segments     segments
	seen         seen
	line         line

	unwritten      map[string][]byte // by the note's name; nil removes it
	unwrittenBytes int
	writtenSerial  int64
	soon           *time.Timer // for removals, which no unit waits for
}

// A group is known by its number, and its note exists for as long as it does.
type group struct {
	number  int64
	key     string
	split   string
	members []place
	bytes   int
	room    [2]place // for the first members, which spares a small group an object of its own

	// due is when its policy or, once it has failed, its line has to look at it.
	due           int64
	before, after *group

	ticket   int64 // its place in line; 0 while it is open
	by       string
	failures int32

	// mayHaveNotes is false for most, whose journals then need no reading.
	mayHaveNotes atomic.Bool
}

func newLedger(h *Holder, claim *state.Claim) *ledger {
	unlocked := btree.Options{NoLocks: true}
	return &ledger{
		Holder: h, claim: claim, storedHeader: claim.Value(), policy: h.Policy(), mu: newLock(), writing: newLock(),
		unwritten: map[string][]byte{}, seen: seen{families: map[string]*family{}},
		line: line{
			ready: btree.NewBTreeGOptions(func(a, b *group) bool { return a.ticket < b.ticket }, unlocked),
			failed: btree.NewBTreeGOptions(func(a, b *group) bool {
				return a.due < b.due || a.due == b.due && a.ticket < b.ticket
			}, unlocked),
		},
	}
}

func (l *ledger) broken() error {
	if fault := l.fault.Load(); fault != nil {
		return *fault
	}
	if work := l.claim.Context(); work.Err() != nil {
		return context.Cause(work)
	}
	return nil
}

func (l *ledger) nextNumber() int64 {
	l.header.Serial++
	return l.header.Serial
}

func (l *ledger) write(name string, value []byte) {
	l.unwritten[name] = value
	l.unwrittenBytes += len(name) + len(value)
}

func (l *ledger) writeGroup(g *group) {
	note := make([]byte, 0, 16+len(g.key)+len(g.split)+len(g.by))
	l.write(noteName(groupNotes, g.number), appendText(appendNumber(appendText(appendText(note, g.key), g.split), g.ticket), g.by))
}

// admit reports whether the caller should call relieve.
func (l *ledger) admit(ctx context.Context, m *Member) (crowded bool, err error) {
	l.mu.lock()
	defer l.mu.unlock()
	if m.ex != nil { // the time of a member from the mailbox is another clock's
		l.policy.expire(l, m.arrived)
	}
	if m.onlyEnds {
		return false, l.policy.place(ctx, l, m)
	}
	marks, err := l.family(ctx, m.id.family)
	if err != nil || marks.has(m.id.bit) {
		return false, err
	}
	err = l.policy.place(ctx, l, m)
	if refusal, ok := errors.AsType[RefusedError](err); ok && m.ex == nil { // its source has been settled
		g := l.openGroup(m)
		l.join(g, m)
		l.complete(g, refusedPrefix+refusal.Error())
	} else if err != nil {
		return false, err
	}
	l.mark(marks, m.id.bit, m.durable)
	if due := l.policy.due(); due != 0 && due < l.alarm {
		l.alarm = due
		l.rouse()
	}
	return l.unwrittenBytes > mostUnwritten || l.line.isLong(), nil
}

// checkRoom is to be asked before openGroup.
func (l *ledger) checkRoom() error {
	if l.header.Groups >= l.MaxGroups {
		return RefusedError{fmt.Errorf("%w: the step holds %d groups, which is its route.MaxGroups", component.ErrFull, l.header.Groups)}
	}
	return nil
}

func (l *ledger) openGroup(first *Member) *group {
	g := &group{number: l.nextNumber(), key: first.Key, split: first.Split}
	l.header.Groups++
	l.writeGroup(g)
	return g
}

// complete puts a group in line. It runs once that is durable.
func (l *ledger) complete(g *group, by string) {
	g.ticket, g.by = l.nextNumber(), by
	l.writeGroup(g)
	l.line.join(g)
	l.rouse()
}

// Flush makes all changes so far durable, in one write.
func (l *ledger) Flush(ctx context.Context) error {
	l.writing.lock()
	defer l.writing.unlock()
	l.mu.lock()
	if fault := l.fault.Load(); fault != nil {
		l.mu.unlock()
		return *fault
	}
	sealed := l.sealSegments()
	l.writeSeen()
	if l.soon != nil {
		l.soon.Stop()
		l.soon = nil
	}
	if len(l.unwritten) == 0 {
		l.mu.unlock()
		return nil
	}
	serial, claim := l.nextNumber(), l.claim
	value, _ := json.Marshal(l.header) // it holds nothing that JSON cannot
	unwritten := l.unwritten
	l.unwritten, l.unwrittenBytes = map[string][]byte{}, 0
	l.mu.unlock()

	err := claim.Save(ctx, state.Change{Value: value, Notes: inOrder(unwritten)})
	if err != nil {
		err = fmt.Errorf("store the groups: %w", err)
		l.fault.Store(&err)
		l.rouse()
		return err
	}
	l.mu.lock()
	defer l.mu.unlock()
	l.writtenSerial, l.storedHeader = serial, value
	l.segments.keep(sealed...)
	l.seen.trim()
	return nil
}

func (l *ledger) relieve(ctx context.Context) error {
	l.mu.lock()
	full := l.unwrittenBytes > mostUnwritten
	l.mu.unlock()
	if full {
		return l.Flush(ctx)
	}
	l.awaitRoom(ctx)
	return nil
}

// inOrder spares the store's index from being written all over.
func inOrder(byName map[string][]byte) []caravan.Note {
	notes := make([]caravan.Note, 0, len(byName))
	for name, value := range byName {
		notes = append(notes, caravan.Note{Name: name, Value: value})
	}
	slices.SortFunc(notes, func(a, b caravan.Note) int { return strings.Compare(a.Name, b.Name) })
	return notes
}
