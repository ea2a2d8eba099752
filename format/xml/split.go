package xml

import (
	"context"
	"fmt"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
)

// Elements returns a splitter that makes a part of each element of that name. Its
// body is a string: the element as it was written, in UTF-8, with the namespace
// declarations that it inherits.
//
// The name has no prefix and matches in any namespace; see [Namespace]. Parents
// may go before it, as in "batch/payment". A match inside a match stays a piece of it.
//
// The body is read twice, so that a [*DocumentError] comes before the first part.
// A document without such an element is one, unless its root is empty; see [AllowNone].
func Elements(name string, options ...Option) caravan.Splitter {
	return &splitter{new(newSettings(options)), strings.Split(name, "/"), func(r record) caravan.Part {
		return caravan.Part{Body: r.text}
	}}
}

// Elements is like the function [Elements], but each part is a T. An element that
// does not fit T fails alone with a [*RecordError], and has its text as the body.
func (f *Format[T]) Elements(name string) caravan.Splitter {
	return &typedSplitter[T]{splitter{&f.settings, strings.Split(name, "/"), func(r record) caravan.Part {
		value, err := decode[T](r)
		if err != nil {
			return caravan.Part{Body: r.text, Err: err}
		}
		return caravan.Part{Body: value}
	}}, f}
}

type splitter struct {
	settings *settings
	path     []string
	part     func(record) caravan.Part
}

// Name has the path, so that progress through one kind of element never counts for another.
func (s *splitter) Name() string { return "xml:" + strings.Join(s.path, "/") }

func (s *splitter) Validate() error {
	for _, name := range s.path {
		if !localName().MatchString(name) {
			return fmt.Errorf(`%q is not an element name such as "payment" or "batch/payment"; leave out any prefix, and see xml.Namespace`,
				strings.Join(s.path, "/"))
		}
	}
	return s.settings.validate()
}

func (s *splitter) Split(ctx context.Context, ex *caravan.Exchange, yield func(caravan.Part) bool) error {
	if err := s.Validate(); err != nil {
		return errorhandler.Permanent(err)
	}
	found, err := s.list(ctx, ex)
	if err != nil {
		return err
	}
	return eachListed(ctx, ex, found, func(r record) bool { return yield(s.part(r)) })
}

type typedSplitter[T any] struct {
	splitter
	format *Format[T]
}

func (s *typedSplitter[T]) Validate() error {
	if err := s.splitter.Validate(); err != nil {
		return err
	}
	return s.format.Validate()
}
