package transaction

import (
	"slices"
	"time"

	"github.com/caravan/caravan/internal/sqldb"
)

// sendTime is how long the database should take over the parts that are sent together.
const sendTime = groupTime / 3

// A sender is the half of a [Line] that talks to the database.
type sender struct {
	queue []held
	lent  bool // the split is finishing the part that was ahead of the queue

	filled bool // whether a whole stride has come since the last tick

	// After a refusal: so many parts at the front went through, and it lies among so many.
	clean, suspect int

	updates []sqldb.Update // only for its memory
}

// tick sends what waits for slow parts, and lets fewer of those run ahead.
func (l *Line) tick() {
	if stride := l.stride.Load(); !l.filled && !l.stuck.Load() && stride > firstStride {
		l.stride.Store(max(stride/2, firstStride))
	}
	l.filled = false
	l.takeWaiting()
	l.send()
}

// send runs the queue up to the first part that needs the split.
func (l *Line) send() {
	for len(l.queue) > 0 && !l.stuck.Load() {
		if parts := l.nextParts(); len(parts) == 0 || !l.try(parts) {
			l.stuck.Store(true)
		}
		l.tx.commitIfDue()
	}
}

// nextParts closes in on a refusal by halves.
func (l *Line) nextParts() []held {
	n := len(l.queue)
	switch {
	case l.clean > 0:
		n = l.clean
	case l.suspect > 0:
		n = l.suspect / 2
	default:
		n = min(n, int(l.stride.Load()))
	}
	t := l.tx
	if t.lost != nil || l.ctx.Err() != nil {
		return nil
	}
	room := MaxStatements - (len(t.log) - t.kept)
	for i, part := range l.queue[:n] {
		if room -= len(part.updates); room < 0 || !t.fits(part) {
			return l.queue[:i]
		}
	}
	return l.queue[:n]
}

// fits reports whether [Transaction.Run] would do no more for the part than run its updates.
func (t *Transaction) fits(part held) bool {
	for i := range part.updates {
		if part.tail.Binders[i].Database != t.db || t.memo.Sealed {
			return false
		}
	}
	return !slices.ContainsFunc(part.visits, func(visit string) bool {
		_, again := t.visits[visit]
		return again
	})
}

// try sends parts, and reports false if it could not.
func (l *Line) try(parts []held) bool {
	t := l.tx
	l.updates = l.updates[:0]
	for _, part := range parts {
		l.updates = append(l.updates, part.updates...)
	}
	if len(l.updates) == 0 {
		l.accept(parts, nil)
		return true
	}

	if t.connect(l.ctx) != nil {
		return false
	}
	t.catchUp(len(t.log))
	t.markHere()
	if t.lost != nil {
		return false
	}
	began := time.Now()
	counts, refusal := t.conn.UpdateAll(l.ctx, l.updates)
	if refusal != nil {
		l.suspectAmong(parts, refusal)
		t.recoverFrom(refusal.Err, func() error { return refusal.Redacted(l.updates) })
		return t.lost == nil
	}
	l.pace(len(parts), time.Since(began), sqldb.ShortestTimeout(l.updates))
	l.accept(parts, counts)
	return true
}

func (l *Line) suspectAmong(parts []held, refusal *sqldb.Refusal) {
	if stride := l.stride.Load(); l.suspect == 0 && stride > firstStride {
		l.stride.Store(max(stride/2, firstStride))
	}
	l.clean, l.suspect = 0, 0
	at := 0
	for _, part := range parts {
		if at < refusal.To {
			l.suspect++
		}
		if at += len(part.updates); at <= refusal.From {
			l.clean++
		}
	}
}

// pace keeps the stride as long as it can be while groups still commit on time, and its
// parts stay within the timeout that they share.
func (l *Line) pace(sent int, took, timeout time.Duration) {
	stride, target := l.stride.Load(), max(sendTime, 4*l.tx.roundTrip)
	if took > 2*target {
		stride = max(int64(sent)/2, 1)
	} else if took < target && int64(sent) >= stride && l.suspect == 0 {
		stride *= 2
	}
	l.stride.Store(min(stride, int64(sqldb.Fitting(sent, took, sqldb.WellWithin(timeout)))))
}

// accept does for parts that have gone through what Run and EndPart would have.
func (l *Line) accept(parts []held, counts []int64) {
	t := l.tx
	if len(counts) > 0 {
		t.applied, t.pinned = t.applied+len(counts), true
	}
	for _, part := range parts {
		for i, update := range part.updates {
			e := entry{update: update, saw: outcome{count: counts[i]}}
			if l.visits {
				e.visit = part.visits[i]
				t.visits[e.visit] = len(t.log)
			}
			t.log = append(t.log, e)
		}
		if counts = counts[len(part.updates):]; part.tail != nil {
			part.tail.Passed()
		}
		l.split.Passed(part.ex)
	}
	l.advanceBy(len(parts))
	if !l.visits {
		t.keep(true)
	}
}

func (l *Line) advanceBy(parts int) {
	if clear(l.queue[:parts]); parts == len(l.queue) {
		l.queue = l.queue[:0]
	} else {
		l.queue = l.queue[parts:]
	}
	l.clean, l.suspect = max(l.clean-parts, 0), max(l.suspect-parts, 0)
}
