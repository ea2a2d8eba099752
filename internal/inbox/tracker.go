package inbox

import (
	"context"
	"time"
)

// A file is what a session knows about one name. During a poll's deliveries,
// only the file's own delivery touches it.
type file struct {
	sighting
	listedIn int       // the last poll that listed it
	seen     time.Time // when its stamp was first seen; zero once it has left
	readyAt  time.Time // the end of its quiet period
	hashed   bool      // whether it has been read since its stamp was first seen
	done     *doneFile // if the last poll listed one for it
	followed bool      // whether it is stranded, and a newer file has its name

	// What its record said when it was last read. Only a claim makes a record
	// safe to act on, so these serve only to leave the file alone.
	kept     bool    // finished, left in place, and known by its stamp
	known    *record // if it is unfinished
	reported bool    // whether this session has reported its hold or failure

	untidy    bool // its record may need work once the file has gone
	troubles  int
	notBefore time.Time // the end of the backoff after a trouble
	blocked   time.Time // since when it has been unready for a reason that its stamp does not show
	blocker   error
	contrary  *stamp // what a stat last said against the listing
	hadTurn   bool   // in a single run

	// How its last delivery ended.
	passed           bool // with no more need of the route
	claimedElsewhere bool
}

func (f *file) stranded() bool { return f.place != f.name }

// madeWay reports whether the file has left its name to a newer one.
func (f *file) madeWay() bool { return f.followed && f.seen.IsZero() }

// learn notes a record that has just been read or written.
func (s *session) learn(f *file, r record) {
	f.untidy = r.needsTidying()
	f.kept = r.Phase == phaseKept && !r.Again && !r.inDebt() && s.options.remembers() && r.provedBy(f.stamp)
	if f.known = nil; !r.Phase.closed() || r.inDebt() {
		f.known = &r
	}
}

// load reads the records that save work at each poll, or that a crash left unfinished.
func (s *session) load(ctx context.Context) error {
	files := map[string]*file{}
	for stored, err := range s.state.List(ctx, s.space) {
		if err != nil {
			return err
		}
		s.folderSeen.Store(true)
		r, err := decodeRecord(stored.Value)
		if err != nil {
			continue // reported by name when the file is claimed
		}
		matters := r.needsTidying() || r.Phase == phaseKept && s.options.remembers()
		if matters && s.filter.accepts(stored.Name) {
			f := &file{sighting: sighting{name: stored.Name, place: stored.Name, stamp: r.stamp}}
			s.learn(f, r)
			files[f.name] = f
		}
	}
	s.files = files
	return nil
}

// track brings what is known of each file up to date with a listing.
func (s *session) track(l *listing, now time.Time) {
	s.polls++
	if s.polls == 1 {
		s.oldMarkers = l.markers
	}
	oldest, newer := oldestOfEachName(l.inputs)
	for _, seen := range oldest {
		f := s.files[seen.name]
		if f == nil {
			f = &file{sighting: seen, hadTurn: s.intake.Once() && s.polls > 1} // a single run takes what was waiting at its start
			s.files[seen.name] = f
		}
		if f.stamp != seen.stamp {
			*f = file{known: f.known, untidy: f.untidy, hadTurn: f.hadTurn}
		}
		if f.seen.IsZero() {
			f.seen, f.readyAt, f.hashed = now, now.Add(s.options.quietFor(seen.stamp)), false
		}
		f.sighting, f.listedIn, f.done = seen, s.polls, s.doneFileOf(seen.name, l)
		f.followed, f.passed = newer[seen.name], f.passed && f.hadTurn
	}
	for _, seen := range l.inputs {
		if done := s.doneFileOf(seen.name, l); done != nil {
			done.covers.Add(1)
		}
	}
	if len(l.gaps) == 0 {
		s.forgetMissing(l)
	}
}

// oldestOfEachName leaves out a file while a stranded one or a collected copy
// has its name, and returns those names too.
func oldestOfEachName(files []sighting) (oldest []sighting, newer map[string]bool) {
	stranded := map[string]sighting{}
	anyUncollected := len(files) > 0 && files[len(files)-1].uncollected // they come last
	for _, f := range files {
		if f.place != f.name || anyUncollected && !f.uncollected {
			stranded[f.name] = f
		}
	}
	if len(stranded) == 0 {
		return files, nil
	}
	newer = map[string]bool{}
	for _, f := range files {
		if older, isStranded := stranded[f.name]; !isStranded || older == f {
			oldest = append(oldest, f)
		} else {
			newer[f.name] = true
		}
	}
	return oldest, newer
}

func (s *session) doneFileOf(name string, l *listing) *doneFile {
	if s.filter.done == nil {
		return nil
	}
	return l.doneFiles[s.filter.done.of(name)]
}

func (s *session) listed(f *file) bool { return f.listedIn == s.polls }

func (s *session) forgetMissing(l *listing) {
	s.missing = s.missing[:0]
	for name, f := range s.files {
		switch {
		case s.listed(f):
		case f.untidy:
			f.seen, f.done = time.Time{}, s.doneFileOf(name, l)
			s.missing = append(s.missing, f)
		default:
			delete(s.files, name)
		}
	}
	s.ailing.Range(func(subject, _ any) bool {
		if name, _ := subject.(string); name != "" && s.files[name] == nil && !l.drafts[name] {
			s.recovered(name)
		}
		return true
	})
}

// A plan is the work of one poll.
type plan struct {
	chores []*file // only to be put away or tidied up after
	ready  []*file // in order
}

func (s *session) plan(ctx context.Context, now time.Time) plan {
	var p plan
	for _, f := range s.missing {
		if !f.hadTurn && !now.Before(f.notBefore) {
			p.chores = append(p.chores, f)
		}
	}
	s.missing = nil
	for _, f := range s.files {
		switch {
		case !s.waiting(f) || now.Before(f.readyAt) || now.Before(f.notBefore) || s.restsUnclaimed(ctx, f):
		case f.known != nil && f.known.Phase == phaseProcessed && f.known.stamp == f.stamp:
			p.chores = append(p.chores, f)
		default:
			p.ready = append(p.ready, f)
		}
	}
	sortFiles(p.ready, s.options.sortBy)
	return p
}

// waiting reports whether a file is in the folder and wants a turn, now or later.
func (s *session) waiting(f *file) bool {
	needsDoneFile := s.filter.done != nil && !f.stranded()
	return s.listed(f) && !f.seen.IsZero() && !f.kept && !f.hadTurn && (f.done != nil || !needsDoneFile)
}

// restsUnclaimed reports whether a file is known to be held or backing off.
func (s *session) restsUnclaimed(ctx context.Context, f *file) bool {
	if f.known == nil || !f.reported || f.known.inDebt() {
		return false
	}
	if !holds(f.known, f.stamp) {
		return s.backsOff(f.known, f.stamp)
	}
	// Another process may have released it. If that cannot be read, claiming it reports why.
	value, err := s.state.Get(ctx, s.recordKey(f.name))
	if err != nil {
		return false
	}
	r, err := decodeRecord(value)
	return err == nil && holds(&r, f.stamp)
}

func holds(r *record, s stamp) bool { return r.Held != nil && !r.Held.Released && r.Held.provedBy(s) }

func (s *session) backsOff(r *record, listed stamp) bool {
	return r.Phase == phaseFailed && r.stamp == listed && !s.intake.Once() && time.Now().Before(r.NextTry)
}

// unready returns the files that could not be taken by a listing at the given
// time, but may be by one soon after.
func (s *session) unready(at time.Time) []*file {
	var files []*file
	for _, f := range s.files {
		if s.waiting(f) && (f.readyAt.After(at) || f.blocker != nil) || s.listed(f) && f.madeWay() {
			files = append(files, f)
		}
	}
	return files
}
