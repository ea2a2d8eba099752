package caravan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
)

// BodyAs returns the body as a T, converted as [As] describes. The caller
// should close a reader that it asks for.
func BodyAs[T any](ex *Exchange) (T, error) {
	if same, ok := ex.body.(T); ok {
		return same, nil
	}
	body, err := converted[T](ex.body)
	if err != nil {
		err = fmt.Errorf("body: %w", err)
	}
	return body, err
}

// HeaderAs returns a header as a T, converted as [As] describes. For a header
// that is not set, the error is [ErrNoValue].
func HeaderAs[T any](ex *Exchange, name string) (T, error) {
	value, err := As[T](ex.Header(name))
	if err != nil {
		err = fmt.Errorf("header %s: %w", name, err)
	}
	return value, err
}

// Handle makes a step of a function that takes the body as a T. The message
// goes on unchanged.
//
//go:noinline
func Handle[T any](handle func(context.Context, T) error) Processor {
	return func(ctx context.Context, ex *Exchange) error {
		if ex == nil {
			return typedFunc{handle}
		}
		body, err := BodyAs[T](ex)
		if err != nil {
			return err
		}
		if opened := openedReader(ex, body); opened != nil {
			defer opened.Close()
		}
		return handle(ex.handlerContext(ctx), body)
	}
}

// Map makes a step of a function that turns the body, as a T, into a new body.
//
//go:noinline
func Map[T, U any](transform func(context.Context, T) (U, error)) Processor {
	return func(ctx context.Context, ex *Exchange) error {
		if ex == nil {
			return typedFunc{transform}
		}
		body, err := BodyAs[T](ex)
		if err != nil {
			return err
		}
		opened := openedReader(ex, body)
		if opened != nil {
			defer opened.Close()
		}
		result, err := transform(ex.handlerContext(ctx), body)
		if err != nil {
			return err
		}
		if opened != nil && reflect.ValueOf(result).Kind() == reflect.Func {
			return errors.New("the function returned an iterator, which would run after its reader is closed; write a caravan.Splitter instead")
		}
		ex.SetBody(result)
		if lazy, ok := ex.Body().(*readerStream); ok && opened != nil {
			_, err = lazy.spool() // it may draw on the reader that is about to close
		}
		return err
	}
}

// Func returns the function that [Handle] or [Map] made p of, or else p itself.
func (p Processor) Func() any {
	// Those two are never inlined, so that their closures keep these names.
	name := runtime.FuncForPC(reflect.ValueOf(p).Pointer()).Name()
	if own, ok := strings.CutPrefix(name, reflect.TypeFor[Exchange]().PkgPath()); ok && (strings.HasPrefix(own, ".Handle[") || strings.HasPrefix(own, ".Map[")) {
		if typed, ok := errors.AsType[typedFunc](p(context.Background(), nil)); ok {
			return typed.function
		}
	}
	return p
}

// A typedFunc is how a step of Handle or Map answers a call with no exchange.
type typedFunc struct{ function any } //nolint:errname // it is an answer, which has to travel as an error

func (typedFunc) Error() string { return "the exchange is nil" }

// openedReader returns body if it is a reader that BodyAs opened.
func openedReader[T any](ex *Exchange, body T) io.Closer {
	if _, wasOne := ex.body.(T); wasOne {
		return nil
	}
	closer, _ := any(body).(io.ReadCloser)
	return closer
}
