package route

import (
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/caravan/caravan/internal/yamlwords"
)

// A Place is where something was declared, and what it is called there. The
// builder notes the line of Go that calls it; a loader of files gives its own
// with [Place.Mark]. Mistakes, failures and descriptions name it. Nothing that
// is stored depends on it.
type Place struct {
	File         string
	Line, Column int
	ID           string
	Description  string
}

// A Declaration is a [*Route], [*Block], [*Clause], [*ErrorHandler], [*Completion],
// [*Interceptor], [*Branch] or [*TryClause].
type Declaration interface {
	sites() []*site
}

// Mark gives the place to a declaration, and to those of its steps and options
// that were not marked before, or only with a line of Go where this has a column.
// It does not reach into the blocks of those steps.
func (p Place) Mark(declaration Declaration) {
	for _, at := range declaration.sites() {
		if !at.marked || p.isInRouteFile() && !at.isInRouteFile() {
			*at = site{p, true}
		}
	}
}

// isInRouteFile goes by the column, which a place in Go source lacks.
func (p Place) isInRouteFile() bool { return p.Column > 0 }

// advice gives a text that names Go's options in the words of the place's author.
func (p Place) advice(inGo string) string {
	if p.isInRouteFile() {
		return yamlwords.Text(inGo)
	}
	return inGo
}

type site struct {
	Place
	marked bool
}

// callSite returns where the builder method that calls it was called.
func callSite() site {
	_, file, line, _ := runtime.Caller(2)
	return site{Place: Place{File: file, Line: line}}
}

func (s site) String() string { return position(filepath.Base(s.File), s.Line, s.Column) }

func position(file string, line, column int) string {
	if column == 0 {
		return fmt.Sprintf("%s:%d", file, line)
	}
	return fmt.Sprintf("%s:%d:%d", file, line, column)
}

// Append adds the steps of a block, as if each had been declared here.
func (s *Steps[B]) Append(block *Block) B {
	s.steps = append(s.steps, block.steps...)
	return s.self
}

func (s *Steps[B]) sites() []*site {
	sites := make([]*site, len(s.steps))
	for i := range s.steps {
		sites[i] = &s.steps[i].site
	}
	return sites
}

func (r *Route) sites() []*site {
	sites := append(r.Steps.sites(), &r.site)
	if r.schedule != nil {
		sites = append(sites, &r.schedule.site)
	}
	for i := range r.arrivals {
		sites = append(sites, &r.arrivals[i].site)
	}
	return sites
}

func (c *Clause) sites() []*site       { return append(c.Steps.sites(), &c.site, &c.profileSite) }
func (h *ErrorHandler) sites() []*site { return []*site{&h.site, &h.profileSite} }
func (c *Completion) sites() []*site   { return append(c.Steps.sites(), &c.site) }
func (i *Interceptor) sites() []*site  { return append(i.Steps.sites(), &i.site) }
func (b *Branch) sites() []*site       { return []*site{&b.site} }
func (c *TryClause) sites() []*site    { return []*site{&c.site} }
