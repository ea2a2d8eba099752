// Package progress records which parts of a split are finished, so that the
// split can resume after a failure, a stop or a crash.
package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// MaxGaps is how many separate runs of unfinished parts a split may leave behind
// it. It bounds the memory that progress takes, and the size of each write.
const MaxGaps = 100_000

// A Split is the progress of one split. It is safe for concurrent use.
type Split struct {
	earlier spans // finished before this turn; does not change during it
	passed  atomic.Bool

	// The run of parts that is growing now, so that marking the next one costs
	// a single atomic operation.
	runEnd atomic.Int64

	mu       sync.Mutex
	runStart int
	subject  Subject
	finished spans // all but the run
	inner    map[innerKey]*Split
	memos    map[int]map[string][]byte // by part and name
	hasMemos atomic.Bool
}

// A Subject is what a split works on.
type Subject struct {
	Content string `json:"content"`           // its fingerprint
	Carried uint32 `json:"carried,omitempty"` // see [caravan.Bearing]
}

// PartsID returns what the ids of the parts start with. Their sends are no repeats
// of those that were made with another polled message.
func (s Subject) PartsID(splitID string) string {
	if s.Carried == 0 {
		return splitID
	}
	return splitID + "-c" + strconv.FormatUint(uint64(s.Carried), 36)
}

// IsOfAnotherPoll reports whether id is that of a part of the split, or of something
// beneath one, from a turn that had polled otherwise.
func (s Subject) IsOfAnotherPoll(splitID, id string) bool {
	if s.Carried == 0 {
		return strings.HasPrefix(id, splitID+"-c")
	}
	return strings.HasPrefix(id, splitID+"-") && !strings.HasPrefix(id, s.PartsID(splitID)+"-")
}

// innerKey names a split of one part.
type innerKey struct {
	part int
	id   string
}

// begin readies the split for a turn. Finished parts are known by position, which means
// nothing in other content. Nor have they used a message that was polled since.
func (s *Split) begin(subject Subject) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startRun(span{})
	switch {
	case len(s.finished) == 0 && len(s.inner) == 0 && len(s.memos) == 0:
		s.subject = subject
	case subject.Content != s.subject.Content:
		return fmt.Errorf("%w: the body differs from the one that was split in an earlier turn, of which %s finished; "+
			"the steps before a split must give the same body each time. %s", ErrCannotResume, describe(s.finished), wayOut)
	case subject.Carried != s.subject.Carried && subject.Carried != 0: // with none, none can be lost
		return fmt.Errorf("%w: %s finished in an earlier turn, without the message that PollEnrich has taken now, which stays at its source. %s",
			ErrCannotResume, describe(s.finished), wayOut)
	}
	s.earlier = slices.Clone(s.finished)
	return nil
}

// Inner returns the progress of a split of the given part. It is recorded for as
// long as that part is unfinished.
func (s *Split) Inner(part int, id string, subject Subject) (*Split, error) {
	s.mu.Lock()
	key := innerKey{part, id}
	inner := s.inner[key]
	if inner == nil {
		if s.inner == nil {
			s.inner = map[innerKey]*Split{}
		}
		inner = &Split{}
		s.inner[key] = inner
	}
	s.mu.Unlock()
	return inner, inner.begin(subject)
}

// Subject returns what is being split.
func (s *Split) Subject() Subject {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subject
}

// Resumes reports whether any part was finished before this turn.
func (s *Split) Resumes() bool { return len(s.earlier) > 0 }

// AnyPassed reports whether any part has gone through its steps, in any turn.
func (s *Split) AnyPassed() bool { return s.passed.Load() }

// FinishedEarlier reports whether the part was finished before this turn.
func (s *Split) FinishedEarlier(part int) bool { return len(s.earlier) > 0 && s.earlier.has(part) }

// Finish marks a part as needing no further turn. It passed if it went through
// its steps, rather than into a clause or a dead letter.
func (s *Split) Finish(part int, passed bool) {
	if passed && !s.passed.Load() {
		s.passed.Store(true)
	}
	if !s.runEnd.CompareAndSwap(int64(part), int64(part+1)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.startRun(span{part, part + 1})
	}
}

// startRun puts the current run with the finished parts. The caller holds s.mu.
func (s *Split) startRun(next span) {
	end := s.runEnd.Swap(int64(next[1]))
	s.finished = s.finished.with(span{s.runStart, int(end)})
	s.runStart = next[0]
}

// Gaps returns about how many separate runs of parts are left unfinished so far.
func (s *Split) Gaps() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.finished)
}

// snapshot returns the progress as it is stored, and forgets the inner splits
// of parts that it shows as finished.
func (s *Split) snapshot() storedSplit {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := storedSplit{Subject: s.subject}
	stored.Finished = slices.Clone(s.finished).with(span{s.runStart, int(s.runEnd.Load())})
	stored.Passed = s.passed.Load() // read second: Finish sets it first
	for key, inner := range s.inner {
		if stored.Finished.has(key.part) {
			delete(s.inner, key)
		} else if nested := inner.snapshot(); len(nested.Finished) > 0 || len(nested.Inner) > 0 || len(nested.Memos) > 0 {
			nested.Part, nested.ID = key.part, key.id
			stored.Inner = append(stored.Inner, nested)
		}
	}
	stored.Memos = s.openMemos(stored.Finished)
	slices.SortFunc(stored.Inner, func(a, b storedSplit) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.ID, b.ID))
	})
	return stored
}

func restore(stored storedSplit) *Split {
	s := &Split{subject: stored.Subject, finished: stored.Finished, inner: map[innerKey]*Split{}}
	s.passed.Store(stored.Passed)
	for _, memo := range stored.Memos {
		s.Remember(memo.Part, memo.Name, memo.Value, false)
	}
	for _, nested := range stored.Inner {
		s.inner[innerKey{nested.Part, nested.ID}] = restore(nested)
	}
	return s
}
