package csv

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan/internal/records"
)

var errEmpty = errors.New("it is empty, and its field is neither optional nor a pointer")

// read sets target, which is zero, from a cell.
func (f *field) read(cell string, target reflect.Value, numbers numberStyle) (err error) {
	verbatim := f.kind == stringField && !f.number
	if !verbatim {
		cell = strings.TrimSpace(cell)
	}
	switch pointer := target.Kind() == reflect.Pointer; {
	case cell == "" && (verbatim || pointer || f.optional):
		return nil
	case cell == "":
		return errEmpty
	case pointer:
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	if f.number {
		if cell, err = numbers.read(cell); err != nil {
			return err
		}
	}
	switch f.kind {
	case stringField:
		target.SetString(cell)
	case boolField:
		return readBool(cell, target)
	case integerField:
		return f.readInteger(cell, target)
	case floatField:
		n, err := strconv.ParseFloat(cell, target.Type().Bits())
		target.SetFloat(n)
		return outOfRange(err, target)
	case timeField:
		return f.readTime(cell, target.Addr().Interface().(*time.Time))
	case textField:
		if err := target.Addr().Interface().(textual).UnmarshalText([]byte(cell)); err != nil {
			return records.Hidden("it is not a valid "+target.Type().String(), err)
		}
	}
	return nil
}

func readBool(cell string, target reflect.Value) error {
	switch strings.ToLower(cell) {
	case "true", "yes", "1":
		target.SetBool(true)
	case "false", "no", "0":
	default:
		return errors.New("it is none of true, false, yes, no, 1 and 0")
	}
	return nil
}

func (f *field) readInteger(number string, target reflect.Value) error {
	digits, err := toMinorUnits(number, f.decimals)
	if err != nil {
		return err
	}
	if target.CanInt() {
		n, err := strconv.ParseInt(digits, 10, target.Type().Bits())
		target.SetInt(n)
		return outOfRange(err, target)
	}
	n, err := strconv.ParseUint(digits, 10, target.Type().Bits())
	target.SetUint(n)
	return outOfRange(err, target)
}

// outOfRange replaces strconv's error for a well-formed number, which quotes it.
func outOfRange(err error, target reflect.Value) error {
	if err != nil {
		return fmt.Errorf("it is out of the range of %s", target.Type())
	}
	return nil
}

// isoPatterns put the year first, so that day and month cannot be confused.
var isoPatterns = []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04"}

func (f *field) readTime(cell string, target *time.Time) (err error) {
	if f.pattern != "" {
		if *target, err = time.ParseInLocation(f.pattern, cell, time.UTC); err != nil {
			return fmt.Errorf("it is not a time of the form %s", f.pattern)
		}
		return nil
	}
	for _, pattern := range isoPatterns {
		if *target, err = time.ParseInLocation(pattern, cell, time.UTC); err == nil {
			return nil
		}
	}
	return errors.New("it is not a date or time in ISO 8601: give any other form in the field's tag, as pattern=")
}

// write returns the cell for a field's value.
func (f *field) write(value reflect.Value, numbers numberStyle) (cell string, err error) {
	if value = reflect.Indirect(value); !value.IsValid() {
		return "", nil
	}
	switch f.kind {
	case stringField:
		cell = value.String()
	case boolField:
		cell = strconv.FormatBool(value.Bool())
	case integerField:
		if value.CanInt() {
			cell = fromMinorUnits(strconv.FormatInt(value.Int(), 10), f.decimals)
		} else {
			cell = fromMinorUnits(strconv.FormatUint(value.Uint(), 10), f.decimals)
		}
	case floatField:
		cell, err = floatText(value)
	case timeField:
		if moment := value.Interface().(time.Time); !moment.IsZero() || !f.optional {
			cell = moment.Format(cmp.Or(f.pattern, time.RFC3339Nano))
		}
	case textField:
		cell, err = marshalText(value)
	}
	if f.number {
		cell = numbers.write(cell)
	}
	return cell, err
}

func floatText(value reflect.Value) (string, error) {
	if math.IsNaN(value.Float()) || math.IsInf(value.Float(), 0) {
		return "", errors.New("it is not a finite number")
	}
	return strconv.FormatFloat(value.Float(), 'f', -1, value.Type().Bits()), nil
}

func marshalText(value reflect.Value) (string, error) {
	addressable := reflect.New(value.Type()) // the method may take a pointer
	addressable.Elem().Set(value)
	text, err := addressable.Interface().(textual).MarshalText()
	if err != nil {
		return "", records.Hidden("it is not a valid "+value.Type().String(), err)
	}
	return string(text), nil
}
