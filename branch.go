package caravan

// A Fork makes the copies of an exchange that one step sends different ways, as a
// multicast does. Unlike a part, a branch is the whole message: it keeps the
// file name, and the record and split properties, that the message has.
type Fork struct {
	start   Exchange // what each branch starts with, but for its family
	passage *passage // may be nil
	mark    *mark
}

// A branch is one way that copies go, and the family that they have.
type branch struct {
	family family
	from   *family
	mark   *mark
	fork   string // its id, set by Aside, whose copies may follow each other in a long chain
	name   string
	index  int
	last   bool
}

// Fork starts the branches of the given step. It counts as a [Exchange.Visit] of
// that step. Each branch starts with what the exchange holds now.
func (ex *Exchange) Fork(step string) Fork {
	passage := ex.pass(step)
	return Fork{passage: passage, mark: &ex.visits.mark, start: Exchange{
		body: ex.body, headers: ex.headers, properties: ex.heritableProperties(), rest: ex.heritableRest(),
		family: ex.family, offset: ex.offset, record: ex.record, last: ex.last, trying: ex.trying,
	}}
}

// Visit is the same whenever this message passes the step at this point of its way.
func (f *Fork) Visit() Visit { return Visit{f.start.place(), *f.mark} }

func (b *branch) forkID(index int) string {
	if b.fork != "" {
		return b.fork
	}
	return Visit{place{b.from, index}, *b.mark}.ID()
}

// Branch makes a zero exchange one of the copies. Its id is the fork's and its name,
// which must tell it from its siblings. The index and last are for
// [PropertyMulticastIndex] and [PropertyMulticastComplete].
func (f *Fork) Branch(ex *Exchange, name string, index int, last bool) {
	*ex = f.start
	ex.family = &f.branch(name, index, last).family
}

func (f *Fork) branch(name string, index int, last bool) *branch {
	if f.passage == nil {
		return &f.newBranch(name, index, last).thing
	}
	for known := f.passage.branches.newest.Load(); known != nil; known = known.older {
		if b := &known.thing; b.index == index && b.last == last && b.name == name {
			return b
		}
	}
	made := f.newBranch(name, index, last)
	made.thing.family.passages = &passages{}
	f.passage.branches.put(made)
	return &made.thing
}

func (f *Fork) newBranch(name string, index int, last bool) *shelved[branch] {
	from := f.start.family
	made := &shelved[branch]{thing: branch{from: from, mark: f.mark, name: name, index: index, last: last}}
	made.thing.family = family{unit: from.unit, depth: from.depth, first: from.first, branch: &made.thing}
	return made
}

// Unchanged reports whether a branch is sure to have the message that it started with.
func (f *Fork) Unchanged(ex *Exchange) bool { return !ex.owns && ex.headers == f.start.headers }

// Aside returns a copy that runs beside the message. It has the input's journal
// in a unit of its own, which the caller must have flushed.
func (f *Fork) Aside(name string) *Exchange {
	ex, b := new(f.start), &f.newBranch(name, -1, false).thing
	b.fork, b.family.unit = f.Visit().ID(), b.family.unit.beside()
	ex.family = &b.family
	ex.trying = false // its failures cannot come back to the caller
	if failure := ex.Failure(); failure != nil {
		ex.SetFailure(new(*failure)) // the message's own is yet to get its outcome
	}
	return ex
}

// Detach moves an exchange from [Exchange.Copy] to a unit of its own, as that of [Fork.Aside]. It keeps its id.
func (ex *Exchange) Detach() {
	own := *ex.family
	own.unit, own.passages = own.unit.beside(), nil
	own.unit.CountParts(ex.Unit().Parts())
	ex.family = &own
}

func (u *Unit) beside() *Unit {
	u.id() // which is then in its input
	return &Unit{input: u.input, lifetime: u.lifetime, main: u.Main(), sender: u}
}

// IsBranch reports whether a [Fork] made the exchange.
func (ex *Exchange) IsBranch() bool { return ex.family.branch != nil }

// property works out Camel's multicast properties on demand.
func (b *branch) property(name string) (value any, ok bool) {
	switch {
	case name == PropertyBranch:
		return b.name, true
	case b.index < 0:
	case name == PropertyMulticastIndex:
		return b.index, true
	case name == PropertyMulticastComplete:
		return b.last, true
	}
	return nil, false
}
