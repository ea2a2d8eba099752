package holding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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

	mu           sync.Locker
	claim        *state.Claim // changes only while nobody uses the holder
	inherited    int64        // the serial when it was claimed
	header       header
	storedHeader []byte
	policy       Policy
	alarm        int64
	lastArrival  int64 // of a member, or else when it was made
	log          log
	cache        cache
	census       census
	seen         seen
	line         line

	unwritten      map[string][]byte // by the note's name; nil removes it
	unwrittenBytes int
	writtenSerial  int64
	soon           *time.Timer // for removals, which no unit waits for
}

// A group is one that is complete, or one of a Resequence.
type group struct {
	number int64
	key    string // empty if only the log has it

	opening, completion place
	members             []place
	room                [2]place // for the first members, which spares a small group an object of its own

	// due is when its policy or, once it has failed, its line has to look at it.
	due int64

	ticket   int64 // its place in line; 0 while it is open
	by       string
	failures int32

	// mayHaveNotes is false for most that complete under this claim, whose journals then need no reading.
	mayHaveNotes atomic.Bool
}

// entries yields all that a complete group has in the log.
func (g *group) entries(yield func(place) bool) {
	if yield(g.opening) && yield(g.completion) {
		slices.Values(g.members)(yield)
	}
}

func newLedger(h *Holder, claim *state.Claim) *ledger {
	policy, unlocked := h.Policy(), btree.Options{NoLocks: true}
	return &ledger{
		Holder: h, claim: claim, storedHeader: claim.Value(), policy: policy, mu: lockFor(policy), writing: newLock(),
		lastArrival: time.Now().UnixNano(), unwritten: map[string][]byte{}, seen: seen{families: map[string]*family{}},
		log: log{segments: map[int64]*segment{}}, census: census{pages: map[int64]*page{}},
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

// admit reports whether the caller should call relieve.
func (l *ledger) admit(ctx context.Context, m *Member) (crowded bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastArrival = m.arrived
	if m.ex != nil { // the time of a member from the mailbox is another clock's
		l.policy.expire(l, m.arrived)
	}
	if m.onlyEnds {
		return false, l.policy.place(ctx, l, m)
	}
	marks, err := l.family(ctx, m.id.family)
	if err != nil || marks.bits.has(m.id.bit) {
		return false, err
	}
	err = l.policy.place(ctx, l, m)
	if refusal, ok := errors.AsType[RefusedError](err); ok && m.ex == nil { // its source has been settled
		l.complete(l.single(m), refusedPrefix+refusal.Error())
	} else if err != nil {
		return false, err
	}
	l.mark(marks, m.id.bit, m.durable)
	if due := l.policy.due(0); due != 0 && due < l.alarm {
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

func (l *ledger) openGroup(first *Member) (number int64, opening place) {
	number = l.nextNumber()
	l.header.Groups++
	l.census.set(number, true)
	return number, l.logOpening(number, first.Key, first.Split)
}

// single gives a member a group of its own.
func (l *ledger) single(m *Member) *group {
	g := &group{key: m.Key}
	g.number, g.opening = l.openGroup(m)
	g.members = append(g.room[:0], l.logMember(&l.log.waiting, g.number, m).place)
	return g
}

// complete puts a group in line. It runs once that is durable.
func (l *ledger) complete(g *group, by string) {
	g.ticket, g.by = l.nextNumber(), by
	l.logCompletion(g)
	l.line.join(g)
	l.rouse()
}

// Flush makes all changes so far durable, in one write.
func (l *ledger) Flush(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	if fault := l.fault.Load(); fault != nil {
		l.mu.Unlock()
		return *fault
	}
	sealed := l.sealLog()
	l.writeRemovals()
	l.writeSeen()
	if l.soon != nil {
		l.soon.Stop()
		l.soon = nil
	}
	if len(l.unwritten) == 0 {
		l.mu.Unlock()
		return nil
	}
	serial, claim := l.nextNumber(), l.claim
	value, _ := json.Marshal(l.header) // it holds nothing that JSON cannot
	unwritten := l.unwritten
	l.unwritten, l.unwrittenBytes = map[string][]byte{}, 0
	l.mu.Unlock()

	err := claim.Save(ctx, state.Change{Value: value, Notes: inOrder(unwritten)})
	if err != nil {
		err = fmt.Errorf("store the groups: %w", err)
		l.fault.Store(&err)
		l.rouse()
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writtenSerial, l.storedHeader = serial, value
	l.keep(sealed...)
	l.seen.trim()
	return nil
}

func (l *ledger) relieve(ctx context.Context) error {
	l.mu.Lock()
	full := l.unwrittenBytes > mostUnwritten
	l.mu.Unlock()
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
