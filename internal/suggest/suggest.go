// Package suggest finds the name that someone probably meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Closest returns the known name that is a likely misspelling of name, if any.
func Closest(name string, known []string) (string, bool) {
	best, limit := "", max(1, (len(name)+2)/3)+1
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		if d := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil); d < limit {
			best, limit = candidate, d
		}
	}
	return best, best != ""
}

// Hint returns the end of an error message about an unknown name: the closest
// known name, or else all of them if they are few, or else nothing.
func Hint(name string, known []string) string {
	if closest, ok := Closest(name, known); ok {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	if len(known) == 0 || len(known) > 12 {
		return ""
	}
	return "; known: " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}
