package simple

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
)

// A decimal is a number of any length, kept as its digits so that nothing is
// rounded. Equal numbers are equal decimals.
type decimal struct {
	negative bool
	whole    string // without leading zeros
	fraction string // without trailing zeros
}

// parseDecimal takes no exponent, because an id such as 12e3 is not a number.
func parseDecimal(text string) (decimal, bool) {
	if text == "" || text[0] > '9' {
		return decimal{}, false
	}
	negative := text[0] == '-'
	if negative || text[0] == '+' {
		text = text[1:]
	}
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if !allDigits(whole) || hasPoint && !allDigits(fraction) {
		return decimal{}, false
	}
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	return decimal{negative && len(whole)+len(fraction) > 0, whole, fraction}, true
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

func (d decimal) compare(other decimal) int {
	sign := 1
	if d.negative {
		sign = -1
	}
	if d.negative != other.negative {
		return sign
	}
	return sign * cmp.Or(
		cmp.Compare(len(d.whole), len(other.whole)),
		strings.Compare(d.whole, other.whole),
		strings.Compare(d.fraction, other.fraction))
}

func isNumber(value any) bool {
	v := reflect.ValueOf(value)
	return v.CanInt() || v.CanUint() || v.CanFloat() || isA[json.Number](value)
}

// wholeOf returns a signed integer, or a few digits of text, as an int64.
func wholeOf(value any) (int64, bool) {
	const digitsThatFit = 18
	if text, ok := value.(string); ok {
		if len(text) > digitsThatFit || !allDigits(text) {
			return 0, false
		}
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	}
	if v := reflect.ValueOf(value); v.CanInt() {
		return v.Int(), true
	}
	return 0, false
}

// decimalOf takes a float as the shortest digits that stand for it, so 0.1 is 0.1.
func decimalOf(value any) (decimal, bool) {
	if number, ok := value.(json.Number); ok {
		return parseDecimal(withoutExponent(string(number)))
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return parseDecimal(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return parseDecimal(strconv.FormatUint(v.Uint(), 10))
	case v.CanFloat():
		return parseDecimal(strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()))
	}
	text, err := textOf(value)
	if err != nil {
		return decimal{}, false
	}
	return parseDecimal(strings.TrimSpace(text))
}

// withoutExponent leaves alone a number whose exponent has more than three digits.
func withoutExponent(number string) string {
	at := strings.IndexAny(number, "eE")
	if at < 0 || len(strings.TrimLeft(number[at+1:], "+-")) > 3 {
		return number
	}
	exact, ok := new(big.Rat).SetString(number)
	if !ok {
		return number
	}
	places, _ := exact.FloatPrec()
	return exact.FloatString(places)
}

// stepped is ++ and --.
func stepped(value any, step int) (any, error) {
	n, err := caravan.As[int](value)
	if err != nil {
		return nil, err
	}
	if (n+step > n) != (step > 0) {
		return nil, errors.New("the number is too large for ++ or --")
	}
	return n + step, nil
}
