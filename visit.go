package caravan

import (
	"hash/crc32"
	"strconv"
)

// Visit returns an id for this run of the given step on this message. A
// redelivery, or the same input after a restart, gets the same id again; a
// route that passes the step twice gets two. Destinations use it to tell a
// repeat from a second send.
func (ex *Exchange) Visit(step string) string { return ex.Pass(step).ID() }

// A Visit is a run of a step, whose id is made only when it is asked for.
type Visit struct {
	of place
	mark
}

// A mark tells one run of a step from the message's other runs.
type mark struct {
	step    string
	earlier int
	path    uint32
	carried uint32 // see Carry
	failing bool   // what is sent about a failure is never a repeat of what is sent without one
}

func (m *mark) isAt(step string, path uint32, failing bool) bool {
	return m.path == path && m.failing == failing && m.step == step
}

// Pass is [Exchange.Visit] for a step that seldom needs the id.
func (ex *Exchange) Pass(step string) Visit {
	ex.pass(step)
	return Visit{ex.place(), ex.visits.mark}
}

// A passage leads from one list of visits to the next. The parts of a split mostly
// go the same way, and then share their lists.
type passage struct {
	from     *visits
	to       visits
	branches shelf[branch] // that the step has sent copies down
	notings  shelf[noting] // that it has then left
}

type passages = shelf[passage]

// pass counts a visit. It returns nil if the exchange has nobody to share with.
func (ex *Exchange) pass(step string) *passage {
	known, failing := ex.family.passages, ex.rest.failure != nil
	if known == nil {
		ex.visits = new(ex.visits.counting(step, ex.path, failing))
		return nil
	}
	found := known.newest.Load()
	for found != nil && (found.thing.from != ex.visits || !found.thing.to.isAt(step, ex.path, failing)) {
		found = found.older
	}
	if found == nil {
		found = &shelved[passage]{thing: passage{from: ex.visits, to: ex.visits.counting(step, ex.path, failing)}}
		known.put(found)
	}
	ex.visits = &found.thing.to
	return &found.thing
}

// Carry says that the exchange has taken in another input, which will be settled
// with it. Its later sends are no repeats of those that it made with another.
func (ex *Exchange) Carry(inputID string) {
	next := ex.visits.counting("carry", ex.path, ex.rest.failure != nil)
	next.carried = crc32.Update(next.carried, crc32.IEEETable, []byte(inputID))
	ex.visits = &next
}

// CarryOn is [Exchange.Carry] for what a copy has taken in, whose result the exchange
// goes on with. The mark is that copy's [Bearing.Carried].
func (ex *Exchange) CarryOn(mark uint32) {
	if mark != 0 {
		ex.Carry(strconv.FormatUint(uint64(mark), 36))
	}
}

// A Bearing is what goes into the id of a visit, beside the message and the step.
type Bearing struct {
	Path    uint32 `json:"path,omitempty"`    // see [Exchange.Within]
	Carried uint32 `json:"carried,omitempty"` // see [Exchange.Carry]; 0 if it carries nothing
}

// Bearing returns that of the exchange's next visit.
func (ex *Exchange) Bearing() Bearing {
	if ex.visits == nil {
		return Bearing{Path: ex.path}
	}
	return Bearing{ex.path, ex.visits.carried}
}

// Along runs process as if the exchange had come the way that gave it b, and visited no step.
func (ex *Exchange) Along(b Bearing, process func() error) error {
	path, visited := ex.path, ex.visits
	defer func() { ex.path, ex.visits = path, visited }()
	ex.path, ex.visits = b.Path, &visits{mark: mark{carried: b.Carried}}
	return process()
}

// Alone returns the visit as it would be if the exchange carried no other input. It
// is for a step that compares content by itself.
func (v Visit) Alone() Visit {
	v.carried = 0
	return v
}

// ID returns what [Exchange.Visit] would have.
func (v Visit) ID() string {
	var room [32]byte
	marks := room[:0]
	if v.failing {
		marks = append(marks, 'e')
	}
	if v.path != 0 {
		marks = strconv.AppendUint(append(marks, 'p'), uint64(v.path), 36)
	}
	if v.carried != 0 {
		marks = strconv.AppendUint(append(marks, 'c'), uint64(v.carried), 36)
	}
	if v.earlier > 0 {
		marks = strconv.AppendInt(append(marks, 'x'), int64(v.earlier), 10)
	}
	return v.of.id() + "-" + v.step + string(marks)
}

// visits is an immutable list of the latest run of each step, newest first.
type visits struct {
	mark
	next *visits
}

// counting returns the list with one more run.
func (l *visits) counting(step string, path uint32, failing bool) visits {
	counted := visits{mark: mark{step: step, path: path, failing: failing}}
	if l != nil {
		counted.carried = l.carried
	}
	counted.next, counted.earlier = l.without(step, path, failing)
	return counted
}

func (l *visits) without(step string, path uint32, failing bool) (rest *visits, runs int) {
	if l == nil {
		return nil, 0
	}
	if l.isAt(step, path, failing) {
		return l.next, l.earlier + 1
	}
	if rest, runs = l.next.without(step, path, failing); runs == 0 {
		return l, 0
	}
	return &visits{l.mark, rest}, runs
}
