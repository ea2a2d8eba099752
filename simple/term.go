package simple

import (
	"slices"

	"github.com/caravan/caravan"
)

// A term is a compiled piece of an expression.
type term struct {
	evaluate caravan.ExpressionFunc
	test     caravan.Predicate // set if the term is a condition

	isConstant bool
	value      any // of a constant
}

func constant(value any) term {
	return term{
		evaluate:   func(*caravan.Exchange) (any, error) { return value, nil },
		isConstant: true,
		value:      value,
	}
}

func computed(evaluate caravan.ExpressionFunc) term { return term{evaluate: evaluate} }

func condition(test caravan.Predicate) term { return term{evaluate: test.Evaluate, test: test} }

func header(name string) term {
	return computed(func(ex *caravan.Exchange) (any, error) { return ex.Header(name), nil })
}

// then passes the term's value through change, unless it is missing.
func (t term) then(change func(any) (any, error)) term {
	return computed(func(ex *caravan.Exchange) (any, error) {
		value, err := t.evaluate(ex)
		if err != nil || isMissing(value) {
			return nil, err
		}
		return change(value)
	})
}

func (t term) asPredicate() caravan.Predicate {
	if t.test != nil {
		return t.test
	}
	return func(ex *caravan.Exchange) (bool, error) {
		value, err := t.evaluate(ex)
		if err != nil {
			return false, err
		}
		return isTrue(value)
	}
}

// constantText returns the text of a term that is known before any message.
func (t term) constantText() (string, bool) {
	if !t.isConstant || t.value == nil {
		return "", false
	}
	text, err := textOf(t.value)
	return text, err == nil
}

func (t term) text(ex *caravan.Exchange) (string, error) {
	value, err := t.evaluate(ex)
	if err != nil {
		return "", err
	}
	return display(value)
}

// joined is the value of a lone part, or else the text of all of them.
func joined(parts []term) term {
	if len(parts) == 1 {
		return parts[0]
	}
	return concatenated(parts)
}

func concatenated(parts []term) term {
	concatenate := func(ex *caravan.Exchange) (any, error) {
		out := make([]byte, 0, 128) // on the stack
		for i := range parts {
			value, err := parts[i].evaluate(ex)
			if err == nil {
				out, err = appendDisplayed(out, value)
			}
			if err != nil {
				return nil, err
			}
		}
		return string(out), nil
	}
	if !slices.ContainsFunc(parts, func(part term) bool { return !part.isConstant }) {
		if text, err := concatenate(nil); err == nil {
			return constant(text)
		}
	}
	return computed(concatenate)
}
