package inbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caravan/caravan/component"
)

// Conflict refuses two routes that plainly want the same files, unless they are
// set up to share them out or each to see them all.
func (c *consumer) Conflict(other component.Consumer) error {
	rival, ok := other.(*consumer)
	if !ok || !c.filter.overlaps(rival.filter) && !rival.filter.overlaps(c.filter) {
		return nil
	}
	a, b := &c.options, &rival.options
	switch {
	case a.noop != b.noop:
		return errors.New("both routes take the same files, and one moves or deletes them, perhaps before the other has seen them: " +
			"give them filters that do not overlap, or use one route")
	case a.noop && a.group == b.group:
		return errors.New("both routes take the same files with noop=true, so each file would reach only one of them: " +
			"give each its own consumerGroup, or filters that do not overlap")
	case !a.noop && a.group != b.group:
		return errors.New("both routes move or delete the same files, and with different values of consumerGroup nothing keeps them apart: " +
			"give them the same group, or filters that do not overlap")
	}
	return nil
}

// overlaps reports whether f plainly accepts some file that other does.
func (f *filter) overlaps(other *filter) bool {
	depth := max(f.minDepth, other.minDepth, 1)
	if f.deepest() != 0 && depth > f.deepest() || other.deepest() != 0 && depth > other.deepest() {
		return false
	}
	return f.nameRules() == other.nameRules() || f.nameRules() == (&selection{}).nameRules() ||
		slices.ContainsFunc(other.examples(), func(name string) bool { return f.accepts(name) && other.accepts(name) })
}

func (s *selection) nameRules() string {
	return fmt.Sprintf("%v %v %q %q %q %q %q", s.include, s.exclude, s.includeExt, s.excludeExt, s.antInclude, s.antExclude, s.fileName)
}

// examples returns names that the filter probably accepts.
func (f *filter) examples() []string {
	names := []string{"example"}
	if name := f.constantName(); name != "" {
		names = append(names, name)
	}
	for _, ending := range f.includeExt {
		names = append(names, "example"+ending)
	}
	for _, glob := range f.antInclude {
		names = append(names, filledGlob.Replace(glob))
	}
	return names
}

var filledGlob = strings.NewReplacer("**/", "", "**", "example", "*", "example", "?", "x")
