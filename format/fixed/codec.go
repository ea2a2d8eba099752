package fixed

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A codec converts between text and one Go type. Its values are addressable.
type codec struct {
	parse   func(text string, target reflect.Value) error
	format  func(value reflect.Value) (string, error)
	integer bool
}

func codecFor(t reflect.Type, column Column) (codec, error) {
	zero, methods := reflect.Zero(t), reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return timeCodec(column)
	case column.Pattern != "":
		return codec{}, errors.New("pattern is only for a time.Time")
	case methods.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()),
		methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return codec{parse: unmarshalText, format: marshalText}, nil
	case t.Kind() == reflect.String:
		return codec{parse: parseString, format: formatString}, nil
	case zero.CanInt(), zero.CanUint():
		return codec{parse: parseInteger, format: formatInteger, integer: true}, nil
	case zero.CanFloat():
		return codec{}, errors.New("a float would round: take an integer of minor units, or a string or decimal type with decimals=N")
	}
	return codec{}, fmt.Errorf("%s is not a string, an integer, a time.Time or a type with MarshalText or UnmarshalText", t)
}

func parseString(text string, target reflect.Value) error {
	target.SetString(text)
	return nil
}

func formatString(value reflect.Value) (string, error) { return value.String(), nil }

func parseInteger(text string, target reflect.Value) (err error) {
	if target.CanInt() {
		var n int64
		n, err = strconv.ParseInt(text, 10, target.Type().Bits())
		target.SetInt(n)
	} else {
		var n uint64
		n, err = strconv.ParseUint(text, 10, target.Type().Bits())
		target.SetUint(n)
	}
	if err != nil {
		return fmt.Errorf("is out of the range of %s", target.Kind())
	}
	return nil
}

func formatInteger(value reflect.Value) (string, error) {
	if value.CanInt() {
		return strconv.FormatInt(value.Int(), 10), nil
	}
	return strconv.FormatUint(value.Uint(), 10), nil
}

func timeCodec(column Column) (codec, error) {
	pattern := column.Pattern
	if column.Decimals != 0 {
		return codec{}, errors.New("a time.Time has no decimals")
	}
	if time.Date(2001, time.November, 23, 10, 47, 58, 0, time.UTC).Format(pattern) == pattern {
		return codec{}, errors.New("a time.Time needs a pattern in Go's notation, such as pattern=20060102 for yyyyMMdd")
	}
	parse := func(text string, target reflect.Value) error {
		t, err := parseTime(pattern, text)
		*target.Addr().Interface().(*time.Time) = t
		return err
	}
	format := func(value reflect.Value) (string, error) {
		t := *value.Addr().Interface().(*time.Time)
		if t.IsZero() {
			return "", nil
		}
		text := t.Format(pattern)
		if back, err := time.Parse(pattern, text); err != nil || strings.Contains(pattern, "06") && back.Year() != t.Year() {
			return "", fmt.Errorf("has a year that the pattern %s cannot hold", pattern)
		}
		return text, nil
	}
	return codec{parse: parse, format: format}, nil
}

func parseTime(pattern, text string) (time.Time, error) {
	t, err := time.Parse(pattern, text)
	if err != nil {
		return time.Time{}, fmt.Errorf("is not a date or time of the pattern %s", pattern)
	}
	return t, nil
}

func unmarshalText(text string, target reflect.Value) error {
	unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	if !ok {
		return fmt.Errorf("cannot be read, as %s has no UnmarshalText", target.Type())
	}
	if err := unmarshaler.UnmarshalText([]byte(text)); err != nil {
		return &refusalError{target.Type(), err}
	}
	return nil
}

func marshalText(value reflect.Value) (string, error) {
	marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](value.Addr())
	if !ok {
		return "", fmt.Errorf("cannot be written, as %s has no MarshalText", value.Type())
	}
	text, err := marshaler.MarshalText()
	if err != nil {
		return "", &refusalError{value.Type(), err}
	}
	return string(text), nil
}

// refusalError hides the message of a type's own error, which may quote the content.
type refusalError struct {
	by    reflect.Type
	cause error
}

func (e *refusalError) Error() string { return "is not a valid " + e.by.String() }

func (e *refusalError) Unwrap() error { return e.cause }
