package judge

import (
	"slices"
	"time"

	"github.com/caravan/caravan/cmd/crashtest/internal/ledger"
)

// Window is how much finished work a crash may repeat.
const Window = 100 * time.Millisecond

const (
	// A record counts as at most this much work. What is beyond it was spent
	// waiting, for the state or for the machine.
	mostWorkPerRecord = 2 * ledger.Pace

	// A worker learns of a dead connection only when it next uses it.
	aftermath = 2 * time.Second
)

// A Cause is what cut a turn short.
type Cause string

// The causes.
const (
	ByKill    Cause = "a kill"
	ByCut     Cause = "a cut link"
	ByRestart Cause = "a database restart"
	ByStall   Cause = "a lease lost with no fault staged"
)

var causes = []Cause{ByKill, ByCut, ByRestart, ByStall}

// Repeats are the figures of one cause.
type Repeats struct {
	Turns, Records int
	MostRecords    int           // in one turn
	MostWork       time.Duration // in one turn
	Oldest         time.Duration // by the clock, from a record's finish to the cause
	Late           int           // turns in which that was more than Window
}

// A turn is one pass of one file through its route, in one process.
type turn struct {
	worker    int
	life      *Life
	file      string
	began     time.Time
	next      time.Time // when the file's next turn began, anywhere
	leaseLost time.Time
	posts     []ledger.Entry
	repeated  []ledger.Entry // those of its posts that were made again later
}

type post struct {
	ledger.Entry
	turn *turn
}

// turnsOf returns the turns in the order in which they began.
func turnsOf(lives []Life) []*turn {
	var turns []*turn
	for worker := range lives {
		byNumber := map[int]*turn{}
		for _, entry := range lives[worker].Entries {
			current := byNumber[entry.Turn]
			if current == nil {
				current = &turn{worker: worker, life: &lives[worker], file: entry.Subject, began: entry.Time}
				byNumber[entry.Turn], turns = current, append(turns, current)
			}
			switch entry.Kind {
			case ledger.Post:
				current.posts = append(current.posts, entry)
			case ledger.Lost:
				current.leaseLost = entry.Time
			}
		}
	}
	slices.SortStableFunc(turns, func(a, b *turn) int { return a.began.Compare(b.began) })
	latest := map[string]*turn{}
	for _, current := range turns {
		if earlier := latest[current.file]; earlier != nil {
			earlier.next = current.began
		}
		latest[current.file] = current
	}
	return turns
}

// postsOf groups the posts by record, and tells each turn which of its own were repeated.
func postsOf(turns []*turn) map[string][]post {
	posts := map[string][]post{}
	for _, current := range turns {
		for _, entry := range current.posts {
			posts[entry.Subject] = append(posts[entry.Subject], post{entry, current})
		}
	}
	for _, all := range posts {
		for _, earlier := range all[:len(all)-1] {
			earlier.turn.repeated = append(earlier.turn.repeated, earlier.Entry)
		}
	}
	for _, current := range turns {
		slices.SortFunc(current.repeated, func(a, b ledger.Entry) int { return a.Time.Compare(b.Time) })
	}
	return posts
}

// workSince is the work that the turn did after a moment. It does not grow while
// the turn stands still, so no stall can push it past the window.
func (u *turn) workSince(moment time.Time) (work time.Duration) {
	for _, entry := range u.posts {
		if entry.Time.After(moment) {
			work += min(entry.Time.Sub(moment), mostWorkPerRecord)
			moment = entry.Time
		}
	}
	return work
}

func (t *trial) checkRepeats(u *turn) {
	if len(u.repeated) == 0 {
		return
	}
	oldest := u.repeated[0]
	cause, when := t.causeOf(u, oldest.Time)
	if cause == "" || cause == ByStall && t.strict {
		t.violate(UnexplainedRepeat, "%d records from %s on, posted by worker %d", len(u.repeated), oldest.Subject, u.worker)
	}
	if cause == "" {
		return
	}

	work, age := u.workSince(oldest.Time), max(when.Sub(oldest.Time), 0)
	if inFlight := oldest == u.posts[len(u.posts)-1]; inFlight {
		age = 0
	}
	if work > Window || age > Window && t.strict {
		t.violate(BeyondWindow, "worker %d finished %s %v before %s, and did %v of work after it", u.worker, oldest.Subject, age, cause, work)
	}

	figures := t.Repeats[cause]
	figures.Turns++
	figures.Records += len(u.repeated)
	figures.MostRecords = max(figures.MostRecords, len(u.repeated))
	figures.MostWork = max(figures.MostWork, work)
	figures.Oldest = max(figures.Oldest, age)
	if age > Window {
		figures.Late++
	}
	t.Repeats[cause] = figures
}

// causeOf finds what kept the turn from recording a record that finished at the
// given time. A kill within the window is preferred, and then the earliest fault.
func (t *trial) causeOf(u *turn, finished time.Time) (Cause, time.Time) {
	if u.next.IsZero() {
		return "", time.Time{} // the record was repeated within the turn
	}
	over, killed := u.next, false
	if kill := u.life.Killed; !kill.IsZero() && kill.Before(over) {
		over, killed = kill, true
	}
	if killed && over.Sub(finished) <= Window {
		return ByKill, over
	}
	if !u.leaseLost.IsZero() && u.leaseLost.Before(over) {
		over, killed = u.leaseLost, false // what came later did not end the turn
	}
	// Unless it was under way then, a fault is no excuse for a turn that went on until its kill.
	reach := aftermath
	if killed && over.Sub(u.posts[len(u.posts)-1].Time) <= Window {
		reach = 0
	}
	for _, reach := range []time.Duration{0, reach} {
		for _, fault := range t.Evidence.Faults {
			hits := fault.Instance == Everyone || fault.Instance == u.life.Instance
			if hits && fault.Start.Before(over) && fault.End.Add(reach).After(finished) {
				return fault.Kind.cause(), fault.Start
			}
		}
	}
	switch {
	case !u.leaseLost.IsZero():
		return ByStall, u.leaseLost
	case killed:
		return ByKill, over
	}
	return "", time.Time{}
}

func (k FaultKind) cause() Cause {
	if k == DatabaseRestart || k == DatabaseCrash {
		return ByRestart
	}
	return ByCut
}
