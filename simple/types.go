package simple

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

// A valueType is a type that is, bodyAs and headerAs know by name.
type valueType struct {
	includes func(any) bool
	convert  func(any) (any, error) // nil if nothing converts to it
}

func goType[T any]() valueType {
	return valueType{isA[T], func(value any) (any, error) { return caravan.As[T](value) }}
}

// javaType converts to T, and includes the Go types that Java does not tell apart.
func javaType[T any](includes func(any) bool) valueType {
	return valueType{includes, goType[T]().convert}
}

func ofKind(kinds ...reflect.Kind) func(any) bool {
	return func(value any) bool { return slices.Contains(kinds, reflect.ValueOf(value).Kind()) }
}

func isInteger(value any) bool {
	v := reflect.ValueOf(value)
	return v.CanInt() || v.CanUint()
}

func isList(value any) bool {
	return isCollection(value) && reflect.ValueOf(value).Kind() != reflect.Map
}

func valueTypes() map[string]valueType {
	text := valueType{isA[string], func(value any) (any, error) { return display(value) }}
	instant := valueType{isA[time.Time], func(value any) (any, error) { return timeOf(value) }}
	return map[string]valueType{
		"string": text, "bool": goType[bool](), "[]byte": goType[[]byte](),
		"int": goType[int](), "int8": goType[int8](), "int16": goType[int16](), "int32": goType[int32](), "int64": goType[int64](),
		"uint": goType[uint](), "uint8": goType[uint8](), "uint16": goType[uint16](), "uint32": goType[uint32](), "uint64": goType[uint64](),
		"float32": goType[float32](), "float64": goType[float64](),
		"time.Time":      instant,
		"error":          {includes: isA[error]},
		"caravan.Stream": {includes: isA[caravan.Stream]},

		"String": text, "Boolean": goType[bool](), "boolean": goType[bool](), "byte[]": goType[[]byte](),
		"Integer": javaType[int](isInteger), "Long": javaType[int64](isInteger), "long": javaType[int64](isInteger),
		"Double":      javaType[float64](ofKind(reflect.Float32, reflect.Float64)),
		"Float":       javaType[float32](ofKind(reflect.Float32, reflect.Float64)),
		"Date":        instant,
		"Number":      {includes: isNumber},
		"List":        {includes: isList},
		"Collection":  {includes: isList},
		"Map":         {includes: ofKind(reflect.Map)},
		"Exception":   {includes: isA[error]},
		"Throwable":   {includes: isA[error]},
		"InputStream": {includes: isA[caravan.Stream]},
		"Object":      {includes: func(any) bool { return true }},
	}
}

// typeName returns the name as valueTypes would have it.
func typeName(name term) (string, error) {
	text, ok := name.constantText()
	if !ok {
		return "", errNotConstant
	}
	for _, javaPackage := range []string{"java.lang.", "java.util.", "java.io."} {
		text = strings.TrimPrefix(text, javaPackage)
	}
	return text, nil
}

func isOperator(left, right term) (caravan.Predicate, error) {
	name, err := typeName(right)
	if err != nil {
		return nil, err
	}
	types := valueTypes()
	includes := types[name].includes
	if includes == nil {
		// A Go type prints with its package or as a composite, and never has Java's row of packages.
		if !strings.ContainsAny(name, ".[") || strings.Count(name, ".") > 1 && !strings.Contains(name, "[") {
			hint := suggest.Hint(name, slices.Collect(maps.Keys(types)))
			return nil, fmt.Errorf("unknown type %q (a Go type goes with its package, as in 'ach.Entry')%s", name, hint)
		}
		includes = printsAs(name)
	}
	return relate(left, right, func(value, _ any) (bool, error) { return !isMissing(value) && includes(value), nil }), nil
}

// printsAs matches a value, or a pointer to one, by the name that %T prints. An
// error also matches by those that it wraps.
func printsAs(name string) func(any) bool {
	name = strings.ReplaceAll(name, "]any", "]interface {}")
	var matches func(any) bool
	matches = func(value any) bool {
		if value == nil {
			return false
		}
		if printed := reflect.TypeOf(value).String(); printed == name || strings.TrimPrefix(printed, "*") == name {
			return true
		}
		err, isError := value.(error)
		return isError && slices.ContainsFunc(causesOf(err), func(cause error) bool { return matches(cause) })
	}
	return matches
}

func (p *parser) converted(at int, value, to term) term {
	name, err := typeName(to)
	if err != nil {
		return p.fail(at, "the type: %w", err)
	}
	types := valueTypes()
	maps.DeleteFunc(types, func(_ string, t valueType) bool { return t.convert == nil })
	target, ok := types[name]
	if !ok {
		return p.fail(at, "cannot convert to %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(types))))
	}
	return value.then(target.convert)
}
