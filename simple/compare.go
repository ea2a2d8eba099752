package simple

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/caravan/caravan"
)

var (
	errNotANumber = errors.New("cannot order a number and a value that is not one")
	errNotATime   = errors.New("cannot order a time and a value that is neither a time nor RFC 3339 text")
)

func equal(a, b any) (bool, error) {
	if x, ok := a.(string); ok {
		if y, ok := b.(string); ok {
			return x == y || compareTexts(x, y) == 0, nil
		}
	}
	if isMissing(a) || isMissing(b) {
		return isMissing(a) && isMissing(b), nil
	}
	if order, ok := compareWholes(a, b); ok {
		return order == 0, nil
	}
	if !hasText(a) || !hasText(b) {
		return reflect.DeepEqual(a, b), nil
	}
	if isA[bool](a) || isA[bool](b) {
		x, y, err := textsOf(a, b)
		return err == nil && strings.EqualFold(x, y), err
	}

	order, err := compare(a, b)
	if errors.Is(err, errNotANumber) || errors.Is(err, errNotATime) {
		x, y, err := textsOf(a, b) // a numbered constant equals the name that it prints as
		return err == nil && x == y, err
	}
	return err == nil && order == 0, err
}

func equalInAnyCase(a, b any) (bool, error) {
	if same, err := equal(a, b); same || err != nil || !hasText(a) || !hasText(b) {
		return same, err
	}
	return onText(strings.EqualFold)(a, b)
}

// compare orders two values that are not missing. A number or a time on either
// side decides how the other is read.
func compare(a, b any) (int, error) {
	if order, ok := compareWholes(a, b); ok {
		return order, nil
	}
	a, err := loaded(a)
	if err != nil {
		return 0, err
	}
	if b, err = loaded(b); err != nil {
		return 0, err
	}

	switch {
	case isA[time.Time](a) || isA[time.Time](b):
		x, errX := timeOf(a)
		y, errY := timeOf(b)
		if errX != nil || errY != nil {
			return 0, errNotATime
		}
		return x.Compare(y), nil
	case isNumber(a) || isNumber(b):
		x, okX := decimalOf(a)
		y, okY := decimalOf(b)
		if !okX || !okY {
			return 0, errNotANumber
		}
		return x.compare(y), nil
	}
	x, y, err := textsOf(a, b)
	return compareTexts(x, y), err
}

// compareWholes is the short way for two whole numbers, of which one may be text.
func compareWholes(a, b any) (order int, ok bool) {
	x, okX := wholeOf(a)
	y, okY := wholeOf(b)
	return cmp.Compare(x, y), okX && okY
}

func compareTexts(a, b string) int {
	if x, ok := parseDecimal(a); ok {
		if y, ok := parseDecimal(b); ok {
			return x.compare(y)
		}
	}
	return strings.Compare(a, b)
}

// isTrue says what a value means as a condition by itself.
func isTrue(value any) (bool, error) {
	if isMissing(value) {
		return false, nil
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.Kind() == reflect.String:
		return v.Len() > 0 && !strings.EqualFold(v.String(), "false"), nil
	case isCollection(value):
		return v.Len() > 0, nil
	case isA[caravan.Stream](value) || isA[[]byte](value):
		text, err := textOf(value)
		if err != nil {
			return false, err
		}
		return isTrue(text)
	}
	return true, nil
}

// isBlank says whether ?: passes a value over.
func isBlank(value any) bool {
	if isMissing(value) {
		return true
	}
	switch v := reflect.ValueOf(value); {
	case isNumber(value):
		number, ok := decimalOf(value)
		return ok && number == decimal{}
	case v.Kind() == reflect.Bool:
		return !v.Bool()
	case v.Kind() == reflect.String:
		return strings.TrimSpace(v.String()) == ""
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Map:
		return v.Len() == 0
	}
	return false
}
