package errorhandler

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/caravan/caravan"
)

// Permanent marks an error that no redelivery can cure, so none is made.
// Clauses still match the error inside. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// IsPermanent reports whether err is, or wraps, an error from [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// RetryAfter returns the wait that err asks for, if it is or wraps an error with
// a method RetryAfter() time.Duration, as an HTTP status error has.
func RetryAfter(err error) (wait time.Duration, asked bool) {
	var asking interface{ RetryAfter() time.Duration }
	if errors.As(err, &asking) {
		wait = asking.RetryAfter()
	}
	return wait, wait > 0
}

// A PanicError is a panic in a step, a hook or an expression.
type PanicError struct {
	Value any
	stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Stack returns the stack of the goroutine when it panicked.
func (e *PanicError) Stack() []byte { return e.stack }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// Call runs a processor, and returns a panic in it as a [*PanicError].
func Call(ctx context.Context, ex *caravan.Exchange, process caravan.Processor) (err error) {
	returned := false
	defer func() {
		if !returned { // recover is a call into the runtime, which each step would pay for
			err = panicError(recover())
		}
	}()
	err = process(ctx, ex)
	if returned = true; err != nil {
		// Its methods would panic later, outside any step.
		if v := reflect.ValueOf(err); v.Kind() == reflect.Pointer && v.IsNil() {
			err = fmt.Errorf("the step returned a nil %T as its error; return a plain nil for success", err)
		}
	}
	return err
}

// Holds is [Call] for a predicate. One that is not set does not hold.
func Holds(predicate caravan.Predicate, ex *caravan.Exchange) (result bool, err error) {
	if predicate == nil {
		return false, nil
	}
	defer catchPanic(&err)
	return predicate(ex)
}

func catchPanic(err *error) {
	if value := recover(); value != nil {
		*err = panicError(value)
	}
}

func panicError(value any) error { return &PanicError{value, debug.Stack()} }
