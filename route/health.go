package route

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// maxProblems bounds what a route's health holds. Those beyond it are still
// logged and counted, and show when they next occur and there is room.
const maxProblems = 1000

// Health is the last known state of a route. Asking for it contacts nothing.
type Health struct {
	Running  bool
	Problems []Problem // in order of input
}

// OK reports whether the route runs and has no problem.
func (h Health) OK() bool { return h.Running && len(h.Problems) == 0 }

// A Problem is a fault that has not yet been put right.
type Problem struct {
	Input string // empty for the source as a whole
	Err   error  // the latest
	Since time.Time
}

// Health returns the health of each route, by its id.
func (e *Engine) Health() map[string]Health {
	e.mu.Lock()
	defer e.mu.Unlock()
	health := map[string]Health{}
	for id, t := range e.tallies {
		health[id] = t.health()
	}
	return health
}

func (t *tally) health() Health {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Health{t.running, slices.SortedFunc(maps.Values(t.problems), func(a, b Problem) int {
		return cmp.Compare(a.Input, b.Input)
	})}
}

func (t *tally) setRunning(running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = running
}

func (t *tally) setProblem(input string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	problem, known := t.problems[input]
	if !known {
		if input != "" && len(t.problems) >= maxProblems {
			return
		}
		problem = Problem{Input: input, Since: time.Now()}
	}
	if t.problems == nil {
		t.problems = map[string]Problem{}
	}
	problem.Err = err
	t.problems[input] = problem
}

func (t *tally) clearProblem(input string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.problems, input)
}
