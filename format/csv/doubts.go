package csv

import (
	"regexp"
	"slices"
	"strings"
)

// When the route names no column, only the shape of a file's first rows can show
// a wrong separator or a title. These checks refuse such a file; they never pick
// another reading of it.

const commonSeparators = ";\t|,"

// checkSeparator fails if another separator would cut the first rows into a table.
func (t *table) checkSeparator(s *settings, rows []row) error {
	first := rows[0]
	ours := countUnquoted(first.text, t.separator)
	for other := range strings.SplitSeq(commonSeparators, "") {
		theirs := countUnquoted(first.text, other)
		if other == t.separator || theirs == 0 || s.separatorGiven && theirs <= ours {
			continue
		}
		if ours == 0 || len(rows) == 1 && theirs > ours || len(rows) > 1 && countUnquoted(rows[1].text, other) == theirs {
			return fileError(t.in, first.line, 0, "the separator seems to be %q and not %q: say which with csv.Separator",
				[]rune(other)[0], []rune(t.separator)[0])
		}
	}
	if ours > 0 || len(rows) < 3 || s.skipGiven {
		return nil
	}
	return t.checkBelowTitle(first, rows[len(rows)-2], rows[len(rows)-1])
}

// checkBelowTitle tells a title above a table with another separator from a file
// of one column, by two rows that the separator would cut alike.
func (t *table) checkBelowTitle(first, one, next row) error {
	for other := range strings.SplitSeq(commonSeparators, "") {
		if count := countUnquoted(one.text, other); other != t.separator && count > 0 && count == countUnquoted(next.text, other) {
			return fileError(t.in, first.line, 0, "this seems to be a title row, and the separator below it %q: use csv.SkipLines and csv.Separator",
				[]rune(other)[0])
		}
	}
	return nil
}

func countUnquoted(text, separator string) (count int) {
	outside := true
	for piece := range strings.SplitSeq(text, `"`) {
		if outside {
			count += strings.Count(piece, separator)
		}
		outside = !outside
	}
	return count
}

var (
	figure      = regexp.MustCompile(`^\s*[-+(]?\p{Sc}?\d[-\d.,:/T Z]*[)%]?\s*$`) // a number, a date or a time
	wholeNumber = regexp.MustCompile(`^\d+$`)
	noFigure    = regexp.MustCompile(`(?i)\d|^\PL*(n/?a|nan|inf|infinity|null|nil|none|unknown|tbd|)\PL*$|^#`) // a code or a gap, among figures
	titleText   = regexp.MustCompile(`(?i):$|\pL.* \d+[-/.]\d+[-/.]\d+|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d{4}`)
)

// checkForTitle fails if the header seems to be a title, or a row of data.
func (t *table) checkForTitle() error {
	if wider := t.tableBelowTitle(t.ahead); wider != nil {
		return t.titleError(t.line, wider.line)
	}
	if len(t.ahead) > 1 && t.seemsHeader(t.ahead[0], t.ahead[1:]) {
		return t.titleError(t.line, t.ahead[0].line)
	}
	for i, name := range t.header {
		if figure.MatchString(name) && (i == 0 || !wholeNumber.MatchString(name)) && allFigures(t.ahead, i) && !t.seemsSeries() {
			return fileError(t.in, t.line, i+1,
				"the header looks like data or a title row: use csv.NoHeader if there is none, or csv.SkipLines(0) if this is it")
		}
	}
	return nil
}

// seemsSeries reports whether the header is a name and then a run of dates or the like.
func (t *table) seemsSeries() bool {
	return len(t.header) > 3 && !figure.MatchString(t.header[0]) &&
		!slices.ContainsFunc(t.header[2:], func(name string) bool { return len(name) != len(t.header[1]) || !figure.MatchString(name) })
}

// tableBelowTitle returns the first row with cells that the header has no names
// for, if such rows are more than a stray bad record.
func (t *table) tableBelowTitle(rows []row) *row {
	var first *row
	count := 0
	for i := range rows {
		if t.unnamedCell(rows[i].cells) < 0 {
			continue
		}
		if count++; first == nil {
			first = &rows[i]
		}
		if allNames(rows[i].cells) && i+1 < len(rows) && t.unnamedCell(rows[i+1].cells) >= 0 {
			return &rows[i]
		}
	}
	oneName := len(slices.DeleteFunc(slices.Clone(t.header), func(name string) bool { return name == "" })) == 1
	if oneName || count > 1 && 2*count > len(rows) {
		return first
	}
	return nil
}

// unnamedCell returns the position of a filled cell without a name, or -1.
func (t *table) unnamedCell(cells []string) int {
	for i, cell := range cells {
		if (i >= len(t.header) || t.header[i] == "") && filled(cell) {
			return i
		}
	}
	return -1
}

// seemsHeader finds a header below a title that is as wide as the table: it is
// all words, and has figures below one of them or a dated line above it.
func (t *table) seemsHeader(candidate row, below []row) bool {
	if !allNames(candidate.cells) || len(candidate.cells) != len(t.header) || t.repeatsHeader(candidate.cells) {
		return false
	}
	for i, cell := range candidate.cells {
		if !noFigure.MatchString(cell) && allFigures(below, i) {
			return true
		}
	}
	return slices.ContainsFunc(t.header, titleText.MatchString)
}

func allNames(cells []string) bool {
	return len(cells) > 0 && !slices.ContainsFunc(cells, func(cell string) bool { return !filled(cell) || figure.MatchString(cell) })
}

func allFigures(rows []row, column int) bool {
	return !slices.ContainsFunc(rows, func(r row) bool { return column >= len(r.cells) || !figure.MatchString(r.cells[column]) })
}

func (t *table) titleError(title, below int) error {
	if t.header[0] == "" && !slices.Contains(t.header[1:], "") && len(t.header) > 2 {
		return fileError(t.in, title, 1, "the column has values and no name: name the columns that you need with csv.Columns, or pass over a title row with csv.SkipLines")
	}
	return fileError(t.in, title, 0, "this seems to be a title row, or a header that lacks names, as the table starts on line %d: "+
		"use csv.SkipLines, with 0 if this is the header", below)
}
