package csv

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/caravan/caravan"
)

// An Option changes how a [Format] reads and writes.
type Option func(*settings)

// Separator sets what stands between cells, in place of a comma. A file whose
// first line is such as "sep=;" is read with that separator all the same.
func Separator(separator rune) Option {
	return func(s *settings) { s.separator, s.separatorGiven = separator, true }
}

// Columns names the columns to read or write, in order. A file's header must have
// them all, in any order and case; its other columns are passed over. With
// [NoHeader] they name a file's columns by position. A struct that is read below
// a header goes by its own fields.
func Columns(names ...string) Option {
	return func(s *settings) { s.names = slices.Clone(names) }
}

// NoHeader says that there is no header to read or write. Columns are then named
// by [Columns], by a struct's fields, or else "1", "2" and so on.
func NoHeader() Option { return func(s *settings) { s.header = never } }

// AlwaysHeader writes a header also before a single record.
func AlwaysHeader() Option { return func(s *settings) { s.header = always } }

// SkipLines passes over a title of n lines. What follows is taken for the header
// even if it looks like a title or like data, so SkipLines(0) has a use too.
func SkipLines(n int) Option { return func(s *settings) { s.skip, s.skipGiven = n, true } }

// TrimSpace drops the spaces round the cells that are read.
func TrimSpace() Option { return func(s *settings) { s.trim = true } }

// Numbers reads these columns of an ordered record or a map as json.Number, or as
// nil where they are empty, so that JSON has them as numbers.
func Numbers(columns ...string) Option {
	return func(s *settings) { s.numbers = slices.Clone(columns) }
}

// DecimalMark says whether numbers have '.' or ','. It does not apply to text.
// Without it they have a point, but 1.234 is refused as ambiguous in a file whose
// separator is not a comma.
func DecimalMark(mark rune) Option { return func(s *settings) { s.mark = mark } }

// CRLF ends the lines that are written with CRLF, in place of LF.
func CRLF() Option { return func(s *settings) { s.lineEnd = "\r\n" } }

// NoFormulaGuard writes text unchanged, for files that only machines read.
// Otherwise text that a spreadsheet would run gets an apostrophe in front.
func NoFormulaGuard() Option { return func(s *settings) { s.unguarded = true } }

type headerRule int

const (
	unlessSingle headerRule = iota
	always
	never
)

type settings struct {
	separator      rune
	separatorGiven bool
	names          []string
	columns        *caravan.Keys // of names; nil without them
	header         headerRule
	skip           int
	skipGiven      bool
	trim           bool
	numbers        []string
	mark           rune // 0 if not given
	lineEnd        string
	unguarded      bool
	layouts        *sync.Map // of the struct types met so far
}

func newSettings(options []Option) settings {
	s := settings{separator: ',', lineEnd: "\n", layouts: new(sync.Map)}
	for _, option := range options {
		option(&s)
	}
	return s
}

// check returns the options' mistakes, and makes the keys of the columns.
func (s *settings) check() error {
	var errs []error
	if !validSeparator(s.separator) {
		errs = append(errs, fmt.Errorf("%q cannot be the separator", s.separator))
	}
	if s.mark != 0 && s.mark != '.' && s.mark != ',' {
		errs = append(errs, errors.New("the decimal mark must be '.' or ','"))
	}
	if s.skip < 0 {
		errs = append(errs, errors.New("csv.SkipLines takes no negative number"))
	}
	if first, second := repeated(s.names); second > 0 {
		errs = append(errs, fmt.Errorf("csv.Columns has %q twice", s.names[first]))
	} else if slices.Contains(s.names, "") {
		errs = append(errs, errors.New("csv.Columns has an empty name"))
	} else if len(s.names) > 0 {
		s.columns, _ = caravan.NewKeys(s.names...) // they are distinct
	}
	return errors.Join(errs...)
}

func validSeparator(r rune) bool {
	return utf8.ValidRune(r) && !strings.ContainsRune("\x00\"\r\n\ufffd", r)
}

// repeated returns the positions of two names that differ at most in case, or zeros.
func repeated(names []string) (first, second int) {
	seen := make(map[string]int, len(names))
	for i, name := range names {
		folded := strings.ToLower(name)
		if earlier, ok := seen[folded]; ok && name != "" {
			return earlier, i
		}
		seen[folded] = i
	}
	return 0, 0
}
