package xml

import (
	"bufio"
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/spooling"
)

// A Format is a [caravan.Format] for values of T.
type Format[T any] struct{ settings settings }

// Of returns the format for a struct with the tags of encoding/xml.
func Of[T any](options ...Option) *Format[T] { return &Format[T]{newSettings(options)} }

// Validate reports a mistake in the options, or in the tags of T's own fields.
func (f *Format[T]) Validate() error {
	t := reflect.TypeFor[T]()
	if _, ok := any(new(T)).(xml.Unmarshaler); ok {
		return f.settings.validate()
	}
	if t.Kind() != reflect.Struct {
		return fmt.Errorf("xml.Of takes a struct, not %s", t)
	}
	if err := xml.Unmarshal([]byte("<_/>"), new(T)); isTagFault(err) { // tags are read before the element
		return fmt.Errorf("the tags of %s: %w", t, err)
	}
	return f.settings.validate()
}

// Unmarshal replaces a document by a T, made of its root element.
func (f *Format[T]) Unmarshal(ctx context.Context, ex *caravan.Exchange) error {
	root, err := (&scanner{settings: &f.settings}).root(ctx, ex)
	if err != nil {
		return err
	}
	value, fault := decode[T](root)
	if fault != nil {
		return errorhandler.Permanent(fault)
	}
	ex.SetBody(value)
	return nil
}

// Marshal replaces a T or *T by a document in UTF-8, as a [caravan.Stream]. With
// [Root] it also takes a []T, or [caravan.Records] of T, which are not loaded.
func (f *Format[T]) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	document, err := spooling.Write(func(w io.Writer) error {
		var start, end string
		if !f.settings.noDeclaration {
			start = xml.Header
		}
		if root := f.settings.root; root != "" {
			start, end = start+"<"+root+">\n", "</"+root+">\n"
		}
		if _, err := io.WriteString(w, start); err != nil {
			return err
		}
		if err := f.writeValues(ctx, w, ex.Body()); err != nil {
			return err
		}
		_, err := io.WriteString(w, end)
		return err
	})
	if err != nil {
		return spooling.Failed(ex, err)
	}
	ex.SetBody(document)
	return nil
}

func (f *Format[T]) writeValues(ctx context.Context, w io.Writer, body any) error {
	if encoded, ok := body.(caravan.Encoded); ok { // encoding/xml would write its text
		return encoded.Unknown()
	}
	each, several := valuesOf[T](body)
	if several && f.settings.root == "" {
		return errorhandler.Permanent(errors.New("several values need an element around them; name it with xml.Root"))
	}
	var failure error
	number, out := 0, newOutput()
	err := each(ctx, func(part caravan.Part) bool {
		number++
		text, err := f.encode(out, part)
		if err != nil {
			failure = errorhandler.Permanent(fmt.Errorf("record %d: %w", number, err))
		} else if failure = ctx.Err(); failure == nil {
			_, failure = w.Write(append(text, '\n'))
		}
		return failure == nil
	})
	return errors.Join(err, failure)
}

// valuesOf returns what yields the body's values, and whether it is a list of them.
func valuesOf[T any](body any) (each func(context.Context, func(caravan.Part) bool) error, several bool) {
	if records, ok := body.(caravan.Records); ok {
		return records.Each, true
	}
	list, several := body.([]T)
	return func(_ context.Context, yield func(caravan.Part) bool) error {
		if !several {
			yield(caravan.Part{Body: body})
		}
		for i := range list {
			if !yield(caravan.Part{Body: &list[i]}) {
				break
			}
		}
		return nil
	}, several
}

// An output is where each value of one body is encoded. An encoder takes over a
// writer that is buffered already, and would otherwise make 4 KiB for each value.
type output struct {
	text     bytes.Buffer
	buffered *bufio.Writer
}

func newOutput() *output {
	out := new(output)
	out.buffered = bufio.NewWriter(&out.text)
	return out
}

// encode returns text that is valid until the next call.
func (f *Format[T]) encode(out *output, part caravan.Part) ([]byte, error) {
	if part.Err != nil {
		return nil, part.Err
	}
	value, _ := part.Body.(*T) // a pointer, or methods that have a pointer receiver would be missed
	if value == nil {
		plain, err := caravan.As[T](part.Body)
		if err != nil {
			return nil, err
		}
		value = &plain
	}
	var margin string
	if f.settings.root != "" {
		margin = f.settings.indent
	}
	out.text.Reset()
	encoder := xml.NewEncoder(out.buffered)
	encoder.Indent(margin, f.settings.indent)
	err := encoder.Encode(value)
	if err == nil {
		err = encoder.Close()
	}
	text := out.text.Bytes()
	if err == nil && bytes.ContainsFunc(text, isUnwritable) {
		err = errors.New("a text is not UTF-8, or has a character that XML cannot hold")
	}
	return text, err
}

// isUnwritable finds both what encoding/xml silently puts for a character that XML
// lacks, and such characters themselves, which it lets into CDATA and comments.
func isUnwritable(r rune) bool {
	return r >= utf8.RuneError && r <= 0xFFFF || r < ' ' && r != '\t' && r != '\n' && r != '\r'
}

// Example tells the engine the type of the records.
func (*Format[T]) Example() any { return *new(T) }
