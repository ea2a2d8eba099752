package csv

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/caravan/caravan/internal/lines"
	"github.com/caravan/caravan/internal/suggest"
)

// A table is what is known of one file's columns.
type table struct {
	*rowReader
	header  []string // a name for each column, or "" for a column without one
	line    int      // of the header; 0 if the file has none
	numbers numberStyle
}

// A wanted column is one that the route has named.
type wanted struct {
	name     string
	optional bool
}

// readHeader names the columns, and checks that the first row is fit to. The file
// must have a row.
func (t *table) readHeader(s *settings, want []wanted) error {
	first := t.ahead[0]
	if strings.ContainsRune(first.text, 0) {
		return fileError(t.in, first.line, 0, "this is not UTF-8 text: if it is UTF-16, set the endpoint's charset; if it is a workbook, save it as CSV")
	}
	if s.header == never {
		return t.nameByPosition(s, want)
	}
	t.header, t.line = namesOf(first), first.line
	missing := firstMissing(t.header, want)
	vouched := missing == nil && slices.ContainsFunc(want, func(w wanted) bool { return !w.optional })
	if !vouched || first.fault != nil {
		if err := t.checkSeparator(s, t.ahead); err != nil {
			return err
		}
	}
	t.next()
	switch {
	case first.fault != nil:
		return fileError(t.in, first.line, first.column, "in the header, or a title row: %w", first.fault)
	case missing != nil:
		return t.missingColumn(missing.name, want)
	case !vouched && !s.skipGiven:
		if err := t.checkForTitle(); err != nil {
			return err
		}
	}
	if first, second := repeated(t.header); second > 0 {
		return fileError(t.in, t.line, second+1, "the header has the name of column %d again", first+1)
	}
	return nil
}

func (t *table) nameByPosition(s *settings, want []wanted) error {
	first := t.ahead[0]
	if t.header = s.names; t.header == nil {
		for _, column := range want {
			t.header = append(t.header, column.name)
		}
	}
	if len(t.header) != len(first.cells) || first.fault != nil {
		if err := t.checkSeparator(s, t.ahead); err != nil {
			return err
		}
	}
	if missing := firstMissing(t.header, want); missing != nil {
		return fileError(t.in, 0, 0, "csv.Columns lacks %q", missing.name)
	}
	if t.header != nil {
		return nil
	}
	if first.fault != nil {
		return fileError(t.in, first.line, first.column, "the first row must give the number of columns, but %w", first.fault)
	}
	for i := range first.cells {
		t.header = append(t.header, strconv.Itoa(i+1))
	}
	if wider := t.tableBelowTitle(t.ahead[1:]); wider != nil && !s.skipGiven {
		return t.titleError(first.line, wider.line)
	}
	return nil
}

func namesOf(header row) []string {
	names := make([]string, len(header.cells))
	for i, cell := range header.cells {
		names[i] = cleanName(cell)
	}
	return names
}

// cleanName also drops the byte-order mark of a file that was joined to another.
func cleanName(cell string) string { return strings.TrimSpace(strings.TrimLeft(cell, lines.Seam)) }

// repeatsHeader finds the header of a second file that was joined to the first.
func (t *table) repeatsHeader(cells []string) bool {
	return t.line > 0 && len(cells) > 1 &&
		slices.EqualFunc(cells, t.header, func(cell, name string) bool { return strings.EqualFold(cleanName(cell), name) })
}

var (
	errNoColumn  = errors.New("no column")
	errAmbiguous = errors.New("more than one column")
)

var withoutPunctuation = strings.NewReplacer(" ", "", "_", "", "-", "")

// find returns the position of a name in any case, or else with any punctuation.
func find(header []string, name string) (int, error) {
	if i := slices.IndexFunc(header, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return i, nil
	}
	name = withoutPunctuation.Replace(name)
	alike := func(other string) bool {
		return other != "" && strings.EqualFold(withoutPunctuation.Replace(other), name)
	}
	switch i := slices.IndexFunc(header, alike); {
	case i < 0:
		return -1, errNoColumn
	case slices.ContainsFunc(header[i+1:], alike):
		return -1, errAmbiguous
	default:
		return i, nil
	}
}

func firstMissing(header []string, want []wanted) *wanted {
	for i, column := range want {
		if _, err := find(header, column.name); errors.Is(err, errNoColumn) && !column.optional {
			return &want[i]
		}
	}
	return nil
}

func (t *table) missingColumn(name string, want []wanted) error {
	for _, later := range t.ahead {
		if firstMissing(namesOf(later), want) == nil {
			return t.titleError(t.line, later.line)
		}
	}
	hint := ""
	if closest, ok := suggest.Closest(name, t.header); ok {
		hint = "; column " + strconv.Itoa(slices.Index(t.header, closest)+1) + " has a similar name"
	} else if !slices.ContainsFunc(want, func(w wanted) bool { _, err := find(t.header, w.name); return err == nil }) {
		hint = ", nor any other that is needed: is it a title row, or is the header missing, or the separator wrong?"
	}
	return fileError(t.in, t.line, 0, "the header has no column %q%s", name, hint)
}

// locate returns the position of each wanted column, or -1 for one that is missing.
func (t *table) locate(want []wanted) ([]int, error) {
	positions := make([]int, len(want))
	for i, column := range want {
		at, err := find(t.header, column.name)
		if errors.Is(err, errAmbiguous) || err != nil && !column.optional {
			return nil, fileError(t.in, t.line, 0, "there is %w for %q", err, column.name)
		}
		if other := slices.Index(positions[:i], at); other >= 0 && at >= 0 {
			return nil, fileError(t.in, t.line, at+1, "the column could be %q or %q", want[other].name, column.name)
		}
		positions[i] = at
	}
	if !slices.ContainsFunc(positions, func(at int) bool { return at >= 0 }) {
		return nil, fileError(t.in, t.line, 0, "the header has none of the columns: is it a title row, or is the separator wrong?")
	}
	return positions, nil
}
