// Package harness runs workloads on their contenders in turn, checks each output, and reports.
package harness

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caravan/caravan/bench/internal/job"
)

// A Workload is one piece of work that several contenders do.
type Workload struct {
	Name        string // for filters
	Title       string
	About       string // what the work is, and what is checked
	Unit        string // what is counted, in the plural
	Small, Full int    // how many. The large size is ten times the full
	Fixed       bool   // it has no large size
	OnRequest   bool   // it runs only if a filter names it

	// Stage makes a trial's input, and returns what checks its output.
	Stage func(context.Context, *Trial) (Check, error)

	Contenders []Contender // targets judge the one named caravan
	Targets    []Target
}

// A Check says what is wrong with the output of a trial.
type Check func(job.Result) error

// A Contender is one way to do a workload.
type Contender struct {
	Name    string // for filters: caravan, bare or a peer, and perhaps a dash and more
	Label   string
	Setup   string
	Weaker  string // where its guarantees are weaker than Caravan's
	Program Program

	Share    int   // it is so slow that it gets only one in so many of the input
	Connects bool  // a trial with an input of one is taken off, so that connecting does not weigh on its share
	Warmups  []int // untimed jobs that its process does first, each with one in so many of its input
	Once     bool  // it runs only in the first round
	Aside    bool  // the chart leaves it out

	Source    Fate
	Unordered bool // its output may have another order than the input
}

func (c Contender) isCaravan() bool { return strings.HasPrefix(c.Name, "caravan") }

// A Fate is what becomes of an input file.
type Fate int

// The fates.
const (
	Archived Fate = iota
	Deleted
	Kept
)

// A Trial is a job that is being staged for a contender. Its folder exists.
type Trial struct {
	job.Job
	Seed      uint64
	Contender Contender

	folders  []string
	cleanups []func() error
}

// Cleanup has a function called after the trial, before those that were given earlier.
func (t *Trial) Cleanup(f func() error) { t.cleanups = append(t.cleanups, f) }

// Adopt has another folder removed with the trial's own.
func (t *Trial) Adopt(folder string) { t.folders = append(t.folders, folder) }

// Select keeps the workloads and the contenders that match one of their comma-separated
// patterns. An empty filter keeps all but the workloads that run on request.
func Select(all []Workload, workloads, contenders string) ([]Workload, error) {
	keepWorkload, err := filter("workload", workloads, all, func(w Workload) string { return w.Name })
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(w Workload) bool { return !keepWorkload(w) || w.OnRequest && workloads == "" })

	var entered []Contender
	for _, w := range chosen {
		entered = append(entered, w.Contenders...)
	}
	keep, err := filter("contender", contenders, entered, func(c Contender) string { return c.Name })
	if err != nil {
		return nil, err
	}
	for i, w := range chosen {
		chosen[i].Contenders = slices.DeleteFunc(slices.Clone(w.Contenders), func(c Contender) bool { return !keep(c) })
	}
	return slices.DeleteFunc(chosen, func(w Workload) bool { return len(w.Contenders) == 0 }), nil
}

// filter refuses a pattern that matches nothing.
func filter[T any](kind, patterns string, all []T, name func(T) string) (keep func(T) bool, _ error) {
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	slices.Sort(names)
	names = slices.Compact(names)

	kept := map[string]bool{}
	for pattern := range strings.SplitSeq(patterns, ",") {
		found := false
		for _, name := range names {
			if matches, _ := path.Match(pattern, name); matches || patterns == "" {
				kept[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no %s matches %q; there are: %s", kind, pattern, strings.Join(names, ", "))
		}
	}
	return func(item T) bool { return kept[name(item)] }, nil
}
