package simple

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

func (p *parser) exception() term {
	caught := computed(func(ex *caravan.Exchange) (any, error) {
		// The property comes first for a Catch in a clause, where Err is still the clause's.
		if cause, ok := ex.Property(caravan.PropertyExceptionCaught).(error); ok {
			return cause, nil
		}
		return ex.Err(), nil
	})
	if !p.accept(".") && !p.accept("?.") {
		return caught
	}
	start := p.at
	switch name := p.until(nameEnds); name {
	case "message":
		return caught.then(func(cause any) (any, error) { return cause.(error).Error(), nil })
	case "stacktrace":
		return caught.then(func(cause any) (any, error) { return stackTrace(cause.(error)), nil })
	default:
		return p.fail(start, "an exception has no %q%s", name, suggest.Hint(name, []string{"message", "stacktrace"}))
	}
}

// stackTrace lists an error and all that it wraps, with the stack of any that has one.
func stackTrace(err error) string {
	const maxCauses = 100
	var lines []string
	pending := []error{err}
	for label, count := "", 0; len(pending) > 0 && count < maxCauses; label, count = "Caused by: ", count+1 {
		err, pending = pending[0], pending[1:]
		lines = append(lines, fmt.Sprintf("%s%T: %v", label, err, err))
		if traced, ok := err.(interface{ Stack() []byte }); ok && len(traced.Stack()) > 0 {
			lines = append(lines, strings.TrimRight(string(traced.Stack()), "\n"))
		}
		pending = append(causesOf(err), pending...)
	}
	return strings.Join(lines, "\n")
}

func causesOf(err error) []error {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		return append([]error(nil), several.Unwrap()...)
	}
	if cause := errors.Unwrap(err); cause != nil {
		return []error{cause}
	}
	return nil
}
