package records

import (
	"cmp"
	"context"
	"errors"
	"io"
	"reflect"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/spooling"
)

// An Encoder writes the records of one body.
type Encoder interface {
	// Append adds a record. The number is the one for its errors.
	Append(out []byte, record any, number int) ([]byte, error)

	// End adds what follows the last record.
	End(out []byte) []byte
}

// Several reports whether a body is [caravan.Records] or a list of records.
func Several(body any) bool {
	if _, ok := body.(caravan.Records); ok {
		return true
	}
	list := reflect.ValueOf(body)
	return (list.Kind() == reflect.Slice || list.Kind() == reflect.Array) && list.Type().Elem().Kind() != reflect.Uint8
}

// WriteOne replaces the body, which is one record, by its text.
func WriteOne(ex *caravan.Exchange, encoder Encoder) error {
	switch body := ex.Body().(type) {
	case caravan.Encoded:
		return body.Unknown()
	case caravan.Stream, []byte:
		return errorhandler.Permanent(InputOf(ex).ReadError(errors.New("the body is bytes and not records: unmarshal it first")))
	}
	room := scratch.Get().(*[1 << 10]byte)
	defer scratch.Put(room)
	out, err := encoder.Append(room[:0], ex.Body(), ex.Record())
	if err != nil {
		return errorhandler.Permanent(err)
	}
	ex.SetBody(string(out))
	return nil
}

// scratch has room for a usual record, on its way to being a string.
var scratch = sync.Pool{New: func() any { return new([1 << 10]byte) }}

// WriteSeveral replaces a body for which [Several] holds by a stream of its
// records. If any is bad, it fails and leaves the body as it was.
func WriteSeveral(ctx context.Context, ex *caravan.Exchange, encoder Encoder) error {
	stream, err := spooling.Write(func(w io.Writer) error {
		var out []byte
		var failure error
		position := 0
		err := each(ctx, ex.Body(), func(part caravan.Part) bool {
			if position++; part.Record == 0 {
				part.Record = position
			}
			if part.Err == nil {
				out, part.Err = encoder.Append(out[:0], part.Body, part.Record)
			}
			if part.Err != nil {
				failure = errorhandler.Permanent(part.Err)
			} else {
				_, failure = w.Write(out)
			}
			return failure == nil
		})
		if err = cmp.Or(failure, err); err == nil {
			_, err = w.Write(encoder.End(out[:0]))
		}
		return err
	})
	if err == nil {
		ex.SetBody(stream)
	}
	return err
}

func each(ctx context.Context, body any, yield func(caravan.Part) bool) error {
	if records, ok := body.(caravan.Records); ok {
		return records.Each(ctx, yield)
	}
	for _, item := range reflect.ValueOf(body).Seq2() {
		if err := ctx.Err(); err != nil || !yield(caravan.Part{Body: item.Interface()}) {
			return err
		}
	}
	return nil
}
