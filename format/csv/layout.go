package csv

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

// A layout is the columns of a struct.
type layout struct {
	keys   *caravan.Keys
	fields []field
}

type field struct {
	wanted
	index    []int
	kind     fieldKind
	number   bool // the cell is one, whatever the kind
	decimals int
	pattern  string
}

type fieldKind int

const (
	stringField fieldKind = iota
	boolField
	integerField
	floatField
	timeField
	textField // has UnmarshalText and MarshalText
)

func (s *settings) layoutOf(t reflect.Type) (*layout, error) {
	if known, ok := s.layouts.Load(t); ok {
		return known.(*layout), nil
	}
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a record is caravan.Fields, map[string]string, map[string]any or a struct, not %s", t)
	}
	l := new(layout)
	if err := l.add(t, nil); err != nil {
		return nil, err
	}
	names := make([]string, len(l.fields))
	for i, field := range l.fields {
		names[i] = field.name
	}
	if first, second := repeated(names); second > 0 {
		return nil, fmt.Errorf("%s has two fields for the column %q", t, names[first])
	} else if len(names) == 0 {
		return nil, fmt.Errorf("%s has no exported field", t)
	}
	l.keys, _ = caravan.NewKeys(names...) // they are distinct
	s.layouts.Store(t, l)
	return l, nil
}

// add takes the fields of t, and those of the structs that it embeds.
func (l *layout) add(t reflect.Type, path []int) error {
	var errs []error
	for member := range t.Fields() {
		tag := member.Tag.Get("csv")
		index := slices.Concat(path, member.Index)
		switch _, isCell := kindOf(member.Type); {
		case tag == "-":
		case member.Anonymous && member.Type.Kind() == reflect.Struct && !isCell:
			errs = append(errs, l.add(member.Type, index))
		case member.IsExported():
			f, err := newField(member, tag)
			if err != nil {
				errs = append(errs, fmt.Errorf("field %s of %s: %w", member.Name, t, err))
			}
			f.index = index
			l.fields = append(l.fields, f)
		}
	}
	return errors.Join(errs...)
}

func newField(member reflect.StructField, tag string) (f field, err error) {
	var ok bool
	if f.kind, ok = kindOf(member.Type); !ok {
		return f, fmt.Errorf(`a cell cannot hold a %s: leave it out with csv:"-"`, member.Type)
	}
	tag, f.pattern, _ = strings.Cut(tag, ",pattern=") // a pattern may have commas
	name, keys, _ := strings.Cut(tag, ",")
	f.name = cmp.Or(strings.TrimSpace(name), member.Name)
	f.number = f.kind == integerField || f.kind == floatField || pointee(member.Type) == reflect.TypeFor[json.Number]()
	for key := range strings.SplitSeq(keys, ",") {
		if err := f.set(key); err != nil {
			return f, err
		}
	}
	switch {
	case strings.Contains(name, "="):
		return f, errors.New("the tag must start with the column's name, or with a comma")
	case f.pattern != "" && f.kind != timeField:
		return f, errors.New("pattern needs a time.Time")
	}
	return f, nil
}

func (f *field) set(key string) (err error) {
	const mostDecimals = 18
	switch name, value, _ := strings.Cut(key, "="); {
	case key == "":
	case key == "optional":
		f.optional = true
	case key == "number":
		if f.number = true; f.kind == boolField || f.kind == timeField {
			return errors.New("number needs a string or a type with UnmarshalText")
		}
	case name == "decimals":
		if f.decimals, err = strconv.Atoi(value); err != nil || f.decimals < 0 || f.decimals > mostDecimals || f.kind != integerField {
			return fmt.Errorf("decimals needs an integer field, and a number from 0 to %d", mostDecimals)
		}
	default:
		return fmt.Errorf("unknown key %q%s", key, suggest.Hint(name, []string{"optional", "number", "decimals", "pattern"}))
	}
	return nil
}

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func kindOf(t reflect.Type) (fieldKind, bool) {
	t = pointee(t)
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return timeField, true
	case reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()):
		return textField, true
	case t.Kind() == reflect.Bool:
		return boolField, true
	case zero.CanInt() || zero.CanUint():
		return integerField, true
	case zero.CanFloat():
		return floatField, true
	}
	return stringField, t.Kind() == reflect.String
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
