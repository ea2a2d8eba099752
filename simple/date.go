package simple

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

// date reads :source[offsets][:zone][:pattern].
func (p *parser) date(withZone bool) term {
	p.expect(":", "${date:now:yyyyMMdd}")
	start := p.at
	label, offsets := cutOffsets(p.until(nameEnds + ":"))
	source := p.dateSource(start, label)
	offset, ok := parseOffsets(offsets)
	if !ok {
		return p.fail(start+len(label), "bad offset; write whole numbers with d, h, m, s or ms, as in now-24h or now+1h30m")
	}
	var zone *time.Location
	if withZone {
		p.expect(":", "${date-with-timezone:now:UTC:yyyyMMdd}")
		zone = p.zone()
	}
	present := func(t time.Time) any { return t }
	if p.accept(":") {
		format := p.dateFormat()
		present = func(t time.Time) any { return format.apply(t) }
	} else if label == "millis" {
		present = func(t time.Time) any { return t.UnixMilli() }
	}

	return computed(func(ex *caravan.Exchange) (any, error) {
		value, err := source.evaluate(ex)
		if err != nil {
			return nil, err
		}
		t, err := timeOf(value)
		if err != nil {
			return nil, fmt.Errorf("date:%s: %w", label, err)
		}
		if zone != nil {
			t = t.In(zone)
		}
		return present(t.Add(offset)), nil
	})
}

func (p *parser) dateSource(start int, label string) term {
	switch name, _, _ := strings.Cut(label, "."); {
	case label == "now" || label == "millis":
		return computed(func(*caravan.Exchange) (any, error) { return time.Now(), nil })
	case label == "file":
		return header(caravan.HeaderFileLastModified)
	case name == "header" || name == "exchangeProperty" || name == "body" || name == "variable":
		inner := &parser{text: p.text[:start+len(label)], at: start, env: p.env, nesting: p.nesting, err: p.err}
		source := inner.function()
		if p.err = inner.err; p.err != nil || !inner.done() {
			return p.fail(inner.at, "expected the name of a header, property or field")
		}
		return source
	default:
		return p.fail(start, "unknown date source %q%s", name,
			suggest.Hint(name, []string{"now", "millis", "file", "header", "exchangeProperty", "body"}))
	}
}

// timeOf refuses a string of digits: 20240131 taken as milliseconds would be a day in 1970.
func timeOf(value any) (time.Time, error) {
	if isMissing(value) {
		return time.Time{}, caravan.ErrNoValue
	}
	if isNumber(value) {
		millis, err := caravan.As[int64](value)
		return time.UnixMilli(millis), err
	}
	t, err := caravan.As[time.Time](value)
	if err != nil { // it would quote the value
		return t, errors.New("expected a time.Time, milliseconds since 1970 as a number, or RFC 3339 text")
	}
	return t, nil
}

// cutOffsets cuts at the first sign before a digit, so header.Last-Modified stays whole.
func cutOffsets(text string) (source, offsets string) {
	for i := range len(text) - 1 {
		if (text[i] == '+' || text[i] == '-') && allDigits(text[i+1:i+2]) {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

var offsetUnits = map[string]time.Duration{
	"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second, "ms": time.Millisecond, "": time.Millisecond,
}

// parseOffsets adds up text such as -1d+1h30m.
func parseOffsets(text string) (total time.Duration, ok bool) {
	sign, room := time.Duration(1), time.Duration(math.MaxInt64)
	for text != "" {
		switch text[0] {
		case '+':
			sign, text = 1, text[1:]
		case '-':
			sign, text = -1, text[1:]
		}
		afterDigits := strings.TrimLeft(text, "0123456789")
		afterUnit := strings.TrimLeftFunc(afterDigits, isLetter)
		count, err := strconv.ParseInt(strings.TrimSuffix(text, afterDigits), 10, 64)
		unit := offsetUnits[strings.TrimSuffix(afterDigits, afterUnit)]
		if err != nil || unit == 0 || time.Duration(count) > room/unit {
			return 0, false
		}
		total += sign * time.Duration(count) * unit
		room -= time.Duration(count) * unit
		text = afterUnit
	}
	return total, true
}

// zone reads a name from the tz database, or an offset as Java writes it: GMT+8, GMT-0330, GMT+05:30.
func (p *parser) zone() *time.Location {
	start := p.at
	name := p.until(nameEnds + ":")
	if strings.HasPrefix(name, "GMT+") || strings.HasPrefix(name, "GMT-") {
		digits := name[len("GMT+"):]
		if rest := p.rest(); len(digits) <= 2 && len(rest) >= 3 && rest[0] == ':' && allDigits(rest[1:3]) {
			digits += rest[1:3]
			p.at += 3
		} else if len(digits) <= 2 {
			digits += "00"
		}
		if t, err := time.Parse("-0700", fmt.Sprintf("%c%04s", name[len("GMT")], digits)); err == nil && len(digits) > 2 {
			_, seconds := t.Zone()
			return time.FixedZone("GMT"+t.Format("-07:00"), seconds)
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		p.fail(start, "unknown time zone %q; write one such as UTC, America/New_York or GMT+8, and import time/tzdata on a system with no zone files", name)
	}
	return zone
}

func (p *parser) dateFormat() dateFormat {
	start := p.at
	pattern, ok := p.freeText().constantText()
	if !ok {
		p.fail(start, "the date pattern: %w", errNotConstant)
		return nil
	}
	format, at, err := parseDateFormat(pattern)
	if err != nil {
		p.fail(min(start+at, p.at), "date pattern: %w", err)
	}
	return format
}
