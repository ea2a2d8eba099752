package simple

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/caravan/caravan"
)

// An operator compiles the comparison of two terms.
type operator func(left, right term) (caravan.Predicate, error)

// A relation decides on two values.
type relation func(left, right any) (bool, error)

var operators = map[string]operator{
	"==":         relating(equal),
	"!=":         not(relating(equal)),
	"=~":         relating(equalInAnyCase),
	">":          relating(ordered(func(order int) bool { return order > 0 })),
	">=":         relating(ordered(func(order int) bool { return order >= 0 })),
	"<":          relating(ordered(func(order int) bool { return order < 0 })),
	"<=":         relating(ordered(func(order int) bool { return order <= 0 })),
	"equals":     relating(onText(func(a, b string) bool { return a == b })),
	"startsWith": relating(onText(strings.HasPrefix)),
	"endsWith":   relating(onText(strings.HasSuffix)),
	"contains":   relating(containing(equal, strings.Contains)),
	"~~":         relating(containing(equalInAnyCase, containsInAnyCase)),
	"regex":      regexOperator,
	"in":         inOperator,
	"range":      rangeOperator,
	"is":         isOperator,
}

// operatorNamed returns nil for a word that is no operator.
func operatorNamed(name string) operator {
	if known := operators[name]; known != nil {
		return known
	}
	plain, isNegated := strings.CutPrefix(name, "!")
	if isNegated && operators[plain] != nil && (isLetter(rune(plain[0])) || strings.HasSuffix(plain, "~")) {
		return not(operators[plain])
	}
	return nil
}

func not(plain operator) operator {
	return func(left, right term) (caravan.Predicate, error) {
		test, err := plain(left, right)
		return negated(test), err
	}
}

func negated(test caravan.Predicate) caravan.Predicate {
	return func(ex *caravan.Exchange) (bool, error) {
		holds, err := test(ex)
		return !holds && err == nil, err
	}
}

func relating(holds relation) operator {
	return func(left, right term) (caravan.Predicate, error) { return relate(left, right, holds), nil }
}

func relate(left, right term, holds relation) caravan.Predicate {
	return func(ex *caravan.Exchange) (bool, error) {
		a, err := left.evaluate(ex)
		if err != nil {
			return false, err
		}
		b, err := right.evaluate(ex)
		if err != nil {
			return false, err
		}
		return holds(a, b)
	}
}

func ordered(wanted func(order int) bool) relation {
	return func(a, b any) (bool, error) {
		if isMissing(a) || isMissing(b) {
			return false, nil
		}
		order, err := compare(a, b)
		return err == nil && wanted(order), err
	}
}

func onText(holds func(a, b string) bool) relation {
	return func(a, b any) (bool, error) {
		if isMissing(a) || isMissing(b) {
			return false, nil
		}
		x, y, err := textsOf(a, b)
		return err == nil && holds(x, y), err
	}
}

func containsInAnyCase(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// containing looks among a list's elements or a map's keys, or else in the text.
func containing(same relation, inText func(text, part string) bool) relation {
	textHolds := onText(inText)
	return func(whole, part any) (bool, error) {
		if members, ok := membersOf(whole); ok {
			return anyIs(members, part, same)
		}
		return textHolds(whole, part)
	}
}

func membersOf(value any) ([]any, bool) {
	switch value := value.(type) {
	case nil, string:
		return nil, false
	case []any:
		return value, true
	}
	if !isCollection(value) {
		return nil, false
	}
	var members []any
	collection := reflect.ValueOf(value)
	for key, member := range collection.Seq2() {
		if collection.Kind() == reflect.Map {
			member = key
		}
		members = append(members, member.Interface())
	}
	return members, true
}

func anyIs(members []any, wanted any, same relation) (bool, error) {
	wanted, err := loaded(wanted)
	if err != nil {
		return false, err
	}
	for _, member := range members {
		if found, err := same(wanted, member); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func inOperator(left, right term) (caravan.Predicate, error) {
	if list, ok := right.constantText(); ok {
		right = constant(commaSeparated(list))
	}
	return relate(left, right, func(value, list any) (bool, error) {
		members, ok := membersOf(list)
		if !ok && !isMissing(list) {
			text, err := textOf(list)
			if err != nil {
				return false, err
			}
			members = commaSeparated(text)
		}
		return anyIs(members, value, equal)
	}), nil
}

func commaSeparated(list string) []any {
	var members []any
	for member := range strings.SplitSeq(list, ",") {
		members = append(members, strings.TrimSpace(member))
	}
	return members
}

var errNotConstant = errors.New("this must be written out or come from a property: a message's data is never evaluated")

func regexOperator(left, right term) (caravan.Predicate, error) {
	source, ok := right.constantText()
	if !ok {
		return nil, errNotConstant
	}
	pattern, err := regexp.Compile(source)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("%s; the syntax is Go's, which has no look-around or back-references", mistake.Code)
	}
	if err != nil {
		return nil, err
	}
	// An open \Q would swallow the anchor; it is the only way for this to fail.
	if pattern, err = regexp.Compile(`\A(?:` + pattern.String() + `)\z`); err != nil {
		return nil, errors.New(`\Q needs its \E`)
	}
	return relate(left, right, onText(func(text, _ string) bool { return pattern.MatchString(text) })), nil
}

func rangeOperator(left, right term) (caravan.Predicate, error) {
	if right.isConstant {
		limits, err := parseRange(right.value)
		if err != nil {
			return nil, err
		}
		if order, _ := compare(limits.from, limits.to); order > 0 {
			return nil, errors.New("the lower limit comes first")
		}
		return relate(left, right, func(value, _ any) (bool, error) { return limits.include(value) }), nil
	}
	return relate(left, right, func(value, text any) (bool, error) {
		limits, err := parseRange(text)
		if err != nil {
			return false, fmt.Errorf("range: %w", err)
		}
		return limits.include(value)
	}), nil
}

type numberRange struct{ from, to any }

func parseRange(value any) (numberRange, error) {
	text, err := display(value)
	if err != nil {
		return numberRange{}, err
	}
	first, last, _ := strings.Cut(text, "..")
	from, _ := literal(strings.TrimSpace(first))
	to, _ := literal(strings.TrimSpace(last))
	_, fromIsNumber := decimalOf(from)
	_, toIsNumber := decimalOf(to)
	if !fromIsNumber || !toIsNumber {
		return numberRange{}, errors.New("expected two numbers, as in '1..9'")
	}
	return numberRange{from, to}, nil
}

func (r numberRange) include(value any) (bool, error) {
	if isMissing(value) {
		return false, nil
	}
	if order, err := compare(value, r.from); err != nil || order < 0 {
		return false, err
	}
	order, err := compare(value, r.to)
	return err == nil && order <= 0, err
}
