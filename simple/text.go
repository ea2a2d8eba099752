package simple

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
)

func isA[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// isMissing is true of nil and of a nil pointer.
func isMissing(value any) bool {
	v := reflect.ValueOf(value)
	return value == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// hasText reports whether [caravan.As] makes a string of the value.
func hasText(value any) bool {
	switch value.(type) {
	case string, caravan.Stream, encoding.TextMarshaler, error, fmt.Stringer:
		return true
	}
	v := reflect.ValueOf(value)
	return v.Kind() == reflect.String || v.Kind() == reflect.Bool || isNumber(value) ||
		v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

func isCollection(value any) bool {
	kind := reflect.ValueOf(value).Kind()
	return (kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map) && !hasText(value)
}

func textOf(value any) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	return caravan.As[string](value)
}

func textsOf(a, b any) (x, y string, err error) {
	if x, err = textOf(a); err != nil {
		return "", "", err
	}
	y, err = textOf(b)
	return x, y, err
}

// loaded reads a stream as text, and returns any other value as it is.
func loaded(value any) (any, error) {
	if isA[caravan.Stream](value) {
		return textOf(value)
	}
	return value, nil
}

// display returns a value as a template shows it.
func display(value any) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	return describe(reflect.ValueOf(value), 0)
}

// appendDisplayed spares a whole number the string that display would make of it.
func appendDisplayed(out []byte, value any) ([]byte, error) {
	if n, ok := value.(int); ok {
		return strconv.AppendInt(out, int64(n), 10), nil
	}
	text, err := display(value)
	return append(out, text...), err
}

// describe is like fmt's %+v, but keeps to exported fields and follows pointers,
// whose addresses would tell a reader nothing and differ on every run.
func describe(v reflect.Value, depth int) (string, error) {
	switch {
	case !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil():
		return "", nil
	case depth > maxNesting:
		return "", fmt.Errorf("cannot print a value that holds itself or nests more than %d deep", maxNesting)
	case v.Kind() == reflect.Interface:
		return describe(v.Elem(), depth)
	case hasText(v.Interface()):
		return textOf(v.Interface())
	}

	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem(), depth+1)
	case reflect.Struct:
		fields, err := describeMembers(v, depth+1)
		return "{" + strings.Join(fields, " ") + "}", err
	case reflect.Map:
		entries, err := describeMembers(v, depth+1)
		slices.Sort(entries)
		return "{" + strings.Join(entries, " ") + "}", err
	case reflect.Slice, reflect.Array:
		elements, err := describeMembers(v, depth+1)
		return "[" + strings.Join(elements, " ") + "]", err
	}
	return v.Type().String(), nil
}

func describeMembers(v reflect.Value, depth int) (members []string, err error) {
	add := func(label string, member reflect.Value) {
		if err == nil {
			var text string
			text, err = describe(member, depth)
			members = append(members, label+text)
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range exportedFields(v.Type()) {
			if !field.Anonymous || !isStruct(field.Type) { // an embedded struct shows as its fields
				member, _ := v.FieldByIndexErr(field.Index) // behind a nil pointer it is missing
				add(field.Name+":", member)
			}
		}
	case reflect.Map:
		for key, member := range v.Seq2() {
			add(fmt.Sprint(key)+":", member)
		}
	default:
		for _, member := range v.Seq2() {
			add("", member)
		}
	}
	return members, err
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}
