// Package records has what the formats of records have in common: bodies that
// are read lazily, bodies that are written record by record, and errors' places.
package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/lines"
	"github.com/caravan/caravan/internal/spooling"
)

// An Input is a body to read, with its name for errors.
type Input struct {
	Body any
	File string
}

// InputOf returns the exchange's body, with the name of its file if it has one.
func InputOf(ex *caravan.Exchange) Input { return Input{ex.Body(), spooling.File(ex)} }

// Open returns the input's text, which fails once ctx has ended.
func (in Input) Open(ctx context.Context) (io.ReadCloser, error) {
	text, err := caravan.OpenText(in.Body)
	if err != nil {
		return nil, in.ReadError(err)
	}
	return struct {
		io.Reader
		io.Closer
	}{lines.Until(ctx, text), text}, nil
}

// ReadError names the input in an error that is no fault of its content.
func (in Input) ReadError(err error) error {
	if in.File == "" {
		return err
	}
	return fmt.Errorf("%s: %w", in.File, err)
}

// LineTooLong reports whether a [lines.Reader] ended at its limit, which is its
// only error without a cause.
func LineTooLong(err error) bool { return err != nil && errors.Unwrap(err) == nil }

// A Reader yields an input's records, as [caravan.Splitter.Split] does.
type Reader func(ctx context.Context, in Input, yield func(caravan.Part) bool) error

// Lazy returns the records of an input without reading any.
func Lazy(in Input, read Reader) caravan.Records { return &lazy{in, read} }

type lazy struct {
	in   Input
	read Reader
}

func (l *lazy) Each(ctx context.Context, yield func(caravan.Part) bool) error {
	return l.read(ctx, l.in, yield)
}

func (l *lazy) Source() any { return l.in.Body }

// All yields a body's records as values of T, and each error in its place.
func All[T any](ctx context.Context, body any, read Reader) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		wanted := true
		err := read(ctx, Input{Body: body}, func(part caravan.Part) bool {
			value, _ := part.Body.(T)
			if part.Err != nil {
				value = none
			}
			wanted = yield(value, part.Err)
			return wanted
		})
		if err != nil && wanted {
			yield(none, err)
		}
	}
}

// Place says where a fault is, as the start of an error's text.
func Place(file string, places ...string) string {
	places = slices.DeleteFunc(append([]string{file}, places...), func(place string) bool { return place == "" })
	if len(places) == 0 {
		return ""
	}
	return strings.Join(places, ", ") + ": "
}

// Numbered returns a place such as "line 3", or nothing if the number is 0.
func Numbered(what string, number int) string {
	if number == 0 {
		return ""
	}
	return what + " " + strconv.Itoa(number)
}

// Hidden returns an error that reads as text but still wraps cause, whose own
// text may quote the content.
func Hidden(text string, cause error) error { return hidden{text, cause} }

type hidden struct {
	text  string
	cause error
}

func (h hidden) Error() string { return h.text }

func (h hidden) Unwrap() error { return h.cause }
