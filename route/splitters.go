package route

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/lines"
)

// Lines splits text into its lines, as strings without their ends. Lines end in
// LF, CRLF or CR, and may be up to 16 MiB long. Empty ones are left out.
func Lines() caravan.Splitter { return lineSplitter{} }

type lineSplitter struct{}

func (lineSplitter) Name() string { return "lines" }

func (lineSplitter) Split(_ context.Context, ex *caravan.Exchange, yield func(caravan.Part) bool) error {
	text, err := caravan.OpenText(ex.Body())
	if err != nil {
		return fmt.Errorf("body: %w", err)
	}
	defer text.Close()

	reader := lines.NewReader(text)
	for {
		line, ok := reader.Next()
		if !ok {
			return reader.Err()
		}
		if line != "" && !yield(caravan.Part{Body: line, Record: reader.Number()}) {
			return nil
		}
	}
}

// items splits the value of an [Expression].
type items struct{}

func (items) Name() string { return "items" }

func (items) Split(_ context.Context, ex *caravan.Exchange, yield func(caravan.Part) bool) error {
	each := func(item any) bool { return item == nil || yield(caravan.Part{Body: item}) }

	switch value := reflect.ValueOf(ex.Body()); ex.Body().(type) {
	case nil:
		return fmt.Errorf("nothing to split: %w", caravan.ErrNoValue)
	case caravan.Stream:
		return errors.New("a stream has no items; split it with route.Lines or a format's splitter")
	case string, []byte:
		text, _ := caravan.BodyAs[string](ex) // cannot fail for these
		for item := range strings.SplitSeq(text, ",") {
			if item != "" && !each(item) {
				break
			}
		}
		return nil
	default:
		return eachOf(value, each)
	}
}

func eachOf(value reflect.Value, each func(any) bool) error {
	switch kind := value.Kind(); {
	case kind == reflect.Slice || kind == reflect.Array:
		for _, item := range value.Seq2() {
			if !each(item.Interface()) {
				break
			}
		}
	case kind == reflect.Func && value.Type().CanSeq():
		for item := range value.Seq() {
			if !each(item.Interface()) {
				break
			}
		}
	default:
		// A map has no order, and a channel cannot be read again, so neither could resume.
		return fmt.Errorf("cannot split a %s: it takes a slice, an iter.Seq or text with commas", value.Type())
	}
	return nil
}
