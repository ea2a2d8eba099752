package caravan

import (
	"context"
	"slices"
)

// A LateNote is for the engine. It tells of work that must not be repeated, and is
// written only once its message has failed, which few do. It must be comparable.
type LateNote interface {
	// Write gets the run of the step that left the note. It only writes to memory, and so cannot fail.
	Write(ctx context.Context, ex *Exchange, at Visit)
}

// mostLateNotes bounds the results that a long loop keeps alive.
const mostLateNotes = 100

// lateNotes is an immutable list, newest first.
type lateNotes struct {
	note   LateNote
	at     mark
	older  *lateNotes
	count  int32
	shared bool // with other parts of the split
}

func (l *lateNotes) with(note LateNote, at mark) lateNotes {
	if l == nil {
		return lateNotes{note: note, at: at, count: 1}
	}
	return lateNotes{note: note, at: at, older: l, count: l.count + 1}
}

// NoteLate leaves a note for [Exchange.WriteLateNotes]. Parts and branches do not inherit it.
func (ex *Exchange) NoteLate(ctx context.Context, at Visit, note LateNote) {
	made := &struct { // in one allocation
		late lateNotes
		rest rest
	}{late: ex.rest.late.with(note, at.mark)}
	ex.ownIn(&made.rest)
	if ex.rest.late = &made.late; made.late.count >= mostLateNotes {
		ex.WriteLateNotes(ctx)
	}
}

// A noting is the way from one rest to the same with one more late note.
type noting struct {
	from *rest // nil if an exchange owned it
	to   rest
	late lateNotes
}

// NoteLateAlike is [Exchange.NoteLate] for the exchange that was forked, and a note that
// its sibling parts may leave too. They then share it, and allocate nothing.
func (f *Fork) NoteLateAlike(ctx context.Context, ex *Exchange, note LateNote) {
	older := ex.rest.late
	if f.passage == nil || older != nil && (!older.shared || older.count+1 >= mostLateNotes) {
		ex.NoteLate(ctx, f.Visit(), note)
		return
	}
	known := f.passage.notings.newest.Load()
	for known != nil && (known.thing.late.older != older || known.thing.late.note != note) {
		known = known.older
	}
	if known == nil {
		known = newNoting(ex, older.with(note, *f.mark))
		f.passage.notings.put(known)
	}
	if n := &known.thing; n.from == ex.rest {
		ex.rest = &n.to
	} else {
		ex.own().late = &n.late
	}
}

func newNoting(ex *Exchange, late lateNotes) *shelved[noting] {
	made := &shelved[noting]{thing: noting{late: late}}
	n := &made.thing
	n.late.shared = true
	if !ex.owns {
		n.from, n.to = ex.rest, *ex.rest
		n.to.late = &n.late
	}
	return made
}

// WriteLateNotes is for error handlers, which call it when a step has failed or was cut off.
func (ex *Exchange) WriteLateNotes(ctx context.Context) {
	if ex.rest.late == nil {
		return
	}
	var due []*lateNotes
	for l := ex.rest.late; l != nil; l = l.older {
		due = append(due, l)
	}
	ex.own().late = nil
	for _, l := range slices.Backward(due) {
		l.note.Write(ctx, ex, Visit{ex.place(), l.at})
	}
}
