package csv_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/caravan/caravan"
)

func exchange(body any) *caravan.Exchange {
	ex := caravan.NewExchange(body)
	ex.SetHeader(caravan.HeaderFileName, "pay.csv")
	return ex
}

func split(t testing.TB, format caravan.Splitter, body any) (parts []caravan.Part, err error) {
	err = format.Split(t.Context(), exchange(body), func(part caravan.Part) bool {
		parts = append(parts, part)
		return true
	})
	return parts, err
}

// read gives each part's body or error, and then the split's error.
func read(t testing.TB, format caravan.Splitter, body any) string {
	parts, err := split(t, format, body)
	var results []string
	for _, part := range parts {
		if part.Err != nil {
			part.Body = part.Err
		}
		results = append(results, fmt.Sprint(part.Body))
	}
	if err != nil {
		results = append(results, "FAILED "+err.Error())
	}
	return strings.Join(results, "\n")
}

func write(t testing.TB, format caravan.Marshaler, body any) (string, error) {
	ex := exchange(body)
	if err := format.Marshal(t.Context(), ex); err != nil {
		return "", err
	}
	text, err := caravan.BodyAs[[]byte](ex)
	return string(text), err
}

func record(pairs ...any) (fields caravan.Fields) {
	for pair := range slices.Chunk(pairs, 2) {
		fields = fields.With(pair[0].(string), pair[1])
	}
	return fields
}

type stream func() io.Reader

func (s stream) Open() (io.ReadCloser, error) { return io.NopCloser(s()), nil }

// endless is a start and then a text over and over. It fails far past any limit.
func endless(start, text string) stream {
	block := strings.Repeat(text, 1<<20/len(text))
	return func() io.Reader {
		readers := []io.Reader{strings.NewReader(start)}
		for range 20 {
			readers = append(readers, strings.NewReader(block))
		}
		return io.MultiReader(append(readers, failing{errors.New("read too far")})...)
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }
