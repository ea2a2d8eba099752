package json

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/records"
)

// A writer is the [records.Encoder] for one body.
type writer struct {
	ex      *caravan.Exchange
	lineEnd string
	array   bool
	started bool

	encoder *json.Encoder // writes to buffer
	buffer  *bytes.Buffer
}

func isOneRecord(ex *caravan.Exchange) bool {
	switch ex.Body().(type) {
	case caravan.Fields:
		return true
	case caravan.Records:
		return false
	case json.Marshaler, encoding.TextMarshaler:
		return true
	case []any:
		return ex.IsPart() // as it was read, so a line that is an array stays one line
	}
	return !records.Several(ex.Body())
}

func (w *writer) Append(out []byte, record any, number int) ([]byte, error) {
	if w.array && w.started {
		out = append(append(out, ','), w.lineEnd...)
	} else if w.array {
		out = append(append(out, '['), w.lineEnd...)
	}
	w.started = true
	out, err := w.appendValue(out, record)
	if err != nil {
		return nil, &RecordError{File: records.InputOf(w.ex).File, Record: number, Cause: err}
	}
	if !w.array {
		out = append(out, w.lineEnd...)
	}
	return out, nil
}

func (w *writer) End(out []byte) []byte {
	switch {
	case !w.array:
		return out
	case w.started:
		return append(out, w.lineEnd+"]"+w.lineEnd...)
	}
	return append(out, "[]"+w.lineEnd...)
}

func (w *writer) appendValue(out []byte, record any) ([]byte, error) {
	switch record := record.(type) {
	case caravan.Fields:
		return record.AppendText(out)
	case caravan.Stream, caravan.Records:
		return nil, errors.New("a record cannot be a stream")
	}
	if w.encoder == nil {
		w.buffer = new(bytes.Buffer)
		w.encoder = json.NewEncoder(w.buffer)
		w.encoder.SetEscapeHTML(false)
	}
	w.buffer.Reset()
	if err := w.encoder.Encode(record); err != nil {
		return nil, records.Hidden(fmt.Sprintf("a %T cannot be written: %s", record, reason(err)), err)
	}
	return append(out, bytes.TrimSuffix(w.buffer.Bytes(), []byte("\n"))...), nil
}

// reason words an error of encoding/json without the value.
func reason(err error) string {
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](err); ok {
		return "JSON has no " + unsupported.Type.String()
	}
	if _, ok := errors.AsType[*json.UnsupportedValueError](err); ok {
		return "it holds itself, or a number that is not finite"
	}
	if failed, ok := errors.AsType[*json.MarshalerError](err); ok {
		return "its " + failed.Type.String() + " is not valid"
	}
	return "it holds a value that is not valid"
}
