// Package json reads and writes JSON and JSON Lines as ordered records, maps or
// structs. Arrays and lines are streamed in bounded memory.
//
// A [Format] is a [caravan.Splitter], a [caravan.Unmarshaler] and a
// [caravan.Marshaler]. Keys keep their order and numbers their digits. A key that
// an object has twice is an error.
package json

import (
	"context"
	"iter"
	"reflect"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/lines"
	"github.com/caravan/caravan/internal/records"
)

// The limits of a record that is read: a line, an element of the outermost
// array, or any other document as a whole.
const (
	MaxRecordSize = lines.MaxLength // in bytes
	MaxNesting    = 200
	MaxValues     = 1 << 20
)

// A Format reads JSON as values of T. It is safe for concurrent use.
type Format[T any] struct {
	settings
	lines bool
	shape *shape // nil if encoding/json has no part in making a T
	err   error
}

// An Option changes how a [Format] reads or writes.
type Option func(*settings)

type settings struct{ allowMissing, oneLine bool }

// OneLine writes a document on one line with no line end, as Camel does. It does
// not change JSON Lines.
func OneLine() Option { return func(s *settings) { s.oneLine = true } }

// AllowMissing leaves a struct's field zero if its key is missing or null.
// Otherwise that is an error, unless the field is a pointer, a slice, a map or an
// interface, or its tag has omitempty or omitzero.
func AllowMissing() Option { return func(s *settings) { s.allowMissing = true } }

// New returns the format of one JSON document. It reads an object as
// [caravan.Fields], a number as json.Number and an inner array as []any.
func New() *Format[any] { return Of[any]() }

// Of is [New] for records that encoding/json decodes into a T. If T is a slice,
// the whole document is one record.
func Of[T any](options ...Option) *Format[T] {
	f := new(Format[T])
	for _, option := range options {
		option(&f.settings)
	}
	if t := reflect.TypeFor[T](); t != reflect.TypeFor[any]() && t != reflect.TypeFor[caravan.Fields]() {
		f.shape, f.err = newShape(t, f.allowMissing)
	}
	return f
}

// Lines is [New] for JSON Lines, which has a record on each line.
func Lines() *Format[any] { return LinesOf[any]() }

// LinesOf is [Of] for JSON Lines.
func LinesOf[T any](options ...Option) *Format[T] {
	f := Of[T](options...)
	f.lines = true
	return f
}

// Validate returns an error if no JSON could be a T. An engine calls it before it
// starts.
func (f *Format[T]) Validate() error { return f.err }

// Name returns "json" or "jsonl".
func (f *Format[T]) Name() string {
	if f.lines {
		return "jsonl"
	}
	return "json"
}

// Split yields each line, each element of an array, or else the whole document,
// as a T. A bad record fails alone with a [*RecordError], and has its text as the
// body. A [*FileError] ends the split.
func (f *Format[T]) Split(ctx context.Context, ex *caravan.Exchange, yield func(caravan.Part) bool) error {
	return f.read(ctx, records.InputOf(ex), yield)
}

// All yields the records of a body, with each error in its place.
func (f *Format[T]) All(ctx context.Context, body any) iter.Seq2[T, error] {
	return records.All[T](ctx, body, f.read)
}

// Unmarshal replaces lines or an array, whatever its size, by [caravan.Records]
// that yield what [Format.Split] does; their faults show where they are used. It
// replaces any other document by a T.
func (f *Format[T]) Unmarshal(ctx context.Context, ex *caravan.Exchange) error {
	if f.err != nil {
		return f.err
	}
	in := records.InputOf(ex)
	if !f.lines {
		if whole, err := f.unmarshalWhole(ctx, in, ex); whole || err != nil {
			return err
		}
	}
	ex.SetBody(records.Lazy(in, f.read))
	return nil
}

// Marshal replaces the body by its JSON and a line end. A slice or
// [caravan.Records] gives an array, or in JSON Lines a line for each record. A
// record may be of any type, whatever T is. A bad one fails the step.
func (f *Format[T]) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	lineEnd := "\n"
	if f.oneLine && !f.lines {
		lineEnd = ""
	}
	if isOneRecord(ex) {
		return records.WriteOne(ex, &writer{ex: ex, lineEnd: lineEnd})
	}
	return records.WriteSeveral(ctx, ex, &writer{ex: ex, lineEnd: lineEnd, array: !f.lines})
}

func (f *Format[T]) read(ctx context.Context, in records.Input, yield func(caravan.Part) bool) error {
	if f.err != nil {
		return f.err
	}
	text, err := in.Open(ctx)
	if err != nil {
		return err
	}
	defer text.Close()
	d := &decoder[T]{file: in.File, shape: f.shape, tree: new(treeBuilder)}
	if f.lines {
		return d.eachLine(in, text, yield)
	}
	doc := newDocument(in, text)
	if f.streams(doc) {
		return doc.eachElement(func(r record) bool { return yield(d.part(r)) })
	}
	whole, err := doc.whole()
	if err == nil {
		yield(d.part(whole))
	}
	return err
}

func (f *Format[T]) streams(doc *document) bool {
	kind := reflect.TypeFor[T]().Kind()
	return kind != reflect.Slice && kind != reflect.Array && doc.isArray()
}

// unmarshalWhole decodes the body, unless it is an array to be streamed.
func (f *Format[T]) unmarshalWhole(ctx context.Context, in records.Input, ex *caravan.Exchange) (bool, error) {
	text, err := in.Open(ctx)
	if err != nil {
		return false, err
	}
	defer text.Close()
	doc := newDocument(in, text)
	if f.streams(doc) {
		return false, nil
	}
	value, err := decodeWhole[T](doc, f.shape, ex.Record())
	if err == nil {
		ex.SetBody(value)
	}
	return true, err
}

// Example tells the engine the type of the records.
func (*Format[T]) Example() any { return *new(T) }
