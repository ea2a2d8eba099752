package csv

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// appendCell adds the text of the cell at a position in a row of some width.
func (s *settings) appendCell(out []byte, cell string, position, width int) ([]byte, error) {
	if !utf8.ValidString(cell) {
		return nil, errors.New("the text is not UTF-8")
	}
	if position > 0 {
		out = utf8.AppendRune(out, s.separator)
	}
	if !s.unguarded && isFormula(cell) {
		cell = "'" + cell
	}
	if !s.needsQuotes(cell) && (cell != "" || width > 1) { // a blank line is no row to any reader
		return append(out, cell...), nil
	}
	return append(append(append(out, '"'), strings.ReplaceAll(cell, `"`, `""`)...), '"'), nil
}

// needsQuotes also holds for the separators that a spreadsheet may take in place
// of ours, and for a first character that a reader may trim.
func (s *settings) needsQuotes(cell string) bool {
	for i, c := range cell {
		switch {
		case c == s.separator, c == '"', c == '\n', c == '\r', c == ';', c == '\t', c == '|':
			return true
		case c == ',' && s.mark != ',', i == 0 && (c == '\ufeff' || unicode.IsSpace(c)):
			return true
		}
	}
	return false
}

// signedNumber allows thousands, a currency sign and percent, none of which can
// call a function or name a cell.
var signedNumber = regexp.MustCompile(`^[-+](\p{Sc} ?)?[.,]?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?[%\p{Sc}]?$`)

// isFormula reports whether a spreadsheet might run the text. Some trim it first,
// and some take full-width signs.
func isFormula(cell string) bool {
	text := strings.TrimLeftFunc(cell, func(c rune) bool { return c <= ' ' || c == '\ufeff' || unicode.IsSpace(c) })
	switch first, _ := utf8.DecodeRuneInString(text); first {
	case '=', '@', '＝', '＋', '－', '＠':
		return true
	case '+', '-':
		whole, fraction, _ := strings.Cut(text[1:], ".")
		plain := onlyDigits(whole) && onlyDigits(fraction) // also a sign alone
		return !plain && !signedNumber.MatchString(text)
	}
	return false
}
