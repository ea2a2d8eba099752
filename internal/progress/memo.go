package progress

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/caravan/caravan"
)

// A storedMemo is a note that a step keeps about a part, for as long as the part is unfinished.
type storedMemo struct {
	Part  int    `json:"part"`
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// Remember records a value with the split's progress until the part is finished.
// With passed, it tells of something that the part has sent.
func (s *Split) Remember(part int, name string, value []byte, passed bool) {
	if passed {
		s.passed.Store(true)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.memos == nil {
		s.memos = map[int]map[string][]byte{}
	}
	if s.memos[part] == nil {
		s.memos[part] = map[string][]byte{}
	}
	s.memos[part][name] = value
	s.hasMemos.Store(true)
}

// Recall returns what [Split.Remember] was given, or nil.
func (s *Split) Recall(part int, name string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memos[part][name]
}

// HasMemos reports whether [Split.Recall] could find anything for a part. It takes no lock while no part has a memo.
func (s *Split) HasMemos(part int) bool {
	if !s.hasMemos.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.memos[part]) > 0
}

// AnyMemo reports whether a note is that of a split, and may have a memo that matches, at any depth.
func AnyMemo(note caravan.Note, matches func(memo caravan.Note) bool) bool {
	if !strings.HasPrefix(note.Name, NotePrefix) {
		return false
	}
	doc, err := decode(note.Value)
	return err != nil || doc.anyMemo(matches)
}

func (s storedSplit) anyMemo(matches func(caravan.Note) bool) bool {
	return slices.ContainsFunc(s.Memos, func(m storedMemo) bool { return matches(caravan.Note{Name: m.Name, Value: m.Value}) }) ||
		slices.ContainsFunc(s.Inner, func(inner storedSplit) bool { return inner.anyMemo(matches) })
}

// openMemos forgets the memos of finished parts, and returns the rest. The caller holds s.mu.
func (s *Split) openMemos(finished spans) (open []storedMemo) {
	for part, memos := range s.memos {
		maps.DeleteFunc(memos, func(_ string, value []byte) bool { return len(value) == 0 })
		if finished.has(part) || len(memos) == 0 {
			delete(s.memos, part)
			continue
		}
		for name, value := range memos {
			open = append(open, storedMemo{part, name, value})
		}
	}
	s.hasMemos.Store(len(open) > 0)
	slices.SortFunc(open, func(a, b storedMemo) int { return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Name, b.Name)) })
	return open
}

func (s *Split) isFinished(part int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runStart <= part && part < int(s.runEnd.Load()) || s.finished.has(part)
}

// WhenRecorded has recorded called once the part of s is finished and its progress
// was written, or could not be. It is not called for a part that stays unfinished,
// nor where a transaction writes the progress.
func (r *Recorder) WhenRecorded(s *Split, part int, recorded func(durable bool)) {
	r.watchers.mu.Lock()
	defer r.watchers.mu.Unlock()
	r.watchers.waiting = append(r.watchers.waiting, watcher{s, part, recorded})
}

type watcher struct {
	split    *Split
	part     int
	recorded func(durable bool)
}

type watchers struct {
	mu      sync.Mutex
	waiting []watcher
}

func (ws *watchers) takeFinished() (finished []watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.waiting = slices.DeleteFunc(ws.waiting, func(w watcher) bool {
		done := w.split.isFinished(w.part)
		if done {
			finished = append(finished, w)
		}
		return done
	})
	return finished
}
