package inbox

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/reason"
)

// temporaryEndings are what common clients add to a name during an upload.
var temporaryEndings = []string{".filepart", ".part", ".partial", ".tmp", ".temp", ".crdownload", ".uploading", ".inprogress"}

// A filter says which relative names are input.
type filter struct {
	selection
	done      *doneName
	temporary []string // the endings that no option asks for

	wanted caravan.Expression // of fileName, or nil
	shape  *regexp.Regexp     // what wanted could give on any day
}

func newFilter(o *Options, scope component.Scope) (*filter, error) {
	f := &filter{selection: o.selection, done: o.doneFileName}
	f.temporary = slices.DeleteFunc(slices.Clone(temporaryEndings), f.asksFor)
	if f.fileName == "" {
		return f, nil
	}

	var err error
	if f.wanted, err = scope.Simple(f.fileName); err != nil {
		return nil, fmt.Errorf("option fileName=%s: %w", f.fileName, err)
	}
	literals := functionPattern.Split(f.fileName, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(strings.ToValidUTF8(literal, "\uFFFD"))
	}
	f.shape = regexp.MustCompile(`(?s)(?:^|/)` + strings.Join(literals, ".*") + `$`)
	if name := f.constantName(); name != "" && !f.acceptsName(name) {
		return nil, fmt.Errorf("option fileName=%s: that file is never taken, as it is hidden, reserved or left by another option", name)
	}
	return f, nil
}

// asksFor reports whether an option names the ending as one that it includes.
func (s *selection) asksFor(ending string) bool {
	asks := slices.Concat(s.includeExt, s.antInclude, []string{s.fileName})
	if s.include != nil {
		asks = append(asks, s.include.String())
	}
	return slices.ContainsFunc(asks, regexp.MustCompile(`(?i)[.(|:]`+ending[1:]+`($|[)|$])`).MatchString)
}

// constantName returns fileName if it has no function in it.
func (s *selection) constantName() string {
	if strings.Contains(s.fileName, "${") {
		return ""
	}
	return s.fileName
}

// deepest returns the greatest depth of a file, or 0 if no option limits it.
func (s *selection) deepest() int {
	if !s.recursive {
		return 1
	}
	return s.maxDepth
}

func depthOf(name string) int { return strings.Count(name, "/") + 1 }

func isHidden(base string) bool { return strings.HasPrefix(base, ".") }

// accepts reports whether a file of this relative name is input, at least on
// some day.
func (f *filter) accepts(name string) bool {
	depth := depthOf(name)
	return depth >= f.minDepth && (f.deepest() == 0 || depth <= f.deepest()) && f.acceptsName(name)
}

func (f *filter) acceptsName(name string) bool {
	base := path.Base(name)
	lower := strings.ToLower(base)
	endsWith := func(ending string) bool { return strings.HasSuffix(lower, ending) }
	matches := func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) }
	switch {
	case isHidden(base), strings.HasSuffix(base, markerSuffix), strings.HasSuffix(base, reason.Suffix), isDraft(base),
		f.done != nil && f.done.matches(base),
		slices.ContainsFunc(f.temporary, endsWith),
		slices.ContainsFunc(f.excludeExt, endsWith),
		slices.ContainsFunc(f.antExclude, matches),
		f.exclude != nil && f.exclude.MatchString(base):
		return false
	}
	return (f.include == nil || f.include.MatchString(base)) &&
		(f.includeExt == nil || slices.ContainsFunc(f.includeExt, endsWith)) &&
		(f.antInclude == nil || slices.ContainsFunc(f.antInclude, matches)) &&
		(f.shape == nil || f.shape.MatchString(name))
}

// enters reports whether a subdirectory can hold input.
func (f *filter) enters(dir string) bool {
	return (f.deepest() == 0 || depthOf(dir) < f.deepest()) && !isHidden(path.Base(dir)) &&
		!slices.ContainsFunc(f.antExclude, func(glob string) bool {
			return strings.HasSuffix(glob, "/**") && doublestar.MatchUnvalidated(glob, dir)
		})
}

// wantedNow returns what fileName asks for at this moment, or "" if it is not set.
func (f *filter) wantedNow() (string, error) {
	if f.wanted == nil {
		return "", nil
	}
	return evaluate("fileName", f.wanted, caravan.NewExchange(nil))
}

// evaluate returns the text of an option's expression, which must not be empty.
func evaluate(option string, expression caravan.Expression, ex *caravan.Exchange) (string, error) {
	var text string
	value, err := expression.Evaluate(ex)
	if err == nil {
		text, err = caravan.As[string](value)
	}
	if err == nil {
		text, err = notEmpty(text)
	}
	if err != nil {
		return "", fmt.Errorf("evaluate %s: %w", option, err)
	}
	return text, nil
}
