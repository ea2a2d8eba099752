package sql

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/caravan/caravan"
)

// Rows and batches are spooled as tuples: a count, and then for each value a tag,
// a length and its bytes. Small results go into a transaction's note in this
// form, so tags must keep their meaning.
const (
	tagNull   = 'n'
	tagBool   = 'b'
	tagInt    = 'i'
	tagFloat  = 'f'
	tagNumber = 'd'
	tagText   = 's'
	tagBytes  = 'x'
	tagTime   = 't'
)

var errDamaged = errors.New("the spooled rows are damaged")

func appendTuple(to []byte, values []any) ([]byte, error) {
	to = binary.AppendUvarint(to, uint64(len(values)))
	for _, value := range values {
		switch value := value.(type) {
		case nil:
			to = appendValue(to, tagNull, "")
		case bool:
			to = appendValue(to, tagBool, strconv.FormatBool(value))
		case int64:
			var digits [20]byte
			to = appendValue(to, tagInt, strconv.AppendInt(digits[:0], value, 10))
		case string:
			to = appendValue(to, tagText, value)
		case uint64:
			to = appendValue(to, tagNumber, strconv.FormatUint(value, 10))
		case float32: // so that 0.1 stays 0.1
			to = appendValue(to, tagFloat, strconv.FormatFloat(float64(value), 'g', -1, 32))
		case float64:
			to = appendValue(to, tagFloat, strconv.FormatFloat(value, 'g', -1, 64))
		case json.Number:
			to = appendValue(to, tagNumber, string(value))
		case []byte:
			to = appendValue(to, tagBytes, value)
		case time.Time:
			data, err := value.MarshalBinary()
			if err != nil {
				return nil, err
			}
			to = appendValue(to, tagTime, data)
		default:
			text, err := caravan.As[string](value)
			if err != nil {
				return nil, err
			}
			to = appendValue(to, tagText, text)
		}
	}
	return to, nil
}

func appendValue[T string | []byte](to []byte, tag byte, data T) []byte {
	return append(binary.AppendUvarint(append(to, tag), uint64(len(data))), data...)
}

// readTuple returns io.EOF only between tuples.
func readTuple(r *bufio.Reader) ([]any, error) {
	count, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, err
	}
	if count > math.MaxUint16 {
		return nil, errDamaged
	}
	values := make([]any, count)
	for i := range values {
		if values[i], err = readValue(r); err != nil {
			return nil, fmt.Errorf("%w: %s", errDamaged, err.Error()) // not wrapped: it may be io.EOF
		}
	}
	return values, nil
}

func readValue(r *bufio.Reader) (any, error) {
	tag, err := r.ReadByte()
	if err != nil {
		return nil, err
	}
	size, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, err
	}
	if size > caravan.MaxLoadedBody {
		return nil, fmt.Errorf("a value is larger than %d MiB", caravan.MaxLoadedBody>>20)
	}
	data, err := r.Peek(int(size))
	if err == nil && tag != tagBytes { // all others are copied below
		_, err = r.Discard(len(data))
	} else {
		data = make([]byte, size)
		_, err = io.ReadFull(r, data)
	}
	if err != nil {
		return nil, err
	}
	switch tag {
	case tagNull:
		return nil, nil
	case tagBool:
		return string(data) == "true", nil
	case tagInt:
		return strconv.ParseInt(string(data), 10, 64)
	case tagFloat:
		return strconv.ParseFloat(string(data), 64)
	case tagNumber:
		return json.Number(data), nil
	case tagText:
		return string(data), nil
	case tagBytes:
		return data, nil
	case tagTime:
		var moment time.Time
		err := moment.UnmarshalBinary(data)
		return moment, err
	}
	return nil, errors.New("a value is of an unknown kind")
}

// spoolTuples stores all that fill puts, in bounded memory.
func spoolTuples(fill func(put func([]any) error) error) (caravan.Stream, error) {
	return caravan.Spool(tupleSource(fill))
}

type tupleSource func(put func([]any) error) error

func (tupleSource) Read([]byte) (int, error) { return 0, errors.ErrUnsupported } // Spool calls WriteTo

func (fill tupleSource) WriteTo(w io.Writer) (written int64, _ error) {
	var tuple []byte
	err := fill(func(values []any) (err error) {
		if tuple, err = appendTuple(tuple[:0], values); err == nil {
			_, err = w.Write(tuple)
			written += int64(len(tuple))
		}
		return err
	})
	return written, err
}

// eachTuple stops early when yield returns false.
func eachTuple(spool caravan.Stream, yield func([]any) bool) error {
	raw, err := spool.Open()
	if err != nil {
		return err
	}
	defer raw.Close()
	for r := bufio.NewReaderSize(raw, 4096); ; {
		values, err := readTuple(r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !yield(values) {
			return err
		}
	}
}
