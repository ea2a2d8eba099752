package simple

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A dateFormat is a compiled pattern of Java's SimpleDateFormat, in English. It
// is not turned into a Go layout, which would take literal text such as 01 or
// Jan for a field.
type dateFormat []dateField

type dateField func(out []byte, t time.Time) []byte

func (f dateFormat) apply(t time.Time) string {
	out := make([]byte, 0, 40)
	for _, field := range f {
		out = field(out, t)
	}
	return string(out)
}

// parseDateFormat returns the place of a mistake with the error.
func parseDateFormat(pattern string) (format dateFormat, at int, err error) {
	if pattern == "" {
		return nil, 0, errors.New("it is empty")
	}
	openQuote := -1
	for at < len(pattern) {
		rest := pattern[at:]
		switch {
		case strings.HasPrefix(rest, "''"):
			format = append(format, literalField('\''))
			at += 2
		case rest[0] == '\'' && openQuote < 0:
			openQuote = at
			at++
		case rest[0] == '\'':
			openQuote = -1
			at++
		case openQuote >= 0 || !isLetter(rune(rest[0])):
			format = append(format, literalField(rest[0]))
			at++
		default:
			width := len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			field, err := letterField(rest[0], width)
			if err != nil {
				return nil, at, err
			}
			format = append(format, field)
			at += width
		}
	}
	if openQuote >= 0 {
		return nil, openQuote, errors.New("this quote is never closed")
	}
	return format, 0, nil
}

func literalField(c byte) dateField {
	return func(out []byte, _ time.Time) []byte { return append(out, c) }
}

var numberLetters = map[byte]func(time.Time) int{
	'y': time.Time.Year,
	'M': func(t time.Time) int { return int(t.Month()) },
	'L': func(t time.Time) int { return int(t.Month()) },
	'd': time.Time.Day,
	'D': time.Time.YearDay,
	'F': func(t time.Time) int { return (t.Day()-1)/7 + 1 },
	'u': func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	'H': time.Time.Hour,
	'k': func(t time.Time) int { return (t.Hour()+23)%24 + 1 },
	'K': func(t time.Time) int { return t.Hour() % 12 },
	'h': func(t time.Time) int { return (t.Hour()+11)%12 + 1 },
	'm': time.Time.Minute,
	's': time.Time.Second,
	'S': func(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) },
}

// textLayouts has the Go layout for a letter written 1, 2, 3 and 4 or more times.
var textLayouts = map[byte][4]string{
	'y': {1: "06"},
	'M': {2: "Jan", 3: "January"},
	'L': {2: "Jan", 3: "January"},
	'E': {"Mon", "Mon", "Mon", "Monday"},
	'a': {"PM", "PM", "PM", "PM"},
	'z': {"MST", "MST", "MST"},
	'Z': {"-0700", "-0700", "-0700", "-0700"},
	'X': {"Z07", "Z0700", "Z07:00"},
}

func letterField(letter byte, width int) (dateField, error) {
	if layout := textLayouts[letter][min(width, 4)-1]; layout != "" {
		return func(out []byte, t time.Time) []byte { return t.AppendFormat(out, layout) }, nil
	}
	if number := numberLetters[letter]; number != nil {
		return func(out []byte, t time.Time) []byte { return appendPadded(out, number(t), width) }, nil
	}
	switch letter {
	case 'Y':
		return nil, errors.New("the letter Y is the year of the week, which is wrong around New Year; did you mean y?")
	case 'w', 'W', 'G':
		return nil, fmt.Errorf("the letter %c depends on the locale, and is not supported", letter)
	case 'z', 'X':
		return nil, fmt.Errorf("the letter %c can stand at most three times", letter)
	}
	return nil, fmt.Errorf("unknown letter %c; put literal text in quotes, as in yyyy-MM-dd'T'HH", letter)
}

func appendPadded(out []byte, n, width int) []byte {
	digits := strconv.AppendInt(make([]byte, 0, 20), int64(n), 10)
	for range width - len(digits) {
		out = append(out, '0')
	}
	return append(out, digits...)
}
