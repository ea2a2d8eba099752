package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan/internal/suggest"
)

// largestRequest is in bytes. It leaves room for an edited body.
const largestRequest = 16 << 20

// endpoint serves a method of the Go API as JSON.
func endpoint[In, Out any](call func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, err := readRequest[In](w, r, largestRequest)
		if err != nil {
			writeError(w, err)
			return
		}
		out, err := call(r.Context(), in)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	}
}

// readRequest refuses what it does not know: a misspelt filter would select everything.
func readRequest[In any](w http.ResponseWriter, r *http.Request, limit int64) (in In, err error) {
	switch {
	case r.Method != http.MethodPost:
		err = readQuery(r.URL.RawQuery, reflect.ValueOf(&in).Elem())
	case r.URL.RawQuery != "":
		err = errors.New("a POST takes a JSON body, and no query")
	default:
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&in); err == nil && decoder.More() {
			err = errors.New("more follows its JSON value")
		}
	}
	if err != nil {
		return in, errorOf(ErrInvalid, "read the request: %w", err)
	}
	return in, nil
}

func readQuery(raw string, into reflect.Value) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return err
	}
	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = into.FieldByIndex(field.Index)
		}
	}
	for name, texts := range query {
		field, known := fields[name]
		if !known {
			return fmt.Errorf("there is no parameter %.50q%s", name, suggest.Hint(clipped(name), slices.Collect(maps.Keys(fields))))
		}
		if len(texts) > 1 && field.Kind() != reflect.Slice {
			return fmt.Errorf("%s is given more than once", name)
		}
		for _, text := range texts {
			if err := setField(field, text); err != nil {
				return fmt.Errorf("%s %w", name, err)
			}
		}
	}
	return nil
}

func setField(field reflect.Value, text string) error {
	if text == "" { // as a form sends a field that was left empty
		return nil
	}
	switch field.Kind() {
	case reflect.String:
		field.SetString(text)
	case reflect.Slice:
		field.Set(reflect.Append(field, reflect.ValueOf(text).Convert(field.Type().Elem())))
	case reflect.Int:
		n, err := strconv.Atoi(text)
		if err != nil {
			return errors.New("must be a whole number")
		}
		field.SetInt(int64(n))
	default:
		t, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return errors.New("must be a time such as 2030-01-31T06:00:00Z")
		}
		field.Set(reflect.ValueOf(t))
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

func writeText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) //nolint:gosec // it is served as plain text, with nosniff
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, ErrRefused):
		status = http.StatusConflict
	}
	writeJSON(w, status, ErrorBody{err.Error()})
}

// A download is an answer that is streamed. Until its first byte, it can still be an error.
type download struct {
	w       http.ResponseWriter
	header  map[string]string
	started bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.started {
		d.started = true
		for name, value := range d.header {
			d.w.Header().Set(name, value)
		}
	}
	return d.w.Write(p)
}

// stream has a failure after the first byte break the connection, so that no client takes a part for the whole.
func (d *download) stream(write func() error, fail func(error)) {
	switch err := write(); {
	case err == nil:
		_, _ = d.Write(nil)
	case d.started:
		panic(http.ErrAbortHandler)
	default:
		fail(err)
	}
}

// attachment serves bytes that a browser saves, and never shows or runs.
func attachment[In any](name string, write func(context.Context, In, *download) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d := &download{w: w, header: map[string]string{
			"Content-Type": "application/octet-stream", "Content-Disposition": "attachment; filename=" + name,
		}}
		d.stream(func() error {
			in, err := readRequest[In](w, r, 0)
			if err != nil {
				return err
			}
			return write(r.Context(), in, d)
		}, func(err error) { writeError(w, err) })
	}
}
