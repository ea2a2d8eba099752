package csv

import (
	"errors"
	"fmt"
	"strings"
)

// A numberStyle is how one file writes numbers.
type numberStyle struct {
	mark     rune // 0 is a point
	doubtful bool // a point may as well stand between thousands
}

var (
	errNotNumber       = errors.New("it is not a plain number: only digits, a sign and one decimal mark (see csv.DecimalMark) are taken")
	errAmbiguousNumber = errors.New("its point may mark decimals or thousands: say which with csv.DecimalMark")
	errExponent        = errors.New("it has an exponent, so a spreadsheet may have rounded it")
)

// read returns a cell's number in JSON's notation, with all its decimals.
func (s numberStyle) read(cell string) (string, error) {
	mark := "."
	if s.mark == ',' {
		mark = ","
	}
	sign, unsigned := cutSign(cell)
	mantissa, exponent := unsigned, ""
	if at := strings.IndexAny(unsigned, "eE"); at >= 0 {
		mantissa, exponent = unsigned[:at], unsigned[at:]
		if _, digits := cutSign(exponent[1:]); digits == "" || !onlyDigits(digits) {
			return "", errNotNumber
		}
	}
	whole, fraction, _ := strings.Cut(mantissa, mark)
	if len(whole)+len(fraction) == 0 || !onlyDigits(whole) || !onlyDigits(fraction) {
		return "", errNotNumber
	}
	whole = strings.TrimLeft(whole, "0")
	if s.doubtful && len(fraction) == 3 && whole != "" && len(whole) <= 3 && exponent == "" {
		return "", errAmbiguousNumber
	}
	if whole == "" {
		whole = "0"
	}
	if fraction == "" {
		return sign + whole + exponent, nil
	}
	return sign + whole + "." + fraction + exponent, nil
}

// write gives a number in Go's or JSON's notation the style's decimal mark.
func (s numberStyle) write(number string) string {
	if s.mark == ',' {
		return strings.Replace(number, ".", ",", 1)
	}
	return number
}

// toMinorUnits moves the point of a number from [numberStyle.read] to the right.
func toMinorUnits(number string, decimals int) (string, error) {
	if strings.ContainsAny(number, "eE") {
		return "", errExponent
	}
	whole, fraction, _ := strings.Cut(number, ".")
	if decimals == 0 && len(fraction) == 3 { // 1.000 is a thousand to half the world
		return "", errors.New("it is not a plain whole number")
	}
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > decimals {
		return "", fmt.Errorf("it has more than %d decimals", decimals)
	}
	return whole + fraction + strings.Repeat("0", decimals-len(fraction)), nil
}

func fromMinorUnits(integer string, decimals int) string {
	if decimals == 0 {
		return integer
	}
	sign, digits := cutSign(integer)
	digits = strings.Repeat("0", max(0, decimals+1-len(digits))) + digits
	return sign + digits[:len(digits)-decimals] + "." + digits[len(digits)-decimals:]
}

func cutSign(number string) (minus, rest string) {
	if rest, ok := strings.CutPrefix(number, "-"); ok {
		return "-", rest
	}
	return "", strings.TrimPrefix(number, "+")
}

func onlyDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return true
}
