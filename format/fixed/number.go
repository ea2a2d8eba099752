package fixed

import (
	"errors"
	"fmt"
	"strings"
)

// Numbers go between a record and a field as text, so no digit is ever rounded.

var errNotNumber = errors.New("is not a number")

// readNumber turns a number as the record has it into what the field's codec
// takes: minor units for an integer, and otherwise a number with a point.
func (f *field) readNumber(text string) (string, error) {
	sign, digits := cutSign(text)
	if f.Point {
		whole, fraction, found := strings.Cut(digits, ".")
		if !found || len(fraction) != f.Decimals {
			return "", fmt.Errorf("is not a number with a point and %d decimals", f.Decimals)
		}
		digits = whole + fraction
	}
	if !allDigits(digits) {
		return "", errNotNumber
	}
	if f.codec.integer {
		return sign + digits, nil
	}
	return sign + withPoint(digits, f.Decimals), nil
}

// writeNumber is the reverse of readNumber.
func (f *field) writeNumber(text string) (string, error) {
	sign, digits := cutSign(text)
	if !f.codec.integer {
		whole, fraction, _ := strings.Cut(digits, ".")
		if !allDigits(whole + fraction) {
			return "", errNotNumber
		}
		if fraction = strings.TrimRight(fraction, "0"); len(fraction) > f.Decimals {
			return "", fmt.Errorf("has more than %d decimals", f.Decimals)
		}
		digits = whole + fraction + strings.Repeat("0", f.Decimals-len(fraction))
	}
	if f.Point {
		return sign + withPoint(digits, f.Decimals), nil
	}
	return sign + withDigits(digits, 1), nil
}

func cutSign(text string) (sign, rest string) {
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		return "-", rest
	}
	return "", strings.TrimPrefix(text, "+")
}

func allDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// withDigits returns digits with just enough leading zeros to make n or more.
func withDigits(digits string, n int) string {
	digits = strings.TrimLeft(digits, "0")
	return strings.Repeat("0", max(0, n-len(digits))) + digits
}

func withPoint(digits string, decimals int) string {
	digits = withDigits(digits, decimals+1)
	return digits[:len(digits)-decimals] + "." + digits[len(digits)-decimals:]
}
