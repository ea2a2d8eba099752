package json

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/lines"
	"github.com/caravan/caravan/internal/records"
)

// A decoder makes the parts of one body.
type decoder[T any] struct {
	file    string
	shape   *shape
	tree    *treeBuilder
	scratch []byte
}

func (d *decoder[T]) eachLine(in records.Input, text io.Reader, yield func(caravan.Part) bool) error {
	reader := lines.NewReader(text)
	first := true
	for line, ok := reader.Next(); ok; line, ok = reader.Next() {
		line = strings.TrimLeft(line, lines.Seam)
		content := strings.Trim(line, whitespace+"\x00\x1a")
		if content == "" {
			continue
		}
		start := position{reader.Number(), 1}
		if first {
			if err := checkFirstLine(content); err != nil {
				return fileError(in, 0, start, err)
			}
		}
		if first = false; !yield(d.part(record{text: line, number: start.line, start: start})) {
			return nil
		}
	}
	if err := reader.Err(); records.LineTooLong(err) {
		return fileError(in, 0, position{line: reader.Number() + 1}, errTooLarge)
	} else if err != nil {
		return in.ReadError(err)
	}
	return nil
}

// checkFirstLine refuses a document of several lines, some of which would pass for records.
func checkFirstLine(line string) error {
	if strings.ContainsRune(line, 0) {
		return errNotUTF8
	}
	opens := strings.HasSuffix(line, "{") || strings.HasSuffix(line, "[") || line[0] == '[' && strings.HasSuffix(line, ",")
	if wrong := syntaxFault([]byte(line)); opens && wrong != nil && errors.Is(wrong.cause, errCutShort) {
		return errors.New("this starts a document of several lines, not JSON Lines: use json.New or json.Of")
	}
	return nil
}

func (d *decoder[T]) part(r record) caravan.Part {
	body, wrong := d.decode(r)
	if wrong == nil {
		return caravan.Part{Body: body, Record: r.number}
	}
	at := r.start.after(r.text[:wrong.offset])
	return caravan.Part{Body: r.text, Record: r.number, Err: &RecordError{
		File: d.file, Record: r.number, Line: at.line, Column: at.column, Field: wrong.field, Cause: wrong.cause}}
}

func (d *decoder[T]) decode(r record) (any, *fault) {
	if !r.valid {
		d.scratch = append(d.scratch[:0], r.text...)
		if wrong := syntaxFault(d.scratch); wrong != nil {
			if errors.Is(wrong.cause, errTrailing) {
				wrong.cause = errors.New("more follows the end of the line's record")
			}
			return nil, wrong
		}
	}
	tree, wrong := d.tree.build(r.text, d.shape)
	if wrong != nil {
		return nil, wrong
	}
	if d.shape == nil {
		if _, ok := tree.(T); !ok && reflect.TypeFor[T]().Kind() != reflect.Interface {
			return nil, &fault{cause: errors.New("the record is not an object")}
		}
		return tree, nil
	}
	var value T
	if err := d.decodeInto(r.text, &value); err != nil {
		return nil, d.explain(r.text, err)
	}
	return value, nil
}

func (d *decoder[T]) decodeInto(text string, value *T) error {
	if !d.shape.holdsAny {
		d.scratch = append(d.scratch[:0], text...)
		return json.Unmarshal(d.scratch, value)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(value)
}

// explain finds the value that encoding/json refused, whose own errors quote
// content and often give no place. It decodes the record again, value by value.
func (d *decoder[T]) explain(text string, err error) *fault {
	strict := treeBuilder{decodes: true}
	if _, wrong := strict.build(text, d.shape); wrong != nil {
		return wrong
	}
	return &fault{cause: records.Hidden(fmt.Sprintf("the record is not a valid %s", reflect.TypeFor[T]()), err)}
}
